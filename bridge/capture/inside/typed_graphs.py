"""Find a typed graph in what a model was given, be it by type or numbered through with a type for each edge."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bridge.capture.inside.attributes import as_features, as_weights, member, values_in
from bridge.capture.inside.tape import Call, Value, is_dgl_graph, is_pyg_data
from bridge.core import EdgeTable, EdgeType, Graph, NodeTable
from bridge.core.arrays import as_array
from bridge.io import aliases
from bridge.io.argument_names import role_of

MAX_RELATIONS = 10_000
_LABELS = {"y", "label", "labels", "train_mask", "test_mask"}


@dataclass(frozen=True, eq=False)
class TypedGraph:
    """As the script holds it. Nothing is copied until it is asked for, since a recording looks at each epoch."""

    counts: dict[str, int]
    edges: dict[EdgeType, Callable[[], np.ndarray]]
    features: dict[str, Any]
    labelled: tuple[str, ...] = ()
    weights: dict[EdgeType, Any] = field(default_factory=dict)

    def copied(self) -> Graph:
        nodes = {
            name: NodeTable(np.arange(n), as_features(self.features.get(name), n)) for name, n in self.counts.items()
        }
        edges = {key: copy() for key, copy in self.edges.items()}
        return Graph(nodes, {key: EdgeTable(own, as_weights(self.weights.get(key), own)) for key, own in edges.items()})


def is_hetero_data(item: Any) -> bool:
    return is_pyg_data(item) and hasattr(type(item), "edge_types")


def is_heterograph(item: Any) -> bool:
    return is_dgl_graph(item) and not item.is_block and not item.is_homogeneous


def is_by_relation(item: Any) -> bool:
    """Such as PyG's edge_index_dict."""
    return (
        isinstance(item, dict)
        and bool(item)
        and all(isinstance(key, tuple) and len(key) == 3 and _holds_edges(edges) for key, edges in item.items())
    )


def edges_in(item: Any, edge_type: EdgeType | None = None) -> np.ndarray:
    """Return the sources and targets of a DGLGraph, an edge_index, or a sparse matrix with a row for each target."""
    if is_dgl_graph(item):
        ends = item.edges(etype=edge_type)
    elif not isinstance(item, Tensor):  # of torch_sparse
        ends = item.coo()[1::-1]
    elif item.layout != torch.strided:
        ends = item.detach().to_sparse_coo().coalesce().indices().unbind()[::-1]
    else:
        ends = as_array(item)
    return np.stack([as_array(end) for end in ends], dtype=np.int64)


def arguments_of(calls: Iterable[Call]) -> list[Any]:
    """List what the calls were given, and what their modules hold. Lists are opened, but no dict or graph."""
    calls = list(calls)
    given = [item for call in calls for item in (*call.args, *call.kwargs.values())]
    given += [item for call in calls if not call.name for name, item in vars(call.function).items() if name[0] != "_"]
    return [part for item in given for part in (item if isinstance(item, list | tuple) and len(item) < 10 else [item])]


def typed_graphs(items: list[Any]) -> Iterator[TypedGraph]:
    """Yield each heterograph, HeteroData and dict of edges. A dict by node type among the items has its features."""
    for item in items:
        if is_heterograph(item):
            counts = {name: item.num_nodes(name) for name in item.ntypes}
            edges = {key: partial(edges_in, item, key) for key in item.canonical_etypes}
            stores = {name: item.nodes[name].data for name in item.ntypes}
            of_edges = {key: item.edges[key].data for key in edges}
        elif is_hetero_data(item):
            counts, stores = {name: store.num_nodes or 0 for name, store in item.node_items()}, dict(item.node_items())
            held = {key: store.get("edge_index", store.get("adj_t")) for key, store in item.edge_items()}
            edges = {key: partial(edges_in, index) for key, index in held.items() if _holds_edges(index)}
            of_edges = dict(item.edge_items())
        elif is_by_relation(item):
            counts, stores, of_edges = _counts_beside(item, items), {}, {}
            edges = {key: partial(edges_in, index) for key, index in item.items()}
        else:
            continue
        stored = {name: member(store, aliases.FEATURES) for name, store in stores.items()}
        features = next(_by_node_type(items, counts), stored)
        labelled = tuple(name for name, store in stores.items() if _LABELS & {*store.keys()})
        named = {key: member(store, aliases.EDGE_WEIGHTS) for key, store in of_edges.items()}
        named |= {key: values_in(store["adj_t"]) for key, store in of_edges.items() if "adj_t" in store}
        weights = next(_numbers_by_relation(items, edges), named)
        if edges and {end for key in edges for end in key[::2]} <= counts.keys():
            yield TypedGraph(counts, {**edges}, features, labelled, weights)


