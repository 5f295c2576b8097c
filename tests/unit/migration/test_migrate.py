"""`vwjson.migrate`: compression, rejected lines and verification."""

import io

import pytest
from xopen import xopen

import vwjson
from tests.support.events import to_json_lines
from tests.support.migration_samples import VALID_LOG
from vwjson.migration.verification import verify_output
from vwjson.scan.options import resolve_options
from vwjson.sources.resolve import find_sources


@pytest.mark.parametrize("suffix", ["", ".gz", ".zst", ".bz2", ".xz"])
def test_output_is_independent_of_threads_and_block_size(suffix, tmp_path):
    (tmp_path / "in").write_text(VALID_LOG * 20)
    serial_output = tmp_path / f"one{suffix}"
    parallel_output = tmp_path / f"two{suffix}"
    vwjson.migrate(tmp_path / "in", serial_output, threads=1)
    vwjson.migrate(tmp_path / "in", parallel_output, threads=3, block_size=7, verify=True)
    with (
        xopen(serial_output, threads=0) as serial_file,
        xopen(parallel_output, threads=0) as parallel_file,
    ):
        written = serial_file.readlines()
        assert len(written) == 80
        assert parallel_file.readlines() == written
    assert serial_output.read_bytes().startswith(b"{") == (not suffix)


@pytest.mark.parametrize("suffix", [".gz", ".zst", ".bz2", ".xz"])
def test_empty_log_gives_valid_compressed_file(suffix, tmp_path):
    (tmp_path / "empty.zst").touch()
    output = tmp_path / f"new{suffix}"
    vwjson.migrate(tmp_path / "empty.zst", output, verify=True)
    with xopen(output, "rb", threads=0) as file:
        assert output.stat().st_size > 0 == len(file.read())


@pytest.mark.parametrize("block_size", [16, 1 << 20])
def test_oversized_line_is_rejected_in_full(block_size, tmp_path):
    long_line = to_json_lines({"c": {"a": "x" * 300_000}})
    (tmp_path / "in").write_text(VALID_LOG + long_line + VALID_LOG)
    options = {"max_event_bytes": 1000, "block_size": block_size, "on_error": "skip"}
    report = vwjson.migrate(tmp_path / "in", tmp_path / "out", **options)
    assert (report.lines, report.rejects, report.files[0].errors[0].line) == (9, 1, 6)
    assert (tmp_path / "out.rejects").read_text() == long_line


@pytest.mark.parametrize(
    ("original", "replacement", "differing_part"),
    [
        ("oolong", "green", "features"),
        ('"cost":0', '"cost":1', "labels"),
        ('"tea"', '"tee"', "tags"),
        ("regular", "new", "metadata"),
        ("RewardValue", "Reward", "metadata"),
        ("_label_cb", "_label_cb_with_observations", "labels"),
        ('"_skip":true,', "", "examples"),
        ('{"_meta":{"checkpoint":"[END]"},"_examples":[]}\n', "", "examples"),
    ],
)
def test_verify_detects_each_kind_of_difference(original, replacement, differing_part, tmp_path):
    source = tmp_path / "in"
    output = tmp_path / "out"
    source.write_text(VALID_LOG)
    vwjson.migrate(source, output)
    output.write_text(output.read_text().replace(original, replacement))
    with pytest.raises(vwjson.ParseError, match=f"the same {differing_part}"):
        verify_output(*find_sources([source, output]), resolve_options(format="dsjson"))


def test_output_suffix_of_another_format_is_rejected(tmp_path):
    with pytest.raises(ValueError, match="vwjson convert"):
        vwjson.migrate(io.BytesIO(b"{}"), tmp_path / "out.parquet")
