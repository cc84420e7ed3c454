"""Faults that are patched into Kasir from outside, to show that the judge finds each."""
