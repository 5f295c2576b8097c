"""`stats(per_feature=True)`: the rows, their limits, and the ranking of changes."""

import io
import json
import random
from datetime import date, timedelta

import pandas as pd
import pytest

import vwjson
from tests.support.events import to_json_lines
from vwjson.cli import main
from vwjson.inspection.features import collector


def format_day(day):
    return str(date(2026, 5, 1) + timedelta(days=day))


def make_event(day, **features):
    return {"_meta": {"Timestamp": f"{format_day(day)}T12:00:00Z"}, **features}


def compute_stats(source, **options):
    text = source if isinstance(source, str) else to_json_lines(*source)
    return vwjson.stats(io.BytesIO(text.encode()), per_feature=True, **options)


def get_rows_by_name(source, **options):
    return {row.name: row for row in compute_stats(source, **options).features}


def summarize_rows(source, **options):
    return {
        name: (row.count, row.numbers, row.mean, row.strings, row.distinct)
        for name, row in get_rows_by_name(source, **options).items()
    }


def get_change_lines(events):
    """Return the feature, the day and the remaining text of each listed change."""
    section = str(compute_stats(events, by="day")).split("\n\n")[0]
    return [line.split(maxsplit=2) for line in section.splitlines()[2:]]


def generate_users(day_count, events_per_day, seed=0):
    """Yield (day, features) of a log that has noise, ids and a calendar, but no real change."""
    rng = random.Random(seed)
    for day in range(day_count):
        for index in range(events_per_day):
            user = {
                "age": rng.randint(18, 80),
                "segment": rng.choice(["vip", "new", "regular", "lapsed"]),
                "request": f"r{rng.getrandbits(48)}",
                "session": f"s{day}-{index // 2}",
                "query": f"q{int(rng.paretovariate(0.3))}",
                "city": f"c{rng.randrange(20)}",
                "spend": rng.lognormvariate(0, 2),
                "epoch": 1_777_600_000 + 86_400 * day + index,
                "member": rng.random() < 0.3,
                f"topic{rng.randrange(100)}": rng.random(),
            }
            yield day, user


def test_rows_match_pandas_for_shuffled_days():
    rng = random.Random(1)
    events = []
    values = []
    for index in range(1500):
        day = rng.randrange(5)
        actions = [
            {"id": f"ad{rng.randrange(40 * day + 40)}", "bid": rng.randrange(-3, 9) / 4}
            for _ in range(rng.randrange(3))
        ]
        user = {"code": rng.choice([0, 7, "7", f"x{day // 2}", None])}
        events.append(make_event(day, _examples=[{"User": user}, *({"Ad": a} for a in actions)]))
        for namespace, fields in [("User", user), *(("Ad", action) for action in actions)]:
            for key, value in fields.items():
                if value is not None:
                    number, string = (None, value) if isinstance(value, str) else (value, None)
                    values.append((f"{namespace}|{key}", format_day(day), index, number, string))
    frame = pd.DataFrame(values, columns=["name", "group", "event", "number", "string"])
    first_days = frame.groupby(["name", "string"])["group"].transform("min")
    is_comparable = frame["string"].notna() & (frame["group"] > format_day(0))
    frame["unseen"] = (frame["group"] == first_days).astype(float).where(is_comparable)
    expected = frame.groupby(["name", "group"], as_index=False).agg(
        count=("event", "nunique"),
        numbers=("number", "count"),
        mean=("number", "mean"),
        min=("number", "min"),
        max=("number", "max"),
        strings=("string", "count"),
        distinct=("string", "nunique"),
        unseen_share=("unseen", "mean"),
    )
    day_sizes = pd.Series([event["_meta"]["Timestamp"][:10] for event in events]).value_counts()
    expected["share"] = expected["count"] / expected["group"].map(day_sizes)

    actual = pd.DataFrame(compute_stats(events, by="day", block_size=2000).features)
    assert actual["exact"].all()
    pd.testing.assert_frame_equal(actual[expected.columns], expected)


def test_json_values_of_each_kind_are_summarized():
    user = {"age": 0, "member": False, "gone": None, "_text": "a b a", "id=17": 1, "id=18": 0}
    events = [
        {"User": user, "vector": [0, 3, 6], "tags": ["x", "y"], "top": "a b", "__u": 0.1},
        {"User": {"age": 30, "member": True}, "top": "a_b", "": {"": ""}},
    ]
    assert summarize_rows(events) == {
        "User|age": (2, 2, 15, 0, 0),
        "User|member": (2, 2, 0.5, 0, 0),
        "User|_text": (1, 0, None, 3, 2),
        "User|id": (1, 0, None, 1, 1),
        "vector": (1, 3, 3, 0, 0),
        "tags": (1, 0, None, 2, 2),
        "top": (2, 0, None, 2, 2),
        "_u": (1, 1, pytest.approx(0.1), 0, 0),
        "": (1, 0, None, 1, 1),
    }
    assert get_rows_by_name(events)["_u"].max == 0.1


