"""A class for each kind of store, and the connection to the store of a URL.

fsspec supports all of these stores, but its `glob` and `find` skip directories that they cannot
list, and its backends differ in how they treat directory markers, `Content-Encoding` and objects
that change during a read. Each class here corrects the behaviour of one backend.
"""
