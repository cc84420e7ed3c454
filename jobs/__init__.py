"""RQ jobs, the worker and the clock: thin calls into the rules."""
