"""Staff pages and commands."""
