"""The broker's accounts at four banks: their lines, BCA's SNAP calls, and each bank's statement files."""
