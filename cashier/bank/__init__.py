"""The segregated bank accounts: reading their statements, and giving every line its place in the books."""
