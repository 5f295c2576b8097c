"""The table of `vwjson stats --per-feature --by day`, from vwjson, Polars and DuckDB.

The baselines are given the log's schema, read only the columns that they need, and aggregate one
column at a time. Each runs on one thread.
"""

import math
import os
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import vwjson
from benchmarks import shapes
from vwjson.bench.timing import BenchmarkError, make_timed_task, measure_best_times

_DAY_COUNT = 7
_FIRST_DAY = datetime(2026, 5, 4)
_EVENT_SPACING = timedelta(seconds=10)
_EVENTS_PER_DAY = 2500

_SHARED_KEYS = {"user": "segment device country city referrer query age visits".split()}
_ACTION_KEYS = {
    "item": "id name price".split(),
    "details": "condition colour category brand seller price_band size material".split(),
}
_NUMERIC_KEYS = {"age", "visits", "price"}


class Row(NamedTuple):
    day: str
    name: str
    share: float
    mean: float | None
    min: float | None
    max: float | None
    distinct: int
    unseen_share: float | None


def generate_week_events(sampler: shapes.Sampler) -> shapes.EventPairs:
    """The catalog workload over a week, with three numeric features. Only DSJSON is meaningful."""
    for index, (event, _) in enumerate(shapes.generate_catalog_events(sampler)):
        day, position = divmod(index, _EVENTS_PER_DAY)
        time = _FIRST_DAY + timedelta(days=day % _DAY_COUNT) + position * _EVENT_SPACING
        event["Timestamp"] = f"{time.isoformat()}.0000000Z"
        context = cast("dict[str, shapes.JsonObject]", event["c"])
        context["user"]["visits"] = sampler.rng.randrange(30)
        if sampler.rng.random() < 0.9:
            context["user"]["age"] = sampler.rng.randint(18, 80)
        for action in cast("list[dict[str, shapes.JsonObject]]", context["_multi"]):
            action["item"].setdefault("price", round(sampler.rng.uniform(1, 200), 2))
        yield event, {}


def build_vwjson_table(path: Path) -> list[Row]:
    result = vwjson.stats(path, format="dsjson", by="day", per_feature=True, threads=1)
    return [
        Row(str(r.group), r.name, r.share, r.mean, r.min, r.max, r.distinct, r.unseen_share)
        for r in result.features
    ]


def build_polars_table(path: Path) -> list[Row]:
    import polars as pl

    def make_struct(keys: list[str]) -> pl.Struct:
        return pl.Struct({key: pl.Float64 if key in _NUMERIC_KEYS else pl.String for key in keys})

    action_type = pl.Struct({name: make_struct(keys) for name, keys in _ACTION_KEYS.items()})
    context_type = pl.Struct(
        {name: make_struct(keys) for name, keys in _SHARED_KEYS.items()}
        | {"_multi": pl.List(action_type)}
    )
    events = (
        pl.scan_ndjson(path, schema={"Timestamp": pl.String, "c": context_type})
        .select(pl.col("c").struct.unnest(), day=pl.col("Timestamp").str.head(10).str.to_date())
        .with_row_index("event")
        .collect()
    )
    actions = events.select("event", "day", "_multi").explode("_multi").unnest("_multi")
    days = events.lazy().group_by("day").len("events")
    queries = []
    for frame, namespaces in ((events, _SHARED_KEYS), (actions, _ACTION_KEYS)):
        for namespace, keys in namespaces.items():
            for key in keys:
                column = frame[namespace].struct.field(key).alias("value")
                values = frame.select("event", "day", column).lazy().drop_nulls("value")
                value = pl.col("value")
                # The rows of an event are adjacent, so this is cheaper than `n_unique`.
                is_first = pl.col("event").ne_missing(pl.col("event").shift())
                values = values.with_columns(is_first=is_first)
                count = pl.col("is_first").sum().alias("count")
                if key in _NUMERIC_KEYS:
                    query = values.group_by("day").agg(
                        count, mean=value.mean(), min=value.min(), max=value.max(), distinct=0
                    )
                else:
                    is_unseen = pl.col("day") == pl.col("day").min().over("value")
                    query = (
                        values.group_by("day", "value")
                        .agg(count, pl.len())
                        .with_columns(unseen=pl.col("len") * is_unseen)
                        .group_by("day")
                        .agg(
                            pl.col("count").sum(),
                            distinct=pl.len(),
                            unseen_share=pl.col("unseen").sum() / pl.col("len").sum(),
                        )
                    )
                queries.append(query.with_columns(name=pl.lit(f"{namespace}|{key}")))
    table = (
        pl.concat(queries, how="diagonal_relaxed")
        .join(days, on="day")
        .with_columns(
            pl.col("day").cast(pl.String),
            share=pl.col("count") / pl.col("events"),
            unseen_share=pl.when(pl.col("day") > pl.col("day").min()).then("unseen_share"),
        )
        .select(Row._fields)
        .sort("name", "day")
    )
    return [Row(*row) for row in table.collect().rows()]


