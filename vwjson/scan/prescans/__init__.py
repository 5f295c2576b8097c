"""The passes over the input that the planner runs before a read."""
