"""A small DSJSON log with each kind of line."""

from tests.support.events import make_cb_event, to_json_lines

VALID_LOG = to_json_lines(
    make_cb_event(0), make_cb_event(1, _skipLearn=True), "", {"RewardValue": 1}, "[END]"
)
