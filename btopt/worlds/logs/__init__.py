"""Recorded play."""
