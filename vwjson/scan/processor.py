"""`BlockProcessor`: the work that a consumer does for each block, on the worker threads."""

from abc import ABC, abstractmethod
from typing import override

from vwjson.core._core import Parser
from vwjson.sources.blocks import LoadedBlock


class BlockProcessor[T](ABC):
    """Reduces each block to a result on the thread that parsed it, which frees the parser."""

    @abstractmethod
    def process(self, block: LoadedBlock, parser: Parser) -> T | None:
        """Return the block's result, or None to have `process_in_order` called for it instead."""

    def process_in_order(self, block: LoadedBlock, parser: Parser) -> T:
        """Return the result of a block that depends on earlier ones, on the calling thread."""
        raise TypeError(f"{type(self).__name__}.process returned None")

    def get_result_size(self, result: T) -> int:
        """Return the bytes that a result holds. The fewer, the further later files are read."""
        return 0


class EventCounter(BlockProcessor[int]):
    @override
    def process(self, block: LoadedBlock, parser: Parser) -> int:
        return len(parser)
