"""Payouts through a provider: sent once under a stored key, then followed until they are final."""
