"""The same events in each file layout that common tools write."""

import json

import pandas as pd

from tests.support.events import to_json_lines

BOM = "\ufeff"
LAYOUT_EVENTS = [
    {"_label_simple": i, "_tag": 'a"}\\', "_meta_id": f"[{i}", "Wörter": {"k": "v", "x": i + 0.5}}
    for i in range(6)
]
PLAIN_TEXT = to_json_lines(*LAYOUT_EVENTS)
PRETTY_TEXT = "\n".join(json.dumps(event, indent=2, ensure_ascii=False) for event in LAYOUT_EVENTS)

FILE_LAYOUTS = {
    "crlf": PLAIN_TEXT.replace("\n", "\r\n"),
    "bom": BOM + PLAIN_TEXT,
    "bom after cat": BOM
    + to_json_lines(*LAYOUT_EVENTS[:3])
    + BOM
    + to_json_lines(*LAYOUT_EVENTS[3:]),
    "blank lines": "\n \n" + PLAIN_TEXT.replace("\n", "\n\t\r\n\n"),
    "no last newline": PLAIN_TEXT.rstrip(),
    "nul padding": PLAIN_TEXT + "\0" * 5000,
    "nul padding, then more": to_json_lines(*LAYOUT_EVENTS[:3])
    + "\0" * 100
    + to_json_lines(*LAYOUT_EVENTS[3:]),
    "spaces": "".join(
        f"  {json.dumps(event, separators=(' , ', ' : '))}\t\n" for event in LAYOUT_EVENTS
    ),
    "raw non-ascii": "".join(
        json.dumps(event, ensure_ascii=False) + "\n" for event in LAYOUT_EVENTS
    ),
    "sorted keys": "".join(json.dumps(event, sort_keys=True) + "\n" for event in LAYOUT_EVENTS),
    "pretty": PRETTY_TEXT,
    "pretty crlf bom": BOM
    + PRETTY_TEXT.replace("\n", "\r\n").replace("}\r\n{", "}\r\n" + BOM + "{"),
    "pretty, then lines": json.dumps(LAYOUT_EVENTS[0], indent=1)
    + to_json_lines(*LAYOUT_EVENTS[1:]),
    "array": json.dumps(LAYOUT_EVENTS),
    "pretty array": BOM + json.dumps(LAYOUT_EVENTS, indent=4) + "\n",
    "arrays after cat": json.dumps(LAYOUT_EVENTS[:2]) + "\n[]" + json.dumps(LAYOUT_EVENTS[2:]),
    "array, then lines": json.dumps(LAYOUT_EVENTS[:2]) + "\n" + to_json_lines(*LAYOUT_EVENTS[2:]),
    "pandas lines": pd.DataFrame(LAYOUT_EVENTS).to_json(orient="records", lines=True),
    "pandas array": pd.DataFrame(LAYOUT_EVENTS).to_json(orient="records", indent=2),
}
