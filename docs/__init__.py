"""The manual's tools: `generate` writes its tables from the code, and `check` finds what has gone stale."""