@pytest.mark.parametrize("select", [None, vwjson.Select(sample=(0, 1))])
def test_vw_text_tokens_are_split_into_keys_and_values(select):
    text = "1 |User id=17 age:0 city:Oslo |v :0 :4 |t a b a\n1 |User id=18 age:0e0 age:9 | bias\n"
    assert summarize_rows(text, format="vw", select=select) == {
        "User|id": (2, 0, None, 2, 2),
        "User|age": (2, 3, 3, 0, 0),
        "User|city": (1, 0, None, 1, 1),
        "v": (1, 2, 2, 0, 0),
        "t|a": (1, 2, 1, 0, 0),
        "t|b": (1, 1, 1, 0, 0),
        "bias": (1, 1, 1, 0, 0),
    }


def test_records_have_equal_rows_as_frame_and_as_json():
    records = [{"y": 1, "age": 0, "zip": 10}, {"y": 0, "age": 4, "zip": 20}]
    mapping = vwjson.Records(label="y", categorical=["zip"])
    expected = {"age": (2, 2, 2, 0, 0), "zip": (2, 0, None, 2, 2)}
    assert summarize_rows(records, format=mapping) == expected
    result = vwjson.stats(pd.DataFrame(records), format=mapping, per_feature=True)
    assert result.features == compute_stats(records, format=mapping).features


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ('{"c": {"U": {"a": "x", "_text": "b c", "id=3": 1}, "v": [1], "z": 0}}', "dsjson"),
        ('{"U": {"a": "x", "inner": {"b": 1}}, "tags": ["x"]}', "json"),
        ("1 |U id=17 a:b c |v :1 | d\n", "vw"),
    ],
)
def test_dropping_a_listed_name_removes_only_its_row(text, format):
    names = set(get_rows_by_name(text, format=format))
    for name in names:
        rows = get_rows_by_name(text, format=format, select=vwjson.Select(drop=name))
        assert set(rows) == names - {name}


def test_excluded_events_are_not_counted():
    events = [{"_meta_EventId": "e", "a": 1}, {"_meta_EventId": "e", "a": 9}, {"b": 1, "c": 1e39}]
    select = vwjson.Select(dedupe=True)
    assert summarize_rows(events, select=select, on_error="skip") == {"a": (1, 1, 1, 0, 0)}


def test_events_without_time_are_last_and_not_compared():
    events = [{"a": "y"}, make_event(1, a="y"), make_event(0, a="x", b=1)]
    result = compute_stats(events, by="day")
    assert [(row.name, row.group, row.count, row.unseen_share) for row in result.features] == [
        ("a", "2026-05-01", 1, None),
        ("a", "2026-05-02", 1, 1),
        ("a", None, 1, 0),
        ("b", "2026-05-01", 1, None),
        ("b", "2026-05-02", 0, None),
        ("b", None, 0, None),
    ]
    assert "not compared: 1 event without a valid Timestamp" in str(result)


def test_files_are_grouped_in_input_order(tmp_path):
    paths = [tmp_path / name for name in ("b.json", "empty.json", "a.json")]
    for path, text in zip(paths, ['{"k": "x"}', "", '{"k": "x"}\n{"k": "y"}'], strict=True):
        path.write_text(text)
    rows = vwjson.stats(paths, by="file", per_feature=True).features
    assert [(row.group, row.unseen_share) for row in rows] == [
        (str(paths[0]), None),
        (str(paths[2]), 0.5),
    ]


@pytest.mark.parametrize("by", [None, "day", "file"])
@pytest.mark.parametrize("events", [[], [make_event(0), make_event(1)]])
def test_input_without_features_has_no_rows(events, by):
    result = compute_stats(events, by=by)
    assert result.features == []
    assert f"0 features in {len(events)} events" in str(result)


def test_keys_and_days_beyond_the_limits_are_combined(monkeypatch):
    monkeypatch.setattr(collector, "MAX_NAMESPACE_KEYS", 2)
    monkeypatch.setattr(collector, "MAX_GROUPS", 3)
    events = [make_event(day, Ids={f"a{day}": 1, f"b{day}": "x"}) for day in range(10)]
    result = compute_stats([*events, make_event(2, User={"age": 5})], by="day")
    rows = {(row.name, row.group): row for row in result.features}
    assert {name for name, _ in rows} == {"Ids|a0", "Ids|b0", "Ids|*", "User|age"}
    assert rows["User|age", "2026-05-03"].exact
    overflow = rows["Ids|*", "(others)"]
    assert (overflow.count, overflow.distinct, overflow.exact) == (7, 14, False)
    assert "too many keys" in str(result)
    assert "too many days: 7 events" in str(result)


