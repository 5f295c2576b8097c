"""Real VW reads converted tags, caches and named labels as intended."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import run_cli
from tests.support.events import to_json_lines
from tests.support.real_vw import run_bridge, run_vw, train_and_read_outputs

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SIMPLE_LOG = to_json_lines(
    *({"_label_simple": n % 2, "User": {"device": f"d{n % 3}"}} for n in range(30))
)


@pytest.mark.parametrize("tag", ['"_tag":"save_victim.txt"', '"_tag":"sa","_tag":"ve_victim.txt"'])
@pytest.mark.parametrize("to", ["dsjson", "vw", "cache"])
def test_save_tag_does_not_make_vw_write_a_file(tag, to):
    Path("log.json").write_text(f'{{"_label_simple":1,"x":1}}\n{{{tag}}}\n')
    result = run_cli("convert", "log.json", "-o", f"log.{to}")
    assert "1 tag changed" in result.stderr
    run_vw(
        *{"dsjson": ["--dsjson", "-d"], "vw": ["-d"], "cache": ["--cache_file"]}[to], f"log.{to}"
    )
    assert not Path("victim.txt").exists()


@pytest.mark.parametrize(
    "hashing_flags", [["-i", "m"], ["--vw-args", "--chain_hash --hash_seed 5"]]
)
def test_cache_uses_model_hashing_and_is_readable_with_printed_flags(hashing_flags):
    Path("log.json").write_text(SIMPLE_LOG)
    run_bridge("-d", "log.json", "--chain_hash", "--hash_seed", 5, "-f", "m")
    expected = train_and_read_outputs(run_bridge, "-t -i m -d log.json").predictions
    stderr = run_cli("convert", "log.json", "-o", "my log.cache", *hashing_flags).stderr
    flags = shlex.split(stderr.splitlines()[1].partition("flags: ")[2])
    if "-i" not in flags:
        flags += ["-i", "m"]
    subprocess.run([sys.executable, "-m", "vowpalwabbit", "-t", "-p", "p", *flags], check=True)
    assert Path("p").read_bytes() == expected


@pytest.mark.parametrize("extra_flags", ["", "--sort_features"])
def test_named_labels_train_as_in_vw(extra_flags):
    events = ({"_label": name, "Skin": {name[1]: 1}} for name in ["plum", "pear", "plum"] * 5)
    Path("log.json").write_text(to_json_lines(*events))
    flags = f"--json -d log.json --oaa 2 --named_labels plum,pear {extra_flags}"
    assert (
        train_and_read_outputs(run_bridge, flags).predictions
        == train_and_read_outputs(run_vw, flags).predictions
    )
