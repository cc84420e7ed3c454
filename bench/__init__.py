"""The fault drill and the benchmark. Both run real processes, on loopback only."""
