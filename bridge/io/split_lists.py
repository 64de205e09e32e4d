"""Tell whether lists such as test_idx hold ids or row numbers, where the nodes have ids of their own."""

from collections.abc import Sequence

import numpy as np

from bridge.core import AmbiguousError, Dataset, MismatchError, Parts, some
from bridge.core.ids import positions
from bridge.core.validation import as_column
from bridge.io import aliases
from bridge.io.columns import Table
from bridge.io.splits import looks_like_mask, read_splits, split_named

_OF_IDS = {"id", "ids", "nid", "nids", "node", "nodes"}


def listed_by(
    table: Table, names: Sequence[str], ids: np.ndarray, dataset: Dataset | None, *, are_stated: bool = True
) -> np.ndarray:
    """Return what the lists among these splits call each row: its id, or its number.

    Unless `are_stated`, the lists come with rows that have no ids, and hold numbers unless their names speak of ids.
    """
    rows = np.arange(len(ids))
    lists = lists_in(table, names)
    say_ids = all(aliases.words_in(name) & _OF_IDS for name in lists)
    if not lists or not (are_stated or say_ids) or np.array_equal(ids, rows):
        return ids if are_stated else rows
    as_ids, as_rows = (_versions(table, lists, addresses) for addresses in (ids, rows))
    if not as_ids:
        return ids if are_stated else rows
    if not as_rows or all(map(_are_within, as_ids, as_rows)):
        return ids
    by_ids, by_rows = (_is_of_dataset(versions, ids, dataset) for versions in (as_ids, as_rows))
    if by_ids != by_rows:
        return ids if by_ids else rows
    if say_ids and are_stated:
        return ids
    hint = f"For ids, use names such as {split_named(lists[-1])}_ids. For row numbers, save masks instead."
    message = f"{some(map(repr, lists))} could list the nodes' ids, or row numbers."
    raise AmbiguousError(message, hint if are_stated else "Save masks instead.")


def listed_in_graph(table: Table, names: Sequence[str], ids: np.ndarray, addresses: np.ndarray) -> np.ndarray:
    """A graph's lists call the nodes as its edges do, which is by `addresses`, unless their names say otherwise."""
    are_stated = np.array_equal(ids, addresses)
    if are_stated and not any(aliases.words_in(name) & aliases.INDEX_WORDS for name in names):
        return ids
    return listed_by(table, names, ids, None, are_stated=are_stated)


def lists_in(table: Table, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in names if not looks_like_mask(as_column(table[name])))


def _versions(table: Table, lists: tuple[str, ...], addresses: np.ndarray) -> list[Parts]:
    try:
        return read_splits(table, lists, None, addresses, {}).versions
    except MismatchError:
        return []


def _are_within(parts: Parts, others: Parts) -> bool:
    return all(name in others and np.isin(rows, others[name]).all() for name, rows in parts.items())


def _is_of_dataset(versions: list[Parts], ids: np.ndarray, dataset: Dataset | None) -> bool:
    if dataset is None:
        return False
    nodes = positions(ids, dataset.ids)
    parts = {name: nodes[rows] for name, rows in versions[0].items()}
    return any(_are_within(parts, known) for known in dataset.splits)
