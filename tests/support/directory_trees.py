"""Directory trees of one-event files."""

import gzip

EVENT_LINE = b'{"a":1}\n'


def create_event_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(
            gzip.compress(EVENT_LINE) if name.endswith(".gz") else EVENT_LINE
        )
