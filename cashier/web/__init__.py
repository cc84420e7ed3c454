"""What every page shares: sign-in, forms, templates and headers. docs/pages.md is its guide."""
