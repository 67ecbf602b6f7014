"""The main job, from a tree and a world to a better tree and the evidence for it."""
