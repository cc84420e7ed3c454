"""Finding a customer or a movement, and what happened to it."""
