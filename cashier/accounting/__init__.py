"""The daily close that proves client money, and the figures for the accountant."""
