"""The default search: the fewest edits to the user's own tree that bring it towards the Q-table."""
