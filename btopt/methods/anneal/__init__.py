"""The search that the methods share: small trees, annealed for their exact return."""
