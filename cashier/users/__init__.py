"""Customers and staff: credentials, invitations and identity verification."""
