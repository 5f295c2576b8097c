"""A parallel `map` that returns results in input order and has a bounded read-ahead.

An input stream is an iterator whose items can only be fetched sequentially, such as the blocks of
one compressed file. Different streams are fetched from concurrently, and any fetched items are
processed concurrently. The calling thread fetches and processes items too.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from itertools import islice
from threading import Condition, Lock, local
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

if TYPE_CHECKING:
    from concurrent.futures import Executor

# Interval at which a blocked thread checks for cancellation.
POLL_INTERVAL_SECONDS = 0.1

_MIN_ITEMS_FOR_WORKER = 2  # A single item is not worth the cost of starting a thread.

type _Task = Callable[[], None]

# On a worker thread, the attribute `scheduler` is the scheduler that started the worker.
_thread_state = local()


class SchedulerConfig[V](NamedTuple):
    """The thread count and the read-ahead limits. `V` is the type of both items and results.

    Attributes:
        thread_count: The maximum number of threads, including the caller.
        window: The total weight that may be buffered for the next results in output order.
        reserve: The additional weight that may be buffered to fetch from later streams
            concurrently. If it is 0, later streams are not read ahead.
        get_weight: Returns the weight of an item or of a result.
        interleave: The number of streams whose results are returned round-robin.
        workers_may_fetch: Whether each thread fetches the items that it processes, which keeps
            them in its CPU's cache. Otherwise only the caller fetches, so that Ctrl-C can
            interrupt a blocked read.
    """

    thread_count: int
    window: float
    reserve: float = 0
    get_weight: Callable[[V], float] = lambda _: 1
    interleave: int = 1
    workers_may_fetch: bool = False


def map_ordered[T, R](
    function: Callable[[T], R], items: Iterable[T], thread_count: int, window: float | None = None
) -> Generator[R]:
    """Like `map`, on `thread_count` threads.

    At most `window` items are buffered; the default is two for each thread.
    """
    if thread_count == 1:
        yield from map(function, items)
    else:
        config: SchedulerConfig[T | R] = SchedulerConfig(thread_count, window or 2 * thread_count)
        yield from map_streams(function, [iter(items)], config)


def map_streams[T, R](
    function: Callable[[T], R], streams: Iterable[Iterator[T]], config: SchedulerConfig[T | R]
) -> Generator[R]:
    """Yield `function(item)` for the items of each stream, in order.

    An exception from a stream or from `function` is raised at the position of its item.
    """
    scheduler = OrderedScheduler(function, iter(streams), config)
    try:
        while scheduler.wait_for_result():
            yield scheduler.pop_result()
    finally:
        scheduler.close()


class _Cancelled(BaseException):
    """Aborts a worker's task after its scheduler has been closed, for example by Ctrl-C."""


class _Cancellable(Protocol):
    """The part of `OrderedScheduler` that does not depend on its item and result types."""

    is_closed: bool
    parent: _Cancellable | None


def _get_current_scheduler() -> _Cancellable | None:
    """Return the scheduler that the current thread is a worker of, if any."""
    return getattr(_thread_state, "scheduler", None)


def raise_if_cancelled() -> None:
    """Abort the current task if the worker's scheduler, or one of its ancestors, is closed.

    Long-running tasks call this periodically, because only the main thread receives signals.
    """
    scheduler = _get_current_scheduler()
    while scheduler:
        if scheduler.is_closed:
            raise _Cancelled
        scheduler = scheduler.parent


class _Slot[V]:
    """One position in the output. `value` is the item until `is_done`, and then its result."""

    __slots__ = ("error", "is_done", "value", "weight")

    value: V  # Unset if the fetch failed.

    def __init__(self) -> None:
        self.error: Exception | None = None
        self.is_done = False
        self.weight = 0.0


class _InputStream[T, R]:
    """An iterator of items, and the slots that were fetched from it but not yet returned."""

    __slots__ = ("is_exhausted", "is_fetching", "items", "slots")

    def __init__(self, items: Iterator[T]) -> None:
        self.items = items
        self.slots: deque[_Slot[T | R]] = deque()
        self.is_fetching = False
        self.is_exhausted = False