def predicted_type(graph: TypedGraph, n_rows: int, others: Iterable[TypedGraph]) -> str | None:
    """The one with this many nodes or, of several, the one with labels in any graph of the script."""
    fitting = [name for name, count in graph.counts.items() if count == n_rows]
    labelled = [name for name in fitting if any(name in other.labelled for other in (graph, *others))]
    return next((names[0] for names in (fitting, labelled) if len(names) == 1), None)


def relation_of(pairs: np.ndarray, graph: TypedGraph, others: Iterable[TypedGraph]) -> EdgeType | None:
    """The one that has most of the (n, 2) pairs in any graph of the script, or else whose types just hold their ids."""
    highest = pairs.max(axis=0)

    def sizes(key: EdgeType) -> np.ndarray:
        return np.array([graph.counts[end] for end in key[::2]])

    def fraction_in(key: EdgeType, edges: np.ndarray) -> float:
        """Beyond what chance gives."""
        n_targets = sizes(key)[1]
        found = np.isin(pairs[:, 0] * n_targets + pairs[:, 1], edges[0] * n_targets + edges[1]).mean()
        return float(found - 2 * edges.shape[1] / sizes(key).prod())

    fitting = [key for key in graph.edges if (highest < sizes(key)).all()]
    fractions = [
        (fraction_in(key, held.edges[key]()), key) for held in (graph, *others) for key in fitting if key in held.edges
    ]
    if fractions and max(fractions)[0] > 0.1:
        return max(fractions, key=lambda pair: pair[0])[1]
    tight = [key for key in fitting if (2 * highest >= sizes(key) - 1).all()]
    if len({key[::2] for key in tight}) != 1:
        return None
    return tight[0] if len(tight) == 1 else (tight[0][0], "scored with", tight[0][2])


def split_by_type(
    table: EdgeTable, features: np.ndarray | None, n_nodes: int, calls: list[Call], others: list[Any]
) -> tuple[Graph, dict[EdgeType, int]] | None:
    """If the model was given each edge's type too, return the typed graph and the number of each relation.

    Each type's ids are the script's numbers. `others` are its variables, which may hold the types' names.
    """
    edges, named = table.index, [pair for call in calls for pair in _named_arguments(call)]
    numbers = next(_numbers(named, "edge_type", edges.shape[1]), None)
    if numbers is None:
        return None
    named += [pair for item in others for pair in _members(item)]
    kinds = next(_numbers(named, "node_type", n_nodes), np.zeros(n_nodes, np.int64))
    type_names, relation_names = _names(kinds, numbers, [*arguments_of(calls), *others])
    nodes, within_type = {}, np.empty(n_nodes, np.int64)
    for kind in np.unique(kinds):
        rows = np.flatnonzero(kinds == kind)
        nodes[type_names[kind]] = NodeTable(rows, None if features is None else features[rows])
        within_type[rows] = np.arange(len(rows))
    codes = np.ravel_multi_index((numbers, *kinds[edges]), shape := (numbers.max() + 1, *[kinds.max() + 1] * 2))
    order = np.argsort(codes, kind="stable")
    distinct, starts = np.unique(codes[order], return_index=True)
    tables, number_of = {}, {}
    for code, own in zip(distinct, np.split(order, starts[1:]), strict=True):
        number, source, target = np.unravel_index(code, shape)
        key = type_names[source], relation_names[number], type_names[target]
        tables[key], number_of[key] = replace(table.take(own), index=within_type[edges[:, own]]), int(number)
    graph = Graph(nodes, tables)
    return (graph, number_of) if graph.is_typed else None


