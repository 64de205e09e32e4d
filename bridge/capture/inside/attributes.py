"""Tell a graph's features and edge weights from all else that a script keeps beside them, such as the labels."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bridge.capture.inside.tape import is_dgl_graph, is_pyg_data
from bridge.core import AmbiguousError, Dataset
from bridge.core.arrays import as_array
from bridge.io.aliases import EDGE_WEIGHTS, FEATURES, Aliases

MAX_SPARSE_CELLS = 10**8  # of features that are made dense
_SAMPLED_EDGES = 10_000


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
    return as_array(item).astype(np.float32, copy=False) if fits and is_data else None


def find_features(given: list[Any], graphs: list[Any], n_nodes: int) -> np.ndarray | None:
    """Take the first table that the model was `given` by itself, or else the one that a graph calls its features."""
    stores = [graph.ndata if is_dgl_graph(graph) else graph.to_dict() for graph in _plain_graphs([*given, *graphs])]
    named, loose = _first((member(store, FEATURES) for store in stores), n_nodes), _first(_loose(given), n_nodes)
    if loose is None or named is None:
        return named if loose is None else loose
    # What a script adds to them is usually made of the labels or of the edges.
    return named if np.array_equal(loose[:, : named.shape[1]], named, equal_nan=True) else loose


def find_weights(graph: Any, edges: np.ndarray, given: list[Any], graphs: list[Any]) -> np.ndarray | None:
    """`graph` has these edges. Its weights are its values, or are `given` beside it, or have such a name in it."""
    if isinstance(graph, Dataset):
        return graph.graph.directed_edges(graph.edges.undirected)[1]
    stores = [item.to_dict() for item in _plain_graphs([*given, *graphs]) if is_pyg_data(item)]
    stores = [graph.edata] if is_dgl_graph(graph) else [store for store in stores if store.get("edge_index") is graph]
    beside = [item for item in _loose(given) if isinstance(item, Tensor) and item.ndim == 1]
    candidates = [values_in(graph), *beside, *(member(store, EDGE_WEIGHTS) for store in stores)]
    return next((weights for item in candidates if (weights := as_weights(item, edges)) is not None), None)


def values_in(matrix: Any) -> Tensor | None:
    """Of an adjacency matrix, in the order of its edges."""
    if hasattr(type(matrix), "sparse_sizes"):  # of torch_sparse
        return matrix.coo()[2]
    if not isinstance(matrix, Tensor) or not matrix.is_floating_point():
        return None
    return matrix[matrix != 0] if matrix.layout == torch.strided else matrix.to_sparse_coo().coalesce().values()


def as_weights(item: Any, edges: np.ndarray) -> np.ndarray | None:
    n_edges = edges.shape[1]
    if not isinstance(item, Tensor) or item.requires_grad or item.shape not in ((n_edges,), (n_edges, 1)):
        return None
    if not item.is_floating_point() or not np.isfinite(weights := as_array(item).astype(np.float32).ravel()).all():
        return None
    return None if not n_edges or _follow_from_degrees(weights, edges) else weights


def _follow_from_degrees(weights: np.ndarray, edges: np.ndarray) -> bool:
    """As those of a normalised graph without weights do, which are a product of powers of their ends' degrees."""
    rows = slice(None, None, max(1, len(weights) // _SAMPLED_EDGES))
    if weights.min() <= 0:
        return False
    degrees = [np.bincount(side, minlength=edges.max() + 1).clip(min=1) for side in edges]
    logs = np.log([degree[side] for degree in degrees for side in edges[:, rows]])
    design, wanted = np.vstack([logs, np.ones(logs.shape[1])]).T, np.log(weights[rows])
    return bool(np.allclose(design @ np.linalg.lstsq(design, wanted)[0], wanted, atol=1e-3))


def _plain_graphs(items: list[Any]) -> list[Any]:
    return [
        item
        for item in items
        if (item.is_homogeneous if is_dgl_graph(item) else is_pyg_data(item) and not hasattr(item, "edge_types"))
    ]


def _loose(given: list[Any]) -> list[Any]:
    """A Data holds much that its model does not use."""
    held = {id(part) for graph in given if is_pyg_data(graph) for part in graph.to_dict().values()}
    return [item for item in given if id(item) not in held]


def _first(items: Iterable[Any], n_nodes: int) -> np.ndarray | None:
    tables = (item for item in items if isinstance(item, Tensor) and item.shape[1:] != (n_nodes,))
    found = (as_features(table, n_nodes) for table in tables if not table.requires_grad)
    return next((features for features in found if features is not None), None)
