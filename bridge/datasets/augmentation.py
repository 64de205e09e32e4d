"""Steps that add features or edges to a graph before a model sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bridge.core import InputError
from bridge.datasets.scaling import scaled
from bridge.datasets.topology import Topology, binary_matrix

MAX_TWO_HOP_EDGES = 20_000_000
_ROW_NORMS = {"row-normalise": "row", "l1-normalise": "l1"}

# Counts enter by their logarithm and PageRank as a multiple of its mean, so that all are of the order of 1.
DERIVED: dict[str, Callable[[Topology], np.ndarray]] = {
    "constant": lambda graph: np.ones(graph.n_nodes),
    "degree": lambda graph: np.log1p(graph.degree),
    "clustering": lambda graph: graph.clustering,
    "pagerank": lambda graph: graph.pagerank * graph.sizes[graph.graph_of_node],
    "centrality": lambda graph: graph.centrality,
    "cycles": lambda graph: np.log1p(graph.cycles),
}


@dataclass(frozen=True, eq=False)
class Wiring:
    """The directed edges along which messages pass. Virtual nodes come after all the real ones."""

    edges: np.ndarray
    weights: np.ndarray | None
    graph_of_node: np.ndarray

    @property
    def n_nodes(self) -> int:
        return len(self.graph_of_node)

    def with_edges(self, added: np.ndarray, graph_of_node: np.ndarray) -> "Wiring":
        weights = None if self.weights is None else np.r_[self.weights, np.ones(added.shape[1], dtype=np.float32)]
        return Wiring(np.hstack([self.edges, added]), weights, graph_of_node)


def with_derived(features: np.ndarray | None, topology: Topology, steps: Sequence[str]) -> np.ndarray:
    """Return the given features, if any, and then the columns of each step that derives some."""
    given = np.zeros((topology.n_nodes, 0), dtype=np.float32) if features is None else features
    for step in _ROW_NORMS.keys() & set(steps):
        given = scaled(given, _ROW_NORMS[step])
    derived = [derive(topology).astype(np.float32) for step, derive in DERIVED.items() if step in steps]
    return np.column_stack([given, *derived])


def fitted_scale(values: np.ndarray) -> np.ndarray:
    """Return each column's mean and standard deviation, as (2, k). A constant column is left as it is.

    >>> fitted_scale(np.array([[1.0, 7.0], [5.0, 7.0], [np.nan, 7.0]])).tolist()
    [[3.0, 0.0], [2.0, 1.0]]
    """
    mean, spread = np.nanmean(values, axis=0, dtype=np.float64), np.nanstd(values, axis=0, dtype=np.float64)
    return np.where(spread > 1e-7 * np.abs(mean) + 1e-30, [mean, spread], [[0.0], [1.0]])


def with_two_hops(wiring: Wiring) -> Wiring:
    """Join each node to those that it reaches in two steps and not in one: the pattern of A + A², with no new loops."""
    matrix = binary_matrix(wiring.edges, wiring.n_nodes)
    reach = np.minimum(matrix @ np.diff(matrix.indptr), np.bincount(wiring.graph_of_node)[wiring.graph_of_node])
    if (most := int(reach.sum())) > MAX_TWO_HOP_EDGES:
        raise InputError(
            f"Two-hop edges could number {most:,} on this graph, and the limit is {MAX_TWO_HOP_EDGES:,}.",
            "Leave them out, and add a layer or a virtual node instead.",
        )
    square = matrix @ matrix
    added = np.stack((square - square * matrix).nonzero()).astype(np.int64)
    return wiring.with_edges(added[:, added[0] != added[1]], wiring.graph_of_node)


def with_virtual_nodes(wiring: Wiring) -> Wiring:
    """Give each graph one more node, joined both ways to all of its others."""
    spokes = np.stack([np.arange(wiring.n_nodes), wiring.n_nodes + wiring.graph_of_node])
    graph_of_node = np.r_[wiring.graph_of_node, np.arange(wiring.graph_of_node[-1] + 1)]
    return wiring.with_edges(np.hstack([spokes, spokes[::-1]]), graph_of_node)


STRUCTURE: dict[str, Callable[[Wiring], Wiring]] = {"two-hop": with_two_hops, "virtual-node": with_virtual_nodes}
