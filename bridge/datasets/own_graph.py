"""Build a dataset from a user's nodes and edges, whether they have types or not."""

from dataclasses import replace
from itertools import chain

import numpy as np

from bridge.core import Dataset, TableUse, UnsupportedError, some
from bridge.core.ids import plain_ids
from bridge.core.validation import as_column
from bridge.datasets.assembly import Ingredients, assembled
from bridge.datasets.graph_options import AUTOMATIC, GraphOptions, shared_out
from bridge.datasets.own_edges import EdgeSchema, edge_arrays, find_edges, infer_edge_columns
from bridge.datasets.own_labels import with_outcome_as_labels
from bridge.datasets.own_nodes import hold_rows, ids_in
from bridge.datasets.split_by_type import (
    EDGE,
    NODE,
    Coded,
    coded_types,
    split_edges_by_ids,
    split_edges_by_rows,
    split_nodes,
)
from bridge.datasets.type_choices import check_has_types
from bridge.datasets.type_columns import find_types
from bridge.io import aliases
from bridge.io.columns import Table, without
from bridge.io.schema import never_repeats
from bridge.io.splits import split_named


def graph_from_arrays(arrays: Table, name: str, *, options: GraphOptions = AUTOMATIC) -> Dataset:
    """Read the named arrays of nodes and edges, side by side.

    >>> graph_from_arrays({"edges": np.array([[0, 1]]), "y": np.array([0, 1]), "x": np.eye(2)}, "graph.npz").summary
    '2 nodes, 1 edge, 2 features, 2 classes'
    """
    nodes, edges = nodes_and_edges(arrays, name, options)
    dataset = graph_from_parts(Ingredients(name, {NODE: nodes}, {EDGE: edges}, options))
    roles = {key: role for table in dataset.tables for key, role in table.columns.items()}
    columns = {key: roles.get(key, "split" if split_named(key) else "not used") for key in arrays}
    return replace(dataset, tables=(TableUse(name, "graph", columns),))


def nodes_and_edges(arrays: Table, name: str, options: GraphOptions) -> tuple[Table, EdgeSchema]:
    if any("_edge_store_dict" in key for key in arrays):
        raise UnsupportedError(f"{name} holds a heterogeneous graph in an unknown form.", "Save its to_dict() instead.")
    if len(indices := [key for key in arrays if aliases.key(key).endswith("edge_index")]) > 1:
        hint = "Keep one or, for several relations, join them and add an edge_type."
        raise UnsupportedError(f"{name} has several lists of edges: {some(indices)}.", hint)
    edges = find_edges(arrays, name, options)
    edges.table = {key: arrays[key] for key in (*edges.names("edges"), *edge_arrays(edges, options))}
    return without(arrays, *edges.table), edges


def graph_from_parts(parts: Ingredients) -> Dataset:
    """Read a table for each type of nodes and for each relation. One of each gives a plain graph.

    Ids need be distinct only within a type. A type with no table gets the nodes that its edges name.
    """
    of_nodes, of_edges = parts.nodes.values(), [schema.free for schema in parts.edges.values()]
    options = with_outcome_as_labels(parts.options, of_nodes, of_edges)
    node_options, edge_options = shared_out(options, list(chain(*of_nodes)), list(chain(*of_edges)))
    parts = replace(parts, options=node_options)
    if len(of_nodes) == len(of_edges) == 1:
        return _from_whole_tables(parts, edge_options)
    for (source, _, target), schema in parts.edges.items():
        infer_edge_columns(schema, edge_options)
        schema.both_ways &= source == target
    return assembled(parts)


def _from_whole_tables(parts: Ingredients, edge_options: GraphOptions) -> Dataset:
    """Read one table of all the nodes and one of all the edges. Columns of theirs may hold types."""
    nodes, edges, options = parts.nodes[NODE], parts.edges[EDGE], parts.options
    type_column = find_types(nodes, edges, options, edge_options)
    type_columns = {column: "types" for column in (type_column, *edges.names("edge types", "end types")) if column}
    infer_edge_columns(edges, edge_options)
    if not type_columns:
        dataset = assembled(replace(parts, options=replace(options, node_type=None, relation=None)))
        check_has_types(dataset, options)
        return dataset
    types = coded_types(nodes, type_column, len(nodes[type_column])) if type_column else None
    parts = replace(parts, notes=(*parts.notes, f"types from {some(type_columns)}"))
    dataset = assembled(_by_type(parts, type_column, types))
    if types and dataset.graph.is_typed:
        dataset = replace(dataset, listed_rows=dict(types.groups()))
    if options.ignore_types and edges.both_ways:
        dataset = dataset.with_edges(undirected=True)
    return replace(dataset, tables=(*dataset.tables, *_uses_of_whole(edges, type_column)))


def _by_type(parts: Ingredients, type_column: str | None, types: Coded | None) -> Ingredients:
    """Where the types are to be ignored, and the ids allow it, the nodes stay in the order of their file."""
    nodes, edges, options = parts.nodes[NODE], parts.edges[EDGE], parts.options
    keeps_order = options.ignore_types and not (options.node_type or options.relation)
    if not (type_column and types):
        if keeps_order and not edges.names("end types"):
            return parts
        tables = {} if edges.names("end types") else {NODE: nodes}
        return replace(parts, nodes=tables, edges=split_edges_by_ids(edges, {}))
    n_nodes, columns = len(nodes[type_column]), without(nodes, type_column)
    if not (id_name := ids_in(columns, edges.ends if parts.is_table else (), options.ids)):
        columns[id_name := "node_id"] = np.arange(n_nodes)
    ids = plain_ids(as_column(columns[id_name]), id_name)
    addresses = np.arange(n_nodes) if hold_rows(edges.ends, n_nodes) else ids
    are_distinct = never_repeats(addresses)
    if keeps_order and are_distinct and never_repeats(ids):
        return replace(parts, nodes={NODE: {**nodes, type_column: _as_words(types)}})
    tables = split_nodes(columns, ids, addresses, types)
    if are_distinct and not edges.names("end types"):
        relations = split_edges_by_rows(edges, addresses, types)
    else:
        relations = split_edges_by_ids(edges, {node_type: table[id_name] for node_type, table in tables.items()})
    return replace(parts, nodes=tables, edges=relations, options=replace(options, ids=id_name))


def _as_words(types: Coded) -> np.ndarray:
    """As numbers, they would pass for a feature."""
    return np.array(types.names, np.dtypes.StringDType())[types.codes]


def _uses_of_whole(edges: EdgeSchema, type_column: str | None) -> tuple[TableUse, ...]:
    """Say what the columns are that the tables of the types no longer have."""
    return TableUse("", "nodes", {type_column: "node types"} if type_column else {}), edges.use("")
