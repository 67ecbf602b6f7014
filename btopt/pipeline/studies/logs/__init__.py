"""In recorded play."""