class OrderedScheduler[T, R]:
    """Distributes fetch and process tasks among the calling thread and its workers.

    An idle worker exits, and is started again when there are new tasks.

    Attributes:
        parent: The scheduler that the calling thread is itself a worker of, if any.
        is_closed: Whether `close` has been called, which cancels the workers.
    """

    def __init__(
        self,
        function: Callable[[T], R],
        streams: Iterator[Iterator[T]],
        config: SchedulerConfig[T | R],
    ) -> None:
        self.parent = _get_current_scheduler()
        self.is_closed = False
        self._function = function
        self._unopened_streams = streams
        self._config = config
        self._pool: Executor | None = None

        # The lock guards all the attributes below. It is acquired directly: `Condition.__enter__`
        # is written in Python, so a KeyboardInterrupt inside it could leave the lock held.
        self._lock = Lock()
        self._state_changed = Condition(self._lock)
        self._streams: deque[_InputStream[T, R]] = deque()  # In the order of their next results.
        self._active_streams: list[_InputStream[T, R]] = []  # Opened, and not yet exhausted.
        self._pending_slots: deque[_Slot[T | R]] = deque()  # Fetched by the caller, and unclaimed.
        self._buffered_weight = 0.0
        self._fetched_count = 0
        self._worker_count = 0
        self._max_worker_count = config.thread_count - 1
        # An exception that a worker raised outside any item, such as a MemoryError.
        self._worker_error: Exception | None = None

    def wait_for_result(self) -> bool:
        """Run tasks or block until the next result is ready. Return False if none remains."""
        while True:
            raise_if_cancelled()
            with self._lock:
                if self._worker_error:
                    raise self._worker_error
                head_stream = self._advance_to_head_stream()
                if head_stream is None:
                    return False
                task = None if self._config.workers_may_fetch else self._claim_fetch_task()
                if task is None:
                    if head_stream.slots and head_stream.slots[0].is_done:
                        return True
                    task = self._claim_task()
                if task is None:
                    self._state_changed.wait(POLL_INTERVAL_SECONDS)
                    continue
            task()

    def pop_result(self) -> R:
        """Return the result that `wait_for_result` found ready, or raise its exception."""
        with self._lock:
            slot = self._streams[0].slots.popleft()
            self._buffered_weight -= slot.weight
            if self._config.interleave > 1:
                self._streams.insert(self._config.interleave - 1, self._streams.popleft())
            if self._pending_slots or self._config.workers_may_fetch:
                self._start_worker_if_needed()
        try:
            if slot.error:
                raise slot.error
            return cast("R", slot.value)
        finally:
            # The traceback refers to the slot. That cycle would keep the task's memory alive.
            slot.error = None

    def close(self) -> None:
        """Cancel and join the workers, and close the streams.

        The lock is not acquired, because the garbage collector may call this on a worker or in a
        forked child process.
        """
        self.is_closed = True
        if self._pool:
            self._pool.shutdown(wait=_get_current_scheduler() is not self)
        for stream in list(self._active_streams):
            if not stream.is_fetching and isinstance(stream.items, Generator):
                stream.items.close()
        for stream in list(self._streams):
            for slot in stream.slots.copy():
                slot.error = None
        self._worker_error = None

    # The methods of this section must be called with the lock held.

    def _open_next_stream(self) -> _InputStream[T, R] | None:
        items = next(self._unopened_streams, None)
        if items is None:
            return None
        stream: _InputStream[T, R] = _InputStream(items)
        self._streams.append(stream)
        self._active_streams.append(stream)
        return stream

    def _advance_to_head_stream(self) -> _InputStream[T, R] | None:
        """Discard the finished streams, and return the stream of the next result, if any."""
        streams = self._streams
        while True:
            while len(streams) < self._config.interleave:
                if self._open_next_stream() is None:
                    break
            if not streams:
                return None
            head_stream = streams[0]
            if head_stream.slots or not head_stream.is_exhausted:
                return head_stream
            streams.popleft()

    def _select_stream_to_fetch(self) -> _InputStream[T, R] | None:
        """Return the earliest idle stream that the read-ahead limits allow a fetch from."""
        config = self._config
        candidates = self._active_streams
        is_interleaved = config.interleave > 1
        if is_interleaved:
            current_round = islice(self._streams, config.interleave)
            unfinished = [stream for stream in current_round if not stream.is_exhausted]
            if unfinished:
                candidates = sorted(unfinished, key=lambda stream: len(stream.slots))

        preferred_stream = candidates[0] if candidates else self._open_next_stream()
        if preferred_stream is None:
            return None
        if not preferred_stream.is_fetching:
            return preferred_stream if self._has_capacity(preferred_stream) else None

        is_buffer_full = self._buffered_weight >= config.window + config.reserve
        if is_buffer_full or not (config.reserve or is_interleaved):
            return None
        for stream in candidates:
            if not stream.is_fetching:
                return stream
        return self._open_next_stream()

    def _has_capacity(self, stream: _InputStream[T, R]) -> bool:
        """Return whether another item of `stream` may be buffered.

        Later streams may fill the reserve, but the window remains available to earlier results.
        """
        config = self._config
        if stream is self._streams[0] and not stream.slots:
            return True
        if self._buffered_weight < config.window + config.reserve:
            return True
        if config.interleave > 1:
            return False
        preceding_weight = 0.0
        for preceding_stream in self._streams:
            for slot in preceding_stream.slots:
                preceding_weight += slot.weight
                if preceding_weight >= config.window:
                    return False
            if preceding_stream is stream:
                break
        return True

    def _claim_fetch_task(self) -> _Task | None:
        stream = self._select_stream_to_fetch()
        if stream is None:
            return None
        stream.is_fetching = True
        return partial(self._fetch_item, stream)

    def _claim_task(self) -> _Task | None:
        """Return a task that any thread may run, if there is one."""
        if self._pending_slots:
            return partial(self._process_item, self._pending_slots.popleft())
        return self._claim_fetch_task() if self._config.workers_may_fetch else None

    def _update_weight(self, slot: _Slot[T | R]) -> None:
        weight = 1 if slot.error else self._config.get_weight(slot.value)
        self._buffered_weight += weight - slot.weight
        slot.weight = weight

    def _start_worker_if_needed(self) -> None:
        if self._fetched_count < _MIN_ITEMS_FOR_WORKER:
            return
        if self._worker_count >= self._max_worker_count:
            return
        try:
            if self._pool is None:
                from concurrent.futures import ThreadPoolExecutor

                self._pool = ThreadPoolExecutor(self._max_worker_count, thread_name_prefix="vwjson")
            self._pool.submit(self._run_worker)
            self._worker_count += 1
        except RuntimeError:
            # No thread can be started, for example after the main thread has exited. The caller
            # runs the remaining tasks.
            self._max_worker_count = 0

    # The methods of this section must be called without the lock.

    def _fetch_item(self, stream: _InputStream[T, R]) -> None:
        """Fetch the next item of `stream`. Process it too if `workers_may_fetch` is set."""
        slot: _Slot[T | R] = _Slot()
        has_item = False
        try:
            slot.value = next(stream.items)
            has_item = True
        except StopIteration:
            pass
        except Exception as error:
            slot.error = error
            slot.is_done = True
        finally:
            with self._lock:
                self._state_changed.notify_all()
                stream.is_fetching = False
                stream.is_exhausted = not has_item
                if stream.is_exhausted:
                    self._active_streams.remove(stream)
                if has_item or slot.error:
                    stream.slots.append(slot)
                    self._update_weight(slot)
                if has_item:
                    self._fetched_count += 1
                    if not self._config.workers_may_fetch:
                        self._pending_slots.append(slot)
                    self._start_worker_if_needed()
        if has_item and self._config.workers_may_fetch:
            self._process_item(slot)

    def _process_item(self, slot: _Slot[T | R]) -> None:
        """Replace the item in `slot` with its result, or store the exception."""
        try:
            slot.value = self._function(cast("T", slot.value))
        except Exception as error:
            slot.error = error
        with self._lock:
            self._state_changed.notify_all()
            slot.is_done = True
            self._update_weight(slot)

    def _run_worker(self) -> None:
        _thread_state.scheduler = self
        try:
            while task := self._wait_for_task():
                task()
        except Exception as error:
            with self._lock:
                self._worker_error = error
                self._state_changed.notify_all()

    def _wait_for_task(self) -> _Task | None:
        """Return a worker's next task, or None if the worker must exit."""
        with self._lock:
            while not self.is_closed:
                if task := self._claim_task():
                    return task
                # A stream becomes available to this worker when the fetch in progress ends.
                may_get_task = self._config.workers_may_fetch and any(
                    stream.is_fetching for stream in self._active_streams
                )
                if not may_get_task:
                    break
                self._state_changed.wait(POLL_INTERVAL_SECONDS)
            self._worker_count -= 1
            return None
