"""Relate the names that a user writes to the hashed features and the metadata of a batch."""
