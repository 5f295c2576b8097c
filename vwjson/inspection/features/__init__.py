"""The statistics of each feature key, and their changes between days or files."""
