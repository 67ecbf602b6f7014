"""The checks that BehaviorTree.CPP makes of a tree, in each of its versions."""
