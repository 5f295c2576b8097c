"""A batch of events as arrays, and its conversion to matrices, tensors and tables."""

from vwjson.batch.batch import Batch  # Pickles of version 0.1.0 import it from here.

__all__ = ["Batch"]
