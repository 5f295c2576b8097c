"""Rewriting one format as another, a line for each event. Migration and `convert` share it."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple, override

from vwjson.core._core import Parser
from vwjson.core.config import OutputMode
from vwjson.counters import ReadCounters
from vwjson.scan.executor import process_blocks
from vwjson.scan.options import ReadSettings
from vwjson.scan.plan import MAX_BLOCK_SIZE, OutputSpec
from vwjson.scan.planner import plan_scan
from vwjson.scan.processor import BlockProcessor
from vwjson.sources.blocks import Framing, LoadedBlock, TextBlock
from vwjson.sources.progress import ProgressCallback
from vwjson.sources.types import Source
from vwjson.storage.compression import LONG_WINDOW_COMPRESSIONS, compress_member


class _RewrittenBlock(NamedTuple):
    output: memoryview
    bad_lines: memoryview


class _Rewriter(BlockProcessor[_RewrittenBlock]):
    def __init__(self, compression: str | None) -> None:
        self._compression = compression

    @override
    def process(self, block: LoadedBlock, parser: Parser) -> _RewrittenBlock:
        if isinstance(block, TextBlock) and block.framing is Framing.OVERFLOW:
            bad_lines = block.padded_text[: block.size]
        else:
            bad_lines = memoryview(parser.copy_bad_lines(terminate=block.framing is Framing.SPANS))
        return _RewrittenBlock(compress_member(parser.take_output(), self._compression), bad_lines)

    @override
    def get_result_size(self, result: _RewrittenBlock) -> int:
        return len(result.output) + len(result.bad_lines)


def rewrite_events(
    sources: Sequence[Source],
    settings: ReadSettings,
    mode: OutputMode,
    counters: ReadCounters,
    *,
    compression: str | None = None,
    advance: ProgressCallback | None = None,
    write_rejects: Callable[[memoryview], object] | None = None,
) -> Generator[memoryview]:
    """Yield the output of each block. `write_rejects` receives the bad lines that are skipped."""
    if compression in LONG_WINDOW_COMPRESSIONS:
        settings = replace(settings, block_size=min(4 * settings.block_size, MAX_BLOCK_SIZE))
    plan = plan_scan(sources, settings, OutputSpec(mode))
    with closing(process_blocks(plan, _Rewriter(compression), counters, advance)) as results:
        for _, result in results:
            if result.bad_lines and write_rejects:
                write_rejects(result.bad_lines)
            yield result.output
