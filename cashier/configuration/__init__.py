"""The settings that staff change. Every change goes through `edits`."""
