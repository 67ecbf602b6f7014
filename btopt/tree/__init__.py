"""The immutable node model and what ticking it means."""
