"""The README and the manual: examples run, generated pages are current, and links resolve."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.doc_examples import find_code_blocks
from tests.support.paths import REPOSITORY_ROOT
from vwjson.labels.registry import BUILTIN_LABEL_TYPES

PAGES = [*sorted(REPOSITORY_ROOT.glob("*.md")), *sorted((REPOSITORY_ROOT / "docs").rglob("*.md"))]


def get_page_id(page):
    return str(page.relative_to(REPOSITORY_ROOT))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if find_code_blocks(page)], ids=get_page_id
)
def test_page_examples_run(page, tmp_path):
    if "import torch" in page.read_text("utf-8"):
        pytest.importorskip("torch")
    shutil.copytree(REPOSITORY_ROOT / "examples", tmp_path / "examples")
    # Each page runs in a subprocess, since it may register a label type.
    script = (
        "import pathlib, sys; from tests.support.doc_examples import run_page; "
        "run_page(pathlib.Path(sys.argv[1]))"
    )
    env = {**os.environ, "PYTHONPATH": str(REPOSITORY_ROOT)}
    result = subprocess.run(
        [sys.executable, "-c", script, page], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_api_reference_is_current_and_complete():
    maker = runpy.run_path(REPOSITORY_ROOT / "scripts/make_api.py")
    reference = (REPOSITORY_ROOT / "docs/reference/api.md").read_text("utf-8")
    assert maker["render_page"]() == reference, "run `make docs`"
    assert set(vwjson.__all__) <= set(" ".join(maker["SECTIONS"].values()).split())


def test_porting_page_matches_migration_output():
    text = (REPOSITORY_ROOT / "docs/reference/porting.md").read_text("utf-8")
    pairs = re.findall(r"```text\n(.*?)```", text, re.S)
    documented_types = set()
    for pair in pairs:
        (args, _), *rows = (line.split("│") for line in pair.splitlines() if "│" in line)
        legacy_text, ujson_text = ("".join(column) for column in zip(*rows, strict=True))
        result = run_cli(*args.split(), "-", "-o", "-", stdin=legacy_text)
        assert json.loads(result.stdout) == json.loads(ujson_text)
        documented_types.add(vwjson.parse(ujson_text).label_type)
    assert documented_types == {label_type.name for label_type in BUILTIN_LABEL_TYPES}


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_relative_links_resolve(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
