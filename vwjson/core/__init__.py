"""The compiled core. `_core.pyx` lists its parts, and `_core.pyi` is its interface."""
