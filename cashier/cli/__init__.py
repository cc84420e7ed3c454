"""The `kasir` command, and how it finds its subcommands."""
