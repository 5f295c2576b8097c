"""One run of VW: start it, convert the input for its learner, and verify its example count."""

import os
import sys
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, suppress
from tempfile import TemporaryDirectory
from typing import IO

from vwjson.bridge.channels import CacheStream, PipeClosedError, open_inheritable_temporary_file
from vwjson.bridge.dsjson_input import try_write_dsjson
from vwjson.bridge.output_files import check_output_paths, make_outputs_atomic
from vwjson.bridge.plan import RunPlan
from vwjson.bridge.process import start_vw
from vwjson.concurrency.resources import get_cpu_count
from vwjson.datasets.resolve import read_stored_hashing
from vwjson.formats.text import VwText
from vwjson.scan.options import ReadOptions, resolve_options
from vwjson.sources.protection import get_output_permissions
from vwjson.sources.resolve import find_sources
from vwjson.sources.types import Source
from vwjson.vw.command_line import LOGGING_FLAGS, MODEL_INPUT_FLAGS, OUTPUT_FLAGS, CommandLine
from vwjson.vw.hashing import Hashing, check_hashing_matches, format_hashing_flags
from vwjson.vw.learner import append_model_flags, get_hashing_options
from vwjson.vw.program import Program
from vwjson.writers.conversion import Conversion, Converted
from vwjson.writers.vw import ExportTarget, create_cache_header, encode_batches, read_export_batches

_VW_THREAD_COUNT = 2  # Its parser and its learner.
_DRY_RUN_EXCLUDED_FLAGS = (
    *OUTPUT_FLAGS,
    *LOGGING_FLAGS,
    "dump_json_weights_include_feature_names_experimental",
    "dump_json_weights_include_extra_online_state_experimental",
    "log_level",
    "limit_output",
    "dry_run",
)


def run_vw(
    program: Program,
    flags: CommandLine,
    input_paths: list[str],
    read_options: ReadOptions,
    on_written: Callable[[Converted], object],
    warn: Callable[[str], object],
) -> None:
    """Run VW on the input. Raise ChildProcessError if VW fails.

    Args:
        flags: VW's command line, without the flags that name an input or a cache.
        read_options: Keyword arguments of `read`. They must include "format".
        on_written: Called with the counters once the whole input has been converted.
        warn: Called with the text of each warning.
    """
    sources = find_sources(input_paths)
    check_output_paths(flags, sources)
    input_format = read_options["format"]
    if stored_hashing := read_stored_hashing(sources, resolve_options(format=input_format).format):
        flags += _get_missing_hashing_flags(flags, stored_hashing)
    run_plan = RunPlan(flags, input_format)
    for name in run_plan.ignored_flags:
        warn(f"--{name} has no effect on this format, as in VW; it applies to ujson and to text")

    is_streaming = run_plan.reads_cache_once and sys.platform == "linux"
    if is_streaming:
        # VW runs concurrently, and unless it is quiet, its own report shows the progress.
        thread_count = max(1, get_cpu_count() - _VW_THREAD_COUNT)
        read_options = {"threads": thread_count, **read_options, "progress": flags.is_quiet}
    encoder = _InputEncoder(run_plan, sources, read_options, on_written)

    model_paths = [path for path in flags.get_values(*MODEL_INPUT_FLAGS) if os.path.isfile(path)]
    output_paths = flags.get_values(*OUTPUT_FLAGS)
    permissions = get_output_permissions(sources + find_sources(model_paths), output_paths)
    with make_outputs_atomic(flags, permissions) as redirected_flags:
        if is_streaming:
            example_count = _run_with_pipes(program, redirected_flags, encoder)
        else:
            example_count = _run_with_temporary_file(program, redirected_flags, encoder)
        if run_plan.counts_every_event:
            expected_count = _get_min_example_count(flags, encoder.counters.events)
            if example_count < expected_count:
                raise ChildProcessError(
                    f"VW counted {example_count:,} examples, expected {expected_count:,}: "
                    "do not trust its output"
                )


def _get_missing_hashing_flags(flags: CommandLine, stored_hashing: Hashing) -> CommandLine:
    """Return the flags that make VW use the hashing of stored batches.

    Raise ValueError if the command line, or a model that it loads, has a different hashing.
    """
    explicit = get_hashing_options(append_model_flags(flags))
    defaults = Hashing()._asdict()
    expected = defaults | explicit if "initial_regressor" in flags else explicit
    check_hashing_matches(stored_hashing, expected, "the input")
    missing_fields = [
        name
        for name, default in defaults.items()
        if name not in explicit and getattr(stored_hashing, name) != default
    ]
    return CommandLine.parse(format_hashing_flags(stored_hashing, missing_fields))


