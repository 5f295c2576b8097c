"""Read a small DSJSON log, migrate it, and check that the ujson file contains the same events."""

import tempfile
from pathlib import Path

import vwjson

log_path = Path(__file__).parent / "data" / "decisions.dsjson"
batch = vwjson.read(log_path, format="dsjson")
print(batch, batch[0], sep="\n\n")
print("\nindices", batch.indices[:8], "\nvalues ", batch.values[:8], "\n")

with tempfile.TemporaryDirectory() as directory:
    migrated_path = Path(directory, "decisions.json.gz")
    print(vwjson.migrate(log_path, migrated_path, verify=True))
    print("\nThe ujson reads the same:", vwjson.read(migrated_path) == batch)
