"""DSJSON lines for tests of lone surrogates."""

from tests.support.events import make_cb_event, to_json_lines

LONE_SURROGATE_TEXT = "cut \ud83c"


def make_cb_line(context=(), action=(), **root):
    context = {
        "Guest": {"table": 1},
        **dict(context),
        "_multi": [{"a": 1, **dict(action)}, {"b": 1}],
    }
    return to_json_lines(make_cb_event(1, c=context, **root))
