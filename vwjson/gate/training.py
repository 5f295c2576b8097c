"""Fitting the backend's model with scikit-learn."""

import math
import os
import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.batch import Batch
from vwjson.concurrency.resources import get_cpu_count
from vwjson.concurrency.scheduler import map_ordered
from vwjson.errors import import_extra
from vwjson.gate.linear import (
    HASHING,
    LinearModel,
    find_neighbours,
    get_neighbour_offsets,
    save_model,
)
from vwjson.gate.meta import Meta, get_sibling_path
from vwjson.gate.reading import read
from vwjson.sources.progress import get_progress_bar_class
from vwjson.sources.protection import get_output_permissions
from vwjson.sources.resolve import find_sources

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

DEFAULT_C = 10.0
DEFAULT_HOLDOUT = 0.2
# A scale below 1 penalises a neighbour's features more than those of the element itself.
_NEIGHBOUR_SCALE = 0.25
_MAX_THREADS = 4  # Each solver makes its own copy of the matrix.
_SCORING_BATCH_SIZE = 64  # In instances. Scoring allocates memory for each feature and class.
_MAX_WEIGHT = 3e38  # Within the range of float32.
# The name of a window's column ends in its position relative to the element, which is L0.
_OFF_CENTRE_COLUMN_PATTERN = re.compile(r"╬L-?[1-9]\d*$")


class Trained(NamedTuple):
    """The result of `train`.

    Attributes:
        instances: The number of instances that `model` was fitted on.
        held_out: The number of labels that `accuracy` was measured on.
        accuracy: The accuracy of a second model, which was fitted without the held-out instances.

    >>> vwjson.gate.train("examples/data/tagger/crvd.meta.json", "tagger").instances
    100
    """

    model: LinearModel
    instances: int
    held_out: int
    accuracy: float | None


def train(
    meta_file: str | os.PathLike[str],
    prefix: str | os.PathLike[str],
    *,
    c: float = DEFAULT_C,
    holdout: float = DEFAULT_HOLDOUT,
    progress: bool = False,
) -> Trained:
    """Fit a model on the export of NAME.meta.json, and save it as PREFIX.vwjson.npz.

    Args:
        c: The inverse strength of the L2 penalty.
        holdout: The fraction of instances, chosen with a fixed seed, to measure accuracy on.
        progress: Whether to show progress bars on a terminal.

    >>> vwjson.gate.train("examples/data/tagger/crvd.meta.json", "tagger").accuracy > 0.9
    True
    """
    if not 0 < c < math.inf:
        raise ValueError(f"c (-C) must be positive and finite, got {c}")
    if not 0 <= holdout < 1:
        raise ValueError(f"holdout must be in [0, 1), got {holdout}")
    import_extra("sklearn", "gate")
    meta = Meta.load(meta_file)
    data_file = get_sibling_path(meta_file, source_kind="meta", sibling_kind="data")
    batch = read(data_file, meta, progress=progress, **HASHING._asdict())
    model = fit_model(batch, meta, c, progress=progress)

    is_held_out = np.random.default_rng(0).permutation(len(batch)) < int(holdout * len(batch))
    test_batch = batch[is_held_out]
    training_batch = batch[~is_held_out]
    accuracy = None
    if len(test_batch) and _is_trainable(training_batch):
        holdout_model = fit_model(training_batch, meta, c, progress=progress)
        accuracy = _compute_accuracy(holdout_model, test_batch)

    permissions = get_output_permissions(find_sources([meta_file, data_file]), [os.fspath(prefix)])
    save_model(model, os.fspath(prefix), permissions)
    return Trained(model, instances=len(batch), held_out=test_batch.n_examples, accuracy=accuracy)


