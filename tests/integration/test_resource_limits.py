"""Memory use, very large events, forks, process exit and signals."""

import gzip
import io
import multiprocessing
import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

import vwjson
from tests.support.events import make_cb_event, to_json_lines
from vwjson.core._core import Columns

LOG = to_json_lines(*map(make_cb_event, range(50))).encode()
requires_address_space_limit = pytest.mark.skipif(
    sys.platform != "linux" or "ASAN_OPTIONS" in os.environ,
    reason="needs an address-space limit, under which AddressSanitizer cannot start",
)


def run_with_memory_limit(megabytes, script):
    """Run `script` with `megabytes` of address space more than it uses after its imports."""
    prelude = f"""
        import io, resource, vwjson
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + ({megabytes} << 20),) * 2)

        class RepeatingStream:
            def __init__(self, chunk, count):
                self.chunk = chunk
                self.remaining = count
                self.stream = io.BytesIO()
            def read(self, size):
                data = self.stream.read(size)
                if not data and self.remaining:
                    self.stream = io.BytesIO(self.chunk)
                    self.remaining -= 1
                    return self.read(size)
                return data
    """
    source = textwrap.dedent(prelude) + textwrap.dedent(script)
    result = subprocess.run(
        [sys.executable, "-c", source], capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.may_skip
@requires_address_space_limit
@pytest.mark.parametrize("prefix", [b"", b"[{", b'{\n"a":"'])
@pytest.mark.parametrize("is_compressed", [False, True])
def test_gigabyte_without_newline_is_rejected_early(prefix, is_compressed, tmp_path):
    encode = gzip.compress if is_compressed else bytes
    (tmp_path / "chunk").write_bytes(encode(b"x" * (1 << 20)))
    script = f"""
        source = RepeatingStream(open({str(tmp_path / "chunk")!r}, "rb").read(), 1024)
        source.stream = io.BytesIO({encode(prefix)!r})
        try:
            vwjson.read(source, threads=2)
        except vwjson.ParseError as error:
            print(error, {is_compressed} or source.remaining > 800)
    """
    assert run_with_memory_limit(700, script).endswith("raises the limit True\n")


@pytest.mark.may_skip
@requires_address_space_limit
def test_long_line_with_excess_nesting_is_rejected_in_bounded_memory():
    script = """
        source = RepeatingStream(b'{"a":' * 10**5, 100)
        print(vwjson.read(source, on_error="skip").errors[0].expected)
    """
    assert run_with_memory_limit(400, script) == "at most 256 levels of nesting\n"


@pytest.mark.may_skip
@requires_address_space_limit
def test_million_invalid_lines_are_counted_in_bounded_memory():
    script = """
        source = RepeatingStream(b'x\\n{"_x":1}\\n' * 5000, 100)
        batch = vwjson.read(source, on_error="skip", threads=1)
        print(batch.skipped["error"], len(batch.errors))
    """
    assert run_with_memory_limit(60, script) == "1000000 1000\n"


@pytest.mark.may_skip
@requires_address_space_limit
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("megabytes", [3, 12, 40, 200])
def test_exhausted_memory_raises_memory_error(threads, megabytes):
    script = f"""
        line = b'{{"a":[' + b"1," * 20_000 + b"1]}}\\n"
        try:
            vwjson.read(RepeatingStream(line, 10**6), threads={threads})
        except MemoryError:
            print("out of memory")
        print(len(vwjson.parse("{{}}")))
    """
    assert run_with_memory_limit(megabytes, script) == "out of memory\n1\n"


@pytest.mark.may_skip
@pytest.mark.skipif(not os.environ.get("VWJSON_HUGE_TESTS"), reason="needs 18 GB of memory")
def test_counts_above_2_to_the_31_do_not_overflow():
    single_event_batch = vwjson.parse('{"a":[' + "1," * (2**22 - 1) + "2]}")
    columns = Columns()
    for _ in range(513):
        columns.extend(single_event_batch.core_columns, 0, 1)
    batch = vwjson.Batch(columns, single_event_batch.hashing, single_event_batch.sources)
    assert batch.example_offsets[-1] == batch.namespace_offsets[-1] == 2**31 + 2**22
    assert batch[512:] == single_event_batch


def count_events_with_threads(_):
    batch = vwjson.read(io.BytesIO(LOG), format="dsjson", threads=2, block_size=500)
    assert batch == vwjson.parse(LOG, format="dsjson")
    return len(batch)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forked_workers_read_concurrently():
    open_iterator = vwjson.iter_batches(
        io.BytesIO(LOG), 1, format="dsjson", threads=2, block_size=500
    )
    next(open_iterator)
    with (
        multiprocessing.get_context("fork").Pool(2) as process_pool,
        ThreadPoolExecutor(4) as thread_pool,
    ):
        pending = process_pool.map_async(count_events_with_threads, range(20))
        assert [*thread_pool.map(count_events_with_threads, range(40)), *pending.get(60)] == [
            50
        ] * 60
    assert len(list(open_iterator)) == 49


@pytest.mark.parametrize(
    "script",
    [
        "threading.Thread(target=lambda: (threading.main_thread().join(), print(count()))).start()",
        "atexit.register(lambda: print(count()))",
        "it = batches(); next(it); os.fork() or sys.exit(); os.wait(); print(1 + len(list(it)))",
    ],
)
def test_read_during_process_exit_completes(script, tmp_path):
    (tmp_path / "log").write_bytes(LOG * 20)
    prelude = """
import atexit, os, sys, threading, vwjson
batches = lambda: vwjson.iter_batches("log", 1, format="dsjson", threads=3, block_size=999)
count = lambda: sum(map(len, batches()))
"""
    args = [sys.executable, "-W", "ignore", "-c", prelude + script]
    result = subprocess.run(args, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (result.stdout, result.stderr) == ("1000\n", "")


@pytest.mark.parametrize("threads", [1, 2])
def test_sigint_stops_read_of_open_pipe(threads):
    args = [sys.executable, "-m", "vwjson", "stats", "-", "--threads", str(threads)]
    with subprocess.Popen(
        args, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0
    ) as process:
        process.stdin.write(b'{"a":1}\n' * 500_000)
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (130, b"")


@pytest.mark.may_skip
@requires_address_space_limit
def test_repeated_reads_leak_no_memory():
    unterminated_log = to_json_lines(*map(make_cb_event, range(4))).encode()[:-2]
    script = f"""
        import ctypes, gc, sys
        class Heap(ctypes.Structure):
            _fields_ = [(f"f{{i}}", ctypes.c_size_t) for i in range(10)]
        mallinfo = ctypes.CDLL(None).mallinfo2
        mallinfo.restype = Heap

        def measure_heap(read_count):
            for i in range(read_count):
                data = {unterminated_log!r} + (b"}}", b"", b',"c":1}}')[i % 3]
                threads = 2 if i % 50 == 0 else 1
                try:
                    options = dict(format="dsjson", block_size=500, threads=threads)
                    batch = vwjson.read(io.BytesIO(data), **options)
                    repr(batch[1:][0])
                except vwjson.ParseError as error:
                    str(error)
            gc.collect()
            heap = mallinfo()
            return heap.f4 + heap.f7, sys.getallocatedblocks()  # mapped and used bytes

        before, after = measure_heap(3000), measure_heap(10_000)
        print(after[0] - before[0], after[1] - before[1])
    """
    heap_bytes, object_count = map(int, run_with_memory_limit(1000, script).split())
    # One leaked allocation for each read would add 320,000 bytes or 10,000 objects.
    assert heap_bytes < 100_000
    assert object_count < 500


def measure_peak_megabytes(*arguments, cwd):
    """Run a command, and return its exit status and its peak resident memory."""
    script = (
        "import sys; from vwjson.cli import main; status = main(sys.argv[1:]); "
        "print(status, open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=cwd, capture_output=True
    )
    status, kilobytes = map(int, result.stdout.split()[-2:])
    return status, kilobytes >> 10


@pytest.mark.may_skip
@requires_address_space_limit
@pytest.mark.parametrize("subcommand", ["stats", "explain", "convert -o out.vw"])
def test_long_namespace_name_over_many_runs_uses_bounded_memory(subcommand, tmp_path):
    (tmp_path / "log").write_text(
        '{"' + "n" * 200_000 + '":{' + '"a":1,"n":{"b":1},' * 10_000 + '"a":1}}'
    )
    status, peak_megabytes = measure_peak_megabytes(*subcommand.split(), "log", cwd=tmp_path)
    assert status == 0
    assert peak_megabytes < 200


@pytest.mark.may_skip
@requires_address_space_limit
@pytest.mark.parametrize("to", ["vw", "cache", "parquet"])
def test_convert_of_large_events_uses_bounded_memory(to, tmp_path):
    line = gzip.compress(to_json_lines({"_label_simple": 1, "v": [1] * 200_000}).encode())
    (tmp_path / "log").write_bytes(line * 200)
    status, peak_megabytes = measure_peak_megabytes(
        "convert", "log", "-o", os.devnull, "--to", to, cwd=tmp_path
    )
    assert status == 0
    assert peak_megabytes < 700


@pytest.mark.parametrize(
    ("prefix", "item", "suffix", "max_count", "expected_limit"),
    [
        ('{"_examples":[{}', ",{}", "]}", 2**20, "1,048,576 examples"),
        ('{"_text":"a', " a", '"}', 2**24 - 5, "16,777,216 JSON tokens and words"),
        ('{"v":[0', ",0", "]}", 2**23 - 3, "16,777,216 JSON tokens"),
    ],
)
def test_event_content_limits_are_exact_and_scale_with_max_event_bytes(
    prefix, item, suffix, max_count, expected_limit
):
    assert len(vwjson.parse(prefix + item * (max_count - 1) + suffix)) == 1
    oversized_event = prefix + item * max_count + suffix
    with pytest.raises(vwjson.ParseError, match=f"at most {expected_limit}.*max_event_bytes"):
        vwjson.parse(oversized_event)
    assert len(vwjson.parse(oversized_event, max_event_bytes=65 << 20)) == 1
