"""Smoke test of an installed package without extras. The argument is the path of examples/data."""

import json
import subprocess
import sys
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import vwjson

data_directory = Path(sys.argv[1])
log_path = data_directory / "decisions.dsjson"
batch = vwjson.read(log_path, format="dsjson")
assert len(batch) == 200
assert batch.indices[0] == 53024

with TemporaryDirectory() as directory:
    for suffix in ("gz", "zst"):
        output_path = Path(directory, f"log.json.{suffix}")
        arguments = ["migrate", log_path, "-o", output_path, "--verify"]
        subprocess.run(
            [sys.executable, "-m", "vwjson", *arguments], check=True, stdout=subprocess.DEVNULL
        )
        assert vwjson.read(output_path, threads=2) == batch

assert vwjson.Model(data_directory / "drinks.model").scores(batch).shape == (800,)

package = files("vwjson")
assert json.loads(package.joinpath("schemas/ujson.schema.json").read_text()) == vwjson.schema()
assert package.joinpath("core/_core.pyi").is_file()
assert "Apache License" in distribution("vwjson").read_text("licenses/LICENSE.simdjson")
