"""Reading input as a PyTorch `IterableDataset`."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from vwjson.batch.batch import Batch
from vwjson.batch.matrices import fields, sparse
from vwjson.batch.matrices.interactions import Interactions
from vwjson.batch.matrices.rows import Rows, get_targets
from vwjson.batch.matrices.tensors import Bags, to_torch
from vwjson.counters import ReadCounters
from vwjson.datasets.base import PartitionRequest
from vwjson.datasets.resolve import open_dataset
from vwjson.datasets.shuffle import EpochSchedule, Progress
from vwjson.datasets.state import (
    STATE_VERSION,
    InputIdentity,
    decode_progress,
    encode_progress,
    get_state_version,
)
from vwjson.errors import ParseError, check_range, import_extra
from vwjson.scan.options import ReadOptions, resolve_options
from vwjson.sources.resolve import SourceLike, find_sources
from vwjson.sources.types import Source

if TYPE_CHECKING:
    import torch
else:
    torch = import_extra("torch", "torch")

_TENSOR_ALIGNMENT_BYTES = 64


class DatasetOptions(ReadOptions, total=False):
    """The keyword arguments of `read`, and the arguments of `Batch.to_torch`."""

    rows: Rows
    interactions: Interactions
    constant: bool
    keep: sparse.NamespaceNames | None
    ignore: sparse.NamespaceNames
    max_bytes: int | None
    namespaces: sparse.NamespaceNames | None


class TorchDataset(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """An iterable dataset of batches, for `DataLoader(dataset, batch_size=None)`.

    Each event goes to exactly one worker of one rank. An item is `(bags, labels)`: the result of
    `Batch.to_torch`, and the arrays of `Batch.targets` as tensors.

    Args:
        source: Any source that `read` accepts, except a stream. An .arrow file is the fastest.
        batch_size: The number of events in an item. Only the last items have fewer.
        shuffle: Whether to shuffle. The order depends on `seed` and on `set_epoch`.
        seed: The seed of the shuffle. It must be the same on every rank.
        shuffle_buffer: The number of events that a worker shuffles at a time.
        rank: The rank of this process, passed with `world_size`. Both default to the values of
            `torch.distributed`.
        in_step: Whether all ranks get the same number of items. Each rank then first counts the
            events of the whole input, unless it is a stored batch.
        dense: The columns of `Batch.to_dense`. An item is then `(bags, dense, labels)`.
        transform: A function that converts a `Batch` to an item, which replaces `(bags, labels)`.
            It runs in the worker.
        **options: The options of `Batch.to_torch` and `read`. A worker reads on one thread.

    >>> dataset = vwjson.TorchDataset("examples/data/clicks.json", 200, shuffle=True)
    >>> [len(labels["label"]) for bags, labels in dataset]
    [200, 200, 100]
    """

    def __init__(
        self,
        source: SourceLike,
        batch_size: int = 4096,
        *,
        shuffle: bool = False,
        seed: int = 0,
        shuffle_buffer: int = 32768,
        rank: int | None = None,
        world_size: int | None = None,
        in_step: bool = True,
        dense: fields.DenseColumns | None = None,
        transform: Callable[[Batch], object] | None = None,
        **options: Unpack[DatasetOptions],
    ) -> None:
        rank, world_size = _resolve_rank(rank, world_size)
        check_range("batch_size", batch_size, 1, 2**62)
        check_range("seed", seed, 0, 2**64 - 1)
        check_range("shuffle_buffer", shuffle_buffer, 1, 2**62)
        check_range("world_size", world_size, 1, 2**31)
        check_range("rank", rank, 0, world_size - 1)

        tensor_option_names = [name for name in sparse.MatrixOptions._fields if name in options]
        if transform and (tensor_option_names or dense is not None):
            option_name = tensor_option_names[0] if tensor_option_names else "dense"
            raise ValueError(
                f"{option_name} cannot be combined with transform: pass it to to_torch or to_dense "
                "inside the transform"
            )
        self._recipe = _pop_matrix_options(options)
        if not isinstance(dense, Mapping | None):
            dense = fields.normalize_dense_names(dense)  # An iterator could be read only once.
        self._dense = dense
        self._transform = transform

        read_options: ReadOptions = options
        settings = resolve_options(**read_options).with_partitioning("a DataLoader worker")
        if settings.shard:
            raise ValueError("TorchDataset shards itself: pass rank and world_size, not shard")
        self._settings = settings
        sources = find_sources(source, settings.storage_options)
        _reject_streams(sources)

        batches_per_pool = max(1, shuffle_buffer // batch_size) if shuffle else 1
        request = PartitionRequest(
            rank_count=world_size,
            needs_event_counts=in_step and world_size > 1,
            shuffle_pool_size=batches_per_pool * batch_size if shuffle else None,
        )
        partitions = open_dataset(sources, settings).create_partitions(request)
        if not transform:
            # Validate the tensor options before any worker starts.
            self._convert_to_tensors(partitions.create_empty_batch())
        self._schedule = EpochSchedule(
            partitions=partitions,
            batch_size=int(batch_size),
            batches_per_pool=int(batches_per_pool),
            seed=int(seed) if shuffle else None,
            rank=int(rank),
            rank_count=int(world_size),
        )
        self._input_identity = InputIdentity(sources, settings, partitions)

        self._progress: Progress | None = None  # Of the current pass.
        self._is_resuming = False  # Whether the next pass continues from `_progress`.
        self._was_loaded_in_worker = False
        # In shared memory, so that persistent workers see the epoch, and the main process sees
        # whether there are workers.
        shared_values = torch.zeros(2, dtype=torch.int64).share_memory_()
        self._epoch = shared_values[0]
        self._has_workers = shared_values[1]

    def set_epoch(self, epoch: int) -> None:
        """Set the epoch, which seeds the shuffle. Call it on every rank, before each pass.

        >>> vwjson.TorchDataset("examples/data/clicks.json", shuffle=True).set_epoch(1)
        """
        check_range("epoch", epoch, 0, 2**62)
        self._epoch.fill_(epoch)
        if not (self._is_resuming and self._progress and self._progress.epoch == epoch):
            self._progress = None
            self._is_resuming = False

    def state_dict(self) -> dict[str, Any]:
        """Return the position in the current pass, as a dict of plain values.

        With workers, use torchdata's `StatefulDataLoader`, which collects each worker's state.

        >>> dataset = vwjson.TorchDataset("examples/data/clicks.json", 200)
        >>> first = next(iter(dataset))
        >>> dataset.state_dict()["progress"]["batches"]
        1
        """
        if self._has_workers and torch.utils.data.get_worker_info() is None:
            raise RuntimeError(
                "state_dict is unavailable in the main process when num_workers > 0: use the "
                "state_dict of torchdata's StatefulDataLoader"
            )
        progress = self._progress or Progress(int(self._epoch))
        return {
            "version": STATE_VERSION,
            "settings": self._get_order_settings(STATE_VERSION),
            "progress": encode_progress(progress),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass resume at the position where `state` was saved.

        The input, its hashing, the number of workers, and the arguments that determine the order
        of events must be the same.

        >>> dataset = vwjson.TorchDataset("examples/data/clicks.json", 200)
        >>> first = next(iter(dataset))
        >>> dataset.load_state_dict(dataset.state_dict())
        >>> [len(labels["label"]) for bags, labels in dataset]
        [200, 100]
        """
        for name, value in self._get_order_settings(get_state_version(state)).items():
            saved_value = state["settings"].get(name)
            if saved_value != value:
                raise ValueError(
                    f"state was saved with {name} {saved_value!r}, which is now {value!r}"
                )
        self._progress = decode_progress(state["progress"])
        self._is_resuming = True
        self._was_loaded_in_worker = _is_worker_process()

    def _get_order_settings(self, state_version: int) -> dict[str, object]:
        """Return the values that determine the order of a worker's events."""
        worker_info = torch.utils.data.get_worker_info()
        schedule = self._schedule
        return {
            "input": self._input_identity.compute_digest(state_version),
            "batch_size": schedule.batch_size,
            "seed": schedule.seed,
            "shuffle_buffer": schedule.batches_per_pool * schedule.batch_size,
            "rank": f"{schedule.rank} of {schedule.rank_count}",
            "worker": f"{worker_info.id} of {worker_info.num_workers}" if worker_info else None,
        }

    def __iter__(self) -> Iterator[Any]:
        worker_info = torch.utils.data.get_worker_info()
        if not (self._is_resuming and self._progress):
            self._progress = Progress(int(self._epoch))
        elif worker_info and not self._was_loaded_in_worker:
            raise RuntimeError(
                "load_state_dict cannot be called in the main process when num_workers > 0: use "
                "the load_state_dict of torchdata's StatefulDataLoader"
            )
        self._schedule.partitions.raise_if_changed()
        self._is_resuming = False
        self._has_workers.fill_(worker_info is not None)
        batches = self._schedule.iter_batches(
            self._progress,
            worker_index=worker_info.id if worker_info else 0,
            worker_count=worker_info.num_workers if worker_info else 1,
            threads=self._settings.threads or (1 if worker_info else None),
        )
        return self._iter_items(batches)

    def _iter_items(self, batches: Iterator[Batch]) -> Iterator[object]:
        counters = ReadCounters()
        # With known counts, an empty batch keeps the number of items equal on all ranks.
        yields_empty_batches = self._schedule.partitions.event_counts is not None
        try:
            for batch in batches:
                counters.merge(batch.counters)
                if self._transform:
                    yield self._transform(batch)
                elif len(batch) or yields_empty_batches:
                    yield self._convert_to_tensors(batch)
        except ParseError as error:
            if not _is_worker_process():
                raise
            # DataLoader reconstructs a worker's exception from its message alone, which is not
            # enough to construct a ParseError.
            raise ValueError(str(error)) from error
        if self._settings.on_error == "skip" and not self._transform:
            counters.warn_about_errors()

    def _convert_to_tensors(self, batch: Batch) -> tuple[object, ...]:
        """Return `(bags, labels)`, or `(bags, dense, labels)`."""
        recipe = self._recipe
        bag_tensors = list(to_torch(batch, recipe))
        dense_tensors = []
        if self._dense is not None:
            dense_array = fields.build_dense_matrix(
                batch, self._dense, recipe.rows, recipe.max_bytes
            )
            dense_tensors.append(torch.from_numpy(dense_array))
        label_arrays = get_targets(batch, recipe.rows, includes_lists=False)
        # These are copies, since the label arrays are read-only and a tensor cannot be.
        label_tensors = [torch.tensor(array) for array in label_arrays.values()]
        if _is_worker_process():
            bag_tensors, dense_tensors, label_tensors = _copy_to_single_storage(
                bag_tensors, dense_tensors, label_tensors
            )
        labels = dict(zip(label_arrays, label_tensors, strict=True))
        return Bags(*bag_tensors), *dense_tensors, labels


