"""Read Cora, CiteSeer and PubMed from their Python 2 pickles."""

import collections
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from bridge.core import Dataset, EdgeTable, Graph, NodeTable
from bridge.core.graph import mirrored
from bridge.core.targets import class_targets, number_names
from bridge.io.source import Source

PARTS = ("x", "y", "tx", "ty", "allx", "ally", "graph", "test.index")
N_VAL = 500


class _SparseRows:
    """Receives the attributes of a pickled SciPy csr_matrix."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    _shape: tuple[int, int]

    def dense(self) -> np.ndarray:
        matrix = np.zeros(self._shape, dtype=np.float32)
        np.add.at(matrix, (np.repeat(np.arange(self._shape[0]), np.diff(self.indptr)), self.indices), self.data)
        return matrix


_ALLOWED = {
    ("scipy.sparse.csr", "csr_matrix"): _SparseRows,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("collections", "defaultdict"): collections.defaultdict,
    ("__builtin__", "list"): list,
}


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed")
        return _ALLOWED[module, name]


def unpickle(path: Path) -> Any:
    source = Source.at(path)
    with source.parsing("a Planetoid file"), source.open() as stream:
        return _RestrictedUnpickler(stream, encoding="latin1").load()


def read_planetoid(name: str, paths: list[Path]) -> Dataset:
    """Give the node order, labels and split of DGL and PyG, with the features as stored."""
    _, y, tx, ty, allx, ally, neighbours = map(unpickle, paths[:-1])
    with Source.at(paths[-1]).parsing("the list of Planetoid's test nodes"):
        test = np.array(paths[-1].read_text().split(), dtype=np.int64).reshape(len(ty))
    # CiteSeer's list skips 15 ids, which both libraries give zero features and class 0.
    n_nodes = int(test.max()) + 1
    features, labels = np.zeros((n_nodes, allx._shape[1]), dtype=np.float32), np.zeros(n_nodes, dtype=np.int64)
    features[: len(ally)], labels[: len(ally)] = allx.dense(), ally.argmax(axis=1)
    features[test], labels[test] = tx.dense(), ty.argmax(axis=1)
    pairs = np.unique([(node, other) for node, others in neighbours.items() for other in others], axis=0)
    split = {"train": np.arange(len(y)), "val": np.arange(len(y), len(y) + N_VAL), "test": np.sort(test)}
    edges = mirrored(pairs.T.astype(np.int64), n_nodes)[0]
    graph = Graph.of(NodeTable(np.arange(n_nodes), features), EdgeTable(edges))
    return Dataset(name, graph, class_targets(labels, number_names(y.shape[1])), (split,), pyg_drops_loops=True)
