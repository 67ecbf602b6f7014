"""Tree XML, in the dialects of BehaviorTree.CPP and py_trees."""
