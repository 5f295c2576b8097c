"""Small events for tests."""

import json


def to_json_lines(*events):
    """Serialize `events` as JSON Lines. An event that is a string is written unchanged."""
    return "".join(
        (event if isinstance(event, str) else json.dumps(event, separators=(",", ":"))) + "\n"
        for event in events
    )


def make_cb_event(number=0, **overrides):
    """Return a DSJSON cb event whose ID, cost and one feature depend on `number`."""
    return {
        "_label_cost": -number,
        "_label_probability": 0.75,
        "_label_Action": 2,
        "_labelIndex": 1,
        "EventId": f"e{number}",
        "a": [2, 1],
        "c": {
            "Guest": {"table": number, "mood": "calm", "_note": "regular"},
            "_multi": [{"_tag": "tea", "Drink": {"leaf": "oolong"}}, {"Drink": {"shots": 2}}],
        },
        "p": [0.75, 0.25],
        **overrides,
    }
