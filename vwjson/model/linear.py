"""The linear function of a VW model: its features, interactions and weights."""

import numpy as np
from numpy.typing import NDArray

from vwjson.batch.batch import Batch
from vwjson.batch.matrices.assembly import RowExamples, partition_rows
from vwjson.batch.matrices.interactions import deduplicate_terms, expand_wildcards, parse_terms
from vwjson.batch.matrices.rows import Rows, get_row_examples
from vwjson.batch.matrices.sparse import estimate_entry_count
from vwjson.batch.namespaces import create_key_table, parse_namespace_characters
from vwjson.concurrency.scheduler import map_ordered
from vwjson.core._core import RUN_FLAGS, MatrixBuilder, Weights
from vwjson.vw.command_line import CommandLine
from vwjson.vw.hashing import Hashing
from vwjson.vw.learner import get_class_names, get_hashing_options, is_multiline_learner
from vwjson.vw.model import read_model_header
from vwjson.vw.weights import read_weights


class LinearScorer:
    """Loads the model file at `path`, and computes its raw scores.

    The attributes are those of `Model`, and `stored`, which holds the nonzero weights.
    """

    def __init__(self, path: str) -> None:
        header = read_model_header(path)
        self.vw_args = tuple(header.flags)
        self.stored = read_weights(path, header)
        flags = CommandLine.parse(header.flags)
        self.hashing = Hashing(**get_hashing_options(flags))
        self.rows: Rows = "actions" if is_multiline_learner(flags) else "examples"
        self.interactions: list[str | tuple[str, ...]] = [
            *flags.get_values("quadratic", "cubic", "interactions"),
            *_parse_full_name_interactions(flags, path),
        ]
        self.classes = _list_classes(flags, self.stored.class_count)
        self.ignore = [chr(group) for group in _parse_namespace_groups(flags, "ignore")]
        self.keep = [chr(group) for group in _parse_namespace_groups(flags, "keep")]

        self._label_range = header.label_range
        terms = parse_terms(self.interactions, self.hashing)
        self._terms = deduplicate_terms(terms.by_argument.values())
        self._namespace_table = create_key_table(terms.named_keys)
        self._run_flags_by_group = _build_run_flag_table(flags)
        self._has_constant = "noconstant" not in flags
        stored = self.stored
        self._weights = Weights(
            stored.indices,
            stored.values,
            self.hashing.bits,
            stored.slots_per_feature,
            stored.class_count,
        )

    def create_builder(self, batch: Batch, members: RowExamples) -> MatrixBuilder:
        """Return a builder that enumerates the model's features for the rows in `members`."""
        groups = batch.namespace_groups
        run_flags = None if self._run_flags_by_group is None else self._run_flags_by_group[groups]
        return MatrixBuilder(
            batch.core_columns,
            members,
            run_flags,
            expand_wildcards(self._terms, groups),
            self._namespace_table,
            self._has_constant,
            self.hashing.bits,
        )

    def compute_scores(self, batch: Batch) -> NDArray[np.float32]:
        """Return a matrix with a row for each action or example, and a column for each class."""
        members = get_row_examples(batch, self.rows)
        scores = np.empty((len(members), self.stored.class_count), np.float32)

        def score_rows(rows: slice) -> None:
            builder = self.create_builder(batch, members[rows])
            builder.score_rows(self._weights, scores[rows])

        if len(batch) == 1:
            score_rows(slice(None))
        else:
            term_count = len(expand_wildcards(self._terms, batch.namespace_groups))
            entry_count = estimate_entry_count(batch, term_count)
            list(
                map_ordered(
                    score_rows, *partition_rows(len(members), entry_count, batch.thread_count)
                )
            )
        if self.classes:  # VW clips class scores, even in its raw predictions.
            scores.clip(*self._label_range, out=scores)
        elif batch.label_type == "simple":
            scores[:, 0] += batch.labels["initial"][members[:, 0]]
        return scores

    def get_weights(self, weight_indices: NDArray[np.uint32]) -> NDArray[np.float32]:
        """Return the weight at each of `weight_indices`. A weight that is not stored is 0."""
        stored = self.stored
        positions = stored.indices.searchsorted(weight_indices)
        is_stored = positions < len(stored.indices)
        is_stored[is_stored] = stored.indices[positions[is_stored]] == weight_indices[is_stored]
        weights = np.zeros(len(weight_indices), np.float32)
        weights[is_stored] = stored.values[positions[is_stored]]
        return weights


def _parse_full_name_interactions(flags: CommandLine, path: str) -> list[tuple[str, ...]]:
    interactions = []
    for value in flags.get_values("experimental_full_name_interactions"):
        namespaces = tuple(value.split("|"))
        if ":" in namespaces or "" in namespaces:
            raise ValueError(
                f"{path} has --experimental_full_name_interactions {value!r}, but a wildcard or "
                "an empty name is not supported there"
            )
        interactions.append(namespaces)
    return interactions


def _list_classes(flags: CommandLine, class_count: int) -> list[int | str]:
    """Return the class names or numbers of an `--oaa` model, and otherwise an empty list."""
    if "oaa" not in flags:
        return []
    first_class = int(flags.get_value("indexing", "1"))
    return list(get_class_names(flags) or range(first_class, first_class + class_count))


def _parse_namespace_groups(flags: CommandLine, flag_name: str) -> list[int]:
    """Return the namespace groups (first bytes) that the values of a flag list."""
    return [
        letter[0]
        for value in flags.get_values(flag_name)
        for letter in parse_namespace_characters(value)
    ]


def _build_run_flag_table(flags: CommandLine) -> NDArray[np.uint8] | None:
    """Return the `RUN_FLAGS` of each namespace group, or None if no namespace is excluded."""
    if not flags.list_present_flag_names(("ignore", "keep", "ignore_linear")):
        return None
    run_flags = np.zeros(256, np.uint8)
    all_run_flags = sum(RUN_FLAGS.values())
    if kept_groups := _parse_namespace_groups(flags, "keep"):
        run_flags[kept_groups] = all_run_flags
    else:
        run_flags[:] = all_run_flags
    run_flags[_parse_namespace_groups(flags, "ignore_linear")] &= RUN_FLAGS["in_interactions"]
    if "keep" not in flags:  # --keep overrides --ignore.
        run_flags[_parse_namespace_groups(flags, "ignore")] = 0
    return run_flags
