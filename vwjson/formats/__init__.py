"""The input formats. `registry.py` lists the built-in ones."""
