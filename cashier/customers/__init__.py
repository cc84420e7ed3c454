"""A customer from joining to leaving: consent, corrections, closing, their data and its erasure."""
