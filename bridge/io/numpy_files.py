"""Read .npy and .npz files, with no pickle."""

import math
from typing import IO

import numpy as np
from numpy.lib import format as npy

from bridge.core import InputError
from bridge.io.source import TEXT_CELL_BYTES, Source

UNNAMED = "array"  # the name given to a file's only array


def read_numpy(source: Source) -> dict[str, np.ndarray]:
    with source.parsing("a NumPy file"):
        if source.read(2) != b"PK":
            source.check_unpacked(_declared_bytes(source.open(), source, "its array"))
            return {UNNAMED: _read_array(source.open())}
        with source.open_archive() as archive:
            members = {member.removesuffix(".npy"): member for member in archive.namelist()}
            source.check_width(len(members))
            source.check_unpacked(sum(_declared_bytes(archive.open(m), source, repr(n)) for n, m in members.items()))
            return {name: _read_array(archive.open(member)) for name, member in members.items()}


def _read_array(stream: IO[bytes]) -> np.ndarray:
    with stream:
        return npy.read_array(stream, allow_pickle=False)


def _declared_bytes(stream: IO[bytes], source: Source, what: str) -> int:
    """Read a header, and return the memory that its array will take once it is floats or text."""
    with stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{source.name}: {what} holds Python objects, which only pickle could load, and no file is ever executed.",
            "Save plain numbers or text: join batches with np.concatenate, convert names with .astype(str), and leave "
            "out arguments that are None.",
        )
    source.check_length(max(shape, default=0))
    return math.prod(max(side, 1) for side in shape) * max(dtype.itemsize, TEXT_CELL_BYTES if dtype.kind in "SU" else 4)
