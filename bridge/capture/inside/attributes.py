"""Tell a graph's features from all else that a script keeps for its nodes, such as their labels."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bridge.capture.inside.tape import is_dgl_graph, is_pyg_data, to_numpy
from bridge.core import AmbiguousError
from bridge.io.aliases import FEATURES, Aliases

MAX_SPARSE_CELLS = 10**8  # of features that are made dense


def member(store: Mapping[str, Any], names: Aliases) -> Any:
    """Return None unless just one has such a name."""
    try:
        return store[key] if (key := names.find(list(store.keys()))) else None
    except AmbiguousError:
        return None


def as_features(item: Any, n_nodes: int) -> np.ndarray | None:
    if not isinstance(item, Tensor) or item.ndim != 2 or len(item) != n_nodes:
        return None
    fits = item.layout == torch.strided or item.numel() <= MAX_SPARSE_CELLS
    is_data = item.is_floating_point() and not isinstance(item, torch.nn.Parameter)
    return to_numpy(item).astype(np.float32, copy=False) if fits and is_data else None


def find_features(given: list[Any], graphs: list[Any], n_nodes: int) -> np.ndarray | None:
    """Take the first table that the model was `given` by itself, or else the one that a graph calls its features."""
    stores = [
        graph.ndata if is_dgl_graph(graph) else graph.to_dict()
        for graph in (*given, *graphs)
        if (graph.is_homogeneous if is_dgl_graph(graph) else is_pyg_data(graph) and not hasattr(graph, "edge_types"))
    ]
    named = _first((member(store, FEATURES) for store in stores), n_nodes)
    held = {id(part) for graph in given if is_pyg_data(graph) for part in graph.to_dict().values()}
    loose = _first((item for item in given if id(item) not in held), n_nodes)
    if loose is None or named is None:
        return named if loose is None else loose
    # What a script adds to them is usually made of the labels or of the edges.
    return named if np.array_equal(loose[:, : named.shape[1]], named, equal_nan=True) else loose


def _first(items: Iterable[Any], n_nodes: int) -> np.ndarray | None:
    tables = (item for item in items if isinstance(item, Tensor) and item.shape[1:] != (n_nodes,))
    found = (as_features(table, n_nodes) for table in tables if not table.requires_grad)
    return next((features for features in found if features is not None), None)
