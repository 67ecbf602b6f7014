"""A tree in a world, as the decision process that is learned and evaluated."""
