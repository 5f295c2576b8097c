"""Listing, reading and writing files, on the local file system or in a remote store."""
