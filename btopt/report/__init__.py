"""Pictures, diffs and pages."""
