"""Worlds and steps that are listed row by row."""
