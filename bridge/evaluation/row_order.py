"""Refuse a file whose rows may belong to other nodes of a graph than they seem to, if its ids are not row numbers."""

import numpy as np

from bridge.core import AmbiguousError, Dataset
from bridge.core.ids import coded
from bridge.datasets.node_ids import has_two_orders
from bridge.io import aliases
from bridge.io.predictions.reader import Outputs

_CLEAR = 6.0  # standard errors, which chance does not reach in any of a million pairs of columns
_SAMPLE = 5000


def check_rows_are_clear(outputs: Outputs, rows: np.ndarray, name: str, dataset: Dataset) -> None:
    """With no ids, rows may follow the sorted ids. With ids, those may be row numbers. Labels in both would show it."""
    if outputs.in_graph_order or (outputs.labels is not None and dataset.targets):
        return
    if outputs.ids is None:
        others, is_open = np.argsort(dataset.ids, kind="stable"), has_two_orders(dataset)
        message = f"{name} has no ids, so its rows could follow the ids of {dataset.name}, or its order of nodes."
        hint, options = "Add a node_id column or, if they follow its order, choose no ids.", ["--ids none"]
    elif outputs.id_column and outputs.ids.dtype.kind == "i":
        others = outputs.ids
        is_open = bool(aliases.words_in(outputs.id_column) & aliases.INDEX_WORDS)
        message = f"In {name}, {outputs.id_column!r} could hold row numbers, and not the ids of {dataset.name}."
        hint = "If they are ids, choose that column. Otherwise save the ids of those rows as node_id."
        options = [f"--ids {outputs.id_column}"]
    else:
        return
    differ = np.flatnonzero(rows != others)
    if not len(differ) or others.min() < 0 or others.max() >= dataset.n_nodes:
        return
    differ = differ[:: len(differ) // _SAMPLE + 1]
    own, other = (_fit(outputs, differ, dataset, nodes[differ]) for nodes in (rows, others))
    if other > max(_CLEAR, 2 * own) or (is_open and own <= max(_CLEAR, 2 * other)):
        raise AmbiguousError(message, hint, options=options)


def _fit(outputs: Outputs, rows: np.ndarray, dataset: Dataset, nodes: np.ndarray) -> float:
    """By how many standard errors some output goes with some target, however the classes are numbered."""
    if dataset.targets is None:
        return 0.0
    labelled = dataset.targets.labelled[nodes]
    values, truth = outputs.values[rows[labelled]], dataset.targets.values[nodes[labelled]]
    if not len(truth):
        return 0.0
    are_classes = outputs.kind == "classes" and truth.ndim == 1
    scores, truth = _standardised(values[:, 0] if are_classes else values), _standardised(truth)
    return float(np.abs(scores.T @ truth).max() / np.sqrt(len(truth)))


def _standardised(values: np.ndarray) -> np.ndarray:
    """Give each class a column, and each column ranks with a mean of 0 and a variance of 1."""
    if values.ndim == 1:
        distinct, codes = coded(values)
        values = codes[:, None] == np.arange(len(distinct))
    columns = zip(np.sort(values, axis=0).T, values.T, strict=True)
    ranks = np.column_stack([np.searchsorted(ordered, column) for ordered, column in columns])
    return (ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1e-9)
