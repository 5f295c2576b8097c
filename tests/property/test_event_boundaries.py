"""Generated strings do not affect where the input is split into events."""

import json
import random

import vwjson


def test_brackets_and_escapes_in_strings_do_not_move_event_boundaries():
    rng = random.Random(0)
    events = [
        {"_tag": "".join(rng.choices('\\\\"{}[]\n x', k=rng.randrange(150))), "a": [{"b": 1}]}
        for _ in range(500)
    ]
    tags = [event["_tag"] for event in events]
    pretty = "\n".join(json.dumps(event, indent=1) for event in events)
    assert vwjson.parse(json.dumps(events)).tags == tags
    assert vwjson.parse(pretty, block_size=333).tags == tags
    assert vwjson.parse(pretty).lines.tolist() == list(range(1, 4000, 8))
