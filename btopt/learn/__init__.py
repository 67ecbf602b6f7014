"""Q-tables for decision processes: learned step by step, solved exactly, or taken from logs."""
