"""Statistics: label distributions, collisions, time ranges and duplicate IDs."""

import io
import random
from collections import Counter
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from tests.support.paths import REPOSITORY_ROOT
from vwjson.inspection import accumulator, event_ids, names, statistics
from vwjson.inspection.histogram import Histogram
from vwjson.inspection.stats_text import format_stats
from vwjson.scan.options import resolve_options
from vwjson.sources.resolve import find_sources


def collect_statistics(events, **options):
    source = io.BytesIO(to_json_lines(*events).encode())
    return statistics.collect_stats(find_sources(source), resolve_options(**options))


def compute_report(events, **options):
    return collect_statistics(events, **options).to_dict()


def get_value_counts(summary):
    return {row["value"]: row["count"] for row in summary["values"]}


def count_colliding_names(events, bits):
    """Count the names that share an index. No name may occur twice in `events`."""
    counts = Counter(vwjson.parse(to_json_lines(*events), bits=bits).indices.tolist())
    return sum(count for count in counts.values() if count > 1)


def test_empty_input_has_report():
    assert format_stats(collect_statistics([])).startswith(
        "0 lines\n\n0 events, 0 examples, 0 features"
    )


def test_cb_report_has_label_distributions():
    events = [
        make_cb_event(0),
        make_cb_event(1),
        make_cb_event(1, _label_probability="NaN"),
        {"c": {"x": 1}},
    ]
    report = compute_report(events, format="dsjson")
    assert (report["label_type"], report["events"], report["labelled_events"]) == ("cb", 4, 3)
    assert {name: get_value_counts(spread) for name, spread in report["labels"].items()} == {
        "action": {2: 3},
        "cost": {-1: 2, 0: 1},
        "probability": {0.75: 2},
    }
    assert report["labels"]["probability"]["nan"] == 1
    assert get_value_counts(report["per_event"]["actions"]) == {0: 1, 2: 3}
    assert report["namespaces"] == [
        {"name": "Drink", "features": 6, "names": 2},
        {"name": "Guest", "features": 5, "names": 2},
        {"name": " ", "features": 1, "names": 1},
    ]


SLOT = {"type": "slot", "_label_cost": 2, "_a": [1, 0], "_p": [0.9, 0.1]}


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"_label_simple": {"label": 0.1, "weight": 2}}, {"label": {0.1: 1}, "weight": {2: 1}}),
        ({"_label_multiclass": 4000000001}, {"label": {4000000001: 1}}),
        ({"_label_multilabel": [3, 5]}, {"labels": {3: 1, 5: 1}}),
        (
            {"_label_cs": {"costs": [{"label": 1, "cost": 3}, {"label": 2}]}},
            {"costs.label": {1: 1, 2: 1}, "costs.cost": {3: 1}},
        ),
        (
            {"_examples": [{"_label_ccb": {"type": "action"}}] * 2 + [{"_label_ccb": SLOT}]},
            {"action": {1: 1}, "cost": {2: 1}, "probability": {0.9: 1}},
        ),
        ({"_label_continuous": {"action": 1.5, "cost": 0}}, {"action": {1.5: 1}, "cost": {0: 1}}),
        ({"_label_nolabel": {}}, {}),
    ],
)
def test_label_distributions_are_reported_for_each_label_type(event, expected):
    assert {
        name: get_value_counts(summary)
        for name, summary in compute_report([event])["labels"].items()
    } == expected


@pytest.mark.parametrize("scale", [1e-40, 1, 1e37])
def test_histogram_bins_are_exact_for_any_input_order(scale):
    numbers = (np.random.default_rng(0).normal(size=5000) * scale).astype(np.float32)
    summaries = []
    for order in numbers, np.sort(numbers):
        spread = Histogram()
        for part in np.array_split(order, 50):
            spread.add_values(part)
        summaries.append(spread.summarize(12)["bins"])
    bins = summaries[0]
    exact = numbers.astype(float)
    assert bins == summaries[1]
    assert 6 <= len(bins) <= 12
    assert sum(row["count"] for row in bins) == len(numbers)
    for row in bins:
        assert row["count"] == ((row["from"] <= exact) & (exact < row["below"])).sum()


