"""The method `edits`: the fewest changes to the user's own tree, each of which is one sentence."""
