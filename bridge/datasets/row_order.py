"""Recognise a graph whose files list the same nodes and edges in another order."""

from dataclasses import dataclass

import numpy as np

from bridge.core import Dataset
from bridge.core.digests import digest_of


@dataclass(frozen=True, eq=False)
class RowOrder:
    key: str  # the same for every order of the rows
    nodes: np.ndarray  # their rows, by rising id
    edges: np.ndarray  # the rows of the stored edges, by their nodes' ids, if edges have labels

    @classmethod
    def of(cls, dataset: Dataset) -> "RowOrder":
        nodes = np.argsort(dataset.ids, kind="stable")
        ranks, labelled = np.argsort(nodes), dataset.edge_targets
        of_nodes = (
            dataset.ids,
            dataset.labels,
            dataset.features,
            dataset.numeric_targets.values if dataset.numeric_targets else None,
        )
        # Which end of an undirected edge comes first matters only to its label.
        _, content = _sorted(ranks, *dataset.graph.directed_edges(dataset.edges.undirected))
        edges, labels = _sorted(ranks, dataset.edges.index, labelled.values) if labelled else (nodes[:0], [])
        return cls(digest_of(*(one[nodes] for one in of_nodes if one is not None), *content, *labels), nodes, edges)


def _sorted(ranks: np.ndarray, edges: np.ndarray, values: np.ndarray | None) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the order of the edges, and in that order a number for each and its values."""
    keys = ranks[edges[0]] * len(ranks) + ranks[edges[1]]
    columns = [keys] if values is None else [*np.atleast_2d(values.T), keys]
    order = np.lexsort(columns)
    return order, [column[order] for column in columns]
