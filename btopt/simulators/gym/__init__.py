"""A Gymnasium environment, in which btopt ticks the tree."""
