"""Short hashes by which nodes, graphs and feature columns are known again after their dataset has changed.

Checkpoints store them in place of ids and features, so the arithmetic here must never change.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bridge.core import Dataset

_BLOCK_CELLS = 2**22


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