def make_distinct_name_events(count):
    rng = random.Random(0)
    return [
        {f"n{i % 3}": {f"{i}k{rng.random()}": 1 for _ in range(100)}} for i in range(count // 100)
    ]


def test_collisions_are_exact_and_suggested_bits_are_minimal():
    events = make_distinct_name_events(3000)
    report = compute_report(events * 2, bits=14)["collisions"]
    assert (report["exact"], report["names"]) == (True, 3000)
    assert report["colliding"] == count_colliding_names(events, 14) > 0
    bits_for_few = report["bits_for_under_1_percent"]
    bits_for_none = report["bits_for_none"]
    assert (
        count_colliding_names(events, bits_for_few)
        < 30
        <= count_colliding_names(events, bits_for_few - 1)
    )
    assert (
        count_colliding_names(events, bits_for_none)
        == 0
        < count_colliding_names(events, bits_for_none - 1)
    )


def test_names_that_collide_at_32_bits_are_reported():
    collected = collect_statistics([{"7": 1, "007": 1, "ab": 1, "a": "b", "x": 1}])
    report = collected.to_dict()["collisions"]
    assert (report["names"], report["colliding"], report["bits_for_none"]) == (5, 4, None)
    assert "80.0% still would at -b 32" in format_stats(collected)


def test_name_count_above_limit_is_reported_as_estimate(monkeypatch):
    monkeypatch.setattr(names, "MAX_EXACT_NAMES", 10_000)
    events = make_distinct_name_events(100_000)
    collected = collect_statistics([*events, {"small": {"a": 1, "b": 1}}, *events])
    report = collected.to_dict()
    assert not report["collisions"]["exact"]
    assert report["collisions"]["names"] == pytest.approx(100_000, rel=0.04)
    assert report["collisions"]["share"] == pytest.approx(
        count_colliding_names(events, 18) / 1e5, abs=0.02
    )
    assert report["namespaces"][-1] == {"name": "small", "features": 2, "names": 2}
    assert "-b 18: about " in format_stats(collected)


def test_name_sampling_counts_names_that_share_one_index(monkeypatch):
    monkeypatch.setattr(names, "MAX_EXACT_NAMES", 1000)
    report = compute_report([{str(i << 18): 1} for i in range(5000)])["collisions"]
    assert (report["names"], report["share"]) == (pytest.approx(5000, rel=0.05), 1)


def test_namespaces_above_limit_are_aggregated():
    report = compute_report([{f"n{i}" + "é" * 200: {"a": 1}} for i in range(3000)])["namespaces"]
    assert (len(report), report[-1]) == (1001, {"name": None, "features": 2000, "names": 2000})
    assert report[0]["name"] == "n0" + "é" * 49 + "..."


def test_report_is_independent_of_block_size_and_threads(monkeypatch):
    events = (REPOSITORY_ROOT / "examples/data/decisions.json").read_text().splitlines()
    expected = compute_report(events, threads=1)
    monkeypatch.setattr(accumulator, "FLUSH_THRESHOLD_BYTES", 5000)
    assert {**compute_report(events, threads=2, block_size=1500), "seconds": 0} == {
        **expected,
        "seconds": 0,
    }


def test_estimates_and_means_are_independent_of_threads(monkeypatch):
    monkeypatch.setattr(names, "MAX_EXACT_NAMES", 500)
    monkeypatch.setattr(accumulator, "FLUSH_THRESHOLD_BYTES", 5000)
    events = [
        {"_label_simple": 1.7 ** (i % 99) / 3, f"n{i % 1300}": {f"x{i}": 1}} for i in range(9000)
    ]
    serial = compute_report(events, threads=1)
    parallel = compute_report(events, threads=5, block_size=1500)
    assert parallel | {"seconds": 0} == serial | {"seconds": 0}
    assert not serial["collisions"]["exact"]


def test_control_characters_in_names_are_escaped():
    text = format_stats(collect_statistics([{"\x1b[2J\n": {"a": 1}}]))
    assert "\x1b" not in text
    assert r"\x1b[2J\n" in text


def make_events_with_meta(key, values):
    return [{f"_meta_{key}": value, "x": 1} for value in values]


@pytest.mark.parametrize("seed", range(20))
def test_time_range_is_in_utc(seed, monkeypatch):
    monkeypatch.setattr(accumulator, "FLUSH_THRESHOLD_BYTES", 1)
    rng = random.Random(seed)
    start = datetime(1960, 1, 1, tzinfo=UTC)
    start += timedelta(days=rng.randrange(40_000))
    times = [start + timedelta(seconds=rng.randrange(90_000)) for _ in range(6)]

    def format_timestamp(time):
        zone = timezone(timedelta(minutes=rng.randrange(-700, 700)))
        time = time.replace(microsecond=rng.choice([0, 999_999]))
        naive = time.replace(tzinfo=None).isoformat(rng.choice("T "))
        local = time.astimezone(zone)
        return rng.choice([naive, naive + "Z", local.isoformat(), f"{local:%Y-%m-%dT%H:%M:%S%z}"])

    report = compute_report(
        [{"x": 1}, *make_events_with_meta("Timestamp", map(format_timestamp, times))],
        block_size=150,
    )
    first, last = (f"{time:%Y-%m-%dT%H:%M:%SZ}" for time in (min(times), max(times)))
    seconds = (max(times) - min(times)).total_seconds()
    expected = {"count": 6, "unreadable": 0, "first": first, "last": last, "seconds": seconds}
    assert report["time"] == expected


def test_invalid_timestamps_are_counted_and_excluded():
    dates = ["2023-02-29", "2023-13-01", "2023-01-00", "2023/01/01", "2o23-01-01"]
    invalid_timestamps = [f"{date}T00:00:00Z" for date in dates] + [
        1700000000,
        "today",
        {"at": "x" * 30},
    ]
    invalid_timestamps += [
        f"2023-01-01T{time}" for time in ("25:00:00", "00:00:00+2", "00:00:00 PST")
    ]
    assert "time: unknown\n  11 Timestamps not" in format_stats(
        collect_statistics(make_events_with_meta("Timestamp", invalid_timestamps))
    )
    report = compute_report(
        make_events_with_meta(
            "Timestamp", [*invalid_timestamps, None, "2024-02-29T23:59:59.9999999Z"]
        )
    )["time"]
    assert (report["count"], report["unreadable"], report["first"]) == (
        1,
        11,
        "2024-02-29T23:59:59Z",
    )


def test_duplicate_ids_are_counted_exactly(monkeypatch):
    monkeypatch.setattr(accumulator, "FLUSH_THRESHOLD_BYTES", 1)
    rng = random.Random(0)
    ids = ["x" * rng.randrange(140) + rng.choice(["a", "b", "a\0", "é"]) for _ in range(900)]
    counts = Counter(ids)
    report = compute_report(make_events_with_meta("EventId", ids), block_size=700)["event_ids"]
    assert (report["exact"], report["count"], report["repeats"]) == (True, 900, 900 - len(counts))
    assert report["repeated_ids"] == sum(count > 1 for count in counts.values())
    second_occurrence_lines = [
        i + 1 for i, event_id in enumerate(ids) if ids[:i].count(event_id) == 1
    ]
    assert [example["line"] for example in report["examples"]] == second_occurrence_lines[:5]


def test_late_reward_is_not_a_duplicate_and_id_is_escaped():
    events = [make_cb_event(EventId="\x1b[2J")] * 2 + [make_cb_event(1), {"EventId": "e1"}]
    text = format_stats(collect_statistics(events, format="dsjson", include_skipped=True))
    assert "3 EventIds: 1 seen before\n  <stream>:2: \\x1b[2J again\n" in text


@pytest.mark.parametrize(
    ("extra", "duplicate_count"),
    [([], 0), (range(5000), 5000), *(([event_id] * 20_001, 20_000) for event_id in "abcdefgh")],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_id_count_above_limit_is_reported_as_estimate(monkeypatch, extra, duplicate_count):
    monkeypatch.setattr(event_ids, "MAX_EXACT_IDS", 4000)
    collected = collect_statistics(make_events_with_meta("EventId", [*range(12_000), *extra]))
    report = collected.to_dict()["event_ids"]
    assert (report["exact"], report["sampled_share"]) == (False, 0.25)
    assert report["repeats"] == pytest.approx(duplicate_count, rel=0.1)
    assert "this is an estimate, from 1 in 4" in format_stats(collected)


def test_weight_is_counted_once_per_event_including_defaults():
    events = [make_cb_event(1), make_cb_event(2), make_cb_event(3), make_cb_event(4, pdrop=0.8)]
    weight = compute_report(events, format="dsjson")["labels"]["weight"]
    assert (weight["count"], weight["mean"]) == (4, pytest.approx(2))
    assert "weight" not in compute_report(events[:3], format="dsjson")["labels"]
