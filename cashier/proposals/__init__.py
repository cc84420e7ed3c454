"""Confirming and declining proposals of every kind. The rule itself is in cashier.controls.two_person."""
