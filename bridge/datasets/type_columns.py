"""Find the columns that hold the types of nodes and edges."""

import numpy as np

from bridge.core import UNLABELLED, AmbiguousError
from bridge.core.ids import alike, coded, positions
from bridge.datasets.graph_options import GraphOptions, column_named, pick, pick_if_clear
from bridge.datasets.own_edges import EdgeSchema, end_word
from bridge.datasets.own_nodes import ids_in
from bridge.io import aliases
from bridge.io.columns import Table, is_blank, without
from bridge.io.schema import listed, never_repeats

_SAMPLE = 5000


def find_types(nodes: Table, edges: EdgeSchema, node_options: GraphOptions, edge_options: GraphOptions) -> str | None:
    """Give the edges' columns of types their roles, and return the nodes' column.

    A column that is just called `type` may be any category. It counts only where the rest of the graph agrees.
    """
    if node_options.types == aliases.NONE:
        return None
    of_nodes, loosely_of_nodes = _type_columns(nodes, node_options, aliases.NODE_TYPES)
    of_edges, loosely_of_edges = _type_columns(edges.free, edge_options, aliases.EDGE_TYPES)
    of_ends = _end_type_columns(edges)
    if not of_nodes and loosely_of_nodes:
        ids = ids_in(without(nodes, loosely_of_nodes), edges.ends, node_options.ids)
        are_alike = _all_have_features(without(nodes, ids)) and not _some_lack_labels(nodes, loosely_of_nodes)
        relations = of_edges or (None if are_alike else loosely_of_edges)
        if (ids and (of_ends or not never_repeats(nodes[ids]))) or (
            ids and relations and _each_joins_two_types(edges, relations, nodes[ids], nodes[loosely_of_nodes])
        ):
            of_nodes = loosely_of_nodes
    if nodes and of_ends and not of_nodes:
        _check_ids_have_one_type(edges, of_ends)
        of_ends = ()
    edges.assign("end types", *of_ends)
    edges.assign("edge types", of_edges := of_edges or (loosely_of_edges if of_nodes or of_ends else None))
    unused = (None if of_nodes else loosely_of_nodes, None if of_edges else loosely_of_edges)
    edges.notes += listed({"not read as types, unless you choose it:": dict.fromkeys(filter(None, unused))})
    return of_nodes


def _type_columns(table: Table, options: GraphOptions, usual: aliases.Aliases) -> tuple[str | None, str | None]:
    """Return a column that holds types, and one that may. A single value tells nothing apart."""
    free = without(table, column_named(table, options.labels) if options.labels else None)
    name, loose = pick(free, options.types, usual), pick_if_clear(free, None, aliases.LOOSE_TYPES)
    are_words = loose and free[loose].dtype.kind == "T" and not is_blank(free[loose]).any()
    name = name if name and _varies(free[name]) else None
    return name, loose if loose and are_words and _varies(free[loose]) else None


def _varies(values: np.ndarray) -> bool:
    return bool((values != values[:1]).any())


def _end_type_columns(edges: EdgeSchema) -> tuple[str, ...]:
    """Find columns such as source_type and target_type, unless they only ever name one type."""
    spelled = {aliases.key(name): name for name in edges.free}
    for words in ([end_word(name) for name in edges.names("edges")], ["source", "target"], ["src", "dst"]):
        for ending in ("type", "ntype", "node_type"):
            found = tuple(spelled[name] for word in words if (name := f"{word}_{ending}") in spelled)
            if len(found) == 2 and _varies(np.concatenate(alike([coded(edges.table[name])[0] for name in found]))):
                return found
    return ()


def _all_have_features(nodes: Table) -> bool:
    """Nodes that all have the same features are more likely of one type, with a category."""
    numbers = [
        values for name, values in nodes.items() if values.dtype.kind != "T" and not aliases.LABELS.matches(name)
    ]
    return bool(numbers) and not any(is_blank(values).any() for values in numbers)


def _some_lack_labels(nodes: Table, types: str) -> bool:
    """Say whether some of the types have labels, and others none at all."""
    labels = pick_if_clear(nodes, None, aliases.NODE_TABLE_LABELS)
    if not labels or nodes[labels].ndim != 1:
        return False
    names, codes = coded(nodes[types])
    return 0 < len(np.unique(codes[~(is_blank(nodes[labels]) | (nodes[labels] == UNLABELLED))])) < len(names)


def _each_joins_two_types(edges: EdgeSchema, relations: str, ids: np.ndarray, node_types: np.ndarray) -> bool:
    some_rows = slice(None, None, edges.n_edges // _SAMPLE + 1)
    sides = [coded(node_types[positions(ends.values[some_rows], ids)])[1] for ends in edges.ends]
    names, codes = coded(edges.table[relations][some_rows])
    return np.unique([codes, *sides], axis=1).shape[1] == len(names)


def _check_ids_have_one_type(edges: EdgeSchema, columns: tuple[str, ...]) -> None:
    """Where the nodes' table has no types, its ids must tell the nodes apart."""
    ids, id_codes = coded(np.concatenate(alike([ends.values for ends in edges.ends])))
    types, type_codes = coded(np.concatenate(alike([edges.table[name] for name in columns])))
    if len(np.unique(id_codes * len(types) + type_codes)) > len(ids):
        raise AmbiguousError(
            f"By {columns[0]!r} and {columns[1]!r}, nodes of several types share an id, but the nodes have no types.",
            "Add a column node_type to the nodes, or choose no column of types.",
            options=["--dataset-types none"],
        )
