"""The public `migrate` function."""

import os
from typing import TYPE_CHECKING, Literal, Unpack, get_args

from vwjson.concurrency.signals import unwind_on_termination
from vwjson.errors import check_choice
from vwjson.migration.job import run_job
from vwjson.migration.planning.destination import create_output_directories
from vwjson.migration.planning.plan import plan_migration
from vwjson.migration.report import Report
from vwjson.migration.runners import open_runner
from vwjson.migration.task import MigrationSettings
from vwjson.scan.options import InputOptions, resolve_options
from vwjson.sources.progress import open_progress_bar
from vwjson.sources.resolve import SourceLike
from vwjson.storage.temporary_files import remove_stale_files
from vwjson.storage.urls import to_path_or_url

if TYPE_CHECKING:
    from distributed import Client

OldFormat = Literal["dsjson", "json", "vw"]
Compress = Literal["gz", "zst", "none"]


def migrate(
    source: SourceLike,
    dest: str | os.PathLike[str],
    format: OldFormat | None = None,
    label_type: str | None = None,
    *,
    overwrite: bool = False,
    resume: bool = False,
    verify: bool = False,
    compress: Compress | None = None,
    rejects: str | os.PathLike[str] | None = None,
    scheduler: "str | Client | None" = None,
    **options: Unpack[InputOptions],
) -> Report:
    """Rewrite DSJSON, legacy JSON or VW text losslessly as ujson, with one line per event.

    Each output is written atomically, and its suffix determines its compression.

    Args:
        source: A path, glob, directory, URL or binary file object, "-" for standard input, or a
            list of these.
        dest: A file, or "-", for one input file. Otherwise a directory, which mirrors the input.
        format: "dsjson", "json" or "vw". The default is DSJSON, in which case a line that is also
            valid legacy JSON is an error.
        label_type: A label type that cannot be inferred from the lines, such as "multiclass".
        overwrite: Replace existing outputs. With `resume`, replace only those whose source has
            changed, even if they contain events that it no longer has.
        resume: Write only the outputs that are missing or out of date, and report on all outputs
            in `dest`. A file fails if its output would lose an event.
        verify: Read the source and the output again and compare them, before the output is renamed
            to its final name.
        compress: The compression of the files in a `dest` directory: "zst", "gz" or "none". By
            default each file keeps the compression of its input.
        rejects: The file to which `on_error="skip"` writes the bad lines of a single input. The
            default is the output's name plus ".rejects".
        scheduler: The address of a Dask scheduler, or a `distributed.Client`. Its workers then
            migrate the files, which must be accessible to them under the same paths or URLs.
        **options: `vw_args`, `on_error`, `threads`, `max_event_bytes`, `progress` and
            `storage_options`.

    Raises:
        ParseError, OSError: The first failure of any file, raised after all other files have
            finished. Its `report` attribute has the complete report.

    >>> vwjson.migrate("examples/data/decisions.dsjson", "decisions.json.zst", verify=True)
    lines  events  skipped  no examples  rejects  file
      200     200        0            0        0  examples/data/decisions.dsjson (verified)
    """
    check_choice("format", format or "dsjson", get_args(OldFormat))
    check_choice("compress", compress or "none", get_args(Compress))
    read_settings = resolve_options("dsjson", format=format, label_type=label_type, **options)
    if read_settings.shard:
        raise ValueError("migrate reads whole files, so it does not accept shard")
    if read_settings.select:
        raise ValueError("migrate is lossless, so it does not accept select; pass that to convert")
    # The missing part of a truncated file could not be written to the rejects file.
    read_settings = read_settings.replace(accepts_truncation=False)
    settings = MigrationSettings(
        read_settings=read_settings,
        overwrite=overwrite,
        resume=resume,
        verify=verify,
        compress=compress,
    )
    rejects_name = None if rejects is None else to_path_or_url(rejects)
    plan = plan_migration(source, to_path_or_url(dest), rejects_name, settings)
    written_names = [name for task in plan.tasks for name in task.written_names]
    with (
        unwind_on_termination(),
        open_runner(scheduler, read_settings.thread_count, plan.tasks) as runner,
        open_progress_bar(plan.sources, read_settings.progress) as on_progress,
    ):
        remove_stale_files(written_names)
        create_output_directories(plan.tasks)
        report = run_job(plan, runner, on_progress)
    if scheduler is not None:  # A worker may have died while it wrote a file.
        remove_stale_files(written_names)
    failure = next((file.failure for file in report.files if file.failure is not None), None)
    if failure is not None:
        failure.report = report  # type: ignore[attr-defined]
        raise failure
    return report
