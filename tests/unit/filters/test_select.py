"""`Select`: time ranges, deduplication, sampling and dropping fields."""

import gzip
import io
import pickle
import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta, timezone

import pandas as pd
import pyarrow.parquet as pq
import pytest

import vwjson
from tests.support.dirty_log import REWARD_COMBINERS
from tests.support.events import make_cb_event, to_json_lines
from tests.support.paths import REPOSITORY_ROOT
from tests.support.reward_samples import CCB_EVENT
from tests.support.select_samples import (
    DIRTY_LINES,
    SINCE,
    UNTIL,
    compute_expected_selection,
    write_dirty_logs,
)
from vwjson import Select
from vwjson.core._core import SeenIds
from vwjson.scan.execution.parsers import create_parser
from vwjson.scan.options import resolve_options
from vwjson.scan.plan import COLUMNS
from vwjson.scan.plan_builder import build_plan

pytestmark = pytest.mark.usefixtures("in_tmp_path")
PERSONAL_FIELDS = ["User|email", "Address", "Client"]


def make_full_select(combine="sum"):
    return Select(
        since=SINCE, until=UNTIL, dedupe=True, rewards=combine, reward_window="1h",
        sample=(0.1, 0.9), sample_key="User|id", drop=PERSONAL_FIELDS,
    )  # fmt: skip


@pytest.fixture
def log_directory(tmp_path):
    return write_dirty_logs(tmp_path / "logs")


def parse_with_select(*events, format="dsjson", on_error="raise", **arguments):
    selection = Select(**arguments)
    return vwjson.parse(to_json_lines(*events), format=format, select=selection, on_error=on_error)


def get_event_ids(batch):
    return list(batch.meta_column("EventId", str))


@pytest.mark.parametrize("combine", REWARD_COMBINERS)
def test_dirty_logs_give_result_of_reference_script(log_directory, combine):
    expected, left_out = compute_expected_selection(combine)
    batch = vwjson.read(
        log_directory, format="dsjson", on_error="skip", select=make_full_select(combine)
    )
    assert len(left_out) == 8 and len(expected) > 700
    assert batch.skipped == left_out
    assert batch == expected


@pytest.mark.parametrize(("threads", "block_size"), [(1, 700), (2, 700), (3, 50_000)])
def test_selection_is_equal_in_batches_convert_and_stats(log_directory, threads, block_size):
    expected, left_out = compute_expected_selection()
    options = {"format": "dsjson", "on_error": "skip", "select": make_full_select()}
    options |= {"threads": threads, "block_size": block_size}
    joined = vwjson.Batch.concat(vwjson.iter_batches(log_directory, 37, **options))
    assert (joined, joined.skipped) == (expected, left_out)
    result = vwjson.convert(log_directory, "clean.json.zst", **options)
    assert vwjson.read("clean.json.zst") == expected
    assert result.events + result.skipped.total() == len(DIRTY_LINES)
    assert vwjson.convert(log_directory, "clean.npz", **options).skipped == left_out
    statistics = vwjson.stats(log_directory, **options)
    assert statistics.events == len(expected) and statistics.lines["total"] == len(DIRTY_LINES)


def test_selection_is_equal_after_migration(log_directory):
    expected, left_out = compute_expected_selection()
    vwjson.migrate(log_directory, "migrated", on_error="skip")
    batch = vwjson.read("migrated", on_error="skip", select=make_full_select())
    assert (batch, batch.skipped.keys()) == (expected, left_out.keys())
    vwjson.convert("migrated", "back.dsjson", on_error="skip", select=make_full_select())
    assert vwjson.read("back.dsjson", format="dsjson").labels.keys() == expected.labels.keys()
    for source, format in (log_directory, "dsjson"), ("migrated", "ujson"):
        options = {"select": Select(sample=0.5), "on_error": "skip"}
        vwjson.convert(source, f"{format}.json", format=format, **options)
    assert vwjson.read("dsjson.json") == vwjson.read("ujson.json")
    with pytest.raises(ValueError, match="convert"):
        vwjson.migrate(log_directory, "other", select=Select(dedupe=True))


NOON = "2026-05-04T12:00:00"


