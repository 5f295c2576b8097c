"""The input files of the benchmarks, which are generated from a shape and cached."""

import gzip
import hashlib
import json
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory

from xopen import xopen

import vwjson
from benchmarks import shapes
from benchmarks.settings import MB, Settings
from vwjson.bench.timing import print_progress

# The gzip command's default level, and an xz level that compresses in seconds.
_COMPRESSION_LEVELS = {".gz": 6, ".xz": 1}
BUFFER_BYTES = 1 << 20


class Form(StrEnum):
    """The serialization of a workload's events."""

    LEGACY = "legacy"
    UJSON = "ujson"


@dataclass(frozen=True, kw_only=True)
class Variant:
    """A change to how a workload is serialized or hashed."""

    has_whitespace: bool = False  # The default output of `json.dumps`, with \u escapes.
    has_non_ascii: bool = False
    has_unique_actions: bool = False
    uses_chain_hash: bool = False


DEFAULT_VARIANT = Variant()


@dataclass(frozen=True, kw_only=True)
class Workload:
    """Files that contain the same events in each form."""

    name: str
    event_count: int
    paths: dict[Form, Path]
    legacy_format: str
    vw_args: str  # The learner and hashing flags.

    def get_read_options(self, form: Form) -> vwjson.ReadOptions:
        format = self.legacy_format if form is Form.LEGACY else "ujson"
        return {"format": format, "vw_args": self.vw_args}

    def get_size(self, form: Form) -> int:
        """Return the size in bytes of the form's file or directory."""
        path = self.paths[form]
        files = path.iterdir() if path.is_dir() else [path]
        return sum(file.stat().st_size for file in files)

    def ensure_gzip_file(self, form: Form) -> Path:
        """Return the path of a gzip copy of the form's file, which is written on first use."""
        source_path = self.paths[form]
        gzip_path = source_path.with_name(f"{source_path.name}.gz")
        if not gzip_path.exists():
            with (
                source_path.open("rb") as source,
                create_atomically(gzip_path) as temporary_path,
                gzip.open(temporary_path, "wb", _COMPRESSION_LEVELS[".gz"]) as output,
            ):
                shutil.copyfileobj(source, output)
        return gzip_path


@contextmanager
def create_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that is renamed to `path` on success, so no partial file is cached."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as directory:
        temporary_path = Path(directory, path.name)
        yield temporary_path
        temporary_path.replace(path)


def generate_selected_workloads(
    settings: Settings,
    size_mb: float,
    variant: Variant = DEFAULT_VARIANT,
    *,
    requires_actions: bool = False,
) -> list[Workload]:
    """Return the workloads that --workload selects, except those that `variant` cannot change."""
    selected_shapes = [shapes.SHAPES[name] for name in settings.workload_names]
    if requires_actions or variant.has_unique_actions:
        selected_shapes = [shape for shape in selected_shapes if shape.has_actions]
    return [
        generate_workload(shape, size_mb, settings.cache_directory, variant)
        for shape in selected_shapes
    ]


def generate_workload(
    shape: shapes.Shape, size_mb: float, cache_directory: Path, variant: Variant = DEFAULT_VARIANT
) -> Workload:
    """Return a workload whose legacy form has about `size_mb` megabytes."""
    # The key includes the generator's source code, so that outdated files are not reused.
    source_code = [Path(module).read_bytes() for module in (shapes.__file__, __file__)]
    key = compute_cache_key(source_code, replace(variant, uses_chain_hash=False))
    stem = f"{shape.name}-{size_mb:g}MB-{key}"
    paths = {form: cache_directory / f"{stem}.{form}.json" for form in Form}
    if not all(path.exists() for path in paths.values()):
        print_progress(f"generating {stem}")
        with (
            create_atomically(paths[Form.LEGACY]) as legacy_path,
            create_atomically(paths[Form.UJSON]) as ujson_path,
        ):
            _write_events(shape, variant, size_mb * MB, legacy_path, ujson_path)
    vw_flags = []
    if shape.has_actions:
        vw_flags.append("--cb_explore_adf")
    if variant.uses_chain_hash:
        vw_flags.append("--chain_hash")
    return Workload(
        name=shape.name,
        event_count=_count_lines(paths[Form.LEGACY]),
        paths=paths,
        legacy_format="dsjson" if shape.has_actions else "json",
        vw_args=shlex.join(vw_flags),
    )


def _write_events(
    shape: shapes.Shape, variant: Variant, min_bytes: float, legacy_path: Path, ujson_path: Path
) -> None:
    import orjson

    def serialize_event(event: shapes.JsonObject) -> bytes:
        text = json.dumps(event).encode() if variant.has_whitespace else orjson.dumps(event)
        return text + b"\n"

    sampler = shapes.Sampler(
        has_non_ascii=variant.has_non_ascii, has_unique_actions=variant.has_unique_actions
    )
    renames = {f'"_{key}":'.encode(): f'"_meta_{key}":'.encode() for key in shape.ignored_fields}
    written_bytes = 0
    with (
        legacy_path.open("wb", BUFFER_BYTES) as legacy_file,
        ujson_path.open("wb", BUFFER_BYTES) as ujson_file,
    ):
        for legacy_event, ujson_event in shape.generate_events(sampler):
            ujson_line = serialize_event(ujson_event)
            for legacy_key, ujson_key in renames.items():
                ujson_line = ujson_line.replace(legacy_key, ujson_key)
            ujson_file.write(ujson_line)
            written_bytes += legacy_file.write(serialize_event(legacy_event))
            if written_bytes >= min_bytes:
                return


@contextmanager
def replicate_workload(workload: Workload, form: Form, copy_count: int) -> Iterator[Workload]:
    """Yield a workload of `copy_count` concatenated copies. It is too large to cache."""
    source_path = workload.paths[form]
    with TemporaryDirectory(dir=source_path.parent) as directory:
        path = Path(directory, source_path.name)
        with path.open("wb") as output:
            for _ in range(copy_count):
                with source_path.open("rb") as source:
                    shutil.copyfileobj(source, output)
        yield replace(workload, event_count=workload.event_count * copy_count, paths={form: path})


@contextmanager
def split_workload(
    workload: Workload, form: Form, file_count: int, suffix: str = ""
) -> Iterator[Workload]:
    """Yield the workload as a temporary directory of files. `suffix` selects their compression."""
    source_path = workload.paths[form]
    lines = source_path.read_bytes().splitlines(keepends=True)
    with TemporaryDirectory(dir=source_path.parent) as directory:
        for index in range(file_count):
            path = Path(directory, f"{index:06}.json{suffix}")
            with xopen(path, "wb", _COMPRESSION_LEVELS.get(suffix), threads=0) as file:
                file.write(b"".join(lines[index::file_count]))
        yield replace(workload, paths={form: Path(directory)})


def compute_cache_key(*dependencies: object) -> str:
    """Return a short hash of everything that a cached file depends on."""
    return hashlib.sha256(repr(dependencies).encode()).hexdigest()[:10]


def _count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(1 for _ in file)
