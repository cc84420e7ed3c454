"""Carries out balance operations, above the flows that request them."""
