"""Writing DSJSON directly equals migrating to ujson, selecting, and converting that."""

import pytest

import vwjson
from tests.support.dirty_log import generate_dirty_lines
from tests.support.event_generator import EVENT_CASES, generate_events
from tests.support.events import make_cb_event, to_json_lines
from tests.support.text_generator import generate_text
from vwjson import Select


def assert_equals_two_steps(directory, text, select=None, **options):
    source = directory / "log"
    source.write_text(text)
    common = {"on_error": "skip", "overwrite": True}
    vwjson.convert(source, directory / "all.json", **common, **options)
    expected = vwjson.convert(
        directory / "all.json", directory / "expected.dsjson", select=select, **common
    )
    result = vwjson.convert(source, directory / "direct.dsjson", select=select, **common, **options)
    assert result.events == expected.events
    output = (directory / "direct.dsjson").read_text()
    assert output == (directory / "expected.dsjson").read_text()
    return output


@pytest.mark.parametrize(
    "name", [name for name, case in EVENT_CASES.items() if case.format != "text"]
)
def test_direct_conversion_equals_two_steps_for_each_label_type(tmp_path, name):
    case = EVENT_CASES[name]
    text = to_json_lines(*(pair.legacy for pair in generate_events(name, 30)))
    assert assert_equals_two_steps(tmp_path, text, **case.options) or case.format == "json"


@pytest.mark.parametrize(
    "select",
    [
        None,
        Select(drop=["Timestamp"], dedupe=True, rewards="sum"),
        Select(since="2026-05-05", sample=0.5),
    ],
)
def test_dirty_log_equals_two_steps(tmp_path, select):
    checkpoint = '[{"shard": 0, "position": 4096}]'
    text = to_json_lines(checkpoint, *generate_dirty_lines(300))
    output = assert_equals_two_steps(tmp_path, text, select, format="dsjson", block_size=4096)
    assert output.startswith(checkpoint)
    assert output.count("\n") > 50


@pytest.mark.parametrize("name", ["simple", "cb_adf", "continuous"])
def test_vw_text_equals_two_steps(tmp_path, name):
    assert assert_equals_two_steps(tmp_path, "".join(generate_text(name, 60)), format="vw")


def test_ccb_text_equals_two_steps(tmp_path):
    text = "ccb shared |U a\nccb action |A x\nccb action |A y\nccb slot 0:-1:0.5,1:0.5 |S s\n\n"
    assert assert_equals_two_steps(tmp_path, text * 2, format="vw").count("_outcomes") == 2


def test_drop_from_text_and_records_equals_two_steps(tmp_path):
    select = Select(drop="User|email")
    text = "1 |User age:3 email=canary\n0 |User age:4\n"
    outputs = [assert_equals_two_steps(tmp_path, text, select, format="vw")]
    text = to_json_lines({"y": 1, "User": {"age": 3, "email": "canary"}})
    outputs.append(
        assert_equals_two_steps(tmp_path, text, select, format=vwjson.Records(label="y"))
    )
    assert all('"age":3' in output and "canary" not in output for output in outputs)


def test_error_has_the_line_of_the_input(tmp_path):
    source = tmp_path / "log"
    unsupported = make_cb_event(2)
    unsupported["c"]["words"] = ["a", "b"]
    source.write_text(to_json_lines(make_cb_event(1), "", unsupported))
    with pytest.raises(vwjson.ParseError) as error:
        vwjson.convert(source, tmp_path / "clean.dsjson", format="dsjson")
    assert (error.value.source, error.value.line) == (str(source), 3)
    assert list(tmp_path.iterdir()) == [source]
