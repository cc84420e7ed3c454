"""What staff do to accounts: edit, close, search, and import the pool."""
