"""The JSON API for a broker's own systems, at /api/v1. Only the web process imports it."""
