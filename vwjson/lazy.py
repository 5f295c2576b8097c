"""Import numpy on first use, which halves the start-up time of a command that needs no array."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
else:

    class _LazyNumpy:
        def __getattr__(self, name: str) -> object:
            value = getattr(import_module("numpy"), name)
            setattr(self, name, value)  # Later lookups then bypass `__getattr__`.
            return value

    np = _LazyNumpy()

__all__ = ["np"]
