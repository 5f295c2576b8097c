"""Result order, read-ahead limits and failures in the thread scheduler."""

import threading

import pytest

from vwjson.concurrency.scheduler import SchedulerConfig, map_ordered, map_streams

INPUT_STREAMS = [
    range(0, 30),
    range(0),
    range(30, 33),
    range(33, 90),
    range(90, 91),
    range(91, 140),
]


def make_scheduler_config(threads, *, read_ahead=0, stream_count=1):
    return SchedulerConfig(
        threads, 2 * threads, workers_may_fetch=True, reserve=read_ahead, interleave=stream_count
    )


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("read_ahead", [0, 5, 1000])
def test_input_streams_are_returned_in_order(threads, read_ahead):
    results = map_streams(
        str, map(iter, INPUT_STREAMS), make_scheduler_config(threads, read_ahead=read_ahead)
    )
    assert list(results) == [*map(str, range(140))]


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_interleaved_streams_alternate_and_new_stream_goes_last(threads):
    results = map_streams(
        str, map(iter, ["abcd", "", "12", "ABC"]), make_scheduler_config(threads, stream_count=2)
    )
    assert "".join(results) == "ab1c2dABC"


def test_later_stream_is_prefetched_up_to_limit_while_first_is_blocked():
    fetched = []
    is_ahead = threading.Event()

    def generate_blocked_stream():
        yield from (0, 1)
        assert is_ahead.wait(20)
        yield 2

    def generate_later_stream():
        for number in range(3, 100):
            fetched.append(number)
            if len(fetched) == 10:
                is_ahead.set()
            yield number

    results = map_streams(
        int,
        [generate_blocked_stream(), generate_later_stream()],
        make_scheduler_config(2, read_ahead=10),
    )
    assert [next(results) for _ in range(3)] == [0, 1, 2]
    assert 10 <= len(fetched) <= 4 + 10 + 2
    assert list(results) == [*range(3, 100)]


@pytest.mark.parametrize("threads", [1, 4])
def test_failure_is_raised_in_order_and_closes_all_streams(threads):
    opened = []
    closed = []
    results = []

    def generate_stream(number):
        opened.append(number)
        try:
            yield from [number] * 20
            raise OSError(f"stream  {number}")
        finally:
            closed.append(number)

    with pytest.raises(OSError, match="stream  0"):
        results.extend(
            map_streams(
                int, map(generate_stream, range(9)), make_scheduler_config(threads, read_ahead=50)
            )
        )
    assert (results, sorted(closed)) == ([0] * 20, sorted(opened))
    with pytest.raises(ZeroDivisionError):
        results.extend(map_ordered(lambda divisor: 6 // divisor, [3, 2, 0, 1], threads))
    assert results[20:] == [2, 3]
