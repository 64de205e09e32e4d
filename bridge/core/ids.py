"""Match node ids to rows."""

from collections.abc import Iterator, Mapping
from itertools import chain, repeat

import numpy as np

from bridge.core.errors import AmbiguousError, InputError, MismatchError
from bridge.core.text import counted, some
from bridge.core.validation import as_column, is_whole

_BLOCK = 2**14
_FEW = 8


def checked_ids(ids: np.ndarray, column: str, noun: str = "node") -> np.ndarray:
    """Return ids as integers or text, with none missing or repeated."""
    ids = plain_ids(ids, column)
    if _has_repeats(ids):
        values, repeats = np.unique(ids, return_counts=True)
        repeated = values[repeats > 1]
        raise InputError(
            f"{column!r} lists {counted(len(repeated), noun)} more than once: {some(repeated)}.",
            f"Keep one row for each {noun}; if the file holds several runs or epochs, save each on its own.",
        )
    return ids


def _has_repeats(ids: np.ndarray) -> bool:
    if ids.dtype.kind == "T":
        return len(set(ids.tolist())) < len(ids)
    ordered = np.sort(ids)
    return bool((ordered[1:] == ordered[:-1]).any())


def plain_ids(ids: np.ndarray, column: str) -> np.ndarray:
    ids = as_column(ids)
    is_text = ids.dtype.kind == "T"
    if ids.ndim != 1 or ((ids == "").any() if is_text else not is_whole(ids)):
        is_bad = ids == "" if is_text else ~np.isfinite(ids) | (ids != np.round(ids))
        where = f" (the first is in row {is_bad.argmax() + 1:,} of the data)" if ids.ndim == 1 and is_bad.any() else ""
        raise InputError(f"{column!r} has empty or fractional ids{where}.", "Give each row one whole number or name.")
    return ids if is_text else ids.astype(np.int64, copy=False)


