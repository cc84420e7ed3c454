"""A stand-in for the MetaTrader 5 Web API."""
