"""The endpoints. Each module exports a `resource`, and is served because it is here."""
