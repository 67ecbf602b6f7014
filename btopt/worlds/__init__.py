"""States, steps and rewards."""
