"""How a tree is learned and judged in each kind of world."""
