"""A log with every kind of defect, a selection with every filter, and its expected result."""

import gzip
from datetime import timedelta

from sklearn.utils import murmurhash3_32

import vwjson
from tests.support.dirty_log import START_TIME, clean_lines, generate_dirty_lines
from tests.support.events import to_json_lines

DIRTY_LINES = generate_dirty_lines(1500)
SINCE = START_TIME + timedelta(days=1, hours=6)
UNTIL = START_TIME + timedelta(days=9)


def compute_expected_selection(combine="sum"):
    def is_sampled(key):
        return 0.1 <= murmurhash3_32(key, 7919, positive=True) / 2**32 < 0.9

    events, left_out = clean_lines(
        DIRTY_LINES, SINCE, UNTIL, combine, timedelta(hours=1), is_sampled
    )
    return vwjson.parse(to_json_lines(*events), format="dsjson"), left_out


def write_dirty_logs(directory):
    directory.mkdir()
    third = len(DIRTY_LINES) // 3
    (directory / "1.json.gz").write_bytes(
        gzip.compress(to_json_lines(*DIRTY_LINES[:third]).encode())
    )
    (directory / "2.json").write_text(to_json_lines(*DIRTY_LINES[third:-third]), newline="\r\n")
    (directory / "3.json.gz").write_bytes(
        gzip.compress(to_json_lines(*DIRTY_LINES[-third:]).encode())
    )
    return directory
