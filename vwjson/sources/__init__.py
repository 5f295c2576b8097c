"""The inputs that a user names, and their bytes as streams."""
