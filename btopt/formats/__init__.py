"""XML and py_trees objects, to and from the tree model."""
