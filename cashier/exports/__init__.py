"""Files for accountants and customers, read in short transactions and written as they are sent."""
