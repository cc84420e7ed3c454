"""Importing the customers of the system that Kasir replaces."""
