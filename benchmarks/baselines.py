"""Timed tasks of the other readers, each in its fastest configuration."""

import shlex
from collections.abc import Iterator, Sequence
from importlib import metadata
from itertools import islice
from pathlib import Path

from benchmarks.workloads import BUFFER_BYTES, Form, Workload, compute_cache_key, create_atomically
from vwjson.bench.contenders import make_vw_parser_task, run_vw_parser
from vwjson.bench.timing import TimedTask, make_timed_task


def _build_vw_arguments(workload: Workload, *input_arguments: object) -> list[str]:
    return [*shlex.split(workload.vw_args), *map(str, input_arguments)]


def make_vw_json_task(workload: Workload, *, is_compressed: bool = False) -> TimedTask:
    """Time VW's parser thread on the legacy file, without learning or start-up."""
    path = workload.ensure_gzip_file(Form.LEGACY) if is_compressed else workload.paths[Form.LEGACY]
    return make_vw_parser_task(
        _build_vw_arguments(workload, f"--{workload.legacy_format}", "--data", path)
    )


def make_vw_text_task(workload: Workload, path: Path) -> TimedTask:
    """Time VW's parser thread on the text file at `path`."""
    return make_vw_parser_task(_build_vw_arguments(workload, "--data", path))


def make_vw_cache_task(workload: Workload) -> TimedTask:
    """Time VW's parser thread on a binary cache that VW wrote."""
    data_path = workload.paths[Form.LEGACY]
    key = compute_cache_key(metadata.version("vowpalwabbit"), workload.vw_args)
    cache_path = data_path.with_suffix(f".{key}.cache")
    if not cache_path.exists():
        with create_atomically(cache_path) as temporary_path:
            run_vw_parser(
                _build_vw_arguments(
                    workload,
                    f"--{workload.legacy_format}",
                    "-d",
                    data_path,
                    "--cache_file",
                    temporary_path,
                )
            )
    return make_vw_parser_task(
        _build_vw_arguments(workload, "--cache_file", cache_path, "--passes", 1)
    )


def make_workspace_parse_task(workload: Workload, lines: Sequence[str]) -> TimedTask:
    """Time one call of the `vowpalwabbit` package's `Workspace.parse` per line."""
    from vowpalwabbit import Workspace

    workspace = Workspace(
        arg_list=[*_build_vw_arguments(workload), f"--{workload.legacy_format}", "--quiet"]
    )

    def parse_line(line: str) -> bool:
        examples = workspace.parse(line)
        workspace.finish_example(examples)
        return bool(examples)

    return make_timed_task(lambda: sum(map(parse_line, lines)))


def read_lines(path: Path) -> list[str]:
    return [line.decode() for line in path.read_bytes().splitlines()]


def make_simdjson_task(workload: Workload) -> TimedTask:
    """Time pysimdjson building each line's DOM, without labels, hashes or arrays."""
    import simdjson

    parse = simdjson.Parser().parse

    def process_file() -> int:
        with workload.paths[Form.LEGACY].open("rb", buffering=BUFFER_BYTES) as lines:
            return sum(1 for line in lines if parse(line) is not None)

    return make_timed_task(process_file)


def make_feature_hasher_task(workload: Workload) -> TimedTask:
    """Time orjson with FeatureHasher, which reads no labels and whose indices differ from VW's."""
    import orjson
    from sklearn.feature_extraction import FeatureHasher

    hasher = FeatureHasher(2**18, input_type="pair", alternate_sign=False)

    def iter_examples(lines: list[bytes]) -> Iterator[list[tuple[str, object]]]:
        for event in map(orjson.loads, lines):
            context = event["c"] if workload.legacy_format == "dsjson" else event
            for example in (context, *context.get("_multi", ()), *context.get("_slots", ())):
                yield _flatten_features(example, "", [])

    def process_file() -> int:
        event_count = 0
        with workload.paths[Form.LEGACY].open("rb") as file:
            while lines := list(islice(file, 4096)):
                hasher.transform(iter_examples(lines))
                event_count += len(lines)
        return event_count

    return make_timed_task(process_file)


def _flatten_features(
    node: dict[str, object], prefix: str, features: list[tuple[str, object]]
) -> list[tuple[str, object]]:
    for key, value in node.items():
        value_type = type(value)
        if value is None or key[:1] == "_":
            continue
        if value_type is dict:
            _flatten_features(value, key, features)
        elif value_type is list:
            for index, item in enumerate(value):
                if type(item) is dict:
                    _flatten_features(item, key, features)
                elif item is not None:
                    features.append((f"{key}{index}", item))
        else:
            features.append((prefix + key, value))
    return features
