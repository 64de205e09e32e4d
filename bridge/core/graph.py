"""Node tables and edge tables by type, in NumPy arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bridge.core.errors import UnsupportedError
from bridge.core.ids import is_among
from bridge.core.text import some

EdgeType = tuple[str, str, str]  # the type of the sources, the relation, and the type of the targets


@dataclass(frozen=True, eq=False)
class NodeTable:
    ids: np.ndarray
    features: np.ndarray | None = None  # (n, n_features) float32, as the files store them
    feature_names: tuple[str, ...] = ()  # one for each column, or empty where they have no names
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # to slice results by
    graph_ids: np.ndarray | None = None  # in a set, each node's graph, from 0; rising, but for any virtual nodes
    times: np.ndarray | None = None  # float64 or datetime64[s], with NaN or NaT where unknown
    groups: np.ndarray | None = None  # such as each node's user or site


@dataclass(frozen=True, eq=False)
class EdgeTable:
    index: np.ndarray  # (2, m) rows of the node tables: sources, then targets
    weights: np.ndarray | None = None
    undirected: bool = False  # each edge is stored once, and holds both ways
    times: np.ndarray | None = None
    relations: np.ndarray | None = None  # each edge's type as a number, where a typed graph was made homogeneous

    def take(self, kept: np.ndarray) -> "EdgeTable":
        """Keep the edges that a mask marks, or that an array lists."""
        weights, times, relations = (
            None if of is None else of[kept] for of in (self.weights, self.times, self.relations)
        )
        return EdgeTable(self.index[:, kept], weights, self.undirected, times, relations)


@dataclass(frozen=True, eq=False)
class Graph:
    """A plain graph has one table of each kind. A set of graphs is one graph whose nodes have graph ids."""

    node_tables: Mapping[str, NodeTable]
    edge_tables: Mapping[EdgeType, EdgeTable]

    @classmethod
    def of(cls, nodes: NodeTable, edges: EdgeTable) -> "Graph":
        return cls({"node": nodes}, {("node", "to", "node"): edges})

    @property
    def is_typed(self) -> bool:
        return (len(self.node_tables), len(self.edge_tables)) != (1, 1)

    @property
    def nodes(self) -> NodeTable:
        """The one node table. Code that cannot tell types apart is refused here, so that no type is dropped."""
        self._check_is_plain()
        return next(iter(self.node_tables.values()))

    @property
    def edges(self) -> EdgeTable:
        self._check_is_plain()
        return next(iter(self.edge_tables.values()))

    def _check_is_plain(self) -> None:
        if self.is_typed:
            names = [*self.node_tables] if len(self.node_tables) > 1 else [name for _, name, _ in self.edge_tables]
            raise UnsupportedError(
                f"The graph has types ({some(names)}), and this takes only a graph without them.",
                "If the model never told them apart, read the graph as a plain one.",
                options=["--ignore-types"],
            )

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
        absent = ~is_among(reverse, present)
        del present, reverse
        lacking[np.argsort(keys(*edges[::-1]))] = absent
    return lacking
