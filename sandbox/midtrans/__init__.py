"""A stand-in for Midtrans: the Core API and Iris."""
