"""Data frames and plain logs, on one thread, against common alternatives (50 MB of JSON)."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import vwjson
from benchmarks.report import Result, Table
from benchmarks.settings import MB, Settings
from vwjson.bench.timing import make_timed_task, measure_best_times, print_progress

ROW_BYTES = 450  # of the frame, as JSON
ID_COLUMNS = [f"id{i}" for i in range(3)]
FLAT_RECORDS = vwjson.Records(label="clicked", categorical=ID_COLUMNS)
LOG_MAPPINGS = {
    "Flat, with a label and three ids": FLAT_RECORDS,
    "Nested, with every kind of mapping": vwjson.Records(
        label="clicked",
        tag="_id",
        meta=["ts"],
        drop=["user.email"],
        categorical=["user.id0"],
        namespaces={"location": ["word0", "word1"]},
    ),
}
FRAME_NOTE = (
    "The frame has a label and 24 columns: 8 of floats, 4 of counts, 3 of ids, 5 of strings, 3 of "
    "pandas' categories and one of flags. `DFtoVW` makes a list of lines in memory, while "
    "`convert` writes a file and syncs it to disk."
)


def run_suite(settings: Settings) -> Result:
    frame = _generate_frame(int(settings.get_size_mb(50) * MB / ROW_BYTES))
    with settings.make_temporary_directory() as directory:
        frame_rows = _measure_frame(frame, Path(directory), settings.repeat_count)
        log_rows = [
            [name, *_measure_log(frame, records, Path(directory), settings.repeat_count)]
            for name, records in LOG_MAPPINGS.items()
        ]
    return Result(
        [
            Table(
                "A pandas frame",
                ["", "Thousands of rows per second", "vwjson"],
                frame_rows,
                FRAME_NOTE,
            ),
            Table("JSON Lines", ["", "MB/s", "Against the same events as ujson"], log_rows),
        ]
    )


def _generate_frame(row_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)

    def sample_words(cardinality: int) -> np.ndarray:
        return np.array([f"{n:x}" for n in rng.integers(16**3, 16**8, cardinality)])[
            rng.integers(cardinality, size=row_count)
        ]

    def add_missing_values(column: np.ndarray) -> np.ndarray:
        return np.where(rng.random(row_count) < 0.05, np.nan, column)

    return pd.DataFrame(
        {
            "clicked": rng.random(row_count) < 0.2,
            **{f"real{i}": rng.normal(size=row_count).round(4) for i in range(6)},
            **{f"gappy{i}": add_missing_values(rng.random(row_count).round(4)) for i in range(2)},
            **{f"count{i}": rng.poisson(3, row_count) for i in range(4)},
            **{
                name: rng.integers(10 ** (3 + 2 * i), size=row_count)
                for i, name in enumerate(ID_COLUMNS)
            },
            **{f"word{i}": sample_words(10 ** (1 + i % 4)) for i in range(5)},
            **{f"kind{i}": pd.Categorical(sample_words(5 + 20 * i)) for i in range(3)},
            "flag": rng.random(row_count) < 0.5,
        }
    )


def _measure_frame(frame: pd.DataFrame, directory: Path, repeat_count: int) -> list[list[object]]:
    from sklearn.feature_extraction import FeatureHasher
    from vowpalwabbit.dftovw import DFtoVW

    print_progress("timing a frame")
    # The baselines need this preparation to produce the same features. It is not timed.
    fill_values = {name: 0 for name in frame if name.startswith("gappy")}
    string_types = dict.fromkeys([*ID_COLUMNS, *frame.select_dtypes("category")], str)
    prepared_frame = frame.fillna(fill_values).astype(string_types | {"clicked": int, "flag": int})
    features = prepared_frame.drop(columns="clicked")
    dicts = features.to_dict("records")
    hasher = FeatureHasher(2**18, alternate_sign=False)
    prepared_frame = prepared_frame.astype(
        dict.fromkeys(prepared_frame.select_dtypes("str"), object)
    )
    options: vwjson.ReadOptions = {"format": FLAT_RECORDS, "threads": 1}
    output_path = directory / "frame.json"
    job_groups: list[dict[str, Callable[[], int]]] = [
        {
            "`read` and `to_scipy`": lambda: vwjson.read(frame, **options).to_scipy().shape[0],
            "`to_dict` and `FeatureHasher`": lambda: hasher.transform(
                features.to_dict("records")
            ).shape[0],
            "`FeatureHasher`, on precomputed dicts": lambda: hasher.transform(dicts).shape[0],
        },
        {
            "`convert` to ujson": lambda: (
                vwjson.convert(frame, output_path, overwrite=True, **options).events
            ),
            "`DFtoVW` to text": lambda: len(
                DFtoVW.from_column_names(
                    y="clicked", x=list(features), df=prepared_frame
                ).convert_df()
            ),
        },
    ]
    rows: list[list[object]] = []
    for jobs in job_groups:
        seconds = measure_best_times(
            {name: make_timed_task(job) for name, job in jobs.items()}, len(frame), repeat_count
        )
        vwjson_name = next(iter(jobs))  # The first job of each group is vwjson's.
        for name, job_seconds in seconds.items():
            speedup = "" if name == vwjson_name else f"{job_seconds / seconds[vwjson_name]:.1f}x"
            rows.append([name, f"{len(frame) / job_seconds / 1000:,.0f}", speedup])
    return rows


def _measure_log(
    frame: pd.DataFrame, records: vwjson.Records, directory: Path, repeat_count: int
) -> list[str]:
    print_progress("timing a log")
    log_path = directory / "log.json"
    ujson_path = directory / "ujson.json"
    text = frame.to_json(orient="records", lines=True)
    if records is not FLAT_RECORDS:
        rows = (_nest_record(n, json.loads(line)) for n, line in enumerate(text.splitlines()))
        text = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
    log_path.write_text(text)
    vwjson.convert(log_path, ujson_path, format=records, overwrite=True)

    def count_events(path: Path, format: vwjson.Records | str) -> int:
        return sum(map(len, vwjson.iter_batches(path, format=format, threads=1)))

    formats = {log_path: records, ujson_path: "ujson"}
    tasks = {
        path: make_timed_task(partial(count_events, path, format))
        for path, format in formats.items()
    }
    seconds = measure_best_times(tasks, len(frame), repeat_count)
    return [
        f"{len(text) / MB / seconds[log_path]:,.0f}",
        f"{seconds[ujson_path] / seconds[log_path]:.0%}",
    ]


def _nest_record(row_index: int, row: dict[str, object]) -> dict[str, object]:
    def pop_fields(*prefixes: str) -> dict[str, object]:
        return {key: row.pop(key) for key in list(row) if key.startswith(prefixes)}

    user = {
        **pop_fields("id0", "count"),
        "email": f"u{row_index}@example.org",
        "geo": pop_fields("gappy"),
    }
    item = pop_fields("id", "real", "kind")
    return {
        "_id": f"{row_index:024x}",
        "ts": 1777881600 + row_index,
        "user": user,
        "item": item,
        **row,
    }
