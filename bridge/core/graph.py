"""Node tables and edge tables by type, in NumPy arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

EdgeType = tuple[str, str, str]  # the type of the sources, the relation, and the type of the targets


@dataclass(frozen=True, eq=False)
class NodeTable:
    ids: np.ndarray
    features: np.ndarray | None = None  # (n, n_features) float32, as the files store them
    feature_names: tuple[str, ...] = ()  # one for each column, or empty where they have no names
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # to slice results by
    graph_ids: np.ndarray | None = (
        None  # in a set of graphs, that of each node, from 0; rising, but for any virtual nodes
    )


@dataclass(frozen=True, eq=False)
class EdgeTable:
    index: np.ndarray  # (2, m) rows of the node tables: sources, then targets
    weights: np.ndarray | None = None
    undirected: bool = False  # each edge is stored once, and holds both ways


@dataclass(frozen=True, eq=False)
class Graph:
    """A plain graph has one table of each kind. A set of graphs is one graph whose nodes have graph ids."""

    node_tables: Mapping[str, NodeTable]
    edge_tables: Mapping[EdgeType, EdgeTable]

    @classmethod
    def of(cls, nodes: NodeTable, edges: EdgeTable) -> "Graph":
        return cls({"node": nodes}, {("node", "to", "node"): edges})

    @property
    def nodes(self) -> NodeTable:
        """The one node table. Code that cannot tell types apart fails here on a graph that has several."""
        (table,) = self.node_tables.values()
        return table

    @property
    def edges(self) -> EdgeTable:
        (table,) = self.edge_tables.values()
        return table

    @property
    def n_nodes(self) -> int:
        return sum(len(table.ids) for table in self.node_tables.values())

    @cached_property
    def graph_of_node(self) -> np.ndarray:
        """The graph ids, which are all 0 in a single graph."""
        graph_ids = self.nodes.graph_ids
        return np.zeros(self.n_nodes, dtype=np.int64) if graph_ids is None else graph_ids

    @cached_property
    def is_symmetric(self) -> bool:
        return not _lacks_reverse(self.edges.index, self.n_nodes).any()

    def directed_edges(self, mirror: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the (2, m) edges along which messages pass, and their weights."""
        index, weights = self.edges.index, self.edges.weights
        if not mirror:
            return index, weights
        index, copied = mirrored(index, self.n_nodes)
        return index, None if weights is None else np.r_[weights, weights[copied]]


def mirrored(edges: np.ndarray, n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Add the reverse of each edge that lacks one, and mark those edges.

    >>> mirrored(np.array([[0, 1, 1, 2], [1, 0, 2, 2]]), 3)[0].tolist()
    [[0, 1, 1, 2, 2], [1, 0, 2, 2, 1]]
    """
    lacking = _lacks_reverse(edges, n_nodes)
    return np.hstack([edges, edges[::-1, lacking]]) if lacking.any() else edges, lacking


def _lacks_reverse(edges: np.ndarray, n_nodes: int) -> np.ndarray:
    def keys(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        found = np.multiply(sources, n_nodes, dtype=np.int64)
        return np.add(found, targets, out=found)

    lacking, present, reverse = np.zeros(edges.shape[1], dtype=bool), keys(*edges), keys(*edges[::-1])
    present.sort()
    reverse.sort()
    if not np.array_equal(present, reverse):
        # Searches in rising order stay in the cache, which saves more than the second sort costs.
        absent = present.take(np.searchsorted(present, reverse), mode="clip") != reverse
        del present, reverse
        lacking[np.argsort(keys(*edges[::-1]))] = absent
    return lacking
