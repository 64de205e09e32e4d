"""Know nodes, graphs and feature columns again, by short hashes, after their dataset has changed.

Checkpoints store the hashes in place of ids and features, so their arithmetic must never change.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bridge.core import UNLABELLED, Dataset
from bridge.core.ids import positions

_BLOCK_CELLS = 2**22
RELATED = 0.2  # Cohen's kappa, from which an agreement is no accident
NEARLY_ALL = 0.95
DISTINCTIVE = 0.9  # the share of items that their features alone tell from all others
ABSENT = -1


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """Each array has one int64 for each node of a graph, or for each graph of a set. 0 stands for nothing."""

    ids: np.ndarray
    features: np.ndarray
    neighbours: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset) -> "Fingerprints":
        ids, rows = id_hashes(dataset.ids), _row_hashes(dataset)
        if dataset.is_graph_set:
            shapes = _graph_hashes(dataset, np.ones(dataset.n_nodes, dtype=np.uint64))
            return cls(ids, _graph_hashes(dataset, rows).view(np.int64), shapes.view(np.int64))
        return cls(ids, rows.view(np.int64), _least_neighbour(dataset, ids))


def id_hashes(ids: np.ndarray) -> np.ndarray:
    """Hash ids by their text, since one new name turns a column of numbers into text."""
    hashes = b"".join(hashlib.blake2b(str(node).encode(), digest_size=8).digest() for node in ids.tolist())
    return np.frombuffer(hashes, dtype="<i8").astype(np.int64)


def column_hashes(dataset: Dataset, known_ids: np.ndarray | None = None) -> np.ndarray:
    """Hash each feature column, whatever the order of the rows. With `known_ids`, only those nodes count."""
    hashes = np.zeros(dataset.n_features, dtype=np.uint64)
    if dataset.is_graph_set:
        weights = _position_weights(dataset.n_nodes)
    else:
        ids = id_hashes(dataset.ids)
        weights = ids.view(np.uint64) | np.uint64(1)
        if known_ids is not None:
            weights[~np.isin(ids, known_ids)] = 0
    for rows, bits in _blocks(dataset):
        hashes += np.einsum("i,ij->j", weights[rows], bits)
    return hashes.view(np.int64)


def _row_hashes(dataset: Dataset) -> np.ndarray:
    hashes, weights = np.zeros(dataset.n_nodes, dtype=np.uint64), _position_weights(dataset.n_features)
    for rows, bits in _blocks(dataset):
        hashes[rows] = np.einsum("ij,j->i", bits, weights)
    return hashes


def _blocks(dataset: Dataset) -> Iterator[tuple[slice, np.ndarray]]:
    if dataset.features is None:
        return
    step = max(1, _BLOCK_CELLS // max(1, dataset.n_features))
    for start in range(0, dataset.n_nodes, step):
        rows = slice(start, start + step)
        values = np.add(dataset.features[rows], 0, dtype=np.float32, order="C")  # the sum turns -0.0 into 0.0
        yield rows, values.view(np.uint32).astype(np.uint64)


def _least_neighbour(dataset: Dataset, ids: np.ndarray) -> np.ndarray:
    """A MinHash: a node keeps it with a probability that is the Jaccard index of its old and new neighbours."""
    none = np.iinfo(np.int64).max
    least = np.full(dataset.n_nodes, none)
    for start in range(0, dataset.edges.index.shape[1], _BLOCK_CELLS):
        edges = dataset.edges.index[:, start : start + _BLOCK_CELLS]
        sources, targets = edges[:, edges[0] != edges[1]]
        np.minimum.at(least, sources, ids[targets])
        np.minimum.at(least, targets, ids[sources])
    return np.where(least == none, 0, least)


def _graph_hashes(graphs: Dataset, colours: np.ndarray) -> np.ndarray:
    """Two rounds of Weisfeiler-Leman colouring, summed over each graph."""
    for _ in range(2):
        heard = np.zeros_like(colours)
        np.add.at(heard, graphs.edges.index[1], _mixed(colours + np.uint64(1))[graphs.edges.index[0]])
        colours = _mixed(_mixed(heard) + colours + np.uint64(1))
    sums = np.zeros(graphs.n_graphs, dtype=np.uint64)
    np.add.at(sums, graphs.graph.graph_of_node, colours)
    return sums


def _position_weights(n: int) -> np.ndarray:
    return _mixed(np.arange(1, n + 1, dtype=np.uint64)) | np.uint64(1)


def _mixed(values: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return values ^ (values >> np.uint64(31))


@dataclass(frozen=True, eq=False)
class Identity:
    rows: np.ndarray  # where each earlier item is now, or ABSENT
    has_same_features: bool  # so many do that the columns must be the same

    @property
    def n_shared(self) -> int:
        return int((self.rows != ABSENT).sum())


def identify(before: Fingerprints, labels_before: np.ndarray, dataset: Dataset) -> Identity | None:
    """Return None where it cannot be told which items the two datasets share.

    Equal ids alone prove nothing: every file of arrays counts its nodes from 0, and counts them again if one is lost.
    """
    now = Fingerprints.of(dataset)
    by_id, by_features = positions(before.ids, now.ids), paired(before.features, now.features)
    features = _kappa(before.features, now.features, by_id)
    neighbours = _kappa(before.neighbours, now.neighbours, by_id)
    classes = _kappa(labels_before, dataset.labels, np.where(labels_before == UNLABELLED, ABSENT, by_id))
    ids_are_rows = dataset.ids.dtype.kind == "i" and bool((np.diff(dataset.ids) == 1).all())
    could_have_shifted = ids_are_rows and len(before.ids) != len(now.ids)
    # Two equal graphs can stand in for each other. Two nodes with equal features cannot.
    is_telling = np.full(len(by_id), True) if dataset.is_graph_set else _is_unique(before.features)
    are_distinctive = is_telling.mean() >= DISTINCTIVE
    is_telling &= by_features != ABSENT
    most_are_found = 2 * is_telling.sum() >= min(len(before.ids), len(now.ids))
    have_moved = are_distinctive and most_are_found and (by_features != by_id)[is_telling].mean() > 0.01
    if have_moved and (could_have_shifted or neighbours < NEARLY_ALL):
        return Identity(by_features, has_same_features=True)
    if max(features, neighbours) >= RELATED:
        is_sure = not could_have_shifted or max(features, neighbours, classes) >= NEARLY_ALL
        return Identity(by_id, has_same_features=features > 0.5) if is_sure else None
    shares_no_id = bool((by_id == ABSENT).all())
    if are_distinctive and (shares_no_id or (ids_are_rows and classes < 0.5)):
        return Identity(by_features, has_same_features=is_telling.mean() >= RELATED)
    if shares_no_id and not np.array_equal(np.sort(before.features), np.sort(now.features)):
        return Identity(by_id, has_same_features=False)
    return None


def paired(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Return where each value is now, or ABSENT. The k-th occurrence of a value is paired with its k-th.

    >>> paired(np.array([7, 5, 7, 7]), np.array([5, 7, 9, 7])).tolist()
    [1, 0, 3, -1]
    """
    order_before, order_now = np.argsort(before, kind="stable"), np.argsort(now, kind="stable")
    sorted_before, sorted_now = before[order_before], now[order_now]
    occurrence = np.arange(len(before)) - np.searchsorted(sorted_before, sorted_before)
    places = np.searchsorted(sorted_now, sorted_before) + occurrence
    is_found = places < np.searchsorted(sorted_now, sorted_before, side="right")
    rows = np.full(len(before), ABSENT)
    rows[order_before[is_found]] = order_now[places[is_found]]
    return rows


def _is_unique(values: np.ndarray) -> np.ndarray:
    _, group, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[group] == 1


def _kappa(before: np.ndarray, now: np.ndarray, rows: np.ndarray) -> float:
    """How far beyond chance the paired items agree: 1 if all do. Values that are all alike say nothing, and give 0."""
    theirs, ours = before[rows != ABSENT], now[rows[rows != ABSENT]]
    if not len(theirs):
        return 0.0
    pool = np.sort(now)
    chance = (np.searchsorted(pool, theirs, side="right") - np.searchsorted(pool, theirs)).mean() / len(pool)
    return float(((theirs == ours).mean() - chance) / (1 - chance)) if chance < NEARLY_ALL else 0.0
