"""Payments: reading them from a provider, recording each once, and what becomes of those in suspense."""
