"""A py_trees game, in which the user's real nodes run."""
