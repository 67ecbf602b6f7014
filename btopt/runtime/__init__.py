"""All that a game imports."""
