"""What the graph says about each node. Edges are read as an undirected graph with no loops or repeats."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from bridge.core import UNLABELLED, InputError, Predictions
from bridge.metrics.confusion import ratio


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Compressed sparse rows: node i's sorted neighbours are `targets[starts[i] : starts[i + 1]]`."""

    starts: np.ndarray
    targets: np.ndarray

    @classmethod
    def from_edges(cls, edges: np.ndarray, n_nodes: int) -> "Neighbours":
        """Simplify (2, m) edges.

        >>> Neighbours.from_edges(np.array([[0, 1, 1, 2], [1, 0, 2, 2]]), 4).degree.tolist()
        [1, 2, 1, 0]
        """
        keys = np.minimum(*edges, dtype=np.int64)  # one number for each pair, worked on in place, since edges are many
        keys *= n_nodes
        keys += np.maximum(*edges)
        keys[edges[0] == edges[1]] = -1
        keys.sort()
        keys = keys[np.r_[keys[:1] >= 0, keys[1:] != keys[:-1]]]
        keys = np.tile(keys, 2)
        reverse = keys[len(keys) // 2 :]
        reverse[:] = reverse % n_nodes * n_nodes + reverse // n_nodes
        keys.sort()
        return cls(np.searchsorted(keys, np.arange(n_nodes + 1) * n_nodes), np.remainder(keys, n_nodes, out=keys))

    @cached_property
    def degree(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def n_edges(self) -> int:
        return len(self.targets) // 2

    def of(self, row: int) -> np.ndarray:
        return self.targets[self.starts[row] : self.starts[row + 1]]

    def around(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each edge that leaves `rows`, return its source's position in `rows`, and its target."""
        counts = self.degree[rows]
        sources = np.repeat(np.arange(len(rows)), counts)
        offsets = self.starts[rows] - (np.cumsum(counts) - counts)
        return sources, self.targets[np.arange(len(sources)) + offsets[sources]]

    def sums(self, by_edge: np.ndarray) -> np.ndarray:
        """Add up whole numbers, one for each entry of `targets`, node by node."""
        totals, joined = (
            np.zeros(len(self.degree), np.int64 if by_edge.dtype == bool else by_edge.dtype),
            self.degree > 0,
        )
        totals[joined] = np.add.reduceat(by_edge, self.starts[:-1][joined], dtype=totals.dtype)
        return totals


@dataclass(frozen=True, eq=False)
class Structure:
    """Facts about a labelled graph, each computed when it is first read. Arrays have one entry for each node."""

    neighbours: Neighbours
    labels: np.ndarray
    train_nodes: np.ndarray

    @property
    def degree(self) -> np.ndarray:
        return self.neighbours.degree

    @cached_property
    def local_homophily(self) -> np.ndarray:
        """The share of a node's labelled neighbours that have its label. NaN if it has no label or none of them."""
        return ratio(*self._agreement)

    @cached_property
    def edge_homophily(self) -> float:
        """The share of edges that join equal labels, among those with a label at both ends."""
        same, labelled = self._agreement
        return float(ratio(same.sum(), labelled.sum()))

    @cached_property
    def adjusted_homophily(self) -> float:
        """Edge homophily, rescaled so that 0 is what these classes and degrees would give by chance."""
        ends = np.bincount(self.labels.clip(min=0), weights=self._agreement[1])
        chance = np.sum(ratio(ends, ends.sum()) ** 2)
        return float(ratio(self.edge_homophily - chance, 1 - chance))

    @cached_property
    def distance_to_train(self) -> np.ndarray:
        """Hops to the nearest train node, and infinity where none can be reached."""
        from scipy.sparse import csgraph, csr_matrix

        n_nodes, targets = len(self.labels), self.neighbours.targets
        if not len(self.train_nodes):
            return np.full(n_nodes, np.inf)
        matrix = csr_matrix((np.ones(len(targets)), targets, self.neighbours.starts), shape=(n_nodes, n_nodes))
        return csgraph.dijkstra(matrix, indices=self.train_nodes, min_only=True)

    @cached_property
    def twins(self) -> np.ndarray:
        """Mark the nodes whose set of two or more neighbours is also that of another node, in train."""
        # A sum of random 64-bit words stands for a set: two different sets agree once in 2**64 times.
        words = np.random.default_rng(0).integers(2**64, size=len(self.labels), dtype=np.uint64)
        _, sets = np.unique(self.neighbours.sums(words[self.neighbours.targets]), return_inverse=True)
        in_train = np.zeros(len(sets), dtype=bool)
        in_train[self.train_nodes] = True
        return (np.bincount(sets, weights=in_train)[sets] > in_train) & (self.degree >= 2)

    @cached_property
    def _agreement(self) -> tuple[np.ndarray, np.ndarray]:
        """Count each labelled node's neighbours that have its label, and those that have any."""
        labels = self.labels.astype(np.int32)
        own, theirs = np.repeat(labels, self.degree), labels[self.neighbours.targets]
        labelled = (own != UNLABELLED) & (theirs != UNLABELLED)
        return self.neighbours.sums(labelled & (own == theirs)), self.neighbours.sums(labelled)


_structures: WeakKeyDictionary[Predictions, Structure] = WeakKeyDictionary()


def structure_of(run: Predictions) -> Structure:
    """Return the run's graph, which is built once and lives as long as the run."""
    if run.edges is None or not run.has_node_graph:
        raise InputError(f"{run.origin.name} has no graph.", "Choose its dataset, or save the edges with the scores.")
    if run not in _structures:
        _structures[run] = Structure(Neighbours.from_edges(run.edges, len(run.labels)), run.labels, run.train_nodes)
    return _structures[run]
