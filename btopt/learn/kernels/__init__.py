"""The compiled loops that all learners share. They allocate nothing, and work on one `LearnerState`."""
