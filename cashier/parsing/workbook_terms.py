"""What the workbook process and its callers agree on. It is apart so that only that process loads the parser."""

UNREADABLE, UNPACKS_TOO_LARGE, TOO_MANY_CELLS, OUT_OF_MEMORY = 10, 11, 12, 13  # its exit statuses
EXACT_DIGITS = 15  # all that a spreadsheet keeps of a number
