"""The kinds of source that `vwjson.read` accepts."""

import gzip
import io

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines

EVENT_LINES = [to_json_lines(make_cb_event(i)) for i in range(5)]


def parse_events(*event_indices):
    return vwjson.parse(
        "".join(EVENT_LINES[i] for i in event_indices), format="dsjson", label_type="cb"
    )


def test_directory_glob_and_list_sources_read_files_in_order(tmp_path):
    (tmp_path / "b[1]").mkdir()
    paths = [tmp_path / "a.json", tmp_path / "b[1]/c.json.gz", tmp_path / "d.json"]
    paths[0].write_text(EVENT_LINES[0].rstrip())
    paths[1].write_bytes(gzip.compress(EVENT_LINES[1].encode()))
    paths[2].write_text(EVENT_LINES[2])
    for name in (".hidden", "a.json.rejects"):
        (tmp_path / name).write_text("not data")

    def read_dsjson(source):
        return vwjson.read(source, format="dsjson")

    assert (
        read_dsjson(tmp_path)
        == read_dsjson(f"{tmp_path}/**/*")
        == read_dsjson(paths)
        == parse_events(0, 1, 2)
    )
    assert read_dsjson(f"{tmp_path}/*.json") == parse_events(0, 2)
    assert [event.source for event in read_dsjson(tmp_path)] == list(map(str, paths))
    joined = vwjson.Batch.concat(map(read_dsjson, [paths[2], paths[:2], paths[0]]))
    assert [event.source for event in joined] == [str(paths[i]) for i in (2, 0, 1, 0)]
    for missing_path in (tmp_path / "none.json", f"{tmp_path}/*.csv"):
        with pytest.raises(FileNotFoundError):
            vwjson.iter_batches(missing_path)


def test_file_object_with_short_reads_is_read_and_left_open(tmp_path):
    data = gzip.compress(EVENT_LINES[0].encode())
    stream = io.BytesIO(data)

    class OneByteReader:
        def read(self, size):
            return stream.read(1)

    assert vwjson.read(OneByteReader(), format="dsjson") == parse_events(0)
    (tmp_path / "a.gz").write_bytes(data)
    for opener in (open, gzip.open):
        with opener(tmp_path / "a.gz", "rb") as file:
            assert vwjson.read(file, format="dsjson") == parse_events(0)
            assert not file.closed


@pytest.mark.parametrize("source", [io.StringIO("{}"), b"{}", 5])
def test_unsupported_source_raises_type_error_that_suggests_parse(source):
    with pytest.raises(TypeError, match=r"vwjson\.parse"):
        vwjson.read(source)
