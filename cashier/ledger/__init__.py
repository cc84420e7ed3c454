"""The double-entry ledger, and the checks of its books."""
