"""Migration of VW text in the working directory."""

from pathlib import Path

import vwjson


def migrate_text(text, flags=""):
    Path("old.vw").write_bytes(text.encode())
    vwjson.migrate("old.vw", "new.json", "vw", vw_args=flags, verify=True, overwrite=True)
    return Path("new.json").read_text("utf-8")
