"""Rupiah rates: where they come from, and what a conversion uses."""