@pytest.mark.parametrize(
    "noon",
    [
        *(NOON, f"{NOON}Z", "2026-05-04 14:00+02:00", datetime(2026, 5, 4, 12), pd.Timestamp(NOON)),
        datetime(2026, 5, 4, 7, tzinfo=timezone(timedelta(hours=-5))),
    ],
)
def test_time_range_is_half_open(noon):
    times = ["2026-05-04T11:59:59.9999999Z", "2026-05-04T13:00:00+01:00", f"{NOON}.000001"]
    events = [make_cb_event(index, Timestamp=time) for index, time in enumerate(times)]
    assert get_event_ids(parse_with_select(*events, since=noon)) == ["e1", "e2"]
    assert get_event_ids(parse_with_select(*events, until=noon)) == ["e0"]
    assert len(parse_with_select(*events, since=date(2026, 5, 4), until="2026-05-05")) == 3


def test_timestamps_are_parsed_as_in_python():
    rng = random.Random(0)
    zones = [timezone(timedelta(minutes=rng.randrange(-700, 700))) for _ in range(300)]
    times = sorted(datetime.fromtimestamp(rng.uniform(-3e9, 9e9), zone) for zone in zones)
    events = [make_cb_event(index, Timestamp=time.isoformat()) for index, time in enumerate(times)]
    for index in range(0, 299, 7):
        assert get_event_ids(
            parse_with_select(*events, since=times[index].astimezone(UTC), until=times[index + 1])
        ) == [f"e{index}"]


@pytest.mark.parametrize("time", [None, "", "4 May", 1777881600, "2026-02-30T00:00:00Z"])
def test_event_without_valid_timestamp_is_a_bad_line(time):
    with pytest.raises(vwjson.ParseError, match=r"<data>:2: .*expected a Timestamp"):
        parse_with_select(
            make_cb_event(Timestamp=NOON), make_cb_event(Timestamp=time), since="2026-01-01"
        )


def test_dedupe_keeps_first_event_of_each_id():
    events = [
        make_cb_event(1),
        make_cb_event(2),
        make_cb_event(3, EventId="e1"),
        *[make_cb_event(EventId=None)] * 2,
    ]
    batch = parse_with_select(
        *events, make_cb_event(4, EventId=7), make_cb_event(5, EventId="7"), dedupe=True
    )
    assert (batch.lines.tolist(), batch.skipped) == ([1, 2, 4, 5, 6], {"duplicate": 2})


def test_dedupe_ignores_skipped_and_bad_duplicates():
    events = [
        make_cb_event(1, _skipLearn=True),
        make_cb_event(1, _label_cost="x"),
        make_cb_event(1),
    ]
    assert parse_with_select(*events, dedupe=True, on_error="skip").lines.tolist() == [3]


def test_dedupe_uses_under_32_bytes_per_id():
    plan = build_plan([], resolve_options(select=Select(dedupe=True)), COLUMNS)
    parser = create_parser(plan.parser_config, plan.format)
    seen = SeenIds()
    for step in range(1, 21):
        text = to_json_lines(*({"_meta_EventId": f"{step}-{n}"} for n in range(5000)))
        parser.parse(text.encode() + bytes(vwjson.core._core.PADDING), None, None)
        parser.mark_duplicates(seen)
        parser.remove_marked()
        assert len(parser) == 5000 and seen.nbytes < 32 * 5000 * step


@pytest.mark.parametrize("id_key", ["EventId", "Other"])
def test_sample_ranges_partition_events_in_any_shard(id_key, tmp_path):
    log = tmp_path / "log"
    log.write_text(to_json_lines(*({f"_meta_{id_key}": n} for n in range(4000))))

    def read_sampled_ids(share, **options):
        return (
            vwjson.read(log, select=Select(sample=share), **options)
            .meta_column(id_key, int)
            .tolist()
        )

    train = read_sampled_ids(0.8)
    test = read_sampled_ids((0.8, 1))
    assert sorted(train + test) == list(range(4000)) and 700 < len(test) < 900
    assert test == [n for i in range(3) for n in read_sampled_ids((0.8, 1), shard=(i, 3))]


def test_sample_key_keeps_all_events_of_user_together():
    events = [make_cb_event(n, c={"User": {"id": n % 40}, "_multi": [{}, {}]}) for n in range(400)]
    user_ids = [
        int(event_id[1:]) % 40
        for event_id in get_event_ids(parse_with_select(*events, sample=0.5, sample_key="User|id"))
    ]
    assert set(Counter(user_ids).values()) == {10} and 10 < len(set(user_ids)) < 30
    with pytest.raises(ValueError, match=r'"User\|uid", but the input has no such field'):
        parse_with_select(*events, sample=0.5, sample_key="User|uid")


