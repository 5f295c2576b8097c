#!/usr/bin/env bash
# Usage: find_python.sh MAJOR.MINOR
# Prints the path of the first working interpreter of that version on PATH, or exits with status 1.
# Each candidate is run, because a pyenv shim exists even if its version is not active, and fails.
set -euo pipefail
required_version=$1

while IFS= read -r candidate; do
    version=$("$candidate" -c 'import sys; print("%d.%d" % sys.version_info[:2])' \
        2> /dev/null < /dev/null) || continue
    if [[ $version == "$required_version" ]]; then
        echo "$candidate"
        exit 0
    fi
done < <(type -a -p python3 "python$required_version")
exit 1
