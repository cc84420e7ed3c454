"""Transactions, locks, leases, the audit trail, and enqueuing jobs after a commit."""
