"""Author and optimise behaviour trees."""
