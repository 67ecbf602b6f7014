"""The user's own game, and what watching it shows."""
