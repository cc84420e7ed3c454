"""The rules of the cashier, one module or small package per subject."""
