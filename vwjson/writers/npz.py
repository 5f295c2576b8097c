"""Writing the arrays of one `Batch` as an npz file, which `numpy.load` reads without pickle."""

from types import SimpleNamespace
from typing import IO, cast

import numpy as np

from vwjson.batch.arrays import to_named_arrays
from vwjson.writers.conversion import Conversion


def write_file(conversion: Conversion, file: IO[bytes]) -> None:
    batch = conversion.read_all()
    # zipfile only appends to a file that has no `seek`, so the output may be a pipe or a device.
    unseekable_file = SimpleNamespace(write=file.write, flush=file.flush, read=file.read)
    np.savez(cast(IO[bytes], unseekable_file), allow_pickle=False, **to_named_arrays(batch))
