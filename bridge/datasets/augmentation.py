"""Steps that add features or edges to a graph before a model sees it."""

from collections.abc import Callable, Sequence

import numpy as np

from bridge.core import EdgeTable, Graph, NodeTable, TooLargeError
from bridge.datasets.scaling import scaled
from bridge.datasets.topology import GraphStatistics, binary_matrix

MAX_TWO_HOP_EDGES = 20_000_000
_ROW_NORMS = {"row-normalise": "row", "l1-normalise": "l1"}

# Counts enter by their logarithm and PageRank as a multiple of its mean, so that all are of the order of 1.
DERIVED: dict[str, Callable[[GraphStatistics], np.ndarray]] = {
    "constant": lambda statistics: np.ones(statistics.graph.n_nodes),
    "degree": lambda statistics: np.log1p(statistics.degree),
    "clustering": lambda statistics: statistics.clustering,
    "pagerank": lambda statistics: statistics.pagerank * statistics.sizes[statistics.graph.graph_of_node],
    "centrality": lambda statistics: statistics.centrality,
    "cycles": lambda statistics: np.log1p(statistics.cycles),
}


def with_derived(features: np.ndarray | None, statistics: GraphStatistics, steps: Sequence[str]) -> np.ndarray:
    """Return the given features, if any, and then the columns of each step that derives some."""
    given = np.zeros((statistics.graph.n_nodes, 0), dtype=np.float32) if features is None else features
    for step in _ROW_NORMS.keys() & set(steps):
        given = scaled(given, _ROW_NORMS[step])
    derived = [derive(statistics).astype(np.float32) for step, derive in DERIVED.items() if step in steps]
    return np.column_stack([given, *derived])


def fitted_scale(values: np.ndarray) -> np.ndarray:
    """Return each column's mean and standard deviation, as (2, k). A constant column is left as it is.

    >>> fitted_scale(np.array([[1.0, 7.0], [5.0, 7.0], [np.nan, 7.0]])).tolist()
    [[3.0, 0.0], [2.0, 1.0]]
    """
    mean, spread = np.nanmean(values, axis=0, dtype=np.float64), np.nanstd(values, axis=0, dtype=np.float64)
    return np.where(spread > 1e-7 * np.abs(mean) + 1e-30, [mean, spread], [[0.0], [1.0]])


def with_two_hops(graph: Graph) -> Graph:
    """Join each node to those that it reaches in two steps and not in one: the pattern of A + A², with no new loops."""
    matrix = binary_matrix(graph.edges.index, graph.n_nodes)
    reach = np.minimum(matrix @ np.diff(matrix.indptr), np.bincount(graph.graph_of_node)[graph.graph_of_node])
    if (most := int(reach.sum())) > MAX_TWO_HOP_EDGES:
        raise TooLargeError(
            f"Two-hop edges could number {most:,} on this graph, and the limit is {MAX_TWO_HOP_EDGES:,}.",
            "Leave them out, and add a layer or a virtual node instead.",
            options=["--structure"],
        )
    square = matrix @ matrix
    added = np.stack((square - square * matrix).nonzero()).astype(np.int64)
    return Graph.of(graph.nodes, _extended(graph.edges, added[:, added[0] != added[1]]))


def with_virtual_nodes(graph: Graph) -> Graph:
    """Give each graph one more node, joined both ways to all of its others. These come after all the real nodes."""
    spokes = np.stack([np.arange(graph.n_nodes), graph.n_nodes + graph.graph_of_node])
    graph_ids = np.r_[graph.graph_of_node, np.arange(graph.graph_of_node[-1] + 1)]
    nodes = NodeTable(np.arange(len(graph_ids)), graph_ids=graph_ids)
    return Graph.of(nodes, _extended(graph.edges, np.hstack([spokes, spokes[::-1]])))


def _extended(edges: EdgeTable, added: np.ndarray) -> EdgeTable:
    weights = None if edges.weights is None else np.r_[edges.weights, np.ones(added.shape[1], dtype=np.float32)]
    return EdgeTable(np.hstack([edges.index, added]), weights)


# Each takes directed edges, along which messages pass.
STRUCTURE: dict[str, Callable[[Graph], Graph]] = {"two-hop": with_two_hops, "virtual-node": with_virtual_nodes}
