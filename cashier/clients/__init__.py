"""Moving in the clients of the system that Kasir replaces."""
