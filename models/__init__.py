"""Tables, their constraints and their allowed state moves."""
