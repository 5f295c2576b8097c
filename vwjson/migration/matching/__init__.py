"""Matching new and changed sources with the outputs that already hold their events."""
