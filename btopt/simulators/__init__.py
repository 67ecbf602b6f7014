"""What plays a tree for real: a Gymnasium environment, or the user's own game."""
