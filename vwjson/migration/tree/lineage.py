"""Whether two files are versions of one log, judged by their lines alone.

Sharing a line is not enough: logs contain duplicate events, and two examples without an `EventId`
may be equal by chance. Renaming, appending, truncating, filtering, splitting and concatenating all
leave the first event of one version somewhere in the other, so that is the main test. Where events
have no id, the lines that follow it must agree too.
"""

from vwjson.core._core import LINE_HAS_EVENT_ID, LINE_IS_CHECKPOINT
from vwjson.lazy import np
from vwjson.migration.tree.line_hashes import Hashes, Mask, concatenate, match_lines

_RUN_LENGTH = 32  # A power of two.
_SAMPLE_SIZE = 128


def has_event_id(lines: Hashes) -> Mask:
    return (lines & LINE_HAS_EVENT_ID).astype(bool)


def is_checkpoint(lines: Hashes) -> Mask:
    return (lines & LINE_IS_CHECKPOINT).astype(bool)


def is_same_log(source_lines: Hashes, unmatched_lines: Hashes, output_lines: Hashes) -> bool:
    """Return whether an output and a source are versions of one log.

    `unmatched_lines` are those of `source_lines` that no other output accounts for.
    """
    if is_checkpoint(output_lines).all():
        return len(output_lines) > 0 and _is_prefix(output_lines, unmatched_lines)
    source, unmatched, output = map(_get_events, (source_lines, unmatched_lines, output_lines))
    is_shared = match_lines(unmatched, output)
    if not is_shared.any():
        return False
    is_identified = is_shared & has_event_id(unmatched)
    if is_identified.any():
        has_first_event = is_identified[0] or output[0] in unmatched[is_identified]
        is_majority = 2 * int(is_identified.sum()) > min(len(unmatched), len(output))
        if has_first_event or is_majority:
            return True
    if _is_prefix(source, output) or _is_prefix(output, source):
        return True
    if _has_duplicates(source) or _has_duplicates(output):
        return _shares_unique_first_run(unmatched, output)
    if (
        unmatched[0] == output[0]
        or _is_continuation(unmatched, output)
        or _is_continuation(output, unmatched)
    ):
        return True
    return int(is_shared.sum()) >= _RUN_LENGTH and bool(is_shared[0] or output[0] in unmatched)


def _get_events(lines: Hashes) -> Hashes:
    return lines[~is_checkpoint(lines)]


def _is_prefix(prefix: Hashes, lines: Hashes) -> bool:
    return np.array_equal(prefix, lines[: len(prefix)])


def _is_continuation(later: Hashes, earlier: Hashes) -> bool:
    """Return whether `later` starts inside `earlier`, and they agree until one of them ends."""
    overlap = earlier[(earlier == later[0]).argmax() :][: len(later)]
    return len(overlap) > 1 and _is_prefix(overlap, later)


def _shares_unique_first_run(first: Hashes, second: Hashes) -> bool:
    first_runs = _hash_runs(first)
    second_runs = _hash_runs(second)
    return any(
        np.count_nonzero(first_runs == run) == np.count_nonzero(second_runs == run) == 1
        for run in (*first_runs[:1], *second_runs[:1])
    )


def sample_output(lines: Hashes) -> Hashes:
    """Return evenly spaced keys of an output, with the first and the last.

    An output is read for `is_same_log` only if `get_search_keys` of the source has one of these.
    """
    keys = lines if is_checkpoint(lines).all() else _get_events(lines)
    if len(keys) >= _RUN_LENGTH and not has_event_id(keys).all() and _has_duplicates(keys):
        keys = _hash_runs(keys)
    indices = np.linspace(0, len(keys) - 1, min(len(keys), _SAMPLE_SIZE))
    return keys[indices.round().astype(np.intp)]


def get_search_keys(lines: Hashes) -> Hashes:
    """Return, sorted, every key that the sample of a version of this source could have."""
    return np.sort(concatenate([lines, _hash_runs(_get_events(lines))]))


def _has_duplicates(events: Hashes) -> bool:
    events_without_id = np.sort(events[~has_event_id(events)])
    return bool((events_without_id[1:] == events_without_id[:-1]).any())


def _hash_runs(lines: Hashes) -> Hashes:
    """Return a hash of each run of `_RUN_LENGTH` consecutive lines."""
    length = 1
    while length < _RUN_LENGTH:
        multiplier = np.uint64(0x9E3779B97F4A7C15 + 2 * length)
        lines = lines[:-length] * multiplier + lines[length:]
        length *= 2
    return lines
