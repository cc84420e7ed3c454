"""Money, time, settings, logs and errors. Nothing here knows a subject of the cashier."""