def _pop_matrix_options(options: DatasetOptions) -> sparse.MatrixOptions:
    """Remove the arguments of `Batch.to_torch` from `options`, and return them."""
    defaults = sparse.MatrixOptions()
    return sparse.MatrixOptions(
        rows=options.pop("rows", defaults.rows),
        interactions=options.pop("interactions", defaults.interactions),
        constant=options.pop("constant", defaults.constant),
        keep=options.pop("keep", defaults.keep),
        ignore=options.pop("ignore", defaults.ignore),
        max_bytes=options.pop("max_bytes", defaults.max_bytes),
        namespaces=options.pop("namespaces", defaults.namespaces),
    )


def _resolve_rank(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """Return `(rank, world_size)`, from `torch.distributed` if both are None."""
    if rank is not None and world_size is not None:
        return rank, world_size
    if rank is not None or world_size is not None:
        raise ValueError(
            f"rank and world_size must be passed together, got {rank=} and {world_size=}"
        )
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return 0, 1


def _reject_streams(sources: Sequence[Source]) -> None:
    for source in sources:
        if not source.can_reopen:
            raise ValueError(
                f"{source.name} is a stream, which cannot be reopened for each worker and epoch"
            )


def _is_worker_process() -> bool:
    return torch.utils.data.get_worker_info() is not None


def _copy_to_single_storage(*groups: list[torch.Tensor]) -> list[list[torch.Tensor]]:
    """Return copies of the groups of tensors that all share one storage.

    Each storage that a worker sends to the main process costs one shared memory file.
    """
    aligned_sizes = [
        math.ceil(tensor.nbytes / _TENSOR_ALIGNMENT_BYTES) * _TENSOR_ALIGNMENT_BYTES
        for group in groups
        for tensor in group
    ]
    buffers = iter(torch.empty(sum(aligned_sizes), dtype=torch.uint8).split(aligned_sizes))
    return [[_copy_to_buffer(tensor, next(buffers)) for tensor in group] for group in groups]


def _copy_to_buffer(tensor: torch.Tensor, buffer: torch.Tensor) -> torch.Tensor:
    return buffer[: tensor.nbytes].view(tensor.dtype).view(tensor.shape).copy_(tensor)
