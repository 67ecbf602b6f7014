"""Questions about a tree: what is wrong with it, and why it acts as it does."""
