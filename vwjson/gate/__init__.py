"""Reading the exports of GATE's Learning Framework, and serving as its backend."""

from vwjson.gate.indexed import Indexed
from vwjson.gate.linear import LinearModel
from vwjson.gate.meta import Column, Meta, Vocabulary
from vwjson.gate.reading import parse, parse_indexed, read, read_indexed
from vwjson.gate.scripts import install
from vwjson.gate.serving import Model, serve
from vwjson.gate.training import Trained, train

__all__ = [
    "Column",
    "Indexed",
    "LinearModel",
    "Meta",
    "Model",
    "Trained",
    "Vocabulary",
    "install",
    "parse",
    "parse_indexed",
    "read",
    "read_indexed",
    "serve",
    "train",
]

# Pickles then name this package, and still load if a class moves to another module.
for _class in (Column, Indexed, LinearModel, Meta, Trained, Vocabulary):
    _class.__module__ = __name__
