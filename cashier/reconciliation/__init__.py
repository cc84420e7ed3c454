"""Comparing Kasir with the providers, with MT5 and with its own ledger."""
