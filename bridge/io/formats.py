"""The file formats that hold named arrays. A reader is imported on use, since torch and pyarrow are slow to load."""

from importlib import import_module

import numpy as np

from bridge.core import InputError, counted
from bridge.io.source import Source

_READERS = {
    "numpy_files:read_numpy": (".npy", ".npz"),
    "torch_files:read_torch": (".pt", ".pth", ".safetensors"),
    "tables:read_delimited": (".csv", ".tsv", ".txt"),
    "tables:read_excel": (".xlsx",),
    "typed_tables:read_parquet": (".parquet", ".pq"),
    "typed_tables:read_json": (".jsonl", ".ndjson", ".json"),
}
ARRAY_SUFFIXES = (".npy", ".npz", ".pt", ".pth", ".safetensors")  # the others hold tables
SUFFIXES = {suffix: reader for reader, suffixes in _READERS.items() for suffix in suffixes}


class NamedArrays(dict[str, np.ndarray]):
    """A file's arrays or columns, with notes on what was left out of them."""

    notes: tuple[str, ...] = ()


def read_arrays(source: Source, sheet: str | None = None) -> NamedArrays:
    """Return a file's arrays or columns by name. Each holds booleans, integers, floats or text."""
    if source.suffix not in SUFFIXES:
        raise InputError(
            f"{source.name} is not of a type that opens here.", f"Save it as one of {', '.join(SUFFIXES)}."
        )
    if sheet is not None and source.suffix != ".xlsx":
        raise InputError(f"{source.name} is no Excel workbook, so it has no sheet {sheet!r}.", "Leave that out.")
    module, function = SUFFIXES[source.suffix].split(":")
    reader = getattr(import_module(f"bridge.io.{module}"), function)
    arrays = reader(source, sheet) if source.suffix == ".xlsx" else reader(source)
    # A saved PyG Data refers back to itself as _parent, which repeats every array.
    arrays = {name: array for name, array in arrays.items() if "_parent" not in name.split(".")[:-1]}
    source.check_width(len(arrays))
    with source.parsing("a file of numbers and text"):
        arrays = {name: _plain(array, name, source) for name, array in arrays.items() if array.ndim}
    if source.suffix in ARRAY_SUFFIXES:
        return NamedArrays(arrays)
    from bridge.io.totals import without_totals

    arrays, n_totals = without_totals(arrays, source.name)
    table = NamedArrays(arrays)
    if n_totals:
        table.notes = (f"{counted(n_totals, 'row')} of totals left out",)
    return table


def _plain(array: np.ndarray, name: str, source: Source) -> np.ndarray:
    if array.dtype.kind in "SU":
        return array.astype(np.dtypes.StringDType())
    if array.dtype.kind not in "biufT":
        raise InputError(f"{source.name}: {name!r} has the type {array.dtype}.", "Save it as plain numbers or text.")
    return array
