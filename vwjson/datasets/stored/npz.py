"""Reading an npz file with its CRCs verified.

`numpy.load` allocates the size in an array's unverified header. It also stops reading after that
size, while zipfile verifies a member's CRC only at the end of the member.
"""

import io
import struct
from shutil import copyfileobj
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

# Zip's end of central directory record, without a comment: the signature and the member count.
_END_RECORD = struct.Struct("<4s6xH10x")
_END_SIGNATURE = b"PK\x05\x06"
_ZIP64_MEMBER_COUNT = 0xFFFF


def read_npz(file: IO[bytes]) -> dict[str, NDArray[Any]]:
    """Return the arrays of an npz file, by name."""
    arrays = {}
    with ZipFile(file) as zip_file:
        _check_member_count(file, len(zip_file.infolist()))
        for member_info in zip_file.infolist():
            content = io.BytesIO()
            with zip_file.open(member_info) as member:
                copyfileobj(member, content)
            arrays[member_info.filename.removesuffix(".npy")] = _parse_npy(content)
    return arrays


def _check_member_count(file: IO[bytes], member_count: int) -> None:
    """No CRC covers the central directory, where a damaged length hides the following members."""
    file.seek(-_END_RECORD.size, io.SEEK_END)
    signature, expected_count = _END_RECORD.unpack(file.read())
    if signature == _END_SIGNATURE and expected_count not in (member_count, _ZIP64_MEMBER_COUNT):
        raise ValueError(f"the zip directory lists {member_count} of {expected_count} members")


def _parse_npy(content: io.BytesIO) -> NDArray[Any]:
    """Return the array in an npy file, as a view of `content`."""
    content.seek(0)
    if np.lib.format.read_magic(content) == (1, 0):
        shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(content)
    else:
        shape, is_fortran_order, dtype = np.lib.format.read_array_header_2_0(content)
    items = np.frombuffer(content.getbuffer(), dtype, offset=content.tell())
    return items.reshape(shape, order="F" if is_fortran_order else "C")
