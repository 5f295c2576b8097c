"""A `_label` string that ends in a tag gives the label and the tag that VW reads."""

import io

import pytest

import vwjson
from tests.support.events import to_json_lines
from tests.support.oracle import assert_same_events, batch_to_events, get_label_type, read_vw_events

SINGLE_LABELS = [
    ("", "1"),
    ("", "1 2"),
    ("", "1 2 0.5"),
    ("", ""),
    ("--oaa 3", "2"),
    ("--oaa 3", "2 0.5"),
    ("--multilabel_oaa 3", "0,2"),
    ("--csoaa 3", "1:0.5 2:1"),
    ("--cb 3", "1:0.5:0.25"),
    ("--cb 3 --eval", "1 2:0.5:0.25"),
    ("--cats 4 --min_value 0 --max_value 9 --bandwidth 1", "ca 1:0.5:0.25"),
]
CASES = [
    *(
        (vw_args, {"_label": f"{label} 'row7", "n": {"a": 1}}, f"{label} 'row7|n a\n")
        for vw_args, label in SINGLE_LABELS
    ),
    *(
        (
            vw_args,
            {
                "_label": "shared 's",
                "_multi": [{"_label": f"{label} 'x"}, {"_label": second_label}],
            },
            f"shared 's|\n{label} 'x|\n{second_label}|\n\n",
        )
        for vw_args, label, second_label in [
            ("--cb_explore_adf", "1:0.5:0.25", "'y"),
            ("--csoaa_ldf m", "1:0.5", "2:1 'y"),
        ]
    ),
    (
        "--ccb_explore_adf",
        {"_multi": [{"_label": "'x"}], "_slots": [{"_label": "ccb slot 0:1:0.5 0 's"}]},
        "ccb shared |\nccb action 'x|\nccb slot 0:1:0.5 0 's|\n\n",
    ),
]


def read_event(event, format="json", **options):
    return vwjson.read(io.BytesIO(to_json_lines(event).encode()), format=format, **options)


@pytest.mark.parametrize(("vw_args", "event", "text"), CASES)
def test_tagged_label_matches_vw_text_before_and_after_migration(tmp_path, vw_args, event, text):
    label_type = get_label_type(vw_args)
    (tmp_path / "a.json").write_text(to_json_lines(event))
    (tmp_path / "a.vw").write_text(text)
    batch = read_event(event, label_type=label_type)
    vwjson.migrate(tmp_path / "a.json", tmp_path / "b.json", "json", label_type, verify=True)
    assert vwjson.read(tmp_path / "b.json", label_type=label_type) == batch
    pytest.importorskip("pylibvw")
    assert_same_events(batch_to_events(batch), read_vw_events(tmp_path / "a.vw", vw_args))


def test_tag_after_weight_gives_the_label_that_vw_reads_from_json(tmp_path):
    pytest.importorskip("pylibvw")
    event = {"_label": "-1 3 'visit9", "n": {"a": 1}}
    (tmp_path / "a.json").write_text(to_json_lines(event))
    [[expected]] = read_vw_events(tmp_path / "a.json", "--json")
    assert batch_to_events(read_event(event)) == [[expected._replace(tag="visit9")]]
