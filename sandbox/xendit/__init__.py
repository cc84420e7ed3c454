"""A stand-in for Xendit."""
