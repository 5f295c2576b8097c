"""The command-line settings that every suite receives."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.shapes import SHAPES

MB = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    size_mb: float | None = None  # None selects the suite's default.
    repeat_count: int = 3
    workload_names: tuple[str, ...] = tuple(SHAPES)
    cache_directory: Path = Path(tempfile.gettempdir(), "vwjson-benchmarks")

    def get_size_mb(self, default: float) -> float:
        return default if self.size_mb is None else self.size_mb

    def make_temporary_directory(self) -> tempfile.TemporaryDirectory[str]:
        """Return a temporary directory on the same file system as the workloads."""
        self.cache_directory.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=self.cache_directory)
