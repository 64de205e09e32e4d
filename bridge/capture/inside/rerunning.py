"""Run a node classifier's tape on another graph, where all that it was given is the graph's features and edges."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bridge.capture.inside.evaluations import as_table
from bridge.capture.inside.tape import Value, ancestors, is_dgl_graph, is_pyg_data, replay
from bridge.capture.inside.typed_graphs import is_by_relation, is_hetero_data, is_heterograph
from bridge.capture.messages import Items
from bridge.core import Dataset, EdgeTable, Graph, UnsupportedError
from bridge.core.arrays import as_array

_CONSTANTS = (Value, nn.Parameter, nn.Module, int, float, str, slice, torch.dtype, torch.device, type(None), type(...))
_LEAST_ALIKE = 5  # nodes of one degree, among which a feature must not vary to count as made of the degree


def outputs_on(graph: Graph, source: Value, items: Items) -> np.ndarray:
    """Return the outputs for the predicted nodes of a graph that has the types and the widths of the script's own."""
    substitute = _Substitute(graph, items)
    _forget_caches(source)
    try:
        (outputs,) = replay([source], change=substitute)
    finally:
        _forget_caches(source)
    if not substitute.has_edges:
        raise UnsupportedError("The model is not given the edges.")
    return as_table(outputs)[substitute.rows]


def can_rerun(source: Value, items: Items, expected: np.ndarray) -> bool:
    """The graph must give the outputs again with its nodes and its edges shuffled.

    That fails if the model keeps anything of its own for the nodes or the edges, such as a normalised adjacency.
    """
    graph, random = items.whole_graph, np.random.default_rng(0)
    if any(_shows_degrees(graph, node_type) for node_type in graph.node_tables):
        return False
    places = {name: random.permutation(len(table.ids)) for name, table in graph.node_tables.items()}
    nodes = {
        name: replace(table, features=None if table.features is None else table.features[np.argsort(places[name])])
        for name, table in graph.node_tables.items()
    }
    shuffled = {key: random.permutation(table.index, axis=1) for key, table in graph.edge_tables.items()}
    edges = {
        key: EdgeTable(np.stack([places[key[0]][sources], places[key[2]][targets]]))
        for key, (sources, targets) in shuffled.items()
    }
    try:
        found = outputs_on(Graph(nodes, edges), source, items)[places[items.node_type or "node"]]
    except Exception:  # the script's own code, on inputs that lack something
        return False
    return found.shape == expected.shape and bool(np.allclose(found, expected, 1e-4, 1e-4 * np.abs(expected).max()))


def _shows_degrees(graph: Graph, node_type: str) -> bool:
    """A feature that was computed from the degrees would not follow a change of the edges."""
    if (features := graph.node_tables[node_type].features) is None:
        return False
    for side in (0, 1):
        ends = [table.index[side] for key, table in graph.edge_tables.items() if key[2 * side] == node_type]
        degrees = np.bincount(np.concatenate([*ends, np.zeros(0, np.int64)]), minlength=len(features))
        rows = np.argsort(degrees, kind="stable")
        rows = rows[np.bincount(degrees)[degrees[rows]] >= _LEAST_ALIKE]
        varies, is_same_degree = features[rows[1:]] != features[rows[:-1]], np.diff(degrees[rows]) == 0
        if (varies.any(axis=0) & ~varies[is_same_degree].any(axis=0)).any():
            return True
    return False


def _forget_caches(source: Value) -> None:
    """As those of PyG's cached=True."""
    for part in (part for call in ancestors([source]) if not call.name for part in call.function.modules()):
        for name in [name for name in vars(part) if name.startswith("_cached_")]:
            setattr(part, name, None)


