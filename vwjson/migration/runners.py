"""Calling a function for each task, on this machine's threads or on a Dask cluster."""

import errno
import math
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Protocol

from vwjson.concurrency.resources import get_open_file_limit
from vwjson.concurrency.scheduler import map_ordered
from vwjson.errors import ParseError, import_extra
from vwjson.migration.task import Task
from vwjson.migration.tree.existing_outputs import ExistingOutput
from vwjson.sources.progress import ProgressCallback, ignore_progress
from vwjson.storage.backends.remote import MAX_CONCURRENT_REQUESTS
from vwjson.storage.operations import is_stream_path
from vwjson.storage.urls import is_url

if TYPE_CHECKING:
    from distributed import Client

# Up to this size, requesting a remote file takes longer than migrating it.
_SMALL_FILE_BYTES = 1 << 20
_DESCRIPTORS_PER_TASK = 12  # Connections and temporary files, with a margin.

# Takes a task, a thread count and a progress callback.
type TaskFunction[T] = Callable[[Task, int, ProgressCallback], T]
type Failure = ParseError | OSError


class Runner(Protocol):
    def map[T](
        self, function: TaskFunction[T], tasks: dict[int, Task], on_progress: ProgressCallback
    ) -> dict[int, T | Failure]:
        """Return each task's result, or the error in its data or files, under the task's key."""


@contextmanager
def open_runner(
    scheduler: str | Client | None, thread_count: int, tasks: list[Task]
) -> Iterator[Runner]:
    """`scheduler` is None, an address, or a `distributed.Client`, which is left open."""
    if scheduler is None:
        yield LocalRunner(thread_count)
        return
    distributed = import_extra("distributed", "dask")
    for task in tasks:
        _prepare_for_worker(task)  # Raises for a stream, before any work starts.
    if isinstance(scheduler, distributed.Client):
        yield ClusterRunner(scheduler)
        return
    distributed.comm.get_address_host(scheduler)  # A Client that raises this never exits.
    with distributed.Client(scheduler, set_as_default=False) as client:
        yield ClusterRunner(client)


def _call_task[T](
    function: TaskFunction[T], task: Task, thread_count: int, on_progress: ProgressCallback
) -> T | Failure:
    try:
        return function(task, thread_count, on_progress)
    except BrokenPipeError:
        raise
    except (ParseError, OSError) as error:
        return error.with_traceback(None)  # The traceback would keep the file's blocks alive.


class LocalRunner:
    """Runs files concurrently, since no file decompresses on several threads. Pipes come last."""

    def __init__(self, thread_count: int) -> None:
        self._thread_count = thread_count

    def map[T](
        self, function: TaskFunction[T], tasks: dict[int, Task], on_progress: ProgressCallback
    ) -> dict[int, T | Failure]:
        call_task = partial(_call_task, function, on_progress=on_progress)
        file_keys = [
            key for key, task in tasks.items() if len(tasks) > 1 and task.source.can_reopen
        ]
        # Large files start first, so that the last one to finish is small.
        file_keys.sort(key=lambda key: -(tasks[key].source.size or 0))
        io_bound = {key: tasks[key] for key in file_keys if _is_io_bound(tasks[key])}
        cpu_bound = {key: tasks[key] for key in file_keys if key not in io_bound}
        results = _map_concurrently(call_task, cpu_bound, self._thread_count, self._thread_count)
        io_concurrency = min(
            max(self._thread_count, MAX_CONCURRENT_REQUESTS),
            get_open_file_limit() // _DESCRIPTORS_PER_TASK + 1,
        )
        results |= _map_concurrently(call_task, io_bound, io_concurrency, thread_count=1)
        for key, task in tasks.items():
            if key not in results:
                results[key] = call_task(task, self._thread_count)
        return results


def _is_io_bound(task: Task) -> bool:
    is_small = task.source.size is not None and task.source.size <= _SMALL_FILE_BYTES
    return is_small and (task.source.is_prefetched or is_url(task.output_name))


def _map_concurrently[T](
    function: Callable[[Task, int], T], tasks: dict[int, Task], concurrency: int, thread_count: int
) -> dict[int, T]:
    """Each task gets threads in proportion to its share of the work that remains."""
    sizes = [(task.source.size or 0) + 1 for task in tasks.values()]
    remaining_sizes = [*accumulate(reversed(sizes))][::-1]

    def call_indexed_task(indexed_task: tuple[int, Task]) -> T:
        index, task = indexed_task
        return function(task, math.ceil(thread_count * sizes[index] / remaining_sizes[index]))

    with closing(
        map_ordered(call_indexed_task, enumerate(tasks.values()), concurrency, math.inf)
    ) as results:
        return dict(zip(tasks, results, strict=True))


class ClusterRunner:
    def __init__(self, client: Client) -> None:
        self._client = client

    def map[T](
        self, function: TaskFunction[T], tasks: dict[int, Task], on_progress: ProgressCallback
    ) -> dict[int, T | Failure]:
        distributed = import_extra("distributed", "dask")
        keys_by_future = {}
        results: dict[int, T | Failure] = {}
        with ExitStack() as stack:
            for key, task in tasks.items():
                thread_count = task.settings.read_settings.threads or 1
                worker_task = _prepare_for_worker(task)
                future = self._client.submit(
                    partial(_call_task, function, worker_task, thread_count, ignore_progress),
                    key=f"vwjson-migrate-{uuid.uuid4().hex}",
                    priority=task.source.size or 0,  # The last to finish is small.
                )
                keys_by_future[future] = key
            stack.callback(self._client.cancel, list(keys_by_future))
            for future in distributed.as_completed(keys_by_future, loop=self._client.loop):
                source = tasks[keys_by_future[future]].source
                try:
                    results[keys_by_future[future]] = future.result()
                except distributed.KilledWorker:
                    message = "Each worker that took this file died"
                    results[keys_by_future[future]] = OSError(errno.EIO, message, source.name)
                future.release()  # Otherwise it would be computed again if its worker died.
                on_progress(source.size or 0)
        return results


def _prepare_for_worker(task: Task) -> Task:
    """Make the paths absolute. A task runs twice if its worker dies before it has reported."""
    if any(map(is_stream_path, task.written_names)):
        raise ValueError("workers cannot write to a stream: dest and rejects must be paths or URLs")

    def make_portable(output: ExistingOutput) -> ExistingOutput:
        return replace(output, name=_make_absolute(output.name), file=output.file.to_portable())

    return replace(
        task,
        source=task.source.to_portable(),
        output_name=_make_absolute(task.output_name),
        rejects_name=task.rejects_name and _make_absolute(task.rejects_name),
        own_outputs=[*map(make_portable, task.own_outputs)],
        replaced_outputs=[*map(make_portable, task.replaced_outputs)],
        may_run_twice=True,
    )


def _make_absolute(name: str) -> str:
    return name if is_url(name) else os.path.join(os.getcwd(), name)
