"""Deposits: from payment instructions to the credit, and back on a reversal."""
