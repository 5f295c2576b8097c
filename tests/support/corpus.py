"""Vowpal Wabbit's own test logs.

They cannot be distributed with this project, so they are read from beside the checkout. The file
`corpus.tsv` there lists the VW flags and VW's event count for each log.
"""

import csv
from pathlib import Path
from typing import NamedTuple

from tests.support.oracle import get_label_type
from tests.support.paths import SHARED_DIRECTORY

CORPUS_DIRECTORY = SHARED_DIRECTORY / "data" / "vw"

# VW drops slates events that have no cost, and vwjson keeps them.
UNLABELLED_SLATES = "slates_simple_unlabeled.dsjson"

SKIPPED_LINES = {
    "b1848_dsjson_parser_regression.txt": {"skip": 1, "no_examples": 6, "checkpoint": 1},
    "cb_simple_pdrop1.json": {"error": 1},
    "ccb_data_parse_error.json": {"error": 2},
}


class CorpusLog(NamedTuple):
    path: Path
    vw_args: str
    label_type: str
    options: dict  # The options with which vwjson reads the log as VW does.
    events: int  # The number of events that VW keeps.

    def __str__(self):
        return f"{self.path.name}-{self.label_type}"


def list_corpus_logs():
    """Return one entry for each log and set of VW flags, or none if the logs are absent."""
    if not CORPUS_DIRECTORY.is_dir():
        return []
    rows = csv.DictReader(
        (CORPUS_DIRECTORY / "corpus.tsv").read_text().splitlines(), delimiter="\t"
    )
    return [_make_corpus_log(row["file"], row["vw_flags"], int(row["events_kept"])) for row in rows]


def _make_corpus_log(name, vw_args, event_count):
    label_type = get_label_type(vw_args)
    options = {"format": "dsjson" if "--dsjson" in vw_args else "json", "vw_args": vw_args}
    # These two are indistinguishable from cb. The reader must infer every other label type.
    if label_type == "cb_with_observations" or (name, label_type) == ("cb_as_ccb.json", "ccb"):
        options["label_type"] = label_type
    if "error" in SKIPPED_LINES.get(name, {}):
        options["on_error"] = "skip"
    return CorpusLog(CORPUS_DIRECTORY / name, vw_args, label_type, options, event_count)
