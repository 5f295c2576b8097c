"""`vwjson migrate --compress`."""

import pytest

import vwjson
from tests.support.cli import run_cli
from tests.support.files import read_directory_files
from tests.support.mixed_logs import write_mixed_logs


@pytest.fixture
def log_directory(tmp_path):
    return write_mixed_logs(tmp_path / "old")


@pytest.mark.parametrize(("compress", "suffix"), [("zst", ".zst"), ("gz", ".gz"), ("none", "")])
def test_directory_is_migrated_to_requested_compression(log_directory, tmp_path, compress, suffix):
    output_directory = tmp_path / "new"
    flags = ["--on-error", "skip", "--resume"]
    assert run_cli("migrate", log_directory, "-o", output_directory, *flags).returncode == 0
    assert (
        run_cli(
            "migrate", log_directory, "-o", output_directory, *flags, "--compress", compress
        ).returncode
        == 0
    )
    outputs = [
        name for name in read_directory_files(output_directory) if not name.endswith(".rejects")
    ]
    assert outputs == [f"{number}.json{suffix}" for number in range(5)]
    assert [
        name
        for name in read_directory_files(output_directory)
        if name.removesuffix(".rejects") not in outputs
    ] == []
    assert vwjson.read(output_directory) == vwjson.read(
        log_directory, format="dsjson", on_error="skip"
    )
    with pytest.raises(ValueError, match="applies only to a directory"):
        vwjson.migrate(log_directory / "2.json", tmp_path / "one.json.xz", compress=compress)
