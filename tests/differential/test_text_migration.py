"""Real VW gives the same predictions for VW text and for its migration to ujson."""

import csv
import re
import shlex
from pathlib import Path

import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.markers import requires_shared_data
from tests.support.paths import SHARED_DIRECTORY
from tests.support.real_vw import run_bridge, run_vw, train_and_read_outputs
from tests.support.text_generator import TEXT_CASES, generate_text
from tests.support.text_migration import migrate_text

pytestmark = pytest.mark.usefixtures("in_tmp_path")


TEXT = """\
1 |w happiness Big_7 :2 who:ann |x b c | d
-1 |w ugliness happier:0.5 who:bob |x c
1 |w Big_8 :1 |y b
"""


@pytest.mark.parametrize(
    "flags",
    [
        "--affix -2w,+3w",
        "--spelling w",
        "--redefine x:=y -q wx",
        "--dictionary w:words.txt --dictionary_path .",
        "--affix -2w --passes 3 --holdout_off",
        "--sort_features",
    ],
)
def test_text_parser_flags_apply_to_text_and_ujson(flags):
    pytest.importorskip("vowpalwabbit")
    Path("words.txt").write_text("happiness good:2 mood\nugliness bad\n")
    migrate_text(TEXT * 5)
    cache = ["--cache_file", "vw.cache"] if "passes" in flags else []
    expected = train_and_read_outputs(run_vw, flags, "-d", "old.vw", *cache).predictions
    assert (
        expected != train_and_read_outputs(run_vw, "", "-d", "old.vw").predictions
        or "sort" in flags
    )
    assert (
        train_and_read_outputs(run_bridge, flags, "-d", "old.vw", "--format", "vw").predictions
        == expected
    )
    assert_predictions_close(
        train_and_read_outputs(run_bridge, flags, "-d", "new.json").predictions, expected
    )


def test_text_parser_flags_warn_on_legacy_json():
    pytest.importorskip("vowpalwabbit")
    result = run_cli("vw", "--format", "json", "--affix", "+2", stdin='{"_label":1,"a":1}')
    assert (result.returncode, "--affix has no effect" in result.stderr) == (0, True)


@pytest.mark.parametrize("name", ["cb", "cb_adf", "cs_ldf", "ccb", "search"])
def test_model_file_determines_how_text_is_read(name):
    pytest.importorskip("vowpalwabbit")
    Path("log.vw").write_bytes("".join(generate_text(name, 20)).encode())
    run_vw(*shlex.split(TEXT_CASES[name].learner), "-d", "log.vw", "-f", "model", "--quiet")
    expected = vwjson.read("log.vw", format="vw", vw_args=TEXT_CASES[name].learner)
    assert vwjson.read("log.vw", format="vw", vw_args="-i model") == expected


def test_search_predicts_sequences_without_labels():
    pytest.importorskip("vowpalwabbit")
    Path("train.vw").write_text("1 | a\n2 | b\n\n" * 5)
    Path("new.vw").write_text("| a\n| b\n\n| b\n| a\n\n")
    run_vw("--search", "2", "--search_task", "sequence", "-d", "train.vw", "-f", "model", "--quiet")
    run_vw("-t", "-i", "model", "-d", "new.vw", "-p", "expected", "--quiet")
    result = run_cli("vw", "--format", "vw", "-t", "-i", "model", "-d", "new.vw", "-p", "actual")
    assert (result.returncode, Path("actual").read_text()) == (0, Path("expected").read_text())


def assert_predictions_close(actual, expected, count=None):
    def split_predictions(predictions):
        """Return the numbers in `predictions` and the text between them."""
        tokens = re.split(r"(\d+\.?\d*(?:e[-+]\d+)?)", predictions.decode())
        signs = [-1 if re.search(r"(^|[\s,:-])-$", before) else 1 for before in tokens[:-1:2]]
        numbers = [sign * float(number) for sign, number in zip(signs, tokens[1::2], strict=True)]
        return numbers[:count], [separator.rstrip("-") for separator in tokens[::2]]

    (actual_numbers, actual_separators) = split_predictions(actual)
    (expected_numbers, expected_separators) = split_predictions(expected)
    assert actual_separators == expected_separators
    assert actual_numbers == pytest.approx(expected_numbers, rel=1e-3, abs=1e-3)


def load_vw_commands():
    table = SHARED_DIRECTORY / "data/vw-text/commands.tsv"
    rows = csv.reader(table.read_text().splitlines()[1:], delimiter="\t") if table.exists() else []
    return [*map(tuple, rows)]


@requires_shared_data
@pytest.mark.parametrize(("file", "flags"), load_vw_commands())
def test_vw_test_suite_commands_predict_equally_after_migration(file, flags):
    pytest.importorskip("vowpalwabbit")
    text = SHARED_DIRECTORY / "data/vw-text" / file
    if file == "cache_interaction_audit.txt":  # VW reads only part of each label.
        with pytest.raises(vwjson.ParseError, match="of the type simple, found `1:1`"):
            vwjson.migrate(text, "new.json", "vw", vw_args=flags)
        return
    vwjson.migrate(text, "new.json", "vw", vw_args=flags, verify=True)
    arguments = shlex.split(flags.replace("--no_stdin", ""))
    run_vw(
        *arguments,
        "-d",
        text,
        "-p",
        "expected",
        *(["--cache_file", "cache"] if "--passes" in arguments else []),
    )
    run_bridge(*arguments, "-d", "new.json", "-p", "actual")
    # This learner divides by cost differences, which amplifies VW's decimal rounding error.
    count = 250 if "--cbzo" in arguments else None
    assert_predictions_close(Path("actual").read_bytes(), Path("expected").read_bytes(), count)
