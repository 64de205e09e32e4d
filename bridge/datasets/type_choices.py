"""Choose the node type and the relation that are predicted on a typed graph, or do away with its types."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bridge.core import UNLABELLED, AmbiguousError, Dataset, EdgeTable, Graph, MissingError, NodeTable, Targets, some
from bridge.core.graph import EdgeType
from bridge.core.graph_types import flattened, joined_times
from bridge.core.ids import coded
from bridge.datasets.graph_options import GraphOptions

_TEXT = np.dtypes.StringDType()


def chosen_relation(graph: Graph, wanted: str | None, labelled: Sequence[EdgeType]) -> EdgeType | None:
    """Return the user's relation, or the one with labels, or the only one apart from its reverse."""
    relations = list(graph.edge_tables)
    if wanted:
        found = [ends for ends in relations if wanted in (ends[1], ",".join(ends), " ".join(ends))]
        if len(found) > 1:
            hint = f"Choose one of {some((repr(','.join(ends)) for ends in found), 12)}."
            raise AmbiguousError(f"Several relations are named {wanted!r}.", hint, options=["--relation"])
        if not found:
            hint = f"Choose one of {some(dict.fromkeys(name for _, name, _ in relations), 20)}."
            raise MissingError(f"The graph has no relation {wanted!r}.", hint, options=["--relation"])
        return found[0]
    candidates = list(labelled) or relations
    if len(candidates) == 2 and _are_reverses(graph, *candidates):
        return min(candidates, key=lambda ends: ends[1].lower().startswith("rev") or ends[1].endswith("by"))
    return candidates[0] if len(candidates) == 1 else None


def _are_reverses(graph: Graph, first: EdgeType, second: EdgeType) -> bool:
    forward, backward = graph.edge_tables[first].index, graph.edge_tables[second].index[::-1]
    if first[::2] != second[::-2] or forward.shape != backward.shape:
        return False
    n_targets = len(graph.node_tables[first[2]].ids)
    there, back = (np.sort(sources * n_targets + targets) for sources, targets in (forward, backward))
    return np.array_equal(there, back)


def chosen_node_type(graph: Graph, wanted: str | None, labelled: Sequence[str], relation: EdgeType | None) -> str:
    """Return the user's type, or the one with labels, or that of the relation's sources."""
    if f"type {wanted}" in graph.node_tables:
        return f"type {wanted}"
    if wanted and wanted not in graph.node_tables:
        hint = f"Choose one of {some(graph.node_tables, 20)}."
        raise MissingError(f"The graph has no node type {wanted!r}.", hint, options=["--node-type"])
    if not wanted and len(labelled) > 1:
        message = f"Several types of nodes have labels: {some(labelled, 12)}."
        options = [f"--node-type {name}" for name in labelled[:12]]
        raise AmbiguousError(message, "Choose the one that is predicted.", options=options)
    return wanted or next(iter(labelled), relation[0] if relation else next(iter(graph.node_tables)))


def check_has_types(dataset: Dataset, options: GraphOptions) -> None:
    if options.node_type or options.relation:
        flag = "--node-type" if options.node_type else "--relation"
        raise MissingError(f"{dataset.name} has no types to choose from.", "Leave that out.", options=[flag])


def with_type_choices(dataset: Dataset, options: GraphOptions) -> Dataset:
    """Apply the user's choices to a dataset that came ready, such as a demo."""
    if not dataset.graph.is_typed:
        check_has_types(dataset, options)
        return dataset
    if options.relation and (relation := chosen_relation(dataset.graph, options.relation, ())) != dataset.relation:
        dataset = replace(dataset, relation=relation, edge_targets=None)
    labelled = [dataset.node_type] if dataset.targets else []
    node_type = chosen_node_type(dataset.graph, options.node_type, labelled, dataset.relation)
    if node_type != dataset.node_type:
        dataset = replace(dataset, node_type=node_type, targets=None, splits=())
    return without_types(dataset) if options.ignore_types else dataset


def without_types(dataset: Dataset) -> Dataset:
    """Number the nodes through, type after type, as `to_homogeneous` does in DGL and PyG."""
    graph = dataset.graph
    flat = flattened(graph, next(iter(graph.node_tables)), None)
    assert flat.types
    types, tables, items = flat.types, list(graph.node_tables.values()), flat.types.nodes_of(dataset.node_type)
    n_nodes, n_edges = len(flat.ids), flat.edges.shape[1]
    columns = {"node type": np.array(types.node_types, _TEXT)[types.of_nodes]}
    ids = flat.ids
    if len(coded(ids)[0]) < n_nodes:
        ids, columns["id in its type"] = np.arange(n_nodes), ids
    columns |= {name: _among_blanks(values, items, n_nodes) for name, values in dataset.nodes.columns.items()}
    groups = None if dataset.nodes.groups is None else _among_blanks(dataset.nodes.groups, items, n_nodes)
    times = joined_times([table.times for table in tables], types.node_counts)
    nodes = NodeTable(ids, *_stacked_features(tables), columns, times=times, groups=groups)
    edges = EdgeTable(flat.edges, joined_weights(list(graph.edge_tables.values())), times=flat.edge_times)
    labelled_edges = types.edges_of(dataset.relation) if dataset.relation else slice(0, 0)
    return replace(
        dataset,
        graph=Graph.of(nodes, edges),
        targets=among_unlabelled(dataset.targets, items.start, n_nodes),
        edge_targets=among_unlabelled(dataset.edge_targets, labelled_edges.start, n_edges),
        splits=tuple({name: rows + items.start for name, rows in parts.items()} for parts in dataset.splits),
        notes=(*dataset.notes, "types ignored"),
        node_type="",
        relation=None,
    )


def _stacked_features(tables: Sequence[NodeTable]) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """Features of one name share a column. Nameless ones start at the first, and end in zeros, as in PyG."""
    featured = [table for table in tables if table.features is not None]
    if not featured:
        return None, ()
    are_named = all(table.feature_names for table in featured)
    names = dict.fromkeys(name for table in featured for name in table.feature_names if are_named)
    places = {name: place for place, name in enumerate(names)}
    width = len(names) or max(table.features.shape[1] for table in tables if table.features is not None)
    features, start = np.zeros((sum(len(table.ids) for table in tables), width), dtype=np.float32), 0
    for table in tables:
        if table.features is not None:
            columns = [places[name] for name in table.feature_names] if are_named else range(table.features.shape[1])
            features[start : start + len(table.ids), columns] = table.features
        start += len(table.ids)
    return features, tuple(names)


def joined_weights(tables: Sequence[EdgeTable]) -> np.ndarray | None:
    """The edges of a table that has no weights count 1."""
    if all(table.weights is None for table in tables):
        return None
    weights = [np.ones(table.index.shape[1]) if table.weights is None else table.weights for table in tables]
    return np.concatenate(weights, dtype=np.float32)


def _among_blanks(values: np.ndarray, rows: slice, n_rows: int) -> np.ndarray:
    shape = (n_rows, *values.shape[1:])
    spread = np.full(shape, "", _TEXT) if values.dtype.kind == "T" else np.full(shape, np.nan)
    spread[rows] = values
    return spread


def among_unlabelled(targets: Targets | None, start: int, n_rows: int) -> Targets | None:
    """Put the targets in the rows from `start` on, and leave the others unlabelled."""
    if targets is None:
        return None
    unlabelled = UNLABELLED if targets.kind == "classification" else np.nan
    values = np.full((n_rows, *targets.values.shape[1:]), unlabelled, dtype=targets.values.dtype)
    values[start : start + len(targets.values)] = targets.values
    return replace(targets, values=values)
