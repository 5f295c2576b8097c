"""Importing vwjson loads no optional dependency."""

import subprocess
import sys


def test_import_and_parse_load_no_optional_dependency():
    script = "import sys, vwjson; vwjson.parse('{}'); print(*sys.modules)"
    loaded_modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    extras = "scipy torch pyarrow fsspec dask sklearn vowpalwabbit pandas tqdm isal"
    assert not loaded_modules & set(extras.split())


def test_import_and_migrate_attribute_load_no_dask_or_fsspec():
    script = "import sys, vwjson; vwjson.migrate; print({'dask', 'fsspec'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
