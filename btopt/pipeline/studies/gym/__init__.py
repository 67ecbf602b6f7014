"""In a Gymnasium environment."""
