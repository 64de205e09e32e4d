"""What the graph says about each pair of nodes. Links that are to be predicted are left out of it."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from bridge.analysis.structure import Neighbours
from bridge.core import Predictions
from bridge.core.ids import positions
from bridge.datasets.links import pair_keys

BLOCK_STEPS = 2**22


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
            wanted = greater[pairs] * n_nodes + candidates
            shared = links[np.searchsorted(links, wanted).clip(max=len(links) - 1)] == wanted
            counts.append(np.bincount(pairs[shared], minlength=len(lesser)))
        return np.concatenate(counts)


_structures: WeakKeyDictionary[Predictions, PairStructure] = WeakKeyDictionary()


def has_pair_graph(run: Predictions) -> bool:
    return run.node_ids is not None


def pair_structure_of(run: Predictions) -> PairStructure:
    """Return the graph as the model may have seen it, which is built once and lives as long as the run."""
    if run not in _structures:
        assert run.edges is not None and run.node_ids is not None
        edges, n_nodes = run.edges, len(run.node_ids)
        ends = positions(run.ids.ravel(), run.node_ids).reshape(-1, 2).T
        if run.task.is_links:
            held_out = np.setdiff1d(np.flatnonzero(run.labels == 1), run.train_nodes)
            edges = edges[:, ~np.isin(pair_keys(edges, n_nodes), pair_keys(ends[:, held_out], n_nodes))]
        _structures[run] = PairStructure(Neighbours.from_edges(edges, n_nodes), ends)
    return _structures[run]
