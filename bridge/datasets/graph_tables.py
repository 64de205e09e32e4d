"""Read a user's graph from its files: one of arrays, an edge table, or that and a node table."""

from collections.abc import Sequence

import numpy as np

from bridge.core import Dataset, InputError, some
from bridge.core.errors import without_reading_options
from bridge.core.ids import alike, coded, positions
from bridge.datasets.first_lines import are_counts, with_header_as_edge, without_narrow_counts
from bridge.datasets.own_features import FEATURE_COLUMN, Arrays
from bridge.datasets.own_graph import check_one_type, edge_columns, graph_from_arrays
from bridge.datasets.own_labels import EDGE_LABEL_COLUMNS, target_columns
from bridge.io import aliases
from bridge.io.formats import ARRAY_SUFFIXES, read_arrays
from bridge.io.predictions.layout import PANDAS_INDEX
from bridge.io.source import Source


def read_graph(sources: Sequence[Source]) -> Dataset:
    """Read one file of arrays, an edge table, or a node table and an edge table in either order."""
    name = " + ".join(source.name for source in sources)
    hint = "Correct the file. A table is one sheet, with at most one id, one label and one split (train, val or test)."
    with without_reading_options(name, hint):
        return _graph(sources, name)


def _graph(sources: Sequence[Source], name: str) -> Dataset:
    trimmed = [without_narrow_counts(source) for source in sources]
    tables: list[Arrays] = [read_arrays(source) for source in trimmed]
    for i, source in enumerate(sources[:2]):
        if source.suffix in (".csv", ".tsv", ".txt", ".xlsx"):
            tables[i] = with_header_as_edge(tables[i], tables[:i] + tables[i + 1 :])
    if len(tables) == 1:
        if sources[0].suffix in (*ARRAY_SUFFIXES, ".json") or not (edge_columns(tables[0]) or _unnamed_ends(tables[0])):
            return graph_from_arrays(tables[0], name)
        tables.append({})
    edges, nodes, ends = _edges_and_nodes(tables, sources)
    has_counts = trimmed != list(sources)
    is_unnamed = ends[0] == "column 0" or not edge_columns(edges)  # a comment of two words passes for a header
    if is_unnamed and ends == tuple(edges)[:2] and all(one.ndim == 1 for one in edges.values()) and not has_counts:
        n_listed = len(next(iter(nodes.values()))) if nodes else None
        if has_counts := are_counts(edges, n_listed, name):
            edges = {column: values[1:] for column, values in edges.items()}
    check_one_type(edges)
    sides = alike([edges[end] for end in ends])
    rest = [column for column in edges if column not in ends and aliases.key(column) not in PANDAS_INDEX]
    is_third_text = (
        "column 2" in edges and edges["column 2"].dtype.kind == "T" and not aliases.stray_text(edges["column 2"])
    )
    weights = None if is_third_text else aliases.named(rest, (*aliases.EDGE_WEIGHTS, "column_2 2"), "edge weights")
    arrays = {**nodes, "edges": np.stack(sides, axis=1)} | ({"edge_weight": edges[weights]} if weights else {})
    label = aliases.named(rest, EDGE_LABEL_COLUMNS, "edge labels")
    labels = (label,) if label else target_columns({column: edges[column] for column in rest})
    if labels:
        arrays["edge_label"] = edges[label] if label else np.column_stack([edges[column] for column in labels])
    unused = [column for column in rest if column not in (weights, *labels)]
    notes = (f"edge columns not used: {some(unused)}",) * bool(unused)
    notes += (f"edges from {ends[0]} to {ends[1]}",) * (not edge_columns(edges))
    if has_counts:
        notes += ("a first line of counts was left out",)
    elif ends[0] == "column 0":  # pandas heads unnamed columns 0,1, which looks just like an edge
        notes += (f"the edge table has no header, so its first row ({sides[0][0]} to {sides[1][0]}) is an edge",)
    return graph_from_arrays(arrays, name, notes, table=True)


def _edges_and_nodes(tables: Sequence[Arrays], sources: Sequence[Source]) -> tuple[Arrays, Arrays, tuple[str, ...]]:
    """Tell the edge table by the names of its two ends, or else by what they hold."""
    orders = [(tables[0], tables[1]), (tables[1], tables[0])] if len(tables) == 2 else []
    found = [(edges, nodes, ends) for edges, nodes in orders if (ends := edge_columns(edges))]
    found = found or [(edges, nodes, ends) for edges, nodes in orders if (ends := _unnamed_ends(edges, nodes))]
    if len(found) != 1:
        seen = "; ".join(f"{source.name} has {some(table)}" for source, table in zip(sources, tables, strict=False))
        raise InputError(
            f"{'Both' if found else 'None'} of these look like the edges: {seen}. Give one graph file, or an edge "
            "table whose columns are named source and target, with at most one table of nodes."
            if len(tables) == 2
            else f"There are {len(tables)} files. Give one graph file, or an edge table and at most one table of nodes."
        )
    return found[0]


def _unnamed_ends(table: Arrays, nodes: Arrays | None = None) -> tuple[str, ...]:
    """Find two columns that name nodes, as Sender and Recipient do. In a table of nodes, some column never repeats."""
    usual = " ".join([*aliases.IDS, *aliases.LABELS, *aliases.SPLIT_COLUMN, *PANDAS_INDEX]).split()
    columns = [name for name, one in table.items() if one.ndim == 1 and one.dtype.kind in "iT"]
    columns = [name for name in columns if aliases.key(name) not in usual and not FEATURE_COLUMN.fullmatch(name)][:8]
    if nodes:
        listings = [one for one in list(nodes.values())[:2] if one.ndim == 1 and len(coded(one)[0]) == len(one)]
        listings = [one for one in listings if one.dtype.kind in "iT" and len(one) > 2]
        ends = [name for name in columns if any((positions(table[name], ids) >= 0).mean() > 0.5 for ids in listings)]
        return tuple(ends) if len(ends) == 2 else ()
    if len(ends := [name for name in list(table)[:2] if name in columns]) < 2:
        return ()
    first, second = (coded(table[end])[0] for end in ends)
    shared = (positions(first, second) >= 0).sum()
    return tuple(ends) if len(first) < len(table[ends[0]]) and shared > max(len(first), len(second)) / 4 else ()
