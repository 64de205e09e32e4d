"""Read Parquet and JSON, whose values carry their own types, into named columns."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bridge.core import DamagedError
from bridge.io.cells import MAX_EXACT, typed, typed_dictionary
from bridge.io.formats import UNNAMED
from bridge.io.headers import distinctly_named
from bridge.io.source import TEXT_CELL_BYTES, Source
from bridge.io.text_lines import text_of

_VALUE_BYTES = {"BOOLEAN": 4, "INT32": 4, "FLOAT": 4, "INT64": 8, "DOUBLE": 8}
_MANY_ROWS = 100_000
_SPACE = re.compile(r"\s*")


def read_parquet(source: Source) -> dict[str, np.ndarray]:
    with source.parsing("a Parquet file"):
        columns = _arrow_columns(_parquet_table(source), source)
    pa.default_memory_pool().release_unused()  # Arrow would keep what it has freed, where NumPy cannot use it
    return columns


def _arrow_columns(table: pa.Table, source: Source) -> dict[str, np.ndarray]:
    if not table.num_rows:
        raise source.empty()
    index_name = "level_0" if "index" in table.column_names else "index"
    names = [index_name if name == "__index_level_0__" else name for name in table.column_names]
    columns = dict(_arrays(distinctly_named(names, table.columns, source.name).items(), source))
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        # pandas keeps an evenly spaced index only as a description, which outlives a later filter
        if isinstance(index, dict) and len(range(index["start"], index["stop"], index["step"])) == table.num_rows:
            columns.setdefault(index["name"] or index_name, np.arange(index["start"], index["stop"], index["step"]))
    return columns


def _parquet_table(source: Source) -> pa.Table:
    import pyarrow.parquet

    with source.open() as stream:
        about = pyarrow.parquet.read_metadata(stream)
        source.check_width(about.num_columns)
        source.check_length(about.num_rows)
        groups = [about.row_group(i) for i in range(about.num_row_groups)]
        chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
        sizes = [_VALUE_BYTES.get(chunk.physical_type, TEXT_CELL_BYTES) * chunk.num_values for chunk in chunks]
        source.check_unpacked(sum(map(max, sizes, (chunk.total_uncompressed_size for chunk in chunks))))
        # Text stays a dictionary until it is measured, since one long word can be repeated in every row.
        texts = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
        if source.is_local:  # an upload's pages may not be in the order that the shortcut relies on
            texts -= _short_and_varied(pyarrow.parquet.ParquetFile(stream, read_dictionary=list(texts)), texts)
        table = pyarrow.parquet.ParquetFile(stream, read_dictionary=list(texts)).read()
    source.check_unpacked(sum(_text_bytes(chunk) for column in table.columns for chunk in column.chunks))
    return table


def _short_and_varied(file: Any, texts: set[str]) -> set[str]:
    """Find columns such as ids, which are slow to make a dictionary of. Their repeated words, if any, are short.

    The first row of a group brings the whole dictionary that the file has for it.
    """
    about, found = file.metadata, set()
    groups = [about.row_group(i) for i in range(about.num_row_groups)]
    for place in range(about.num_columns):
        chunks = [group.column(place) for group in groups]
        n_bytes = sum(chunk.total_uncompressed_size for chunk in chunks)
        is_varied = about.num_rows > _MANY_ROWS and n_bytes > 4 * about.num_rows
        if is_varied and (name := chunks[0].path_in_schema) in texts and name in file.schema_arrow.names:
            firsts = [next(file.iter_batches(1, [i], [name]))[0] for i, group in enumerate(groups) if group.num_rows]
            words = [first.dictionary for first in firsts if pa.types.is_dictionary(first.type)]
            longest = max((pc.max(pc.binary_length(some)).as_py() or 0 for some in words), default=0)
            if len(words) == len(firsts) and longest * about.num_rows <= 8 * n_bytes:
                found.add(name)
    return found


def _text_bytes(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type) and not _is_numeric(values.type.value_type):
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
    if pa.types.is_struct(values.type):
        return sum(map(_text_bytes, values.flatten()))
    return _text_bytes(values.values) if pa.types.is_nested(values.type) else 0


def read_json(source: Source) -> dict[str, np.ndarray]:
    """Read JSON Lines, one list of records or of rows, or one object of named lists."""
    text = text_of(source)
    with source.parsing("JSON or JSON Lines"):
        documents = list(_documents(text, source.name))
        whole = documents[0] if len(documents) == 1 else documents
        if not whole:
            raise source.empty()
        return record_columns(whole, source)


def record_columns(records: Any, source: Source) -> dict[str, np.ndarray]:
    """Turn a list of dicts, or a dict of lists, into typed columns."""
    lists = list(_named_lists(records, source))
    source.check_width(len(lists))
    return dict(_arrays(((name, _column(cells)) for name, cells in lists), source))


def _documents(text: str, file_name: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise DamagedError(
                f"{file_name} is damaged or truncated: line {error.lineno:,} is not JSON ({error.msg}).", "Correct it."
            ) from None
        yield document


def _named_lists(node: Any, source: Source, prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    if isinstance(node, dict):
        for name, child in node.items():
            yield from _named_lists(child, source, f"{prefix}{name}.")
    elif isinstance(node, list) and node and all(isinstance(record, dict) for record in node):
        names = dict.fromkeys(name for record in node for name in record)
        source.check_width(len(names))
        source.check_unpacked(TEXT_CELL_BYTES * len(names) * len(node))
        for name in names:
            cells = [record.get(name) for record in node]
            if any(isinstance(cell, dict) for cell in cells):
                yield from _named_lists([cell or {} for cell in cells], source, f"{prefix}{name}.")
            else:
                yield f"{prefix}{name}", cells
    elif isinstance(node, list):
        yield prefix[:-1] or UNNAMED, node


def _column(cells: list[Any]) -> pa.ChunkedArray:
    try:
        return pa.chunked_array([pa.array(cells)])
    except (pa.ArrowException, OverflowError):  # mixed types, such as 3 and "3", are read as a text file's would be
        return pa.chunked_array([["" if cell is None else str(cell) for cell in cells]])


def _arrays(columns: Iterable[tuple[str, pa.ChunkedArray]], source: Source) -> Iterator[tuple[str, np.ndarray]]:
    """Convert typed columns. Lists become (n, k), and records one array for each field."""
    for name, column in columns:
        if isinstance(column.type, pa.BaseExtensionType):
            column = pa.chunked_array([chunk.storage for chunk in column.chunks])
        if pa.types.is_struct(column.type):
            names = [f"{name}.{field.name}" for field in column.type]
            yield from _arrays(zip(names, column.flatten(), strict=True), source)
        elif pa.types.is_nested(column.type):
            if pa.types.is_map(column.type) or (values := _matrix(column, source)) is None:
                values = np.array([str(cell) for cell in column.to_pylist()], dtype=np.dtypes.StringDType())
            yield name, values
        elif _fits_numpy(column):
            yield name, column.to_numpy()
        elif (values := _of_few_words(column)) is not None:
            yield name, values
        else:
            yield name, typed(pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null("")))


def _of_few_words(column: pa.ChunkedArray) -> np.ndarray | None:
    """Type a long column of types or splits by its dictionary, without spelling out each cell first."""
    if not pa.types.is_dictionary(column.type) or len(column) <= _MANY_ROWS:
        return None
    if sum(len(chunk.dictionary) for chunk in column.chunks) > len(column) / 100:
        return None
    encoded = column.cast(pa.dictionary(pa.int32(), column.type.value_type)).unify_dictionaries().combine_chunks()
    words = pa.concat_arrays([encoded.dictionary.cast(pa.string()), pa.array([""])])
    codes = encoded.indices.fill_null(len(words) - 1).to_numpy()
    is_used = np.bincount(codes, minlength=len(words)) > 0  # a category that no row has must not decide the type
    return typed_dictionary(pc.utf8_trim_whitespace(words.filter(is_used).fill_null("")), (is_used.cumsum() - 1)[codes])


def _matrix(column: pa.ChunkedArray, source: Source) -> np.ndarray | None:
    """Stack lists of equal length, with NaN for a missing one."""
    lengths, flat = pc.list_value_length(column).fill_null(0).to_numpy(), pc.list_flatten(column)
    width, given = int(lengths.max()), lengths > 0
    if not width or (lengths[given] != width).any() or pa.types.is_struct(flat.type):
        return None
    values = dict(_arrays([("", flat)], source))[""]
    values = values.reshape(-1, width, *values.shape[1:])
    if given.all() or values.dtype.kind == "T":
        return values if given.all() else None
    source.check_unpacked(8 * len(column) * values[0].size)
    matrix = np.full((len(column), *values.shape[1:]), np.nan)
    matrix[given] = values
    return matrix


def _fits_numpy(column: pa.ChunkedArray) -> bool:
    """NumPy has no blank boolean, and holds whole numbers with blanks as floats."""
    if pa.types.is_integer(column.type) and column.null_count:
        return all(abs(end or 0) < MAX_EXACT for end in pc.min_max(column).as_py().values())
    return _is_numeric(column.type) or (pa.types.is_boolean(column.type) and not column.null_count)


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))
