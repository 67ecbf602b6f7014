"""Code for games."""
