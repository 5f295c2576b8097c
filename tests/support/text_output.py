"""Conversion of events to VW text in the working directory."""

from pathlib import Path

import vwjson
from tests.support.events import to_json_lines


def convert_to_text(*events, **options):
    Path("in.json").write_text(to_json_lines(*events))
    vwjson.convert("in.json", "out.vw", overwrite=True, **options)
    return Path("out.vw").read_text()
