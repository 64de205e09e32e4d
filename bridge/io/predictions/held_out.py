"""Read outputs that were saved for one split alone, beside the indices or the mask of its nodes."""

from collections.abc import Sequence

import numpy as np

from bridge.core import AmbiguousError, Dataset, some
from bridge.core.ids import plain_ids, positions, rows_of
from bridge.core.validation import as_column, is_whole
from bridge.io import aliases
from bridge.io.columns import Table, is_binary, without
from bridge.io.predictions.score_columns import score_name
from bridge.io.splits import looks_like_mask, split_named

_OF_IDS = {"id", "ids", "nid", "nids"}


def of_one_split(arrays: Table, dataset: Dataset | None) -> tuple[Table, list[str], str] | None:
    """Return a table with ids and a split, the arrays that have no place in it, and the one that listed its nodes.

    Return None unless the scores have a row for just the nodes of one split.

    >>> arrays = {"logits": np.zeros((2, 3)), "test_idx": np.array([3, 1]), "y": np.array([5, 6, 7, 8])}
    >>> table = of_one_split(arrays, None)[0]
    >>> table["node_id"].tolist(), table["y"].tolist()
    ([3, 1], [8, 6])
    """
    n_nodes = dataset.n_nodes if dataset else None
    listed = {name: _nodes_in(as_column(values)) for name, values in arrays.items() if split_named(name)}
    lengths = {len(values) for name, values in arrays.items() if _are_scores(name)}
    if not listed or len(lengths) != 1 or (n_rows := lengths.pop()) == n_nodes:
        return None
    rest = without(arrays, *listed)
    if any(_names_rows(name, values, n_rows) for name, values in rest.items()):
        return None
    fitting = {name: nodes for name, nodes in listed.items() if nodes is not None and len(nodes) == n_rows}
    named = {split for name in filter(_are_scores, rest) for split in _splits_in(name)}
    fitting = {name: nodes for name, nodes in fitting.items() if not named or split_named(name) in named}
    if not fitting or any(_is_of_these_rows(name, arrays, n_rows, n_nodes) for name in fitting):
        return None
    if len({split_named(name) for name in fitting}) > 1:
        raise AmbiguousError(
            f"The scores have {n_rows:,} rows, and each of {some(fitting)} has as many nodes.",
            "Name the scores after their split, as test_logits, or keep only its nodes.",
        )
    name, nodes = next(iter(fitting.items()))
    ids, rows = _ids_and_rows(name, nodes, arrays, dataset)
    own = _of_split(rest, split_named(name))
    table = {}
    for other, values in own.items():
        if aliases.CLASS_NAMES.matches(other) or (len(values) == n_rows and not aliases.EDGES.matches(other)):
            table[_without_split(other)] = values
        elif aliases.LABELS.matches(other) and rows.dtype.kind != "T" and len(values) > rows.max():
            table.setdefault(other, values[rows])  # those of the whole graph
    unused = [other for other in without(arrays, name) if other not in own or _without_split(other) not in table]
    table |= {"node_id": ids, "split": np.full(n_rows, split_named(name), np.dtypes.StringDType())}
    return table, unused, name


def _of_split(arrays: Table, split: str | None) -> Table:
    """Leave out y_val, though val may be as long as test, and a plain y where y_test has that length too."""
    kept = {name: values for name, values in arrays.items() if _splits_in(name) <= {split}}
    lengths = {_without_split(name): len(values) for name, values in kept.items() if _splits_in(name)}
    return {name: values for name, values in kept.items() if lengths.get(name) != len(values)}


def _ids_and_rows(
    name: str, nodes: np.ndarray, arrays: Table, dataset: Dataset | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids of a split's nodes, and their rows in the arrays of the whole graph. A mask marks rows."""
    whole = [other for other, values in arrays.items() if as_column(values).ndim == 1 and len(values) > len(nodes)]
    if id_name := aliases.IDS.find(other for other in whole if not _splits_in(other)):
        node_ids, owner, known = plain_ids(arrays[id_name], id_name), repr(id_name), []
    elif dataset and not dataset.is_graph_set:
        node_ids, owner = dataset.ids, dataset.name
        known = [parts[split] for parts in dataset.splits for split in parts if split == split_named(name)]
    else:
        return nodes, nodes
    if looks_like_mask(marks := as_column(arrays[name])):
        return node_ids[nodes] if len(node_ids) == len(marks) else nodes, nodes
    rows = positions(nodes, node_ids)
    could_be_rows = nodes.dtype.kind != "T" and nodes.min() >= 0 and nodes.max() < len(node_ids)
    if could_be_rows and not aliases.words_in(name) & _OF_IDS and (rows != nodes).any():
        as_rows, as_ids = (any(np.array_equal(np.sort(found), part) for part in known) for found in (nodes, rows))
        if (rows < 0).any() or (as_rows and not as_ids):
            return node_ids[nodes], nodes
        if as_rows == as_ids:
            raise AmbiguousError(
                f"{name!r} could list the ids in {owner}, or row numbers.",
                f"For ids, name it {split_named(name)}_ids. For row numbers, list the ids of those rows instead.",
            )
    return nodes, rows_of(nodes, node_ids, repr(name), owner)


def _names_rows(name: str, values: np.ndarray, n_rows: int) -> bool:
    are_ids = any(names.matches(name) for names in (aliases.IDS, aliases.GRAPH_IDS, aliases.FIRST_END, aliases.PAIRS))
    return are_ids and n_rows in values.shape


def _is_of_these_rows(name: str, arrays: Table, n_rows: int, n_nodes: int | None) -> bool:
    """Know a mask of the scores' own rows, a list of them all, and a table's column such as val, for a value."""
    if len(values := arrays[name]) != n_rows:
        return False
    is_table = all(other.shape == (n_rows,) for other in arrays.values())
    if is_binary(values) or (is_table and aliases.key(name) in aliases.SPLIT_WORDS):
        return True
    is_whole_graph = n_nodes is None and all(len(other) <= n_rows for other in arrays.values())
    return bool(is_whole_graph and values.dtype.kind != "T" and values.max() < n_rows)


def _nodes_in(values: np.ndarray) -> np.ndarray | None:
    """Read a mask, or a list of distinct nodes."""
    if values.ndim != 1 or not (values.dtype.kind in "bT" or is_whole(values)):
        return None
    if looks_like_mask(values):
        return np.flatnonzero(values)
    if len(np.unique(values)) < len(values):
        return None
    return values if values.dtype.kind == "T" else values.astype(np.int64)


def _are_scores(name: str) -> bool:
    return bool(score_name(_without_split(name))[0]) and not aliases.CLASS_NAMES.matches(name)


def _splits_in(name: str) -> set[str]:
    return set(filter(None, map(split_named, aliases.words_in(name))))


def _without_split(name: str) -> str:
    words = aliases.key(name).split("_")
    rest = [word for word in words if not split_named(word)]
    return "_".join(rest) if 0 < len(rest) < len(words) else name


def check_same_split(scores: Sequence[str], labels: Sequence[str]) -> None:
    """Val and test are often of one size, so val_logits would fit y_test."""
    of_scores, of_labels = (set().union(*map(_splits_in, names)) for names in (scores, labels))
    if of_scores and of_labels and not of_scores & of_labels:
        message = (
            f"By their names, the scores ({some(scores)}) and the labels ({some(labels)}) are of different splits."
        )
        raise AmbiguousError(
            message, "Save both for one split. If they do belong together, choose the labels.", options=["--labels"]
        )
