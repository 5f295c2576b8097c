"""Migration of VW text to ujson."""

from pathlib import Path

import pytest

import vwjson
from tests.support.files import read_directory_files
from tests.support.text_migration import migrate_text

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.parametrize(
    ("line", "flags", "expected"),
    [
        (
            "0 'First|House price:.23 age:5.50 2006",
            "",
            '{"_label_simple":0,"_tag":"First","House":{"price":0.23,"age":5.50,"2006":1}}',
        ),
        ("| a b:1E3 c:0 |n", "", '{"a":1,"b":1E3,"c":0,"n":{}}'),
        ("| _a:2 c:red|x |_n _", "", '{"__a":2,"_chain_c":"red|x","__n":{"__":1}}'),
        ("|n c:red d:a:b", "--chain_hash", '{"n":{"c":"red","_chain_d":"a:b"}}'),
        ("|n a b a", "", '{"n":{"_text":"a b a"}}'),
        ("|n :1 :0 :.5", "", '{"n":[1,0,0.5]}'),
        ("|n a:2 :5 a:3", "", '{"n":[{"a":2},5,{"a":3}]}'),
        ("|n:0.1 a:3 b", "", '{"n":{"a":0.3,"b":0.1}}'),
        ("|n a |m b |n c", "", '{"n":{"a":1},"m":{"b":1},"|":[{"n":{"c":1}}]}'),
        ("| n |n a", "", '{"n":1,"|":[{"n":{"a":1}}]}'),
        ("id\t1 | a", "", '{"_label_simple":1,"_meta_before_tab":"id","a":1}'),
        (
            "shared | a\n0:1:.5 | b\n",
            "--cb_adf",
            '{"_examples":[{"_label_cb":{"type":"shared"},"a":1},'
            '{"_label_cb":{"type":"action","action":0,"cost":1,"probability":0.5},"b":1}]}',
        ),
    ],
)
def test_text_line_migrates_to_expected_ujson(line, flags, expected):
    assert migrate_text(line + "\n", flags) == expected + "\n"


@pytest.mark.parametrize("zero", ["0", "-0", "-0.0", "-0e0"])
def test_zero_label_keeps_its_sign(zero):
    Path("log.vw").write_text(f"{zero} | a\n")
    vwjson.migrate("log.vw", "log.json", format="vw", verify=True)
    assert vwjson.read("log.json") == vwjson.read("log.vw", format="vw")


def test_text_not_representable_in_ujson_raises():
    with pytest.raises(vwjson.ParseError, match=r"old\.vw:2: .* under --hash all .* column 8"):
        migrate_text("1 |a x\n1 |a x | y\n", "--hash all")


@pytest.mark.parametrize("event", ['{"_chain_a":"b"}', '{"n":{"__a":1}}'])
def test_chain_and_escaped_keys_are_not_representable_in_dsjson(event):
    Path("new.json").write_text(event)
    with pytest.raises(vwjson.ParseError, match="DSJSON cannot represent"):
        vwjson.convert("new.json", "back.dsjson")
    assert len(vwjson.parse(event, format="json").indices) == 0  # VW ignores these keys.


def test_directory_with_rejects_is_migrated_again_when_hashing_changes():
    Path("old").mkdir()
    bad_event = "shared |u a\n0:1:2 |x b\n\n"
    Path("old/a.vw").write_text(f"|x a\n|x b\n\n{bad_event}| c\n")
    Path("old/b.dat").write_text("| c\n")

    def run_migration(flags):
        options = {"vw_args": flags, "resume": True, "on_error": "skip"}
        return [file.status for file in vwjson.migrate("old", "new", "vw", **options).files]

    assert run_migration("--cb_adf") == ["migrated"] * 2
    files = read_directory_files(Path("new"))
    assert list(files) == [
        "a.json",
        "a.json.rejects",
        "b.dat.json",
    ]
    assert files["a.json.rejects"] == bad_event.encode()
    assert run_migration("--cb_adf -b 20") == ["already done"] * 2
    assert run_migration("--cb_adf --hash_seed 1") == ["migrated"] * 2
