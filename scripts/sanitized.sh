#!/usr/bin/env bash
# Usage: sanitized.sh memory|threads PYTHON ARGS...
# Runs `PYTHON ARGS...` in a copy of the project whose core is built with sanitizers. Needs Linux.
#   memory:  AddressSanitizer, UndefinedBehaviorSanitizer and libFuzzer's coverage, from Clang.
#   threads: ThreadSanitizer, from GCC.
set -euo pipefail
sanitizer=$1
python=$2
shift 2
cd "$(dirname "$0")/.."
build_directory=build/sanitized/$sanitizer
mkdir -p "$build_directory"
# Modules that were moved or deleted since the last run must not remain in the copy.
find "$build_directory" -name '*.py' -delete
git ls-files -z --cached --others --exclude-standard |
    xargs -0 cp --parents --update -t "$build_directory"
cd "$build_directory"

if [[ $sanitizer == threads ]]; then
    c_compiler=gcc
    cxx_compiler=g++
    sanitizer_flags=-fsanitize=thread
    runtime=$(g++ -print-file-name=libtsan.so)
    # pyarrow's own allocator is not instrumented, so its atomics would be reported as races.
    export TSAN_OPTIONS=halt_on_error=1 ARROW_DEFAULT_MEMORY_POOL=system
else
    c_compiler=clang
    cxx_compiler=clang++
    sanitizer_flags="-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=function,vptr"
    sanitizer_flags+=" -fno-sanitize-recover=undefined"
    runtime=$("$python" -c "import atheris; print(atheris.path())")/asan_with_fuzzer.so
    # Python never frees some allocations, so the test suite has its own leak tests instead.
    export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1
fi
CC=$c_compiler CXX=$cxx_compiler LDCXXSHARED="$cxx_compiler -shared" \
    CXXFLAGS="-O1 -g1 -w $sanitizer_flags" \
    "$python" setup.py --quiet build_ext --inplace

# The C++ runtime must be preloaded with the sanitizer's, because invalid events raise C++ exceptions.
export LD_PRELOAD="$runtime $($cxx_compiler -print-file-name=libstdc++.so.6)"
export PYTHONMALLOC=malloc PYTHONPATH=$PWD
exec "$python" "$@"