DROP_CASES = [
    ("ujson", '{"U":{"email":"SECRET","a":1},"b":2}', "U|email", '{"U":{"a":1},"b":2}'),
    ("ujson", '{"U":{"a":1,"in":{"b":"SECRET"}},"Us":{"a":1}}', "U", '{"Us":{"a":1}}'),
    ("ujson", '{"U":{"in":{"b":"SECRET"},"a":1}}', "in", '{"U":{"a":1}}'),
    ("ujson", '{"U":[{"e":"SECRET"},{"a":1,"e":"SECRET"}]}', "U|e", '{"U":[{},{"a":1}]}'),
    ("ujson", '{"e":"SECRET","U":{"e":1}}', "|e", '{"U":{"e":1}}'),
    ("ujson", '{"\\u0065":"SECRET","a":1.50}', "e", '{"a":1.50}'),
    ("ujson", '{"U":{"_text":"SECRET words","a":1}}', "U|_text", '{"U":{"a":1}}'),
    ("ujson", '{"_meta":{"ip":"SECRET","b":1},"a":1}', "ip", '{"_meta":{"b":1},"a":1}'),
    ("ujson", '{"_meta_ip":"SECRET","a":1}', "ip", '{"a":1}'),
    ("ujson", '{"_examples":[{"_meta":{"ip":"SECRET"},"a":1}]}', "ip", '{"_examples":[{"a":1}]}'),
    ("json", '{"_ip":"SECRET","_multi":[{"U":{"_ip":"SECRET","a":1}}]}', "ip", None),
    ("dsjson", to_json_lines(make_cb_event(ip="SECRET")), "ip", to_json_lines(make_cb_event())),
    (
        "dsjson",
        to_json_lines(make_cb_event(o=[{"v": 1, "ip": "SECRET"}])),
        "ip",
        to_json_lines(make_cb_event(o=[{"v": 1}])),
    ),
    (
        "dsjson",
        to_json_lines(CCB_EVENT).replace('"v":1', '"v":1,"ip":"SECRET"'),
        "ip",
        to_json_lines(CCB_EVENT),
    ),
    ("dsjson", to_json_lines(CCB_EVENT).replace("0.5]", '0.5],"_o":[{"ip":"SECRET"}]'), "ip", None),
    ("ujson", '{"U":{"_meta_at":{"ip":"SECRET"}}}', "ip", '{"U":{"_meta_at":{}}}'),
    ("ujson", '{"U":{"_meta_mail":"SECRET","a":1}}', "U|mail", '{"U":{"a":1}}'),
    ("json", '{"U":{"_mail":"SECRET","a":1}}', "U|_mail", '{"U":{"a":1}}'),
    ("json", '{"_multi":[{"_tag":"SECRET","a":1}]}', "_tag", '{"_multi":[{"a":1}]}'),
    ("ujson", '{"_tag":"SECRET","a":1}', "_tag", '{"a":1}'),
    ("vw", "1 'SECRET|U a", "_tag", "1 |U a"),
    ("vw", "1 |U email=SECRET a |V b", "U|email", "1 |U a |V b"),
    ("vw", "1 |U email=SECRET a a", "U|email", "1 |U a a"),
    ("vw", "1 | a SECRET:x b |U :2", "SECRET", "1 | a b |U :2"),
    ("vw", "1 |U SECRET:2 |V b", "U", "1 |V b"),
]


@pytest.mark.parametrize(("format", "text", "name", "remaining_text"), DROP_CASES)
def test_dropped_field_is_absent_from_all_outputs(format, text, name, remaining_text):
    options = {"format": format, "select": Select(drop=name)}
    batch = vwjson.parse(text, names=True, **options)
    assert remaining_text is None or batch == vwjson.parse(remaining_text, format=format)
    assert b"SECRET" not in pickle.dumps(batch)
    for output in "out.json", "out.vw", "out.npz":
        vwjson.convert(io.BytesIO(text.encode()), output, **options)
        assert b"SECRET" not in open(output, "rb").read()  # noqa: SIM115
    assert vwjson.read("out.json") == batch


def test_text_is_sampled_by_dropped_feature():
    text = to_json_lines(*(f"1 |U id={n % 9} a a |V {n}:2" for n in range(90)))
    selection = Select(sample=0.5, sample_key="U|id", drop="U|id")
    vwjson.convert(io.BytesIO(text.encode()), "all.json", format="vw")
    batch = vwjson.parse(text, format="vw", select=selection)
    assert batch == vwjson.read("all.json", select=selection)
    assert len(batch) in range(10, 90, 10) and len(batch.indices) == 3 * len(batch)


