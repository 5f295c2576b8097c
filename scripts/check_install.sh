#!/usr/bin/env bash
# Usage: check_install.sh PYTHON
# Installs the committed project from its distributions and from a git URL, and runs each
# installation outside the checkout. PYTHON must have the `build` package.
set -euo pipefail
python=$1
root=$(cd "$(dirname "$0")/.." && pwd)
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
unset PYTHONPATH
export CXXFLAGS="-O0 -g0"  # Only packaging is checked, and this compiles three times as fast.

git clone --quiet "$root" "$work_directory/clone"
cd "$work_directory"

check_installation() {
    local environment=$1
    local requirement=$2
    "$python" -m venv "$environment"
    "$environment/bin/pip" install --quiet "$requirement"
    "$environment/bin/vwjson" --version > /dev/null
    "$environment/bin/python" "$root/scripts/check_wheel.py" "$root/examples/data"
    echo "vwjson installs and runs from the $environment"
}

# `build` makes the sdist and then builds the wheel from it, so one compilation checks both.
check_distributions() {
    if ! "$python" -m build --outdir dist clone > build.log 2>&1; then
        cat build.log
        return 1
    fi
    check_installation wheel dist/*.whl
}

check_distributions &
distributions_pid=$!
check_installation repository "git+file://$work_directory/clone" &
repository_pid=$!

# Wait for both jobs even if one fails, since the exit trap removes their directory.
status=0
wait $distributions_pid || status=1
wait $repository_pid || status=1
exit $status
