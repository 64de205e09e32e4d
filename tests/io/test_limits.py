"""Small files that would unpack to far more than the limit are refused before the memory is taken."""

import io
import json
import struct
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from bridge.core import DamagedError, TooLargeError, UnsupportedError
from bridge.io import source as limits
from bridge.io.formats import read_arrays
from bridge.io.source import Source

MB = 2**20


def npy_header(shape, dtype="<f4"):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": dtype, "fortran_order": False, "shape": shape})
    return stream.getvalue()


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def declaring(archive, n_bytes):
    """Change the size that a zip's directory gives for its first member."""
    at = archive.index(b"PK\x01\x02") + 24
    return archive[:at] + struct.pack("<I", n_bytes) + archive[at + 4 :]


def workbook(cells):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for place, value in cells.items():
        book.active[place] = value
    book.save(stream)
    return stream.getvalue()


def parquet(column):
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pa.table({"a": column}), stream, store_schema=False)
    return stream.getvalue()


def repeated(word, n):
    return pa.DictionaryArray.from_arrays(np.zeros(n, dtype=np.int32), [word])


BOMBS = {
    "huge.npy": lambda: npy_header((10**6, 10**6)),
    "no_columns.npy": lambda: npy_header((10**12, 0)),
    "short_words.npy": lambda: npy_header((10**9,), "|S1"),
    "many_rows.npy": lambda: npy_header((120_000_000,), "|b1"),
    "many_rows.parquet": lambda: parquet(pa.chunked_array([pa.repeat(True, 10**6)] * 21)),
    "huge.npz": lambda: zipped({"logits.npy": npy_header((10**6, 10**6))}),
    "many.npz": lambda: zipped({f"{i}.npy": npy_header((10**8,)) for i in range(9)}),
    "zip.npz": lambda: declaring(zipped({"logits.npy": npy_header((1,))}), 4 * 10**9),
    "zip.xlsx": lambda: declaring(workbook({"A1": 1}), 10**9),
    "ragged.xlsx": lambda: workbook({"XFD1": 1} | {f"A{row}": 1 for row in range(2, 1500)}),
    "long_words.parquet": lambda: parquet(repeated("x" * MB, 10_000)),
    "long_words_in_a_list.parquet": lambda: parquet(pa.ListArray.from_arrays([0, 10_000], repeated("x" * MB, 10_000))),
    "new_keys.jsonl": lambda: "".join(f'{{"{i}": 1}}\n' for i in range(15_000)).encode(),
}


@pytest.mark.parametrize("name", BOMBS)
@pytest.mark.slow
def test_a_bomb_is_refused_in_little_memory(name):
    source = Source(name, BOMBS[name]())
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError):
            read_arrays(source)
        assert tracemalloc.get_traced_memory()[1] < 50 * MB
    finally:
        tracemalloc.stop()


def test_parquet_rows_are_counted_before_they_are_read(monkeypatch):
    content = parquet(np.zeros(10**6))
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", MB)
    monkeypatch.delattr(pyarrow.parquet.ParquetFile, "read")
    with pytest.raises(TooLargeError):
        read_arrays(Source("zeros.parquet", content))


def test_a_zip_that_understates_its_size_is_damaged():
    content = declaring(zipped({"logits.npy": npy_header((MB,)) + bytes(4 * MB)}), 1000)
    with pytest.raises(DamagedError):
        read_arrays(Source("lying.npz", content))


def test_a_table_has_a_greatest_width():
    with pytest.raises(TooLargeError, match="20,001 columns"):
        read_arrays(Source("wide.csv", b"1," * 20_000 + b"1\n"))


@pytest.mark.parametrize("name", ["wide.json", "wide.jsonl", "wide.npz"])
def test_the_greatest_width_holds_in_other_formats(name, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COLUMNS", 50)
    content = {
        "wide.json": json.dumps({f"c{i}": [1, 2] for i in range(51)}).encode(),
        "wide.jsonl": 2 * json.dumps({group: dict.fromkeys(range(17), 1) for group in "abc"}).encode(),
        "wide.npz": zipped({f"c{i}.npy": npy_header((1,)) + bytes(4) for i in range(51)}),
    }
    with pytest.raises(TooLargeError, match="51 columns"):
        read_arrays(Source(name, content[name]))


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.slow
def test_a_row_may_be_very_long(as_list):
    values = np.random.default_rng(0).random((3, 7000))
    rows = [",".join(map(str, row)) for row in values]
    lines = ["x", *(f'"[{row}]"' for row in rows)] if as_list else [",".join(f"x{i}" for i in range(7000)), *rows]
    arrays = read_arrays(Source("wide.csv", "\n".join(lines).encode()))
    np.testing.assert_array_equal(np.column_stack(list(arrays.values())), values)


def test_a_local_path_is_the_way_in_for_a_larger_file(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2000)
    np.save(path := tmp_path / "logits.npy", np.ones(1000))
    with pytest.raises(TooLargeError, match="Give its path"):
        Source(path.name, path.read_bytes())
    assert read_arrays(Source.at(path))["array"].sum() == 1000


def test_pickled_arrays_are_refused_unread(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    np.savez(tmp_path / "objects.npz", logits=np.array([Touch()]))
    with pytest.raises(UnsupportedError, match="Python objects"):
        read_arrays(Source.at(tmp_path / "objects.npz"))
    assert not (tmp_path / "touched").exists()
