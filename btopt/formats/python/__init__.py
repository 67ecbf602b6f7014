"""py_trees objects, the Python files that build them, and overlays."""
