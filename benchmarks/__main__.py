"""The command-line interface of the benchmarks."""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import report, suites
from benchmarks.settings import Settings
from benchmarks.shapes import SHAPES
from vwjson.bench.timing import BenchmarkError

# Each library reads its variable at import. vwjson selects its hash kernel by simdjson's choice.
_AVX2_ENVIRONMENT = {
    "SIMDJSON_FORCE_IMPLEMENTATION": "haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if "--avx2" in argv:
        other_arguments = [argument for argument in argv if argument != "--avx2"]
        # -P, if set, must be passed on, since it determines which vwjson is imported.
        python_flags = ["-P"] if sys.flags.safe_path else []
        command = [sys.executable, *python_flags, "-m", "benchmarks", *other_arguments]
        return subprocess.call(command, env=os.environ | _AVX2_ENVIRONMENT)

    args = _parse_arguments(argv)
    settings = Settings(
        size_mb=args.size,
        repeat_count=args.repeat,
        workload_names=tuple(args.workload or SHAPES),
        cache_directory=args.cache.resolve(),
    )
    for name in args.suites:
        try:
            result = suites.import_suite(name).run_suite(settings)
        except BenchmarkError as error:
            print(f"{name}: {error}", file=sys.stderr)
            return 1
        text = report.format_report(name, result, settings)
        print(text, flush=True)
        if args.out is not None:
            args.out.mkdir(parents=True, exist_ok=True)
            (args.out / f"{name}.md").write_text(text, encoding="utf-8")
            if result.chart is not None:
                result.chart.save(args.out / f"{name}.png")
    return 0


def _parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    suite_names = suites.list_suite_names()
    suite_help = [f"  {name:10} {suites.get_suite_help(name)}" for name in suite_names]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Measure vwjson on generated workloads. For your own file, use `vwjson bench`.",
        epilog="\n".join(["suites:", *suite_help]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument(
        "suites", nargs="*", default=["reader"], metavar="SUITE", help="default: reader"
    )
    parser.add_argument(
        "--size", type=float, metavar="MB", help="size of each workload; default: set by the suite"
    )
    parser.add_argument(
        "--repeat",
        type=int,
        default=Settings.repeat_count,
        metavar="N",
        help="report the best of N runs",
    )
    parser.add_argument(
        "--workload",
        action="append",
        choices=SHAPES,
        help="run only this workload; may be repeated",
    )
    parser.add_argument(
        "--cache",
        type=Path,
        default=Settings.cache_directory,
        metavar="DIR",
        help="directory for generated files",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write SUITE.md, and any chart as SUITE.png"
    )
    parser.add_argument("--avx2", action="store_true", help="disable the AVX-512 kernels")
    args = parser.parse_args(argv)

    unknown_names = [name for name in args.suites if name not in suite_names]
    if unknown_names:
        parser.error(f"SUITE must be one of {', '.join(suite_names)}; got {unknown_names[0]!r}")
    if args.repeat < 1:
        parser.error(f"--repeat must be at least 1, got {args.repeat}")
    if args.size is not None and args.size <= 0:
        parser.error(f"--size must be positive, got {args.size}")
    return args


if __name__ == "__main__":
    sys.exit(main())
