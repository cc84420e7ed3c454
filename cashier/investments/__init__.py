"""Plans, investments, their realised results and their maturity."""
