"""`convert`, and a writer module for each output format."""
