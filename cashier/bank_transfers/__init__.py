"""Money sent straight to the broker: the customer announces it, and two members of staff book it."""
