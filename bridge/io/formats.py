"""The file formats that hold named arrays. To add one, write its reader and give it a row in `_READERS`."""

import math
from pkgutil import resolve_name
from typing import IO

import numpy as np
from numpy.lib import format as npy

from bridge.core import MismatchError, UnsupportedError, counted
from bridge.io.source import TEXT_CELL_BYTES, Source

UNNAMED = "array"  # the name given to a file's only array
TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_NUMPY_SUFFIXES, _TORCH_SUFFIXES = (".npy", ".npz"), (".pt", ".pth", ".safetensors")
ARRAY_SUFFIXES = (*_NUMPY_SUFFIXES, *_TORCH_SUFFIXES)  # the others hold tables
# A reader is imported on use, since torch and pyarrow are slow to load.
_READERS = {
    "bridge.io.formats:read_numpy": _NUMPY_SUFFIXES,
    "bridge.io.torch_files:read_torch": _TORCH_SUFFIXES,
    "bridge.io.tables:read_delimited": TEXT_SUFFIXES,
    "bridge.io.tables:read_excel": (".xlsx",),
    "bridge.io.typed_tables:read_parquet": (".parquet", ".pq"),
    "bridge.io.typed_tables:read_json": (".jsonl", ".ndjson", ".json"),
}
SUFFIXES = {suffix: reader for reader, suffixes in _READERS.items() for suffix in suffixes}


class NamedArrays(dict[str, np.ndarray]):
    """A file's arrays or columns, with notes on what was left out of them."""

    notes: tuple[str, ...] = ()


def read_arrays(source: Source, sheet: str | None = None) -> NamedArrays:
    """Return a file's arrays or columns by name. Each holds booleans, integers, floats or text."""
    if source.suffix not in SUFFIXES:
        raise UnsupportedError(
            f"{source.name} is not of a type that opens here.", f"Save it as one of {', '.join(SUFFIXES)}."
        )
    if sheet is not None and source.suffix != ".xlsx":
        raise MismatchError(f"{source.name} is no Excel workbook, so it has no sheet {sheet!r}.", "Leave that out.")
    reader = resolve_name(SUFFIXES[source.suffix])
    arrays = reader(source) if sheet is None else reader(source, sheet)
    # A saved PyG Data refers back to itself as _parent, which repeats every array.
    arrays = {name: array for name, array in arrays.items() if "_parent" not in name.split(".")[:-1]}
    source.check_width(len(arrays))
    with source.parsing("a file of numbers and text"):
        arrays = {name: _plain(array, name, source) for name, array in arrays.items() if array.ndim}
    if source.suffix in ARRAY_SUFFIXES:
        return NamedArrays(arrays)
    from bridge.io.cells import without_totals

    arrays, n_totals = without_totals(arrays, source.name)
    table = NamedArrays(arrays)
    if n_totals:
        table.notes = (f"{counted(n_totals, 'row')} of totals left out",)
    return table


def _plain(array: np.ndarray, name: str, source: Source) -> np.ndarray:
    if array.dtype.kind in "SU":
        return array.astype(np.dtypes.StringDType())
    if array.dtype.kind not in "biufT":
        raise UnsupportedError(
            f"{source.name}: {name!r} has the type {array.dtype}.", "Save it as plain numbers or text."
        )
    return array


def read_numpy(source: Source) -> dict[str, np.ndarray]:
    with source.parsing("a NumPy file"), source.open() as stream:
        if source.read(2) != b"PK":
            source.check_unpacked(_declared_bytes(source.open(), source, "its array"))
            return {UNNAMED: npy.read_array(stream, allow_pickle=False)}
        with source.open_archive() as archive:
            members = {member.removesuffix(".npy"): member for member in archive.namelist()}
            source.check_width(len(members))
            source.check_unpacked(sum(_declared_bytes(archive.open(m), source, repr(n)) for n, m in members.items()))
            return {name: npy.read_array(archive.open(member), allow_pickle=False) for name, member in members.items()}


def _declared_bytes(stream: IO[bytes], source: Source, what: str) -> int:
    """Read a header, and return the memory that its array will take once it is floats or text."""
    with stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise UnsupportedError(
            f"{source.name}: {what} holds Python objects, which only pickle could load, and no file is ever executed.",
            "Save plain numbers or text: join batches with np.concatenate, convert names with .astype(str), and leave "
            "out arguments that are None.",
        )
    source.check_length(max(shape, default=0))
    return math.prod(max(side, 1) for side in shape) * max(dtype.itemsize, TEXT_CELL_BYTES if dtype.kind in "SU" else 4)