def _names(kinds: np.ndarray, numbers: np.ndarray, items: list[Any]) -> tuple[list[str], list[str]]:
    """Take them from the typed graph that was numbered through, if the script still has it or PyG noted them."""
    n_kinds, sizes = kinds.max() + 1, np.bincount(numbers).tolist()
    for item in (item for item in items if is_pyg_data(item) and not is_hetero_data(item)):
        types, relations = (getattr(item, name, None) or () for name in ("_node_type_names", "_edge_type_names"))
        if (len(types), len(relations)) == (n_kinds, len(sizes)) and _is_equal(item.get("edge_type"), numbers):
            return list(types), [name for _, name, _ in relations]
    for graph in typed_graphs(items):
        if [*graph.counts.values()] == np.bincount(kinds).tolist() and [
            len(e()[0]) for e in graph.edges.values()
        ] == sizes:
            return list(graph.counts), [name for _, name, _ in graph.edges]
    return ["node"] if n_kinds == 1 else [f"type {i}" for i in range(n_kinds)], [str(i) for i in range(len(sizes))]


def _is_equal(tensor: Any, array: np.ndarray) -> bool:
    return isinstance(tensor, Tensor) and np.array_equal(as_array(tensor), array)


def _named_arguments(call: Call) -> Iterator[tuple[str, Any]]:
    if call.name:
        return
    with suppress(TypeError, ValueError):
        yield from inspect.signature(call.function.forward).bind(*call.args, **call.kwargs).arguments.items()
    yield from (*vars(call.function).items(), *call.function._buffers.items())
    yield from (pair for item in arguments_of([call]) for pair in _members(item))


def _members(item: Any) -> list[tuple[str, Any]]:
    if is_dgl_graph(item) and item.is_homogeneous:
        nodes = [("node_type" if key == "_TYPE" else key, value) for key, value in item.ndata.items()]
        return [*item.edata.items(), *nodes]
    return list(item.to_dict().items()) if is_pyg_data(item) and not is_hetero_data(item) else []


def _numbers(named: list[tuple[str, Any]], role: str, length: int) -> Iterator[np.ndarray]:
    for name, item in named:
        is_index = isinstance(item, Tensor) and item.shape == (length,) and not item.is_floating_point()
        if length and is_index and role_of(name) == role and 0 <= item.min() <= item.max() < MAX_RELATIONS:
            yield as_array(item).astype(np.int64)


def _by_node_type(items: list[Any], types: Iterable[str]) -> Iterator[dict[str, Any]]:
    dicts = (item for item in items if isinstance(item, dict) and item and item.keys() <= {*types})
    return (item for item in dicts if all(isinstance(rows, Tensor | Value) for rows in item.values()))


def _numbers_by_relation(items: list[Any], relations: Iterable[EdgeType]) -> Iterator[dict[EdgeType, Any]]:
    dicts = (item for item in items if isinstance(item, dict) and item and item.keys() <= {*relations})
    return (item for item in dicts if all(isinstance(values, Tensor) and values.ndim == 1 for values in item.values()))


def _counts_beside(edges: dict[EdgeType, Any], items: list[Any]) -> dict[str, int]:
    """A type that the model is given no rows for has as many nodes as its edges show."""
    types = list(dict.fromkeys(end for key in edges for end in key[::2]))
    given = {name: rows for item in _by_node_type(items, types) for name, rows in item.items()}
    counts = {name: len(rows.tensor if isinstance(rows, Value) else rows) for name, rows in given.items()}
    for name in (name for name in types if name not in counts):
        sides = [edges_in(edges[key])[side] for key in edges for side in (0, 1) if key[2 * side] == name]
        counts[name] = 1 + max(int(side.max(initial=-1)) for side in sides)
    return counts


def _holds_edges(item: Any) -> bool:
    if not isinstance(item, Tensor):
        return hasattr(type(item), "sparse_sizes")
    return item.ndim == 2 and (item.layout != torch.strided or (len(item) == 2 and not item.is_floating_point()))
