"""The adjacency of a graph that a program passes in: built once, and built again if the graph has changed."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from bridge.core import Dataset, InputError
from bridge.datasets.libraries import library_edges
from bridge.models.adjacency import Adjacency

_KNOWN = WeakIdKeyDictionary()  # for each living graph: what its adjacency was built from, and that adjacency


def adjacency_of(graph: Any, features: Tensor) -> Adjacency:
    """Take the edges of our Dataset, a DGLGraph, a PyG Data or an edge_index to where the features are."""
    if isinstance(graph, Adjacency):
        return graph
    parts, n_nodes = _edges_and_weights(graph), getattr(graph, "n_nodes", getattr(graph, "num_nodes", len(features)))
    if (n_nodes := n_nodes() if callable(n_nodes) else n_nodes) != len(features):
        raise InputError(f"The graph has {n_nodes:,} nodes, but there are {len(features):,} rows of features.")
    if isinstance(graph, tuple | list) or any(part.requires_grad for part in parts):
        return _built(graph, parts, features)
    place = n_nodes, features.device, features.dtype, torch.is_inference_mode_enabled()
    old_place, old_parts, adjacency = _KNOWN.get(graph, (None, (), None))
    if place != old_place or len(parts) != len(old_parts) or not all(map(_equal, parts, old_parts)):
        adjacency = _built(graph, parts, features)
        _KNOWN[graph] = place, [part.clone() for part in parts], adjacency
    return adjacency


def shared_tensor(array: np.ndarray) -> Tensor:
    """Share the array's memory where torch allows that."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"]))


def _edges_and_weights(graph: Any) -> list[Tensor]:
    """A DGLGraph's edge data is not read, since DGL's own layers do not read it."""
    if isinstance(graph, Dataset):
        return [shared_tensor(array) for array in (*graph.edges.index, graph.edges.weights) if array is not None]
    return [array for array in (*library_edges(graph), getattr(graph, "edge_weight", None)) if array is not None]


def _built(graph: Any, parts: list[Tensor], features: Tensor) -> Adjacency:
    if isinstance(graph, Dataset) and graph.edges.undirected:
        edges, weights = graph.graph.directed_edges(mirror=True)
        parts = [shared_tensor(array) for array in (*edges, weights) if array is not None]
    sources, targets, *given = (part.to(features.device) for part in parts)
    if len(targets) and not 0 <= min(sources.min(), targets.min()) <= max(sources.max(), targets.max()) < len(features):
        raise InputError(
            f"The edges name nodes outside 0 to {len(features) - 1:,}.", "Give a row of features for each."
        )
    return Adjacency(sources, targets, len(features), given[0].to(features.dtype).flatten() if given else None)


def _equal(a: Tensor, b: Tensor) -> bool:
    return a.device == b.device and torch.equal(a, b)
