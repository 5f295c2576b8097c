"""Parse Vowpal Wabbit data into hashed feature arrays, with the same indices as VW.

>>> import vwjson
>>> vwjson.read("examples/data/clicks.json").to_scipy().shape
(500, 262144)
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from vwjson.batch.batch import Batch
from vwjson.batch.labels import Labels
from vwjson.batch.ragged import Maps, Ragged, Texts
from vwjson.datasets.api import iter_batches, read
from vwjson.datasets.memory import parse
from vwjson.errors import ParseError
from vwjson.filters.select import Select
from vwjson.formats.base import Format
from vwjson.formats.records.format import Records
from vwjson.labels.model import Field, Kind, LabelType, Refers, Role
from vwjson.labels.registry import label_types, register_label_type
from vwjson.scan.options import ReadOptions
from vwjson.vw.hashing import Hashing

if TYPE_CHECKING:
    from vwjson import dask as dask
    from vwjson import gate as gate
    from vwjson import sklearn as sklearn
    from vwjson import torch as torch
    from vwjson.batch.matrices.tensors import Bags as Bags
    from vwjson.batch.views import Event, Example
    from vwjson.inspection.explanation import Explanation, Feature, Name, explain
    from vwjson.inspection.features.table import FeatureRow
    from vwjson.inspection.groups import StatsRow
    from vwjson.inspection.results import FeatureStats, Stats, Validated, stats, validate
    from vwjson.inspection.validation import Finding
    from vwjson.labels.schema import schema
    from vwjson.migration.migrate import migrate
    from vwjson.migration.report import FileReport, Report
    from vwjson.model.model import Model
    from vwjson.model.naming import Contribution, Weight
    from vwjson.torch import TorchDataset as TorchDataset
    from vwjson.writers.arrow import stream_arrow
    from vwjson.writers.conversion import Converted
    from vwjson.writers.convert import convert

__version__ = "0.2.0"

# Bags and TorchDataset are public too, but `import *` must not need PyTorch.
__all__ = [
    "Batch",
    "Contribution",
    "Converted",
    "Event",
    "Example",
    "Explanation",
    "Feature",
    "FeatureRow",
    "FeatureStats",
    "Field",
    "FileReport",
    "Finding",
    "Format",
    "Hashing",
    "Kind",
    "LabelType",
    "Labels",
    "Maps",
    "Model",
    "Name",
    "ParseError",
    "Ragged",
    "ReadOptions",
    "Records",
    "Refers",
    "Report",
    "Role",
    "Select",
    "Stats",
    "StatsRow",
    "Texts",
    "Validated",
    "Weight",
    "convert",
    "explain",
    "iter_batches",
    "label_types",
    "migrate",
    "parse",
    "read",
    "register_label_type",
    "schema",
    "stats",
    "stream_arrow",
    "validate",
]

# These are imported on first use, so that a program that only reads starts quickly.
_LAZY_SUBMODULES = ("dask", "gate", "sklearn", "torch")
_LAZY_ATTRIBUTES = (
    "vwjson.batch.matrices.tensors.Bags",
    "vwjson.batch.views.Event",
    "vwjson.batch.views.Example",
    "vwjson.inspection.explanation.Explanation",
    "vwjson.inspection.explanation.Feature",
    "vwjson.inspection.explanation.Name",
    "vwjson.inspection.explanation.explain",
    "vwjson.inspection.features.table.FeatureRow",
    "vwjson.inspection.groups.StatsRow",
    "vwjson.inspection.results.FeatureStats",
    "vwjson.inspection.results.Stats",
    "vwjson.inspection.results.Validated",
    "vwjson.inspection.results.stats",
    "vwjson.inspection.results.validate",
    "vwjson.inspection.validation.Finding",
    "vwjson.labels.schema.schema",
    "vwjson.migration.migrate.migrate",
    "vwjson.migration.report.FileReport",
    "vwjson.migration.report.Report",
    "vwjson.model.model.Model",
    "vwjson.model.naming.Contribution",
    "vwjson.model.naming.Weight",
    "vwjson.torch.TorchDataset",
    "vwjson.writers.arrow.stream_arrow",
    "vwjson.writers.conversion.Converted",
    "vwjson.writers.convert.convert",
)

# Pickles from 0.1.0 refer to label types, columns and `Hashing` by these module names.
sys.modules["vwjson.label_model"] = sys.modules["vwjson.labels.model"]
sys.modules["vwjson.columns"] = sys.modules["vwjson.batch.ragged"]
sys.modules["vwjson.options"] = sys.modules["vwjson.vw.hashing"]

if not TYPE_CHECKING:  # A type checker would otherwise accept any attribute of the package.

    def __getattr__(name: str) -> object:
        if name in _LAZY_SUBMODULES:
            return import_module(f"vwjson.{name}")
        for qualified_name in _LAZY_ATTRIBUTES:
            module_name, _, attribute_name = qualified_name.rpartition(".")
            if attribute_name == name:
                return getattr(import_module(module_name), name)
        raise AttributeError(f"module 'vwjson' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "gate", "__version__"]