class _InputEncoder:
    """Converts the input for the learner that VW's preamble describes."""

    def __init__(
        self,
        run_plan: RunPlan,
        sources: list[Source],
        read_options: ReadOptions,
        on_written: Callable[[Converted], object],
    ) -> None:
        self.run_plan = run_plan
        self.counters = Converted()
        self._sources = sources
        self._read_options = read_options
        self._on_written = on_written

    def generate_chunks(self, preamble: str) -> Generator[memoryview]:
        """Yield the input in the plan's `transfer_format`."""
        target = self.run_plan.create_export_target(preamble)
        yield from self._encode_input(self._create_conversion(target), target)

    def write_with_names(
        self, preamble: str, temporary_directory: str, file: IO[bytes]
    ) -> list[str]:
        """Write DSJSON if possible, or else text. Return VW's flags for the format written."""
        target = self.run_plan.create_export_target(preamble)
        conversion = self._create_conversion(target)
        if self.run_plan.allows_dsjson and try_write_dsjson(
            conversion,
            target,
            file,
            temporary_directory=temporary_directory,
            prints_tags=self.run_plan.prints_tags,
        ):
            self._on_written(self.counters)
            return ["--dsjson"]
        file.seek(0)
        file.truncate()
        file.writelines(self._encode_input(conversion, target))
        return []

    def _encode_input(self, conversion: Conversion, target: ExportTarget) -> Generator[memoryview]:
        yield from encode_batches(conversion, read_export_batches(conversion, target), target)
        self._on_written(self.counters)

    def _create_conversion(self, target: ExportTarget) -> Conversion:
        read_options = self._read_options
        # As in VW, the learner determines the type of a legacy label, and reads a cb event as ccb.
        if read_options["format"] not in (None, "ujson") or target.label_type == "ccb":
            read_options = {"label_type": target.label_type, **read_options}
        read_options = {**read_options, **self.run_plan.get_hashing_options()}
        settings = resolve_options(**read_options)
        settings = settings.replace(named_labels=target.class_names)
        if isinstance(settings.format, VwText):
            settings = settings.replace(format=VwText(settings.label_type, target.is_multiline))
        return Conversion(
            sources=self._sources,
            settings=settings,
            output_format=self.run_plan.transfer_format,
            counters=self.counters,
        )


def _run_with_pipes(program: Program, flags: CommandLine, encoder: _InputEncoder) -> int:
    """Stream the input to VW while it learns, and return its example count."""
    with (
        closing(CacheStream()) as stream,
        start_vw(program, flags, "--cache_file", *stream.paths) as process,
    ):
        process.enable_batch_scheduling()
        with suppress(PipeClosedError):  # `read_preamble` reports a failure to start.
            stream.write_header(create_cache_header(program.version))
        try:
            with closing(encoder.generate_chunks(process.read_preamble())) as chunks:
                for chunk in chunks:
                    stream.write(chunk)
            stream.finish_pass()
        except PipeClosedError:
            process.wait()
            raise ChildProcessError("VW stopped reading early: do not trust its output") from None
        return process.wait()


def _run_with_temporary_file(program: Program, flags: CommandLine, encoder: _InputEncoder) -> int:
    """Convert the whole input, then run VW on the file, and return its example count."""
    preamble = _read_dry_run_preamble(program, flags)
    with open_inheritable_temporary_file() as (file, path), ExitStack() as stack:
        if encoder.run_plan.transfer_format == "cache":
            input_flag = "--cache_file"
            file.write(create_cache_header(program.version))
            file.writelines(encoder.generate_chunks(preamble))
        else:
            input_flag = "--data"
            directory = stack.enter_context(TemporaryDirectory(prefix="vwjson-"))
            flags += CommandLine.parse(encoder.write_with_names(preamble, directory, file))
            if not encoder.run_plan.is_single_pass:  # VW writes its own cache for later passes.
                flags += CommandLine.parse(["--cache_file", os.path.join(directory, "cache")])
        file.seek(0)
        with start_vw(program, flags, input_flag, path) as process:
            return process.wait()


def _read_dry_run_preamble(program: Program, flags: CommandLine) -> str:
    """Start VW on an empty cache, and return its description of the learner."""
    with open_inheritable_temporary_file() as (file, path):
        file.write(create_cache_header(program.version))
        file.seek(0)
        arguments = flags.exclude_flags(*_DRY_RUN_EXCLUDED_FLAGS).to_arguments()
        return program.get_output(*arguments, "--cache_file", path, "--no_stdin", "--dry_run")


def _get_min_example_count(flags: CommandLine, event_count: int) -> int:
    """Return a lower bound on VW's count, which excludes unread and held-out examples."""
    if flags.has_any_flag("dry_run", "audit_regressor"):  # Neither reports a count.
        return 0
    example_limit = flags.get_integer("examples", -1)
    if example_limit >= 0:
        event_count = min(event_count, example_limit)
    if "holdout_off" in flags:
        return event_count
    if holdout_after := flags.get_integer("holdout_after", 0):
        return min(event_count, holdout_after)
    if flags.get_integer("passes", 1) > 1 or "holdout_period" in flags:
        holdout_period = max(1, flags.get_integer("holdout_period", 10))
        return max(0, event_count - event_count // holdout_period - 1)
    return event_count
