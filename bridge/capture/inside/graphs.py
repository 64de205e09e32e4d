"""Find out, from what a model was given, whether its rows are nodes, pairs or graphs, and on which graph."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bridge.capture.inside.tape import Call, Value, ancestors, is_dgl_graph, is_pyg_data
from bridge.capture.inside.typed_graphs import (
    TypedGraph,
    arguments_of,
    edges_in,
    is_by_relation,
    is_hetero_data,
    is_heterograph,
    typed_graphs,
)
from bridge.core import Dataset, EdgeType, Level
from bridge.core.arrays import as_array


@dataclass(frozen=True, eq=False)
class Rows:
    """What is known of all the rows of one output."""

    level: Level | None
    ids: np.ndarray | None = None  # the nodes' own in the whole graph, (n, 2) pairs, or positions in the set of graphs
    sizes: dict[str, np.ndarray] | None = None  # of graphs
    n_nodes: int = 0  # of the graph that pairs belong to
    node_type: str = ""  # of sampled nodes
    relation: EdgeType | None = None  # of pairs, where what held them says so
    is_of_sample: bool = False  # the model was given only the surroundings of those pairs


def inputs_of(calls: Iterable[Call]) -> list[Any]:
    """List what the calls were given from outside, with containers opened and graphs kept too."""
    return [item for call in calls for item in _opened([*call.args, *call.kwargs.values()])]


def input_identities(scores: Value) -> list[int]:
    """Is the same for two outputs that were computed from the very same tensors and graphs."""
    inputs = [item for item in inputs_of(ancestors([scores])) if isinstance(item, Tensor) or is_dgl_graph(item)]
    return [id(item._graph if is_dgl_graph(item) else item) for item in inputs]


def _opened(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, list | tuple | dict):
            yield from _opened(item.values() if isinstance(item, dict) else item)
        elif is_pyg_data(item):
            yield item
            yield from _opened(store._mapping for store in item.stores)
        elif not isinstance(item, Value | nn.Parameter | int | float | str | None):
            yield item


def rows_of(scores: Value, nearby: list[Any]) -> Rows:
    """`nearby` are the script's variables, among which is the batch."""
    calls, n = ancestors([scores]), len(scores.tensor)
    inputs = inputs_of(calls)
    tables = [item for item in inputs if isinstance(item, Tensor) and item.ndim == 2 and item.is_floating_point()]
    if (sizes := _graph_sizes(inputs, n)) is not None:
        return Rows("graph", _dataset_positions(scores.call, n), sizes)
    for batch in (item for item in (*inputs, *nearby) if is_pyg_data(item)):
        for store in batch.stores:
            if "n_id" in store and n in (len(store.n_id), store.get("batch_size")):
                return Rows("node", as_array(store.n_id)[:n], node_type=store._key if is_hetero_data(batch) else "")
    graphs = [item for item in inputs if is_dgl_graph(item)]
    for block in [graph for graph in graphs if graph.is_block][-1:]:
        for node_type in block.dsttypes:
            if len(ids := block.dstnodes[node_type].data.get("_ID", ())) == n:
                return Rows("node", as_array(ids), node_type=node_type)
    if typed := next(typed_graphs(arguments_of(calls)), None):
        return _typed_rows(calls, typed, n, nearby)
    is_row_for_each_node = (tables and len(tables[0]) == n) or any(graph.num_nodes() == n for graph in graphs)
    if not is_row_for_each_node and (pairs := _pairs(inputs, n)) is not None:
        n_nodes = graphs[0].num_nodes() if graphs else len(tables[0]) if tables else 0
        return Rows("edge", pairs, n_nodes=max(n_nodes, int(pairs.max()) + 1))
    return Rows("node" if find_edges(inputs, n) is not None else None)


def _typed_rows(calls: list[Call], graph: TypedGraph, n: int, nearby: list[Any]) -> Rows:
    """A relation may have one edge for each node of a type, so the graph's own edges are taken for pairs only last."""
    given = arguments_of(calls)
    loose = _opened(
        item for item in given if not (isinstance(item, dict) or is_hetero_data(item) or is_heterograph(item))
    )
    pairs, is_of_nodes = _pairs(list(loose), n), n in graph.counts.values()
    for data in (item for item in (*given, *nearby) if is_hetero_data(item)):
        for key, store in data.edge_items():
            held = as_array(store.edge_label_index.T) if "edge_label_index" in store else np.zeros((0, 2), np.int64)
            is_given = any(data is item for item in given)
            if len(held) == n and (is_given if pairs is None else np.array_equal(held, pairs)):
                ends = [data[end].get("n_id") for end in key[::2]]  # of a sample
                return Rows("edge", _with_own_ids(held.T, ends), relation=key, is_of_sample=ends[0] is not None)
    graphs, names = [item for item in given if is_heterograph(item)], [item for item in given if isinstance(item, str)]
    for held in graphs[::-1] if pairs is None else ():
        keys = [key for key in held.canonical_etypes if held.num_edges(key) == n]
        keys = [key for key in keys if key[1] in names] or keys
        is_apart = held._graph is not graphs[0]._graph
        if len(keys) == 1 and (is_apart or not is_of_nodes):
            ends = [held.nodes[end].data.get("_ID") for end in keys[0][::2]]
            pairs = _with_own_ids(edges_in(held, keys[0]), ends)
            return Rows("edge", pairs, relation=keys[0], is_of_sample=ends[0] is not None)
    if pairs is None and not is_of_nodes:
        pairs = _pairs(inputs_of(calls), n)
    return Rows("edge", pairs) if pairs is not None else Rows("node" if is_of_nodes else None)


