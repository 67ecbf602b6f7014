"""Integers in, Q-table out. Knows no tree and no file."""
