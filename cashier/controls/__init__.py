"""What stops money or asks a person: alarms, pauses, permissions, policy, review items and the two-person rule."""