def test_drop_preserves_formatting_of_ujson():
    text = '{"_label_simple":1E0,"b":1.50,"n":{"é":"\\u00e9","x":1}}\n'
    vwjson.convert(io.BytesIO(text.encode()), "out.json", select=Select(drop="n|x"))
    assert open("out.json").read() == text.replace(',"x":1', "")  # noqa: SIM115


def test_dsjson_output_omits_dropped_fields():
    log = REPOSITORY_ROOT / "examples/data/decisions.json"
    selection = Select(drop=["Guest|weather", "Timestamp"])
    vwjson.convert(log, "out.dsjson", select=selection)
    assert vwjson.read("out.dsjson", format="dsjson") == vwjson.read(log, select=selection)


def test_misspelled_drop_name_writes_no_output(tmp_path):
    log = REPOSITORY_ROOT / "examples/data/decisions.json"
    with pytest.raises(ValueError, match=r'"Guest\|wether".*did you mean "Guest\|weather"'):
        vwjson.convert(log, "out.json", select=Select(drop="Guest|wether"))
    assert list(tmp_path.iterdir()) == []
    assert vwjson.read(log, select=Select(drop="Gust", optional="Gust")) == vwjson.read(log)


def test_selection_applies_to_records():
    frame = pd.DataFrame({"EventId": [1, 2, 1], "y": [1, 0, 0], "a": [0.5, 1, 2], "b": "x"})
    frame["Timestamp"] = pd.to_datetime(["2026-05-04", "2026-05-05", "2026-05-06"])
    records = vwjson.Records(label="y", meta=["EventId", "Timestamp"])
    batch = vwjson.read(frame, format=records, select=Select(dedupe=True, drop="b"))
    assert batch == vwjson.read(frame[:2].drop(columns="b"), format=records)
    vwjson.convert(frame, "out.parquet", format=records, select=Select(since="2026-05-05"))
    assert pq.read_table("out.parquet")["line"].to_pylist() == [2, 3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"since": "4 May"}, "such as 2026-05-04"),
        ({"since": "2026-05-04", "until": "2026-05-04"}, "before until"),
        ({"sample": 80}, "from 0 to 1"),
        ({"sample": (0.9, 0.1)}, "increasing range"),
        ({"rewards": "last"}, "earliest"),
        ({"rewards": "sum", "reward_window": 10}, "90s"),
        ({"reward_window": "1h"}, "require rewards"),
        ({"drop": ["User|"]}, "takes names"),
    ],
)
def test_invalid_argument_is_rejected_on_construction(arguments, message):
    with pytest.raises(ValueError, match=message):
        Select(**arguments)


def test_unfinished_gzip_file_gives_its_complete_lines(tmp_path):
    with gzip.open(tmp_path / "a.json.gz", "wt") as file:
        file.write(to_json_lines(*map(make_cb_event, range(50)))[:-20])
        file.flush()
        (tmp_path / "b.json").write_text(to_json_lines(make_cb_event(50)))
        batch = vwjson.read(tmp_path, format="dsjson", on_error="skip")
        with pytest.raises(vwjson.ParseError, match="cut-off"):
            vwjson.migrate(tmp_path / "a.json.gz", "new.json", on_error="skip")
    assert get_event_ids(batch) == [f"e{n}" for n in (*range(49), 50)]
    assert (batch.errors[0].line, batch.errors[0].code) == (50, "archive")


@pytest.mark.parametrize("threads", [1, 2])
def test_stats_rows_by_day_and_file_match_pandas(log_directory, threads):
    options = {"format": "dsjson", "on_error": "skip", "threads": threads, "block_size": 5000}
    batch = vwjson.read(log_directory, **options)
    table = pd.DataFrame(batch.decisions() | {"time": list(batch.meta_column("Timestamp", str))})
    day = pd.to_datetime(table.time, format="ISO8601", utc=True, errors="coerce").dt.date
    by_day, by_file = (vwjson.stats(log_directory, by=by, **options).rows for by in ("day", "file"))
    days = [row for row in by_day if row.name and row.events]
    assert [row.events for row in days] == table.groupby(day).size().tolist()
    assert [row.mean_cost for row in days] == pytest.approx(table.groupby(day).cost.mean().tolist())
    assert [row.events for row in by_file] == list(Counter(batch.source_ids.tolist()).values())
    for rows in by_day, by_file:
        assert sum(row.late_rewards for row in rows) == batch.skipped["no_examples"]
        assert sum(row.bad_lines for row in rows) == batch.skipped["error"]
    unique = vwjson.read(log_directory, select=Select(dedupe=True), **options)
    assert sum(row.repeats for row in by_file) == unique.skipped["duplicate"]