def fit_model(
    batch: Batch, meta: Meta, c: float = DEFAULT_C, *, progress: bool = False
) -> LinearModel:
    """Fit a logistic regression for each label against the rest."""
    from sklearn.linear_model import LogisticRegression

    if not _is_trainable(batch):
        raise ValueError("training needs features, and instances of two labels or more")
    indices, feature_columns = np.unique(batch.indices, return_inverse=True)
    neighbour_offsets = get_neighbour_offsets(meta)
    matrix = _build_design_matrix(batch, feature_columns, neighbour_offsets)
    occurrence_counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    scales = _compute_feature_scales(batch, meta, feature_columns, occurrence_counts)
    matrix.data *= scales.ravel()[matrix.indices]
    _make_read_only(matrix)
    targets = batch.labels["label"]
    class_numbers = np.unique(targets)
    weights = np.empty((len(indices), len(neighbour_offsets), len(class_numbers)), np.float32)
    bias = np.empty(len(class_numbers))

    def fit_class(class_number: int) -> LogisticRegression:
        classifier = LogisticRegression(alpha=1 / c, solver="newton-cg", max_iter=1000)
        return classifier.fit(matrix, targets == class_number)

    # Each thread fits one class. BLAS's own threads would cost more than they save here.
    with import_extra("threadpoolctl", "gate").threadpool_limits(1):
        classifiers = get_progress_bar_class()(
            map_ordered(fit_class, class_numbers, min(get_cpu_count(), _MAX_THREADS)),
            total=len(class_numbers),
            unit="label",
            leave=False,
            disable=None if progress else True,  # None shows the bar only on a terminal.
        )
        for class_index, classifier in enumerate(classifiers):
            class_weights = classifier.coef_.reshape(scales.shape) * scales
            weights[:, :, class_index] = class_weights.T.clip(-_MAX_WEIGHT, _MAX_WEIGHT)
            bias[class_index] = classifier.intercept_[0]
    class_names = tuple(meta.labels[number - 1] for number in class_numbers)
    return LinearModel(meta=meta, classes_=class_names, indices=indices, weights=weights, bias=bias)


def _compute_accuracy(model: LinearModel, batch: Batch) -> float:
    class_indices = np.concatenate(
        [
            model.predict_proba(batch[start : start + _SCORING_BATCH_SIZE]).argmax(axis=1)
            for start in range(0, len(batch), _SCORING_BATCH_SIZE)
        ]
    )
    predicted_labels = np.array(model.classes_)[class_indices]
    return float(np.mean(predicted_labels == model.meta.label_names(batch)))


def _is_trainable(batch: Batch) -> bool:
    """Return whether `batch` has features and at least two distinct labels."""
    return len(batch.indices) > 0 and np.ptp(batch.labels["label"]) > 0


def _make_read_only(matrix: csr_matrix) -> None:
    """Make `matrix` safe to share among threads.

    Otherwise each solver would sort it in place, without holding the GIL.
    """
    matrix.sum_duplicates()
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False


def _compute_feature_scales(
    batch: Batch, meta: Meta, feature_columns: NDArray[np.intp], occurrence_counts: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Return a factor for each neighbour and feature. A smaller one strengthens the penalty."""
    occurrence_counts = occurrence_counts.reshape(len(get_neighbour_offsets(meta)), -1)
    scales = np.full(occurrence_counts.shape, _NEIGHBOUR_SCALE)
    scales[0, feature_columns[~_get_off_centre_mask(batch, meta)]] = 1
    # Common words are less informative than rare ones. This is the smoothed inverse document
    # frequency, normalized to at most 1.
    inverse_frequencies = 1 + math.log1p(batch.n_examples) - np.log1p(occurrence_counts)
    inverse_frequencies /= inverse_frequencies.max()
    inverse_frequencies[:, feature_columns[batch.values != 1]] = 1
    # Each feature's largest magnitude becomes 1, so that the unit of a number does not matter.
    max_magnitudes = np.zeros(scales.shape[1])
    np.maximum.at(max_magnitudes, feature_columns, np.abs(batch.values, dtype=np.float64))
    feature_scales: NDArray[np.float64] = scales * inverse_frequencies / max_magnitudes
    return feature_scales


def _get_off_centre_mask(batch: Batch, meta: Meta) -> NDArray[np.bool_]:
    """Return which features come from a window's columns other than its centre."""
    namespace_hashes = [
        HASHING.namespace_hash(column.namespace)
        for column in meta.columns
        if _OFF_CENTRE_COLUMN_PATTERN.search(column.name)
    ]
    is_off_centre_namespace = np.isin(batch.namespace_hashes, namespace_hashes)
    return np.repeat(is_off_centre_namespace, np.diff(batch.namespace_offsets))


def _build_design_matrix(
    batch: Batch, feature_columns: NDArray[np.intp], neighbour_offsets: tuple[int, ...]
) -> csr_matrix:
    """Return a row for each example: its own features, then those of each neighbour."""
    from scipy import sparse

    row_count = batch.n_examples
    features = sparse.csr_matrix(
        (batch.values.astype(np.float64), feature_columns, batch.example_offsets),
        shape=(row_count, feature_columns.max() + 1),
    )
    blocks = []
    for offset in neighbour_offsets:
        examples, neighbours = find_neighbours(batch, offset)
        shift_matrix = sparse.csr_matrix(
            (np.ones(len(examples)), (examples, neighbours)), shape=(row_count, row_count)
        )
        blocks.append(shift_matrix @ features)
    return sparse.hstack(blocks, format="csr")
