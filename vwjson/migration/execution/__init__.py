"""Running the task of one source file."""