def positions(wanted: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return the position of each wanted id among the known ones, or -1.

    >>> positions(np.array([30, 7, 10]), np.array([10, 20, 30])).tolist()
    [2, -1, 0]
    """
    if not known.size:
        return np.full(len(wanted), -1)
    if {wanted.dtype.kind, known.dtype.kind} == {"T", "i"}:  # one file may have lost the zeros of 007
        numbers = [_as_numbers(ids) for ids in (wanted, known)]
        wanted, known = (wanted, known) if _has_repeats(numbers[1]) else numbers
    if "T" in (wanted.dtype.kind, known.dtype.kind):
        place = {word: i for i, word in enumerate(_words(known))}
        return np.fromiter(map(place.get, _words(wanted), repeat(-1)), np.int64, len(wanted))
    if wanted.dtype.kind == known.dtype.kind == "i" and known.min() >= 0 and known.max() < 4 * len(known) + len(wanted):
        table = np.full(int(known.max()) + 3, -1)  # its first and last cells answer for all that lie outside
        table[1:][known] = np.arange(len(known))
        return table.take(np.add(wanted, 1, dtype=np.int64), mode="clip")
    order = np.argsort(known, kind="stable")
    found = order[np.searchsorted(known[order], wanted).clip(max=len(known) - 1)]
    return np.where(known[found] == wanted, found, -1)


def is_among(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    """As np.isin, which takes several times as long."""
    if not len(sorted_keys):
        return np.zeros(len(keys), dtype=bool)
    return sorted_keys.take(np.searchsorted(sorted_keys, keys), mode="clip") == keys


def _as_numbers(ids: np.ndarray) -> np.ndarray:
    are_digits = ids.dtype.kind == "T" and np.strings.isdecimal(ids).all() and (np.strings.str_len(ids) <= 18).all()
    return ids.astype(np.int64) if are_digits else ids


def coded(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted distinct values of (n,), and each one's place among them. np.unique would sort every text.

    >>> [part.tolist() for part in coded(np.array(["val", "test", "val"], dtype=np.dtypes.StringDType()))]
    [['test', 'val'], [1, 0, 1]]
    """
    if len(distinct := np.unique(values[:_BLOCK])) <= _FEW:
        codes = np.full(len(values), -1, dtype=np.int8)
        for i, value in enumerate(distinct):
            np.putmask(codes, values == np.array(value, values.dtype), i)
        if codes.min(initial=0) >= 0:
            return distinct, codes.astype(np.int64)
    if values.dtype.kind != "T":
        return np.unique(values, return_inverse=True)
    distinct = np.array(sorted(set(_words(values))), dtype=values.dtype)
    return distinct, positions(values, distinct)


def _words(values: np.ndarray) -> Iterator[str]:
    """Convert a block at a time, since Python's strings take several times the memory."""
    words = chain.from_iterable(values[start : start + _BLOCK].tolist() for start in range(0, len(values), _BLOCK))
    return words if values.dtype.kind == "T" else map(str, words)


def rows_of(wanted: np.ndarray, known: np.ndarray, what: str, where: str) -> np.ndarray:
    """As `positions`, but refuse ids that are not known."""
    rows = positions(wanted, known)
    if len(unknown := np.unique(wanted[rows < 0])):
        from_one = wanted.dtype.kind == known.dtype.kind == "i" and unknown.tolist() == [len(known)]
        hint = "They seem to count from 1: subtract 1." if from_one else "Check that both belong to the same graph."
        raise MismatchError(
            f"{what} names {counted(len(unknown), 'node')} that {where} lacks ({some(unknown, 3)}); its ids are such "
            f"as {some(known[:3])}.",
            hint,
        )
    return rows


def check_no_unused_ids(columns: Mapping[str, np.ndarray], known: np.ndarray, file_name: str) -> None:
    """Before rows are matched by position, refuse a column that lists the same nodes in another order."""
    for name, values in columns.items():
        if values.shape == known.shape and len(known) > 2 and (values.dtype.kind == "T" or is_whole(values)):
            rows = positions(values if values.dtype.kind == "T" else values.astype(np.int64), known)
            if np.array_equal(np.sort(rows), np.arange(len(rows))) and (np.diff(rows) != 1).any():
                raise AmbiguousError(
                    f"In {file_name}, {name!r} lists every node, in another order than the graph's.",
                    "Name it node_id; for scores, you can also choose it or none as the ids.",
                    options=["--ids"],
                )


def edge_rows(edges: np.ndarray, ids: np.ndarray, name: str) -> np.ndarray:
    """Return (2, m) rows from (2, m) or (m, 2) ids."""
    if edges.ndim != 2 or 2 not in edges.shape:
        raise InputError(f"{name!r} has shape {edges.shape}.", "Save edges as (2, edges) or (edges, 2) node ids.")
    edges = edges if lists_by_column(edges, name) else edges.T
    return rows_of(plain_ids(edges.ravel(), name), ids, repr(name), "the list of nodes").reshape(2, -1)


def nodes_named(edges: np.ndarray, pairs: np.ndarray, name: str) -> np.ndarray:
    """Return the ids of all the nodes that the edges or the pairs name."""
    return coded(np.concatenate(alike([plain_ids(edges.ravel(), name), pairs.ravel()])))[0]


def alike(id_arrays: list[np.ndarray]) -> list[np.ndarray]:
    """Make all of them text if one is, so that they can be joined."""
    has_text = any(ids.dtype.kind == "T" for ids in id_arrays)
    return [ids.astype(np.dtypes.StringDType()) for ids in id_arrays] if has_text else id_arrays


def lists_by_column(edges: np.ndarray, name: str) -> bool:
    """Tell (2, m), as PyG stores edges, from (m, 2). Only the name can tell for exactly two edges."""
    return edges.shape[0] == 2 and (edges.shape[1] != 2 or "index" in name.lower())
