"""Recognise a graph whose files list the same nodes and edges in another order."""

from dataclasses import dataclass

import numpy as np

from bridge.core.digests import digest_of
from bridge.core.graph import Graph


@dataclass(frozen=True, eq=False)
class RowOrder:
    key: str  # the same for every order of the rows
    nodes: np.ndarray  # their rows, by rising id
    edges: np.ndarray  # the rows of the stored edges, by their nodes' ids, if edges have labels

    @classmethod
    def of(cls, graph: Graph) -> "RowOrder":
        nodes = np.argsort(graph.ids, kind="stable")
        ranks, labelled = np.argsort(nodes), graph.edge_targets
        of_nodes = (graph.ids, graph.labels, graph.features, graph.targets.values if graph.targets else None)
        # Which end of an undirected edge comes first matters only to its label.
        _, content = _sorted(ranks, *graph.directed_edges(graph.undirected))
        edges, labels = _sorted(ranks, graph.stored_edges, labelled.values) if labelled else (nodes[:0], [])
        return cls(digest_of(*(one[nodes] for one in of_nodes if one is not None), *content, *labels), nodes, edges)


def _sorted(ranks: np.ndarray, edges: np.ndarray, values: np.ndarray | None) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the order of the edges, and in that order a number for each and its values."""
    keys = ranks[edges[0]] * len(ranks) + ranks[edges[1]]
    columns = [keys] if values is None else [*np.atleast_2d(values.T), keys]
    order = np.lexsort(columns)
    return order, [column[order] for column in columns]
