"""Reaching the payment providers and the MT5 servers, and storing the providers' webhooks."""
