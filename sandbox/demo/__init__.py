"""Starts Kasir with private servers and the stand-ins, for the demo, the tests and the benchmarks."""
