"""What staff can do about a review item."""
