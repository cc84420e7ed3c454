"""One Indonesian catalogue for each area of the product, and the tools that merge and check them."""
