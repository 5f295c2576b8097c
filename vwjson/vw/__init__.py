"""Vowpal Wabbit's command line, its model files, and how to start it."""
