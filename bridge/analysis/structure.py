"""What the graph says about each node or pair. Edges are read as an undirected graph with no loops or repeats."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.core import UNLABELLED, MissingError, Predictions
from bridge.core.ids import coded, is_among
from bridge.datasets.links import pair_keys
from bridge.metrics.caching import weak_cache
from bridge.metrics.confusion import ratio

BLOCK_STEPS = 2**22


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
        totals = np.zeros(len(self.degree), np.int64 if by_edge.dtype == bool else by_edge.dtype)
        joined = self.degree > 0
        totals[joined] = np.add.reduceat(by_edge, self.starts[:-1][joined], dtype=totals.dtype)
        return totals


@dataclass(frozen=True, eq=False)
class Structure:
    """Facts about a labelled graph, each computed when it is first read. Arrays have one entry for each node.

    In a typed graph those are the nodes of all types, and a run's rows are the first of them.
    """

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


@weak_cache
def structure_of(run: Predictions) -> Structure:
    """Return the run's graph, which is built once and lives as long as the run."""
    if run.edges is None or not run.has_node_graph:
        raise MissingError(f"{run.origin.name} has no graph.", "Choose its dataset, or save the edges with the scores.")
    n_nodes = len(run.labels if run.node_ids is None else run.node_ids)
    labels = np.full(n_nodes, UNLABELLED)
    if run.task.has_classes:
        labels[: len(run.labels)] = run.labels
    return Structure(Neighbours.from_edges(run.edges, n_nodes), labels, run.train_nodes)


@dataclass(frozen=True, eq=False)
class PairStructure:
    neighbours: Neighbours
    ends: np.ndarray  # (2, n): each pair's nodes, as positions in the run's `node_ids`

    @cached_property
    def degrees(self) -> np.ndarray:
        """The (2, n) degrees of each pair's nodes, the lower first."""
        return np.sort(self.neighbours.degree[self.ends], axis=0)

    @cached_property
    def common_neighbours(self) -> np.ndarray:
        """Only the neighbours of the node with fewer are looked up, so that a hub costs nothing."""
        degree, n_nodes = self.neighbours.degree, len(self.neighbours.degree)
        links = np.repeat(np.arange(n_nodes) * n_nodes, degree) + self.neighbours.targets  # in rising order
        ends = np.where(degree[self.ends[0]] <= degree[self.ends[1]], self.ends, self.ends[::-1])
        counts = []
        for lesser, greater in np.split(ends, np.flatnonzero(np.diff(degree[ends[0]].cumsum() // BLOCK_STEPS)) + 1, 1):
            pairs, candidates = self.neighbours.around(lesser)
            shared = is_among(greater[pairs] * n_nodes + candidates, links)
            counts.append(np.bincount(pairs[shared], minlength=len(lesser)))
        return np.concatenate(counts)


@weak_cache
def pair_structure_of(run: Predictions) -> PairStructure:
    """Return the graph as the model may have seen it, without the links that are to be predicted. It is built once."""
    return PairStructure(_visible_neighbours(run), run.pair_ends)


def _visible_neighbours(run: Predictions, of_relation: slice = slice(None)) -> Neighbours:
    assert run.edges is not None and run.node_ids is not None
    edges, n_nodes = run.edges[:, of_relation], len(run.node_ids)
    if run.task.is_links:
        held_out = np.setdiff1d(np.flatnonzero(run.labels == 1), run.train_nodes)
        edges = edges[:, ~np.isin(pair_keys(edges, n_nodes), pair_keys(run.pair_ends[:, held_out], n_nodes))]
    return Neighbours.from_edges(edges, n_nodes)


@weak_cache
def popularity_of(run: Predictions) -> np.ndarray:
    """Count the (2, n) known links of each pair's source, and of its target. No link that is to be predicted counts.

    They are the graph's, of the predicted relation, or else the true pairs in train.
    """
    if run.edges is None or run.node_ids is None:
        known = run.train_nodes[run.labels[run.train_nodes] == 1]
        sides = [coded(ids)[1] for ids in run.ids.T]
        return np.stack([np.bincount(side[known], minlength=side.max() + 1)[side] for side in sides])
    of_relation = run.types.edges_of(run.types.relation) if run.types and run.types.relation else slice(None)
    return _visible_neighbours(run, of_relation).degree[run.pair_ends]
