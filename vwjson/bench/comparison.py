"""Timing vwjson against VW's parser on one file."""

from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from vwjson import __version__
from vwjson.bench.chart import DARK_BLUE, GREY, LIGHT_BLUE, Chart, Series
from vwjson.bench.contenders import TIMING_METHOD_NOTE, make_reader_task, make_vw_parser_task
from vwjson.bench.sample import write_sample
from vwjson.bench.timing import BenchmarkError, measure_best_times
from vwjson.bridge.plan import RunPlan
from vwjson.concurrency.resources import describe_machine
from vwjson.errors import escape_unprintable, import_extra
from vwjson.scan.options import ReadOptions, ReadSettings, resolve_options
from vwjson.sources.types import Source
from vwjson.terminal import FormattedNumber, format_count, format_table
from vwjson.vw.command_line import LOGGING_FLAGS, MODEL_INPUT_FLAGS, OUTPUT_FLAGS, CommandLine
from vwjson.vw.hashing import format_hashing_flags
from vwjson.vw.learner import append_model_flags, get_hashing_options
from vwjson.writers.convert import convert

_BASELINE_NAME = "VW's parser"
# These are removed from the user's command line, so that VW writes no file and reads only the
# sample, once. "" stands for the positional arguments.
_EXCLUDED_FLAGS = (
    *OUTPUT_FLAGS,
    *MODEL_INPUT_FLAGS,
    *LOGGING_FLAGS,
    *("", "data", "json", "dsjson", "ujson"),
    *("cache", "cache_file", "kill_cache", "compressed", "passes", "examples", "audit"),
    *("save_per_pass", "log_output", "no_stdin", "onethread", "holdout_period", "holdout_after"),
)
_FORMAT_FLAGS = {"ujson": ["--dsjson"], "dsjson": ["--dsjson"], "json": ["--json"], "vw": []}


class Comparison(NamedTuple):
    """The result of a comparison. The field names are keys of the JSON report.

    Attributes:
        events: The number of events in the sample.
        bytes: The size of the sample.
        left_out: The number of input lines that hold no event.
        seconds: The best time of each reader, by name.
        repeat: The number of runs of each reader.
    """

    source: str
    format: str
    events: int
    bytes: int
    left_out: int
    vw_flags: list[str]
    seconds: dict[str, float]
    repeat: int

    @property
    def speedups(self) -> dict[str, float]:
        baseline_seconds = self.seconds[_BASELINE_NAME]
        return {name: baseline_seconds / seconds for name, seconds in self.seconds.items()}

    def to_dict(self) -> dict[str, object]:
        return {
            **self._asdict(),
            "against_vw": self.speedups,
            "processor": describe_machine(),
            "vwjson": __version__,
            "vowpalwabbit": metadata.version("vowpalwabbit"),
        }

    def __str__(self) -> str:
        summary = f"{self.source}: {self.events:,} events in {self.bytes / 1e6:,.1f} MB"
        if self.left_out:
            summary += f", without {self.left_out:,} other lines"
        rows = [
            (
                name,
                format_count(round(self.events / seconds)),
                FormattedNumber(f"{self.speedups[name]:.2f}x"),
            )
            for name, seconds in self.seconds.items()
        ]
        table_lines = format_table(("", "events a second", "against VW"), rows)
        notes = [f"The best of {self.repeat}, on {describe_machine()}.", TIMING_METHOD_NOTE]
        if self.format == "ujson":
            notes.append("VW cannot read ujson, and reads the same events as DSJSON.")
        return "\n".join([escape_unprintable(summary), "", *table_lines, "", *notes])

    def create_chart(self) -> Chart:
        bars = zip(self.speedups.items(), (GREY, LIGHT_BLUE, DARK_BLUE), strict=False)
        series = [Series(name, color, [speedup]) for (name, speedup), color in bars]
        file_name = escape_unprintable(Path(self.source).name)
        return Chart("Reading and hashing", "Events a second, relative to VW", [file_name], series)


def compare_with_vw(
    source: Source, read_options: ReadOptions, max_bytes: int, repeat: int
) -> Comparison:
    """Time both parsers `repeat` times on about the first `max_bytes` of `source`."""
    settings = resolve_options(**read_options)
    format_name = settings.format.name
    if format_name not in _FORMAT_FLAGS:
        raise BenchmarkError(f"VW cannot read {settings.format.title}: convert the input first")
    import_extra("pylibvw", "vw")
    vw_args = read_options.get("vw_args")
    flags = append_model_flags(vw_args or ()).exclude_flags(*_EXCLUDED_FLAGS)
    RunPlan(flags, format_name)  # Raises for unsupported flags, such as those that start a server.

    with TemporaryDirectory(prefix="vwjson-") as directory:
        sample_path = Path(directory, "sample")
        sample = write_sample(source, settings, max_bytes, sample_path)
        learner_arguments = sample.learner_arguments if vw_args is None else []
        if learner_arguments is None:
            raise BenchmarkError("pass --vw-args with the learner that reads these labels")
        vw_input_path = sample_path
        if format_name == "ujson":
            vw_input_path = Path(directory, "sample.dsjson")
            convert(sample_path, vw_input_path, format="ujson")
        vw_arguments = _build_vw_arguments(flags, learner_arguments, settings)

        readers = {
            _BASELINE_NAME: make_vw_parser_task([*vw_arguments, "--data", str(vw_input_path)])
        }
        for thread_count in sorted({1, settings.thread_count}):
            name = "vwjson, 1 thread" if thread_count == 1 else f"vwjson, {thread_count} threads"
            reader_options = read_options | {"threads": thread_count, "progress": False}
            readers[name] = make_reader_task(sample_path, **reader_options)
        return Comparison(
            source=source.name,
            format=format_name,
            events=sample.event_count,
            bytes=sample_path.stat().st_size,
            left_out=sample.omitted_line_count,
            vw_flags=vw_arguments,
            seconds=measure_best_times(readers, sample.event_count, repeat),
            repeat=repeat,
        )


def _build_vw_arguments(
    flags: CommandLine, learner_arguments: list[str], settings: ReadSettings
) -> list[str]:
    """Return the arguments with which VW parses and hashes the sample as `settings` does."""
    hashing_in_flags = get_hashing_options(flags)
    missing_fields = [name for name, _ in settings.explicit_hashing if name not in hashing_in_flags]
    return [
        *flags.to_arguments(),
        *learner_arguments,
        *format_hashing_flags(settings.hashing, missing_fields),
        *_FORMAT_FLAGS[settings.format.name],
    ]
