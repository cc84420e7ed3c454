"""Telling the broker's own systems what has happened: recording events, publishing them and delivering them."""
