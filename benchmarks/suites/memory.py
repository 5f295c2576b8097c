"""Peak memory of `iter_batches` and `read` on a large file (2,000 MB per workload)."""

from benchmarks import readers, workloads
from benchmarks.readers import ReadFunction
from benchmarks.report import Result, Table, format_value
from benchmarks.settings import MB, Settings
from vwjson.bench.timing import print_progress

# No state is kept between lines, so a replicated sample uses as much memory as distinct events.
SAMPLE_MB = 50

HEADER = ["", "File", "`iter_batches`", "`read` returns", "`read`"]
NOTE = (
    "Peak resident memory of a new process on all cores, interpreter included, in one run. "
    f"Each file is a sample of up to {SAMPLE_MB} MB, replicated."
)


def run_suite(settings: Settings) -> Result:
    size_mb = settings.get_size_mb(2000)
    rows = []
    for sample in workloads.generate_selected_workloads(settings, min(size_mb, SAMPLE_MB)):
        for form in sample.paths:
            print_progress(f"measuring {sample.name}, {form}")
            copy_count = max(1, round(size_mb * MB / sample.get_size(form)))
            with workloads.replicate_workload(sample, form, copy_count) as workload:
                streaming_footprint = readers.measure_footprint(
                    ReadFunction.ITER_BATCHES, workload, form
                )
                read_footprint = readers.measure_footprint(ReadFunction.READ, workload, form)
            sizes = (
                copy_count * sample.get_size(form),
                streaming_footprint.peak_bytes,
                read_footprint.result_bytes,
                read_footprint.peak_bytes,
            )
            rows.append(
                [f"{sample.name}, {form}", *(format_value(size / MB, " MB") for size in sizes)]
            )
    return Result([Table("Peak memory", HEADER, rows, NOTE)])
