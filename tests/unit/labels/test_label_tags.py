"""A `_label` string in legacy JSON may end in a tag, as a label of VW's text format does."""

import io
import json

import pytest

import vwjson
from tests.support.events import to_json_lines


def read_event(event, format="json", **options):
    return vwjson.read(io.BytesIO(to_json_lines(event).encode()), format=format, **options)


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"_label": "1\t'é\"\\:| "}, 'é"\\:|'),
        ({"_label": "1 '"}, ""),
        ({"_label": "1 ''x"}, "'x"),
        ({"_tag": "b", "_label": "1 'a"}, "ab"),
    ],
)
def test_unusual_tag_survives_round_trip(tmp_path, event, expected):
    (tmp_path / "a.json").write_text(to_json_lines(event))
    vwjson.migrate(tmp_path / "a.json", tmp_path / "b.json", "json", verify=True)
    vwjson.convert(tmp_path / "b.json", tmp_path / "c.json", "dsjson")
    assert list(read_event(event).tags) == [expected]
    assert list(vwjson.read(tmp_path / "c.json", format="dsjson").tags) == [expected]


def test_tag_in_dsjson_root_label_goes_to_shared_example():
    event = {"_label": "2:1:0.5 't", "c": {"_multi": [{"a": 1}, {"b": 1}]}}
    batch = read_event(event, "dsjson")
    assert list(batch.tags) == ["t", "", ""]
    assert batch.labels["cost"][2] == 1


@pytest.mark.parametrize("label", ["1 2 row7", "1 'a b", "1 'a 'b", "1'a", "'a 1"])
def test_label_with_other_trailing_text_is_an_error(label):
    with pytest.raises(vwjson.ParseError, match="a VW text label"):
        read_event({"_label": label})


def test_named_label_that_starts_with_quote_is_not_a_tag():
    vw_args = """--oaa 2 --named_labels "pear,'plum" """
    batch = read_event({"_label": "'plum"}, vw_args=vw_args)
    assert (batch.labels["label"].tolist(), list(batch.tags)) == ([2], [""])


@pytest.mark.parametrize("label", ["1 'secret", "'secret"])
def test_dropping_tag_removes_it_from_label(tmp_path, label):
    event = {"_label": label, "a": 1}
    select = vwjson.Select(drop="_tag")
    source = io.BytesIO(json.dumps(event).encode())
    vwjson.convert(source, tmp_path / "a.json", format="json", select=select)
    assert "secret" not in (tmp_path / "a.json").read_text()
    assert list(read_event(event, select=select).tags) == [""]
