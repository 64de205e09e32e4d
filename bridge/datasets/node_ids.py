"""Tell which column of a table names the nodes, and find the nodes that edges name."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from bridge.core import AmbiguousError, Dataset, MismatchError, some
from bridge.core.ids import alike, coded, plain_ids, positions, rows_of
from bridge.io import aliases
from bridge.io.columns import Table
from bridge.io.schema import find_ids, never_repeats

if TYPE_CHECKING:
    import pyarrow as pa

_SAMPLE, _BLOCK, _MANY = 2000, 2**14, 2**18
_MOST_TEXTS, _MOST_WORDS = 10, 6
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], dtype=np.uint64)  # large and odd


def rows_named(named: np.ndarray, ids: np.ndarray, column: str) -> np.ndarray:
    """As `rows_of`, for the ends of edges. Among millions, Arrow's hash table is several times faster."""
    named = plain_ids(named, column)
    is_scattered = ids.dtype.kind == "T" or ids.max(initial=0) > 4 * len(ids) + len(named)
    if len(named) > _MANY and named.dtype.kind == ids.dtype.kind and is_scattered:
        import pyarrow.compute as pc

        if not (rows := pc.index_in(*map(_in_arrow, _as_keys(named, ids)))).null_count:
            return rows.to_numpy()
    return rows_however_spelled(named, ids, repr(column), "the list of nodes")


def rows_however_spelled(named: np.ndarray, ids: np.ndarray, what: str, where: str) -> np.ndarray:
    """As `rows_of`. Two programs may write one name with other code points, as macOS does its accents."""
    try:
        return rows_of(named, ids, what, where)
    except MismatchError:
        if not named.dtype.kind == ids.dtype.kind == "T" or not never_repeats(plain := normalised(ids)):
            raise
        names, codes = coded(named)
        return rows_of(normalised(names), plain, what, where)[codes]


def check_name_one_node(rows: np.ndarray, ids: np.ndarray, what: str) -> None:
    """Refuse rows that were found by an id which nodes of several types share."""
    if never_repeats(ids):
        return
    codes = coded(ids)[1]
    if len(shared := rows[np.bincount(codes)[codes[rows]] > 1]):
        message = f"{what} names ids that several nodes have ({some(ids[shared], 3)})."
        raise AmbiguousError(message, "Give what it holds as columns of the table of nodes.")


def normalised(names: np.ndarray) -> np.ndarray:
    return np.array([unicodedata.normalize("NFKC", name) for name in names.tolist()], dtype=names.dtype)


def _as_keys(named: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Short ASCII names are looked up in half the time by a 64-bit hash, if that tells all the ids apart."""
    if ids.dtype.kind == "T" and (n_words := int(np.strings.str_len(ids).max()) // 8 + 1) <= _MOST_WORDS:
        with suppress(UnicodeError):
            if len(np.unique(keys := _hashed(ids, n_words))) == len(ids):
                return _hashed(named, n_words), keys
    return named, ids


def _hashed(names: np.ndarray, n_words: int) -> np.ndarray:
    """Mix in eight bytes at a time. There is room for one more than any id has, so a longer name stays different."""
    keys = np.zeros(len(names), dtype=np.uint64)
    for start in range(0, len(names), _BLOCK):
        block = keys[start : start + _BLOCK]
        for word in names[start : start + _BLOCK].astype(f"S{8 * n_words}").view(np.uint64).reshape(-1, n_words).T:
            block ^= word
            for factor in _MIXERS:
                block *= factor
                block ^= block >> 32
    return keys


def _in_arrow(values: np.ndarray) -> "pa.ChunkedArray":
    import pyarrow as pa

    if values.dtype.kind != "T":
        return pa.chunked_array([values])
    blocks = (values[start : start + _BLOCK].tolist() for start in range(0, len(values), _BLOCK))
    return pa.chunked_array([pa.array(block, pa.string()) for block in blocks], pa.string())


def distinct(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Return the sorted ids that any of the columns holds."""
    return coded(np.concatenate(alike([_without_repeats(column) for column in columns])))[0]


def _without_repeats(values: np.ndarray) -> np.ndarray:
    if len(values) <= _MANY:
        return values
    return np.array(_in_arrow(values).unique().to_numpy(zero_copy_only=False), dtype=values.dtype)


def sample_of(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Return the distinct ids among some evenly spaced rows, which is enough to tell what a column is."""
    rows = [column[:: len(column) // _SAMPLE + 1] for column in columns if column.ndim == 1]
    return distinct(rows) if rows else np.zeros(0, dtype=np.int64)


def fraction_listed(sample: np.ndarray, ids: np.ndarray) -> float:
    """Say how much of a sample a column lists.

    >>> fraction_listed(np.array([1, 2, 3, 4]), np.array([4, 9, 1, 1]))
    0.5
    """
    if ids.ndim != 1 or ids.dtype == bool or not len(sample):
        return 0.0
    found = positions(ids, sample)
    return len(np.unique(found[found >= 0])) / len(sample)


def possible_ids(table: Table) -> dict[str, np.ndarray]:
    """Under an unusual name, the ids of a node table are one of its first two columns, or one of text."""
    texts = [name for name, values in table.items() if values.dtype.kind == "T"][:_MOST_TEXTS]
    names = [*list(table)[:2], *texts, *filter(aliases.IDS.matches, table)]
    names = [name for name in names if not aliases.FEATURE_COLUMN.fullmatch(aliases.key(name))]
    return {name: table[name] for name in names if never_repeats(table[name])}


def id_column(table: Table, named_by_edges: np.ndarray) -> str | None:
    """Take the column of a usual name, unless the edges name the nodes as another column does."""
    if len(usuals := list(filter(aliases.IDS.matches, table))) > 1:
        fitting = [name for name in usuals if fraction_listed(named_by_edges, table[name]) == 1]
        if len(fitting) == 1 and never_repeats(table[fitting[0]]):
            return fitting[0]
    usual = find_ids(table)
    others = [name for name in table if name != usual and aliases.SECOND_ID.fullmatch(aliases.key(name))]
    if not len(named_by_edges) or (usual and not others and next(iter(table)) == usual):
        return usual
    coverage = fraction_listed(named_by_edges, table[usual]) if usual else 0
    if coverage == 1:
        return usual
    firsts = list(possible_ids(table)) if coverage < 0.5 else []
    candidates = (name for name in (*firsts, *others) if never_repeats(table[name]))
    least = 0.5 if named_by_edges.dtype.kind == "T" and not usual else 1  # names cannot be row numbers
    return next((name for name in candidates if fraction_listed(named_by_edges, table[name]) >= least), usual)


def has_two_orders(dataset: Dataset) -> bool:
    """Where edges name nodes by numbers with no gap, a script may index by those, however the files list them."""
    ids, has_ends = dataset.ids, any("sources" in table.columns.values() for table in dataset.tables)
    return bool(has_ends and ids.dtype.kind == "i" and np.ptp(ids) + 1 == len(ids) and (np.diff(ids) < 0).any())
