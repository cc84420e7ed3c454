"""What every page shares: sign-in, forms, templates and headers. docs/reference/pages.md is its guide."""
