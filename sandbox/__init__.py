"""Local stand-ins for the outside systems, and the demo that starts everything."""
