"""The frame that every page is built in. docs/pages.md is its guide."""
