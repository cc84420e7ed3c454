"""The pages under /admin/settings."""
