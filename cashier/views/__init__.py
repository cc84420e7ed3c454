"""Customer pages and webhooks. A module that exports `blueprint` is served."""
