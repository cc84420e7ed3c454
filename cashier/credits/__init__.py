"""Batches of credits, such as partners' commissions, from the API or a sheet."""