def _with_own_ids(edges: np.ndarray, ends: list[Any]) -> np.ndarray:
    """Turn edges into (n, 2) pairs. In a sample, `ends` are the whole graph's ids of the sources and of the targets."""
    sides = [side if ids is None else as_array(ids)[side] for ids, side in zip(ends, edges, strict=True)]
    return np.column_stack(sides)


def _graph_sizes(inputs: list[Any], n: int) -> dict[str, np.ndarray] | None:
    for item in inputs:
        if is_dgl_graph(item) and item.batch_size == n != item.num_nodes() and item.is_homogeneous:
            return {"nodes": as_array(item.batch_num_nodes()), "edges": as_array(item.batch_num_edges())}
    for dense in (item for item in inputs if isinstance(item, Tensor) and item.ndim == 3):
        if len(dense) == n and dense.shape[1] == dense.shape[2]:  # adjacency matrices of one size, padded
            return {}
    lengths = {len(item) for item in inputs if isinstance(item, Tensor) and item.ndim == 2}
    if n in lengths - {2} and not any(is_pyg_data(item) and getattr(item, "num_graphs", 0) == n for item in inputs):
        return None
    for owners in (as_array(item) for item in inputs if _is_index(item) and item.ndim == 1 and len(item) > n):
        if owners[0] == 0 and owners[-1] == n - 1 and (np.diff(owners) >= 0).all():  # PyG's batch vector
            edges = find_edges(inputs, len(owners))
            counts = {} if edges is None else {"edges": np.bincount(owners[edges[0]], minlength=n)}
            return {"nodes": np.bincount(owners), **counts}
    return None


def _dataset_positions(call: Call, n: int) -> np.ndarray | None:
    """Look through slices and shuffles to the set that the script loaded."""
    if call.batch is None:
        return None
    batches, dataset = call.batch[0].batches, call.batch[0].loader.dataset
    if not 0 <= call.batch[1] < len(batches) or np.size(indices := batches[call.batch[1]]) != n:
        return None
    positions = np.asarray(indices).ravel()
    while isinstance(dataset, torch.utils.data.Subset) or type(dataset).__name__ == "Subset":
        positions, dataset = np.asarray(dataset.indices)[positions], dataset.dataset
    own = getattr(dataset, "_indices", None)
    return positions if own is None else np.asarray(own)[positions]


def _is_index(item: Any) -> bool:
    return isinstance(item, Tensor) and item.dtype in (torch.int64, torch.int32) and item.layout == torch.strided


def _pairs(inputs: list[Any], n: int) -> np.ndarray | None:
    """The latest list of n pairs that the model was given, whole or as its two ends."""
    ends: list[np.ndarray] = []
    for item in inputs[::-1]:
        if is_dgl_graph(item) and len(item.etypes) == 1 and item.num_edges() == n:
            ids = item.ndata.get("_ID") if item.is_homogeneous else None
            return _with_own_ids(edges_in(item), [ids, ids])
        if _is_index(item) and item.shape in ((2, n), (n, 2)):
            return as_array(item.T if item.shape[0] == 2 else item)
        if _is_index(item) and item.shape == (n,):
            ends.insert(0, as_array(item))
            if len(ends) == 2:
                return np.column_stack(ends)
    return None


def could_be_a_graph(item: Any) -> bool:
    is_table = isinstance(item, Tensor) and item.ndim == 2 and not item.requires_grad
    return (
        isinstance(item, Dataset)
        or is_dgl_graph(item)
        or is_pyg_data(item)
        or is_by_relation(item)
        or (is_table and len(item) in (2, item.shape[1]))
    )


def find_edges(items: Iterable[Any], n_nodes: int) -> np.ndarray | None:
    """Return the sources and targets of the first graph on this many nodes."""
    return next((edges for item in items if (edges := as_edges(item, n_nodes)) is not None), None)


def as_edges(item: Any, n_nodes: int) -> np.ndarray | None:
    """Return None unless it is a graph on this many nodes, in whatever form."""
    if is_dgl_graph(item):
        return edges_in(item) if item.is_homogeneous and item.num_nodes() == n_nodes else None
    if isinstance(item, Dataset):  # from load_dataset
        fits = not item.graph.is_typed and item.n_nodes == n_nodes
        return item.graph.directed_edges(item.edges.undirected)[0] if fits else None
    if hasattr(type(item), "sparse_sizes") and tuple(item.sparse_sizes()) == (n_nodes, n_nodes):
        return edges_in(item)  # torch_sparse
    if _is_index(item) and item.ndim == 2 and len(item) == 2 and item.numel():
        return edges_in(item) if n_nodes // 2 <= int(item.max()) < n_nodes else None
    if not (isinstance(item, Tensor) and item.shape == (n_nodes, n_nodes)):
        return None
    # A full matrix stands for distances or the like, and an identity matrix for features.
    if item.layout == torch.strided and item.count_nonzero() >= n_nodes**2 / 2:
        return None
    # adj @ x takes row i from its columns.
    edges = as_array(item.nonzero().T)[::-1] if item.layout == torch.strided else edges_in(item)
    return edges if (edges[0] != edges[1]).any() else None


def given_to(scores: Value) -> list[Any]:
    """What the model was given, and what it holds."""
    calls = ancestors([scores])
    modules = [call.function for call in calls if not call.name]
    held = [item for module in modules for item in (*vars(module).values(), *module._buffers.values())]
    public = [item for item in held if isinstance(item, Tensor) or is_dgl_graph(item) or is_pyg_data(item)]
    return [*inputs_of(calls), *_opened(public)]
