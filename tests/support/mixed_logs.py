"""A directory of DSJSON logs in several compressions."""

import gzip
import lzma

from tests.support.events import make_cb_event, to_json_lines


def write_mixed_logs(directory):
    """Write logs of different sizes and compressions, with bad lines."""
    directory.mkdir()
    for number, size in enumerate([300, 0, 5, 700, 90]):
        events = (make_cb_event(1000 * number + i) if i % 97 else "{bad" for i in range(1, size))
        suffix, compress = [(".gz", gzip.compress), (".xz", lzma.compress), ("", bytes)][number % 3]
        (directory / f"{number}.json{suffix}").write_bytes(
            compress(to_json_lines(*events).encode())
        )
    return directory
