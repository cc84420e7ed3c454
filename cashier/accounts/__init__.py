"""DEMO and LIVE accounts: the pool, the binding, the keeper and the balance."""
