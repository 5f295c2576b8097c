"""The layout of the checksums in an Arrow or Parquet file that vwjson writes.

    | data | page checksums | footer | trailer | footer size | magic |

The page checksums are a CRC-32C for each page of the data, padded to a multiple of 8 bytes. The
trailer has the size of the data, a marker, and a CRC-32 of the footer and those two fields. It is
counted in the footer size. Integers are little-endian.

Other readers ignore both additions. They are not metadata, for two reasons: a tool that rewrites
the table must drop them, and they must be found without parsing a footer that may be damaged.
"""

import struct
from typing import NamedTuple

TRAILER_MARKER = b"vwjsonC1"
TRAILER_FIELDS = struct.Struct("<Q8s")  # data size, marker
UINT32 = struct.Struct("<I")


class FileLayout(NamedTuple):
    magic: bytes
    page_size: int

    def get_checksums_size(self, data_size: int) -> int:
        """Return the size of the page checksums in bytes, with padding."""
        page_count = -(-data_size // self.page_size)
        return UINT32.size * (page_count + page_count % 2)


# A shuffled epoch reads a few rows of an Arrow file at a time. Parquet is read by column chunk.
ARROW_LAYOUT = FileLayout(b"ARROW1", page_size=1 << 10)
PARQUET_LAYOUT = FileLayout(b"PAR1", page_size=16 << 10)
