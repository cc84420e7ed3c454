"""Fills an empty demo with sample people and a month of their money, through the real use cases."""
