"""Reading exports and single instances as hashed features or as vocabulary indices."""

import io
from typing import Unpack

from vwjson.batch.batch import Batch
from vwjson.datasets import api, memory
from vwjson.gate.indexed import Indexed, index_sources
from vwjson.gate.meta import Meta, get_sibling_path
from vwjson.scan.options import FeatureOptions, resolve_options
from vwjson.sources.resolve import SourceLike, find_sources
from vwjson.sources.types import Stream


def read(
    source: SourceLike, meta: Meta | SourceLike | None = None, **options: Unpack[FeatureOptions]
) -> Batch:
    """Read an export into hashed features. An instance is an event, and an element an example.

    Args:
        source: The data file: a path, URL or binary file object.
        meta: The meta file; by default NAME.meta.json beside NAME.data.json.
        **options: VW's hashing options, and the other `vwjson.ReadOptions`.

    >>> vwjson.gate.read("examples/data/tagger/crvd.data.json").label_type
    'multiclass'
    """
    return api.read(source, format=_resolve_meta(source, meta, options), **options)


def read_indexed(
    source: SourceLike, meta: Meta | SourceLike | None = None, **options: Unpack[FeatureOptions]
) -> Indexed:
    """Read an export into the same vocabulary indices that GATE's `gatelfdata` assigns.

    Args:
        source: The data file: a path, URL or binary file object.
        meta: The meta file; by default NAME.meta.json beside NAME.data.json.
        **options: `on_error`, `threads`, `shard` and the other `vwjson.ReadOptions`.

    >>> vwjson.gate.read_indexed("examples/data/tagger/crvd.data.json")
    <Indexed: 100 instances, 3 columns>
    """
    resolved_meta = _resolve_meta(source, meta, options)
    settings = resolve_options(format=resolved_meta, **options)
    return index_sources(find_sources(source, settings.storage_options), resolved_meta, settings)


def parse(request: str | bytes, meta: Meta, **options: Unpack[FeatureOptions]) -> Batch:
    """Hash an instance as GATE sends it, without a target, into a batch of one.

    >>> meta = vwjson.gate.Meta.load("examples/data/tagger/crvd.meta.json")
    >>> vwjson.gate.parse('[["the", "he", "the"]]', meta).n_examples
    1
    """
    options.setdefault("include_skipped", True)  # An empty sequence is also an instance.
    return memory.parse(request, format=meta.for_requests, **options)


def parse_indexed(request: str | bytes, meta: Meta, **options: Unpack[FeatureOptions]) -> Indexed:
    """Index an instance as GATE sends it, without a target, into a batch of one.

    >>> meta = vwjson.gate.Meta.load("examples/data/tagger/crvd.meta.json")
    >>> vwjson.gate.parse_indexed('[["unheard-of", "", ""]]', meta).tolist()
    [[[1, 0, 0]]]
    """
    data = request.encode(errors="surrogatepass") if isinstance(request, str) else request
    settings = resolve_options(format=meta.for_requests, **options)
    source = Stream(name="<data>", file=io.BytesIO(data))
    return index_sources([source], meta.for_requests, settings)


def _resolve_meta(
    source: SourceLike, meta: Meta | SourceLike | None, options: FeatureOptions
) -> Meta:
    if isinstance(meta, Meta):
        return meta
    if meta is None:
        meta = get_sibling_path(source, source_kind="data", sibling_kind="meta")
    return Meta.load(meta, options.get("storage_options"))
