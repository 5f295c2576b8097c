"""The base class of input formats."""

from collections.abc import Iterator, Sequence
from typing import IO

from vwjson.core._core import COMPILED_FORMATS, CompiledFormat
from vwjson.core.config import ParserConfig, SelectionConfig
from vwjson.errors import public
from vwjson.labels.registry import BUILTIN_LABEL_TYPES
from vwjson.sources.blocks import LoadedBlock, ParquetBlocks
from vwjson.sources.tables import Table, TableKind
from vwjson.vw.command_line import CommandLine


@public
class Format:
    """An input format. As `format=`, pass the name of one, a `Records` or a `gate.Meta`.

    Attributes:
        name: Its name in `format=` and `--format`.
        title: Its name in messages.
        left_to_learner: The label types that its lines cannot show. As in VW, the learner in
            `vw_args` then decides.
        has_checkpoints: Whether an array at the start of an input may be a checkpoint.
        events_are_arrays: Whether each line is an array, so that none is an array of events.
        is_json: Whether its events are JSON.
        is_walked: Whether its JSON is read as it is written, features and metadata alike.
        reads_tables: Whether an event may also be a row of a table.

    >>> isinstance(vwjson.gate.Meta.load("examples/data/tagger/crvd.meta.json"), vwjson.Format)
    True
    """

    name: str = ""
    title = ""
    left_to_learner: tuple[str, ...] = ()
    has_checkpoints = False
    events_are_arrays = False
    is_json = True
    is_walked = False
    reads_tables = False

    @property
    def files(self) -> Sequence[str]:
        """The files that its settings came from, which no output may replace."""
        return ()

    # The members below are for the package itself, and are left out of the API reference.

    has_late_rewards = False

    def get_label_type_names(self) -> list[str]:
        """Return the values that `label_type` may have.

        :meta private:
        """
        return [label_type.name for label_type in BUILTIN_LABEL_TYPES]

    def compile(self, config: ParserConfig) -> CompiledFormat:
        """Return the core's form of this format, for one parser.

        :meta private:
        """
        return COMPILED_FORMATS[self.name]

    def find_mapped_paths(self, namespace: str, key: str) -> list[str]:
        """Return the paths in the input of the fields that become `namespace|key`, if they differ.

        :meta private:
        """
        return []

    def with_selection(self, selection: SelectionConfig) -> Format:
        """Return the format that reads what `selection` needs, and may omit what it drops.

        :meta private:
        """
        return self

    @property
    def dropped_paths(self) -> Sequence[str]:
        """The fields that the format itself excludes from every output.

        :meta private:
        """
        return ()

    @property
    def event_end_pattern(self) -> bytes:
        """The regular expression that ends an event, where input is split by lines.

        :meta private:
        """
        return rb"\n"

    @property
    def needs_prefix(self) -> bool:
        """Whether a source can only be read in the format that `resolve_for_prefix` returns.

        :meta private:
        """
        return False

    def resolve_for_learner(self, flags: CommandLine, label_type: str | None) -> Format:
        """Return the format as VW reads it under `flags`. `label_type` is the user's option.

        :meta private:
        """
        return self

    def resolve_for_prefix(self, prefix: bytes, label_type: str | None) -> Format:
        """Return the format of a source that starts with `prefix`, or raise `FramingError`.

        :meta private:
        """
        return self

    def encode_dicts(self, dicts: Sequence[object]) -> Iterator[bytes]:
        """Yield a line of JSON for each dict.

        :meta private:
        """
        from vwjson.formats.dicts import encode_json_lines

        if not self.is_json or self.events_are_arrays:
            raise TypeError(f"a dict cannot be read as {self.title}")
        return encode_json_lines(dicts)

    def split_table(self, table: Table, block_size: int) -> Iterator[LoadedBlock]:
        """Split rows in memory into blocks of about `block_size` bytes.

        :meta private:
        """
        from vwjson.formats.dicts import join_lines

        if table.kind is not TableKind.DICTS:
            raise TypeError(
                "the rows of a table are plain records: give format=vwjson.Records(...)"
            )
        return join_lines(self.encode_dicts(table.rows), block_size)

    def split_parquet(self, file: IO[bytes], span: range | None, block_size: int) -> ParquetBlocks:
        """Split the row groups that belong to a span of the file's bytes, if `reads_tables`.

        :meta private:
        """
        raise TypeError(f"a Parquet file cannot be read as {self.title}")
