"""Banks: what a statement says, where a description names the other party, and BCA's live feed."""
