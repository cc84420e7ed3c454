"""Plans, investments, their realised results and their settlement."""
