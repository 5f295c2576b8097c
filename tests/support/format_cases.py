"""Events whose format or label type is easy to mistake."""

from tests.support.events import make_cb_event, to_json_lines

LEGACY_EVENT = {"_label": 1, "a": {"x": 1}, "b": {"y": 2}, "c": {"z": 3}}
CCB_EVENT = {
    "c": {"_multi": [{"id": "hat"}, {"id": "cap"}], "_slots": [{"row": 1}]},
    "_outcomes": [{"_label_cost": -1, "_a": [1, 0], "_p": [0.5, 0.5]}],
}


MIXED_LABEL_LOG = to_json_lines(
    *[make_cb_event(1), make_cb_event(2, pdrop=0.5), CCB_EVENT, {"EventId": "e", "v": 1}] * 30
)