def test_namespaces_beyond_the_limit_share_one_key(monkeypatch):
    monkeypatch.setattr(collector, "MAX_CELLS", 10)
    rows = get_rows_by_name([{f"n{index}": {"k": 1}} for index in range(300)])
    assert len(rows) == 10 + 100 + 1
    assert rows["*|*"].distinct == 190


def test_many_strings_are_estimated_equally_on_any_thread_count(monkeypatch):
    monkeypatch.setattr(collector, "MAX_EXACT_VALUES", 3000)
    text = to_json_lines(
        *(
            make_event(day, id=f"u{index + 1500 * day}", segment=f"s{index % 4}", x=index / 7)
            for day in range(2)
            for index in range(6000)
        )
    )
    result = compute_stats(text, by="day", block_size=4000, threads=1)
    assert result.features == compute_stats(text, by="day", block_size=4000, threads=3).features
    rows = {row.name: row for row in result.features}
    assert (rows["id"].exact, rows["segment"].exact, rows["segment"].distinct) == (False, True, 4)
    assert rows["id"].distinct == pytest.approx(6000, rel=0.15)
    assert rows["id"].unseen_share == pytest.approx(0.25, abs=0.06)
    assert "about 7," in str(result)


@pytest.mark.parametrize(
    ("day_count", "events_per_day", "changed_day"), [(2, 300, 1), (3, 30, 1), (10, 200, 6)]
)
def test_scaled_number_and_uppercase_string_are_the_only_changes(
    day_count, events_per_day, changed_day
):
    events = []
    for day, user in generate_users(day_count, events_per_day):
        if day == changed_day:
            user.update(age=70 * user["age"], segment=user["segment"].upper())
        events.append(make_event(day, User=user))
    changes = get_change_lines(events)
    assert {(name, day) for name, day, _ in changes[:2]} == {
        ("User|age", format_day(changed_day)),
        ("User|segment", format_day(changed_day)),
    }
    # Two days do not show that sessions are new every day.
    assert {name for name, _, _ in changes[2:]} <= ({"User|session"} if day_count == 2 else set())


def test_report_describes_each_kind_of_change():
    events = []
    for day, user in generate_users(6, 200):
        if day >= 3:
            user.update(plan="free", age=str(user["age"]), city="c0")
            del user["member"]
        events.append(make_event(day, **user))
    changes = get_change_lines(events)
    assert {day for _, day, _ in changes} == {format_day(3)}
    assert {name: text.rsplit(maxsplit=1)[0] for name, _, text in changes} == {
        "plan": "appears, in 100.0% of events",
        "member": "vanishes, from 100.0% of events",
        "age": "share of strings 0.0% -> 100.0%",
        "city": "distinct values 20 -> 1",
    }


def test_stray_day_weekdays_and_ids_as_keys_are_not_changes():
    events = [make_event(-5000, other=1)]
    for day, user in generate_users(16, 100):
        user["weekday"] = "MTWRFSU"[day % 7]
        if day == 5:
            user["plan"] = "free"
        events.append(make_event(day, User=user, Campaign={f"c{day}": 1}))
    *changes, notice = get_change_lines(events)
    assert [(name, day) for name, day, _ in changes] == [("User|plan", format_day(5))]
    assert " ".join(notice) == "not compared: 1 day with too few events"


def test_command_writes_rows_and_chart(tmp_path, capsys):
    name = "$\\x$\x1b[2J名"
    log = tmp_path / "log.json"
    log.write_text(to_json_lines(*(make_event(i % 2, **{name: i % 2}) for i in range(40))))
    chart = tmp_path / "changes.svg"
    arguments = ["stats", str(log), "--per-feature", "--by", "day"]
    assert main([*arguments, "--report", "json", "--chart", str(chart)]) == 0
    rows = json.loads(capsys.readouterr().out)["features"]
    assert [(row["name"], row["mean"]) for row in rows] == [(name, 0), (name, 1)]
    assert "2026-05-02: mean 0 → 1" in chart.read_text(encoding="utf-8")
    assert main(arguments) == 0
    assert "\x1b" not in capsys.readouterr().out
    assert main(["stats", str(log), "--chart", str(chart)]) == 2
    assert "pass --per-feature and --by" in capsys.readouterr().err
