"""What a tree is worth in a world: exactly, or by paired episodes."""
