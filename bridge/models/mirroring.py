"""The ways in which scripts make a graph undirected. They differ where edges repeat, or have their reverse already."""

import numpy as np

from bridge.core import Graph
from bridge.core.graph import mirrored

Edges = tuple[np.ndarray, np.ndarray | None]  # (2, m), and their weights


def message_edges(graph: Graph, mirror: bool | str) -> Edges:
    """`mirror` is a value of the setting `mirror_edges`."""
    if isinstance(mirror, bool):
        return graph.directed_edges(mirror)
    edges = both_ways(graph.edges.index, graph.edges.weights)
    return merged(*edges, graph.n_nodes) if mirror == "merged" else edges


def other_mirrorings(graph: Graph) -> list[str]:
    """List the values of `mirror_edges` that give this graph other edges than a plain yes."""
    index = graph.edges.index
    # Few scripts mirror a graph that is undirected already, unless to merge its repeated edges.
    has_reverses = not (graph.is_symmetric or mirrored(index, graph.n_nodes)[1].all())
    has_repeats = not np.diff(np.sort(_keys(index, graph.n_nodes))).all()
    differs = {"merged": has_repeats or (has_reverses and graph.edges.weights is not None), "all": has_reverses}
    return [name for name in differs if differs[name]]


def both_ways(index: np.ndarray, weights: np.ndarray | None) -> Edges:
    return np.hstack([index, index[::-1]]), None if weights is None else np.tile(weights, 2)


def merged(index: np.ndarray, weights: np.ndarray | None, n_nodes: int) -> Edges:
    """Keep each edge once, with the sum of its weights, as PyG's coalesce does."""
    _, first, places = np.unique(_keys(index, n_nodes), return_index=True, return_inverse=True)
    return index[:, first], None if weights is None else np.bincount(places, weights).astype(weights.dtype)


def _keys(index: np.ndarray, n_nodes: int) -> np.ndarray:
    return index[0].astype(np.int64) * n_nodes + index[1]
