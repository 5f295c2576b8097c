"""Deciding what a migration will write, before it writes anything."""
