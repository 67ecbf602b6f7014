"""The decisions of a py_trees tree whose real nodes run."""
