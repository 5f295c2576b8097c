"""Parsed and stored input behind one protocol, as batches."""
