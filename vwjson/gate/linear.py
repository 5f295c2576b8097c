"""The backend's linear model and its file format. Prediction requires only numpy."""

import json
import zipfile
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.batch import Batch
from vwjson.gate.meta import Meta
from vwjson.storage.atomic_write import open_atomic_output
from vwjson.storage.permissions import WORLD_READABLE, ReadPermissions
from vwjson.vw.hashing import Hashing

_FILE_VERSION = 1
MODEL_SUFFIX = ".vwjson.npz"  # GATE passes only a path prefix.
# Weights are stored only for the indices that occur, so using all 32 bits costs no memory.
HASHING = Hashing(bits=32, hash="all")


def get_neighbour_offsets(meta: Meta) -> tuple[int, ...]:
    """Return the relative positions of the elements whose features contribute to a score."""
    return (0, -1, 1) if meta.is_sequence else (0,)


def find_neighbours(batch: Batch, offset: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the examples that have a neighbour at `offset` in their event, and the neighbours."""
    event_indices = np.repeat(np.arange(len(batch)), np.diff(batch.event_offsets))
    examples = np.arange(max(-offset, 0), len(event_indices) - max(offset, 0))
    examples = examples[event_indices[examples] == event_indices[examples + offset]]
    return examples, examples + offset


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A one-vs-rest logistic regression.

    Attributes:
        indices: The hashed indices that have weights, in ascending order.
        weights: An array of shape (indices, neighbours, classes).

    >>> model = vwjson.gate.train("examples/data/tagger/crvd.meta.json", "tagger").model
    >>> batch = vwjson.gate.parse('[["the", "he", "the"]]', model.meta, bits=32, hash="all")
    >>> model.classes_[model.predict_proba(batch).argmax()]
    'DET'
    """

    meta: Meta
    classes_: tuple[str, ...]
    indices: NDArray[np.uint32]
    weights: NDArray[np.float32]
    bias: NDArray[np.float64]

    def predict_proba(self, batch: Batch) -> NDArray[np.float64]:
        """Return a row for each example of a batch that was read with `bits=32, hash="all"`.

        >>> model = vwjson.gate.train("examples/data/tagger/crvd.meta.json", "tagger").model
        >>> batch = vwjson.gate.parse('[["the", "he", "the"]]', model.meta, bits=32, hash="all")
        >>> model.predict_proba(batch).shape == (1, len(model.classes_))
        True
        """
        if batch.hashing != HASHING:
            raise ValueError(f"batch.hashing must be {HASHING}, got {batch.hashing}")
        dot_products = self._compute_dot_products(batch)
        scores = dot_products[:, 0] + self.bias
        for neighbour_index, offset in enumerate(get_neighbour_offsets(self.meta)):
            if offset != 0:
                examples, neighbours = find_neighbours(batch, offset)
                scores[examples] += dot_products[neighbours, neighbour_index]
        log_sigmoids = -np.logaddexp(0, -scores)
        unnormalized = np.exp(log_sigmoids - log_sigmoids.max(axis=1, keepdims=True))
        probabilities: NDArray[np.float64] = unnormalized / unnormalized.sum(axis=1, keepdims=True)
        return probabilities

    def _compute_dot_products(self, batch: Batch) -> NDArray[np.float64]:
        """Return an array of shape (examples, neighbours, classes). Unknown features count as 0."""
        rows = np.searchsorted(self.indices, batch.indices).clip(max=len(self.indices) - 1)
        values = np.where(self.indices[rows] == batch.indices, batch.values, np.float64(0))
        starts = batch.example_offsets[:-1]
        has_features = starts < batch.example_offsets[1:]
        products = self.weights[rows] * values[:, None, None]
        dot_products = np.zeros((len(starts), *self.weights.shape[1:]))
        dot_products[has_features] = np.add.reduceat(products, starts[has_features])
        return dot_products

    @classmethod
    def load(cls, prefix: str, meta: Meta) -> LinearModel:
        """Read the model that was saved under `prefix`. `meta` must have the same columns.

        >>> meta = vwjson.gate.train("examples/data/tagger/crvd.meta.json", "tagger").model.meta
        >>> "DET" in vwjson.gate.LinearModel.load("tagger", meta).classes_
        True
        """
        path = prefix + MODEL_SUFFIX
        corrupt_error = ValueError(f"{path} is not a vwjson model, or is damaged: train again")
        try:
            # NpzFile rejects pickles by default.
            with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                header = json.loads(arrays["header"].tobytes())
                version = header["version"]
                if version == _FILE_VERSION:
                    export_schema = header["export"]
                    model = cls(
                        meta=meta,
                        classes_=tuple(header["classes"]),
                        indices=arrays["indices"],
                        weights=arrays["weights"],
                        bias=arrays["bias"],
                    )
        except FileNotFoundError as error:
            error.strerror = "There is no model: train first, and check that training succeeds"
            raise
        except ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile:
            raise corrupt_error from None
        if version != _FILE_VERSION:
            raise ValueError(f"{path} has version {version}, expected {_FILE_VERSION}: train again")
        if export_schema != _get_export_schema(meta):
            raise ValueError(f"{path} was trained on other columns than meta has: train again")
        class_count = len(model.classes_)
        weights_shape = (model.indices.size, len(get_neighbour_offsets(meta)), class_count)
        if model.weights.shape != weights_shape or model.bias.shape != (class_count,):
            raise corrupt_error
        return model


def save_model(
    model: LinearModel, prefix: str, permissions: ReadPermissions = WORLD_READABLE
) -> None:
    """Atomically write the file that `LinearModel.load` reads."""
    header = {
        "version": _FILE_VERSION,
        "export": _get_export_schema(model.meta),
        "classes": model.classes_,
    }
    with open_atomic_output(prefix + MODEL_SUFFIX, overwrite=True, permissions=permissions) as file:
        np.savez(
            file,
            header=np.frombuffer(json.dumps(header).encode(), np.uint8),
            indices=model.indices,
            weights=model.weights,
            bias=model.bias,
        )


def _get_export_schema(meta: Meta) -> dict[str, object]:
    columns = [[column.name, column.type] for column in meta.columns]
    return {"is_sequence": meta.is_sequence, "columns": columns}
