"""The staff's desk: what is waiting, what is wrong, where a thing is, and what happened to it."""