def build_duckdb_table(path: Path) -> list[Row]:
    import duckdb

    def format_structs(namespaces: dict[str, list[str]]) -> str:
        return ", ".join(
            f'"{namespace}" STRUCT('
            + ", ".join(f'"{key}" {"DOUBLE" if key in _NUMERIC_KEYS else "TEXT"}' for key in keys)
            + ")"
            for namespace, keys in namespaces.items()
        )

    queries = []
    for table, namespaces in (("events", _SHARED_KEYS), ("actions", _ACTION_KEYS)):
        for name, field in _list_sql_fields(namespaces):
            if name.partition("|")[2] in _NUMERIC_KEYS:
                aggregates = f"""
                    count({field}) AS value_count, avg({field}) AS mean, min({field}) AS min,
                    max({field}) AS max, 0 AS distinct_count FROM {table}"""
            else:
                aggregates = f"""
                    sum(n) AS value_count, count(*) AS distinct_count,
                    sum(n * (day = first_day)::INT) / sum(n) AS unseen_share
                    FROM (
                        SELECT day, count(*) AS n, min(day) OVER (PARTITION BY {field}) AS first_day
                        FROM {table} WHERE {field} IS NOT NULL GROUP BY day, {field})"""
            queries.append(f"(SELECT day, '{name}' AS name, {aggregates} GROUP BY day)")
    action_fields = _list_sql_fields(_ACTION_KEYS)
    has_keys = ", ".join(f'count({field}) > 0 AS "{name}"' for name, field in action_fields)
    context_type = (
        f"STRUCT({format_structs(_SHARED_KEYS)}, _multi STRUCT({format_structs(_ACTION_KEYS)})[])"
    )
    query = f"""
        WITH events AS MATERIALIZED (
            SELECT row_number() OVER () AS event, "Timestamp"[:10]::DATE AS day, unnest(c)
            FROM read_ndjson(?, columns = {{'Timestamp': 'TEXT', 'c': '{context_type}'}})),
        actions AS MATERIALIZED (SELECT event, day, unnest(_multi, max_depth := 2) FROM events),
        action_counts AS (
            UNPIVOT (
                SELECT day, count_if(COLUMNS(* EXCLUDE day))
                FROM (SELECT day, {has_keys} FROM actions GROUP BY event, day) GROUP BY day)
            ON COLUMNS(* EXCLUDE day) INTO NAME name VALUE count)
        SELECT day::TEXT, name, coalesce(count, value_count) / event_count, mean, min, max,
            distinct_count, CASE WHEN day > min(day) OVER () THEN unseen_share END
        FROM ({" UNION ALL BY NAME ".join(queries)})
        LEFT JOIN action_counts USING (day, name)
        JOIN (SELECT day, count(*) AS event_count FROM events GROUP BY day) USING (day)
        ORDER BY name, day"""
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("SET enable_progress_bar = false")  # It would be written to stdout.
        return [Row(*row) for row in connection.execute(query, [str(path)]).fetchall()]


def _list_sql_fields(namespaces: dict[str, list[str]]) -> list[tuple[str, str]]:
    """Return the name and the SQL expression of each feature key."""
    return [
        (f"{namespace}|{key}", f'"{namespace}"."{key}"')
        for namespace, keys in namespaces.items()
        for key in keys
    ]


_BUILDERS: dict[str, Callable[[Path], list[Row]]] = {
    "vwjson": build_vwjson_table,
    "Polars": build_polars_table,
    "DuckDB": build_duckdb_table,
}


def measure_table_times(path: Path, repeat_count: int) -> dict[str, float]:
    """Check that the tables agree, and return the seconds of each library.

    Call it in a new process, since Polars reads its thread count when it is imported.
    """
    os.environ["POLARS_MAX_THREADS"] = "1"
    tables = {name: build_table(path) for name, build_table in _BUILDERS.items()}
    for name, rows in tables.items():
        _check_rows(name, rows, tables["vwjson"])
    tasks = {name: make_timed_task(partial(_count_rows, name, path)) for name in _BUILDERS}
    return measure_best_times(tasks, len(tables["vwjson"]), repeat_count)


def _count_rows(library_name: str, path: Path) -> int:
    return len(_BUILDERS[library_name](path))


def _check_rows(library_name: str, rows: list[Row], expected_rows: list[Row]) -> None:
    if len(rows) != len(expected_rows):
        raise BenchmarkError(f"{library_name} has {len(rows)} rows, expected {len(expected_rows)}")
    for row, expected_row in zip(rows, expected_rows, strict=True):
        if not all(map(_is_close, row, expected_row, strict=True)):
            raise BenchmarkError(f"{library_name} has {row}, expected {expected_row}")


def _is_close(value: object, expected: object) -> bool:
    if isinstance(value, float) and isinstance(expected, float):
        return math.isclose(value, expected, rel_tol=1e-6)  # vwjson's values are float32.
    return value == expected
