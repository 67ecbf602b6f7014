"""In the user's own game."""
