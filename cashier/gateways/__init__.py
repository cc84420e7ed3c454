"""One module per outside system: wire formats in, plain values out, and no database."""