class _Substitute:
    """Put another graph in the place of the script's among a call's arguments. Anything else of its data is refused."""

    def __init__(self, graph: Graph, items: Items) -> None:
        self._graph, self._own, self._items = graph, items.whole_graph, items
        self._seen: dict[str, Tensor] = {}
        self._counts = {name: len(table.ids) for name, table in graph.node_tables.items()}
        self._starts = dict(zip(self._counts, np.cumsum([0, *self._counts.values()]), strict=False))
        self.has_edges, start = False, self._starts[items.node_type] if items.relation_numbers else 0
        self.rows = slice(start, start + self._counts[items.node_type or "node"])

    def __call__(self, item: Any) -> Any:
        if isinstance(item, _CONSTANTS) or (isinstance(item, Tensor) and item.numel() == 1):
            return item
        if is_by_relation(item):
            return {key: self._edges(key, like) for key, like in item.items()}
        if isinstance(item, dict):
            return {key: self._of_type(key, part) if key in self._counts else self(part) for key, part in item.items()}
        if type(item) in (list, tuple):
            return type(item)(map(self, item))
        if is_pyg_data(item):
            return self._data(item)
        if is_dgl_graph(item):
            return self._dgl_graph(item)
        if isinstance(item, Dataset) and not item.graph.is_typed and item.edges.weights is None:
            edges = self(torch.tensor(item.graph.directed_edges(item.edges.undirected)[0]))
            return replace(item, graph=Graph.of(self._graph.nodes, EdgeTable(edges.numpy())))
        if (found := self._joined(item)) is None:
            raise UnsupportedError("The model is given more than the graph's features and edges.")
        return found

    def _like(self, array: np.ndarray, like: Tensor) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), dtype=like.dtype, device=like.device)

    def _edges(self, key: Any, like: Tensor) -> Tensor:
        self.has_edges = True
        return self._like(self._graph.edge_tables[key].index, like)

    def _of_type(self, node_type: str, item: Any) -> Any:
        features = self._graph.node_tables[node_type].features
        is_dense = isinstance(item, Tensor) and item.layout == torch.strided and not isinstance(item, nn.Parameter)
        return self._like(features, item) if features is not None and is_dense else self(item)

    def _joined(self, item: Any) -> Tensor | None:
        """Tell by its shape what a tensor of a plain graph is, or of one that is numbered through."""
        own, graph, items = self._own, self._graph, self._items
        if (
            not isinstance(item, Tensor)
            or item.layout != torch.strided
            or (own.is_typed and not items.relation_numbers)
        ):
            return None
        loops = np.tile(np.arange(graph.n_nodes if items.has_added_loops else 0), (2, 1))
        n_edges = sum(table.index.shape[1] for table in own.edge_tables.values()) + own.n_nodes * items.has_added_loops
        features = [table.features for table in graph.node_tables.values() if table.features is not None]
        if item.is_floating_point() and features and item.shape == (own.n_nodes, features[0].shape[1]):
            role, array = "features", np.vstack(features)
        elif not item.is_floating_point() and item.shape == (2, n_edges):
            moved = [t.index + [[self._starts[end]] for end in key[::2]] for key, t in graph.edge_tables.items()]
            role, array, self.has_edges = "edges", np.hstack([*moved, loops]), True
        elif not item.is_floating_point() and item.shape == (n_edges,) and items.relation_numbers:
            numbers = [np.full(t.index.shape[1], items.relation_numbers[key]) for key, t in graph.edge_tables.items()]
            role, array = "relations", np.concatenate(numbers)
        else:
            return None
        return self._like(array, item) if torch.equal(self._seen.setdefault(role, item), item) else None

    def _data(self, data: Any) -> Any:
        """Whatever else it holds is left out, so a model that uses that fails."""
        other = copy.copy(data)
        for store in other.stores:
            held, key = dict(store._mapping), getattr(store, "_key", None)
            store._mapping.clear()
            if not is_hetero_data(data):
                found = {name: self._joined(held[name]) for name in ("x", "edge_index", "edge_type") if name in held}
                store._mapping.update(found | {"num_nodes": self._graph.n_nodes})
            elif key in self._counts:
                store._mapping.update({"x": self._of_type(key, held["x"])} if "x" in held else {})
                store._mapping["num_nodes"] = self._counts[key]
            elif key in self._graph.edge_tables:
                store._mapping["edge_index"] = self._edges(key, held["edge_index"])
        return other

    def _dgl_graph(self, graph: Any) -> Any:
        import dgl

        like = torch.zeros(0, dtype=graph.idtype, device=graph.device)
        if is_heterograph(graph):
            other = dgl.heterograph(
                {key: tuple(self._edges(key, like)) for key in graph.canonical_etypes}, self._counts
            )
        else:
            other = dgl.graph(tuple(self(torch.stack(graph.edges()))), num_nodes=self._graph.n_nodes)
            if "_TYPE" in graph.edata and self._items.relation_numbers:
                other.edata["_TYPE"] = self(graph.edata["_TYPE"])
        for name in graph.ntypes:
            own = self._own.node_tables[name].features if is_heterograph(graph) else None
            for key, rows in graph.nodes[name].data.items():
                if own is not None and np.array_equal(own, as_array(rows)):
                    other.nodes[name].data[key] = self._of_type(name, rows)
                elif rows.is_floating_point() and (found := self._joined(rows)) is not None:
                    other.nodes[name].data[key] = found
        return other
