"""The work of `check`, `explain`, `init` and `diff --world`."""
