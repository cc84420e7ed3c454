"""Withdrawals: debit first, then approve, then pay once or refund once."""
