"""A typed graph with its nodes numbered through, type after type, as PyG's `to_homogeneous` numbers them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.core.graph import EdgeType, Graph
from bridge.core.ids import alike


@dataclass(frozen=True)
class GraphTypes:
    """Where each type lies among those nodes, and among the edges. It is plain JSON, so that a saved run keeps it."""

    node_types: tuple[str, ...]  # the first is that of the nodes that are predicted, so their rows are their numbers
    node_counts: tuple[int, ...]
    edge_types: tuple[EdgeType, ...]
    edge_counts: tuple[int, ...]
    relation: EdgeType | None = None  # whose pairs are predicted

    @classmethod
    def of(cls, graph: Graph, relation: EdgeType | None = None) -> "GraphTypes":
        node_counts = tuple(len(table.ids) for table in graph.node_tables.values())
        edge_counts = tuple(table.index.shape[1] for table in graph.edge_tables.values())
        return cls(tuple(graph.node_tables), node_counts, tuple(graph.edge_tables), edge_counts, relation)

    def joined_edges(self, graph: Graph) -> np.ndarray:
        edges = np.empty((2, sum(self.edge_counts)), dtype=np.int64)
        for edge_type, table in graph.edge_tables.items():
            np.add(table.index, self.starts(edge_type), out=edges[:, self.edges_of(edge_type)])
        return edges

    def starts(self, edge_type: EdgeType) -> np.ndarray:
        """The (2, 1) numbers of the first nodes of the types at both ends."""
        return np.array([[self.nodes_of(end).start] for end in edge_type[::2]])

    def nodes_of(self, node_type: str) -> slice:
        return _part(self.node_counts, self.node_types.index(node_type))

    def edges_of(self, edge_type: EdgeType) -> slice:
        return _part(self.edge_counts, self.edge_types.index(edge_type))

    @cached_property
    def of_nodes(self) -> np.ndarray:
        """Each node's place in `node_types`."""
        return np.repeat(np.arange(len(self.node_counts), dtype=np.int32), self.node_counts)

    @cached_property
    def of_edges(self) -> np.ndarray:
        """Each edge's place in `edge_types`."""
        return np.repeat(np.arange(len(self.edge_counts), dtype=np.int32), self.edge_counts)

    @property
    def relation_names(self) -> tuple[str, ...]:
        """Name each edge type by its relation, with the types at its ends where another has that relation too."""
        uses = Counter(relation for _, relation, _ in self.edge_types)
        return tuple(edge_type[1] if uses[edge_type[1]] == 1 else " ".join(edge_type) for edge_type in self.edge_types)

    @property
    def end_types(self) -> tuple[str, str]:
        """The types of the two nodes of each predicted pair."""
        return (self.relation[0], self.relation[2]) if self.relation else (self.node_types[0], self.node_types[0])


class FlatGraph(NamedTuple):
    ids: np.ndarray  # distinct only within a type
    edges: np.ndarray  # (2, m) places in `ids`
    edge_times: np.ndarray | None = None  # NaN or NaT for a relation that has none
    types: GraphTypes | None = None  # None for a plain graph


def flattened(graph: Graph, first_type: str, relation: EdgeType | None) -> FlatGraph:
    nodes = {first_type: graph.node_tables[first_type], **graph.node_tables}
    types = GraphTypes.of(Graph(nodes, graph.edge_tables), relation)
    ids = np.concatenate(alike([table.ids for table in nodes.values()]))
    times = joined_times([table.times for table in graph.edge_tables.values()], types.edge_counts)
    return FlatGraph(ids, types.joined_edges(graph), times, types)


def joined_times(parts: list[np.ndarray | None], counts: tuple[int, ...]) -> np.ndarray | None:
    """Join the times of several tables. Those of a table that has none are unknown."""
    known = next((times for times in parts if times is not None), None)
    if known is None:
        return None
    unknown = np.array("NaT", known.dtype) if known.dtype.kind == "M" else np.array(np.nan)
    return np.concatenate(
        [np.full(count, unknown) if times is None else times for times, count in zip(parts, counts, strict=True)]
    )


def _part(counts: tuple[int, ...], place: int) -> slice:
    return slice(sum(counts[:place]), sum(counts[: place + 1]))
