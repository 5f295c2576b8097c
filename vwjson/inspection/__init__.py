"""Inspection of an input: the implementation of `stats`, `validate` and `explain`."""
