"""Concatenating Parquet files of one schema without decoding them.

pyarrow encodes a file on one thread, so each row group is encoded as a separate file. pyarrow can
merge the footers of those files, but cannot relocate the offsets in them. This module parses just
enough of Thrift's compact protocol to do that. Parquet's parquet.thrift defines the field IDs.

    | PAR1 | row groups | footer | footer size | PAR1 |
"""

import io
import struct
from collections.abc import Buffer, Iterable

from vwjson.errors import import_extra
from vwjson.writers.checksums import ChecksumWriter

_MAGIC = b"PAR1"
_TRAILER = struct.Struct("<I4s")  # The footer size and the magic number.

# The type IDs of Thrift's compact protocol.
_TRUE = 1
_FALSE = 2
_BYTE = 3
_I16 = 4
_I32 = 5
_I64 = 6
_DOUBLE = 7
_BINARY = 8
_LIST = 9
_STRUCT = 12
_FIXED_SIZES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}
_TYPE_MASK = 0x0F
_LONG_LIST_MARKER = 15  # A list header with this length is followed by the actual length.

# The fields that hold a file offset, each as the path of field IDs that leads to it.
_OFFSET_FIELD_PATHS = {
    (4, 5),  # row_groups.file_offset
    (4, 1, 2),  # row_groups.columns.file_offset
    (4, 1, 3, 9),  # row_groups.columns.meta_data.data_page_offset
    (4, 1, 3, 10),  # row_groups.columns.meta_data.index_page_offset
    (4, 1, 3, 11),  # row_groups.columns.meta_data.dictionary_page_offset
}


def concatenate_parquet_files(output: ChecksumWriter, parts: Iterable[Buffer]) -> None:
    """Write the row groups of one or more Parquet files as a single file.

    No part may have page indexes or Bloom filters, or be encrypted.
    """
    parquet = import_extra("pyarrow.parquet", "arrow")
    output.write(_MAGIC)
    merged_metadata = None
    displacement = 0
    for part in parts:
        data = memoryview(part).cast("B")
        footer_stop = len(data) - _TRAILER.size
        footer_size, _ = _TRAILER.unpack_from(data, footer_stop)
        footer_start = footer_stop - footer_size
        output.write(data[len(_MAGIC) : footer_start])
        footer = _FooterRelocator(bytes(data[footer_start:footer_stop]), displacement).relocate()
        trailer = _TRAILER.pack(len(footer), _MAGIC)
        metadata = parquet.read_metadata(io.BytesIO(_MAGIC + footer + trailer))
        if merged_metadata is None:
            merged_metadata = metadata
        else:
            merged_metadata.append_row_groups(metadata)
        displacement += footer_start - len(_MAGIC)
    assert merged_metadata is not None
    metadata_file = io.BytesIO()
    merged_metadata.write_metadata_file(metadata_file)
    output.begin_footer()
    output.write(metadata_file.getbuffer()[len(_MAGIC) :])


class _FooterRelocator:
    """Copies a footer, adding `displacement` to each file offset in it."""

    def __init__(self, footer: bytes, displacement: int) -> None:
        self._footer = footer
        self._displacement = displacement
        self._output = bytearray()
        self._position = 0
        self._copied_size = 0

    def relocate(self) -> bytes:
        self._visit_struct(())
        return bytes(self._output) + self._footer[self._copied_size :]

    def _read_byte(self) -> int:
        self._position += 1
        return self._footer[self._position - 1]

    def _read_varint(self) -> int:
        value = 0
        shift = 0
        while (byte := self._read_byte()) & 0x80:
            value |= (byte & 0x7F) << shift
            shift += 7
        return value | byte << shift

    def _write_varint(self, value: int) -> None:
        while value > 0x7F:
            self._output.append(value & 0x7F | 0x80)
            value >>= 7
        self._output.append(value)

    def _visit_struct(self, path: tuple[int, ...]) -> None:
        field_id = 0
        while header := self._read_byte():
            if field_id_delta := header >> 4:
                field_id += field_id_delta
            else:
                field_id = self._read_varint() >> 1
            type_id = header & _TYPE_MASK
            if type_id not in (_TRUE, _FALSE):  # A boolean field consists of its header alone.
                self._visit_value(type_id, (*path, field_id))

    def _visit_list(self, path: tuple[int, ...]) -> None:
        header = self._read_byte()
        length = header >> 4
        if length == _LONG_LIST_MARKER:
            length = self._read_varint()
        for _ in range(length):
            self._visit_value(header & _TYPE_MASK, path)

    def _visit_value(self, type_id: int, path: tuple[int, ...]) -> None:
        if type_id == _I64 and path in _OFFSET_FIELD_PATHS:
            self._relocate_offset()
        elif type_id in (_I16, _I32, _I64):
            self._read_varint()
        elif type_id == _STRUCT:
            self._visit_struct(path)
        elif type_id == _LIST:
            self._visit_list(path)
        elif type_id == _BINARY:
            size = self._read_varint()
            self._position += size
        else:
            self._position += _FIXED_SIZES[type_id]

    def _relocate_offset(self) -> None:
        self._output += self._footer[self._copied_size : self._position]
        zigzag_offset = self._read_varint()  # Twice the offset: the lowest bit is the sign.
        if zigzag_offset:  # 0 means that there is no offset.
            zigzag_offset += 2 * self._displacement
        self._write_varint(zigzag_offset)
        self._copied_size = self._position
