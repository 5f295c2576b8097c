#!/usr/bin/env bash
# Usage: benchmark_release.sh PYTHON RELEASE_DIRECTORY ARGS...
# Runs this checkout's `python -m benchmarks ARGS...` against another release of vwjson.
# RELEASE_DIRECTORY contains that release's `vwjson` package, with its core built.
set -euo pipefail
python=$1
release_directory=$2
shift 2
root=$(cd "$(dirname "$0")/.." && pwd)
overlay=$(mktemp -d)
trap 'rm -rf "$overlay"' EXIT

# The library comes from the release. The suites and the timing code come from this checkout, so
# that both releases are measured in the same way.
cp -R "$release_directory/vwjson" "$root/benchmarks" "$root/tests" "$overlay"
mkdir -p "$overlay/vwjson/concurrency"
cp "$root/vwjson/concurrency/resources.py" "$overlay/vwjson/concurrency"
cp "$root"/vwjson/bench/{chart,timing}.py "$overlay/vwjson/bench"
# Only the public import paths are the same in every release.
sed -E 's/^from .* import (iter_batches|ReadOptions)$/from vwjson import \1/' \
    "$root/vwjson/bench/contenders.py" > "$overlay/vwjson/bench/contenders.py"

# -P keeps the current directory, which may contain another vwjson, off the import path.
PYTHONPATH=$overlay "$python" -P -m benchmarks "$@"
