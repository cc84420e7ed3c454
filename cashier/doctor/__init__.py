"""`kasir doctor`: trying each setting and connection, and saying how to fix what fails."""
