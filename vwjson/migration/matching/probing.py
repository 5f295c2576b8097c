"""Finding the outputs that a source has to be compared with, without reading any of them."""

from collections import defaultdict
from dataclasses import dataclass, field

from vwjson.errors import ParseError
from vwjson.lazy import np
from vwjson.migration.task import Task
from vwjson.migration.tree.existing_outputs import ExistingOutput
from vwjson.migration.tree.line_hashes import (
    Hashes,
    MigratedHashes,
    concatenate,
    contains_lines,
    hash_migrated_source,
)
from vwjson.migration.tree.lineage import get_search_keys
from vwjson.migration.tree.receipts import OutputSettings, decode_hashes
from vwjson.sources.progress import ProgressCallback


@dataclass(frozen=True)
class Probe:
    """The lines of a source, under each of the settings of the candidates that it has hit."""

    hit_indices: list[int] = field(default_factory=list)
    hashes: dict[OutputSettings, MigratedHashes] = field(default_factory=dict)


class _SampleIndex:
    """The sample keys of some outputs, sorted, each with the index of its output."""

    def __init__(self, samples: dict[int, Hashes]) -> None:
        keys = concatenate(list(samples.values()))
        order = np.argsort(keys)
        self._keys = keys[order]
        self._indices = np.repeat(list(samples), list(map(len, samples.values())))[order]

    def find_outputs(self, sorted_keys: Hashes) -> list[int]:
        starts = self._keys.searchsorted(sorted_keys)
        stops = self._keys.searchsorted(sorted_keys, "right")
        is_hit = starts < stops
        ranges = np.unique(np.stack([starts[is_hit], stops[is_hit]]), axis=1).T.tolist()
        return [index for start, stop in ranges for index in self._indices[start:stop].tolist()]


class CandidateIndex:
    """The outputs that might hold events of a source. It is sent to the workers."""

    def __init__(self, outputs: list[ExistingOutput], own_settings: OutputSettings) -> None:
        self.outputs = outputs
        samples: defaultdict[OutputSettings, dict[int, Hashes]] = defaultdict(dict)
        # A sample would miss a single repaired line, and an output without lines has none.
        self._indices_by_log: defaultdict[str, list[int]] = defaultdict(list)
        self._unsampled_indices = []
        for index, output in enumerate(outputs):
            receipt = output.receipt
            settings = receipt.settings
            if settings is None or settings.format != own_settings.format:
                settings = own_settings
            samples[settings][index] = decode_hashes(receipt.sample or "")
            for log_id in receipt.log_ids:
                self._indices_by_log[log_id].append(index)
            if not receipt.source or (not receipt.sample and receipt.reject_hashes):
                self._unsampled_indices.append(index)
        self._samples = {settings: _SampleIndex(samples[settings]) for settings in samples}

    def probe_source(self, task: Task, thread_count: int, on_progress: ProgressCallback) -> Probe:
        read_settings = task.settings.read_settings.replace(threads=thread_count)
        source = hash_migrated_source(task.source, read_settings)
        hashes = {task.settings.output_settings: source}
        hits = set(self._find_related_by_rejects(task, source))
        for settings, samples in self._samples.items():
            if settings not in hashes:
                try:
                    hashes[settings] = hash_migrated_source(
                        task.source, settings.apply_to(read_settings)
                    )
                except ParseError:  # So none of those outputs was made from this source.
                    hashes[settings] = MigratedHashes.create_empty()
            hits.update(samples.find_outputs(get_search_keys(hashes[settings].hashes)))
        hit_indices = sorted(index for index in hits if not task.is_own_output(self.outputs[index]))
        return Probe(hit_indices, hashes) if hit_indices else Probe()

    def _find_related_by_rejects(self, task: Task, source: MigratedHashes) -> list[int]:
        indices = [
            index
            for log_id in task.log_ids
            for index in self._indices_by_log.get(log_id, ())
            if task.is_linked_to(self.outputs[index])
        ]
        if source.reject_count or task.count_resolved_rejects(source.reject_count):
            for index in self._unsampled_indices:
                output = self.outputs[index]
                if may_be_piped_repair(task, source, output) or has_only_rejects_of(source, output):
                    indices.append(index)
        return indices


def has_only_rejects_of(source: MigratedHashes, output: ExistingOutput) -> bool:
    """An output without lines is recognised by its bad lines."""
    receipt = output.receipt
    if receipt.line_counts or receipt.is_repair or not receipt.reject_hashes:
        return False
    return contains_lines(source.reject_hashes, decode_hashes(receipt.reject_hashes))


def may_be_piped_repair(task: Task, source: MigratedHashes, output: ExistingOutput) -> bool:
    """Rejects that were migrated through a pipe leave no receipt that links them to their log."""
    return not output.receipt.source and task.count_resolved_rejects(source.reject_count) > 0
