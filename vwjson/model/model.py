"""`Model`: the public interface to a trained VW model."""

import os
from collections.abc import Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Unpack

from vwjson.batch.batch import Batch
from vwjson.counters import ReadCounters
from vwjson.datasets.memory import parse
from vwjson.datasets.parsed import read_mixed_batches
from vwjson.errors import check_range, escape_unprintable, public
from vwjson.inspection.explanation import MAX_NAMES, Explanation, read_single_event
from vwjson.model.linear import LinearScorer
from vwjson.model.naming import Contribution, Weight, list_contributions, list_top_weights
from vwjson.scan.options import ReadOptions, resolve_options
from vwjson.sources.resolve import SourceLike, find_sources
from vwjson.vw.hashing import check_hashing_matches

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@public
class Model:
    """A model that VW saved with `-f`. VW does not need to be installed.

    The model's score must be a sum of weights times features. That is true of regression, `--oaa`,
    `--csoaa_ldf`, `--cb_adf`, and `--cb_explore_adf` with one policy. Any other model raises
    `ValueError`.

    Attributes:
        hashing: The model's hashing options.
        vw_args: The model's flags. Pass them as `vw_args` to read data for it.
        interactions: The interaction terms, in the form that `Batch.to_scipy` accepts.
        ignore: The first letters of the namespaces that the model ignores.
        keep: If not empty, the first letters of the only namespaces that the model uses.
        rows: The unit that is scored, as in the `rows` argument of `Batch.targets`.
        classes: With `--oaa`, the class numbers or names.
        indices: The sorted indices of the nonzero weights.
        weights: The weights at `indices`.

    >>> model = vwjson.Model("examples/data/drinks.model")
    >>> model.hashing.bits, model.interactions, model.rows
    (18, ['GD'], 'actions')
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        scorer = LinearScorer(os.fspath(path))
        self._scorer = scorer
        self.hashing = scorer.hashing
        self.vw_args = scorer.vw_args
        self.interactions = scorer.interactions
        self.ignore = scorer.ignore
        self.keep = scorer.keep
        self.rows = scorer.rows
        self.classes = scorer.classes
        self.indices = scorer.stored.indices
        self.weights = scorer.stored.values

    def __repr__(self) -> str:
        return escape_unprintable(
            f"<Model: {len(self.weights):,} weights, {' '.join(self.vw_args)}>"
        )

    def scores(
        self, events: Batch | str | bytes | Mapping[str, object], **options: Unpack[ReadOptions]
    ) -> "NDArray[np.float32]":
        """Compute VW's raw scores, as `-r` writes them: before any link function or exploration.

        There is one score per example, or one cost per action. With `--oaa`, the result has a row
        for each example and a column for each class.

        Args:
            events: A batch that was read with the model's hashing, or data that `parse` accepts.
            **options: Options for `parse`, such as `format`.

        >>> model = vwjson.Model("examples/data/drinks.model")
        >>> model.scores(vwjson.read("examples/data/decisions.json")).shape
        (800,)
        """
        if not isinstance(events, Batch):
            batch = parse(events, vw_args=self.vw_args, **options)  # type: ignore[misc]
        elif options:
            raise TypeError(
                f"scores takes no options if events is a Batch, got {', '.join(options)}"
            )
        else:
            batch = events
        if batch.hashing != self.hashing:
            check_hashing_matches(batch.hashing, self.hashing._asdict(), "the batch")
        batch.require_part("features")
        scores = self._scorer.compute_scores(batch)
        return scores if self.classes else scores[:, 0]

    def top(
        self, source: SourceLike, n: int = 20, **options: Unpack[ReadOptions]
    ) -> Explanation[Weight]:
        """List the weights with the largest magnitude, with their feature names from a source.

        Args:
            source: Any source that `read` accepts, except a stored batch. It is read once, in
                bounded memory.
            n: The number of weights.
            **options: See `ReadOptions`. The model determines the hashing options.

        >>> model = vwjson.Model("examples/data/drinks.model")
        >>> model.top("examples/data/decisions.json", 1)[0].name
        'Guest^weathersun*Drink^servedhot'
        """
        counters = ReadCounters()
        weights = self.find_top_weights(source, n, options, counters)
        if options.get("on_error") == "skip":
            counters.warn_about_errors()
        return weights

    def find_top_weights(
        self, source: SourceLike, weight_count: int, options: ReadOptions, counters: ReadCounters
    ) -> Explanation[Weight]:
        """Return the result of `top`, but record bad lines in `counters` without a warning.

        :meta private:
        """
        check_range("n", weight_count, 1, MAX_NAMES // 2)
        settings = resolve_options(**self._build_read_options(options))
        sources = find_sources(source, settings.storage_options)
        with closing(read_mixed_batches(sources, settings, counters)) as batches:
            return Explanation(list_top_weights(self._scorer, batches, weight_count))

    def explain(
        self,
        source: SourceLike | Mapping[str, object],
        *,
        line: int | None = None,
        event: int | None = None,
        **options: Unpack[ReadOptions],
    ) -> Explanation[Contribution]:
        """List the contribution of each feature and interaction to the scores of one event.

        The arguments are the same as for `vwjson.explain`.

        >>> model = vwjson.Model("examples/data/drinks.model")
        >>> model.explain("examples/data/decisions.json", line=2)[0].row
        0
        """
        batch = read_single_event(source, self._build_read_options(options), line=line, event=event)
        return Explanation(list_contributions(self._scorer, batch))

    def _build_read_options(self, options: ReadOptions) -> ReadOptions:
        """Return `options` with the model's hashing, and with feature names enabled."""
        return {**options, "vw_args": self.vw_args, "names": True, "features": True, "meta": False}
