"""Late rewards, a log that spans two days, and conversion of a log to ujson."""

import vwjson
from tests.support.events import make_cb_event

CCB_EVENT = {
    "EventId": "e1",
    "c": {"_multi": [{"a": 1}, {"b": 1}], "_slots": [{"s": 1}, {"t": 1}]},
    "_outcomes": [
        {"_id": "top", "_label_cost": 0, "_a": [1, 0], "_p": [0.5, 0.5]},
        {"_id": "side", "_label_cost": -1, "_a": [0], "_p": [1], "_o": [{"v": 1}]},
    ],
}


def make_reward(value, event_id="e1", **fields):
    return {"EventId": event_id, "v": value, **fields}


def convert_text(text, **options):
    with open("in", "w") as file:
        file.write(text)
    vwjson.convert("in", "out.json", overwrite=True, **options)
    with open("out.json") as file:
        return file.read()


TWO_DAY_LOG = [
    make_reward(1, "e2", EnqueuedTimeUtc="2026-05-04T23:00:00Z", User="second"),
    make_cb_event(1, Timestamp="2026-05-04T23:59:00Z", User="first"),
    make_cb_event(2, Timestamp="2026-05-05T00:01:00Z", User="second"),
    make_reward(2, "e1", EnqueuedTimeUtc="2026-05-05T00:02:00Z", User="first"),
    make_reward(3, "e2", User="second"),
    make_reward(4, "unknown", EnqueuedTimeUtc="2026-05-06T00:00:00Z", User="third"),
    "[END]",
]
