"""Wallets, and transfers from them to the LIVE account."""
