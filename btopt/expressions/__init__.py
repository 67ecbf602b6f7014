"""One syntax tree for every guard and rule: parse, evaluate, print."""
