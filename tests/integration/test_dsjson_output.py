"""The DSJSON that `vwjson convert` writes."""

from tests.support.cli import run_cli
from tests.support.events import to_json_lines

SHARED_EXAMPLE = {"_label_cb": {"type": "shared"}}
ACTION_EXAMPLE = {"_label_cb": {"type": "action"}, "a": 1}
CHOSEN_EXAMPLE = {"_label_cb": {"cost": 1, "probability": 0.5}, "_meta": {"note": 1}, "b": 1}


def test_label_keys_precede_context():
    result = run_cli(
        "convert",
        "-",
        "-o",
        "-",
        "--to",
        "dsjson",
        stdin=to_json_lines({"_examples": [ACTION_EXAMPLE, CHOSEN_EXAMPLE]}),
    )
    assert result.stdout == (
        '{"_label_cost":1,"_label_probability":0.5,"_label_Action":2,"_labelIndex":1,"a":[1,2],'
        '"c":{"_multi":[{"a":1},{"_note":1,"b":1}]}}\n'
    )
