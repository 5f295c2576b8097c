"""`vwjson stats`."""

import json

from tests.support.cli import run_cli
from tests.support.events import make_cb_event, to_json_lines


def test_line_counts_cover_every_kind():
    events = (
        make_cb_event(),
        "[checkpoint]",
        "",
        {"EventId": "late"},
        make_cb_event(_skipLearn=True),
        "{",
    )
    result = run_cli(
        "stats", "--dsjson", "-", "--on-error=skip", "--report=json", stdin=to_json_lines(*events)
    )
    kinds = ("event", "skip", "no_examples", "checkpoint", "error", "blank")
    assert json.loads(result.stdout)["lines"] == {"total": 6, **dict.fromkeys(kinds, 1)}
    assert "<stdin>:6:" in result.stderr
