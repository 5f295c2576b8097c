"""A DSJSON log, the files that test servers serve, and a dummy secret."""

import io
import zipfile

import vwjson
from tests.support.events import make_cb_event, to_json_lines

LOG = to_json_lines(*map(make_cb_event, range(40))).encode()
EXPECTED_BATCH = vwjson.parse(LOG, format="dsjson")
SECRET = "hunter2-hunter2"


def create_zip():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zip_file:
        zip_file.writestr("log.json", LOG)
    return buffer.getvalue()


FILES = {"day/log.json": LOG, "logs.zip": create_zip()}
