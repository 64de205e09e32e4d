"""Give a table of nodes or pairs the plain graph that they belong to."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from bridge.capture.inside.attributes import find_features, find_weights
from bridge.capture.inside.graphs import as_edges
from bridge.capture.inside.tape import Call, is_dgl_graph, is_pyg_data
from bridge.capture.inside.typed_items import with_numbered_types
from bridge.capture.messages import Items
from bridge.core import EdgeTable


def with_plain_graph(items: Items, n_nodes: int, given: list[Any], variables: list[Any], calls: list[Call]) -> Items:
    """What the model was `given` outranks the script's variables. One that ran in batches is given nothing."""
    if items.level == "edge":
        variables = [item for item in variables if not _could_be_negatives(item, is_in_batches=not given)]
    nearby = [part for item in variables for part in (item.to_dict().values() if is_pyg_data(item) else [item])]
    if (found := _graph_among(given, items, n_nodes)) is None:
        # The inputs of a model that takes no graph may have been spread along the edges beforehand.
        given, found = [], _graph_among(nearby, items, n_nodes)
    if found is None:
        return items
    graph, edges = found
    table = EdgeTable(edges, find_weights(graph, edges, given, variables))
    own, features = _without_added_loops(table, n_nodes), find_features(given, variables, n_nodes)
    items = replace(
        items, level=items.level or "node", n_nodes=n_nodes, edges=own.index, weights=own.weights, features=features
    )
    typed = with_numbered_types(items, table, calls, variables)
    return typed if typed.graph else replace(items, has_added_loops=own.index.shape != edges.shape)


def _could_be_negatives(variable: Any, *, is_in_batches: bool) -> bool:
    """A link predictor's script holds them in all the forms of a graph."""
    if is_dgl_graph(variable):
        return variable.is_homogeneous and not is_in_batches
    return isinstance(variable, Tensor) and (len(variable) == 2 or not is_in_batches)


def _graph_among(candidates: list[Any], items: Items, n_nodes: int) -> tuple[Any, np.ndarray] | None:
    """Return it with its edges."""
    if items.level != "edge":  # a square table may be features
        candidates = sorted(candidates, key=lambda item: isinstance(item, Tensor) and item.shape == (n_nodes, n_nodes))
    for item in candidates:
        if (edges := as_edges(item, n_nodes)) is not None and not _are_held_out(edges, items, n_nodes):
            return item, edges
    return None


def _are_held_out(edges: np.ndarray, items: Items, n_nodes: int) -> bool:
    """The pairs that a model is asked about have the form of edges too."""
    if items.ids.ndim == 1:
        return False
    pairs = items.ids[np.concatenate([rows for split, rows in items.parts.items() if split != "train"])]
    keys = np.array([n_nodes, 1], np.int64)
    return edges.shape[1] <= len(pairs) and bool(np.isin(keys @ edges, pairs @ keys).all())


def _without_added_loops(edges: EdgeTable, n_nodes: int) -> EdgeTable:
    """A loop at every node is the script's doing, and no part of the data."""
    is_loop = edges.index[0] == edges.index[1]
    own = edges.take(~is_loop) if len(np.unique(edges.index[0, is_loop])) == n_nodes else edges
    return replace(own, index=np.ascontiguousarray(own.index))
