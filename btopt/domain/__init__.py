"""What a world is made of: variables, states, and the meaning of a tree's leaves."""
