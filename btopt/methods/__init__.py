"""From decisions and a Q-table to a new tree, one module a method."""
