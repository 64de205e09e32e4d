"""GraphML and GML, as networkx, igraph, Gephi and yEd write them."""

import re
import warnings
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx
import numpy as np
from networkx.readwrite.graphml import GraphMLReader

from bridge.core import DamagedError, UnsupportedError
from bridge.datasets.graph_options import GraphOptions, column_named
from bridge.datasets.layouts.contents import Contents, only_file
from bridge.io import aliases
from bridge.io.columns import without
from bridge.io.schema import listed, never_repeats
from bridge.io.source import Source
from bridge.io.text_lines import text_of
from bridge.io.typed_tables import record_columns

_PARSING_COST = 16  # networkx takes several times the size of the text
_FAULTS = (nx.NetworkXError, ParseError, ValueError)


def read(found: Sequence[Source], files: Sequence[Source], name: str, options: GraphOptions) -> Contents:
    source = only_file(found)
    source.check_unpacked(_PARSING_COST * source.size)
    source.check_unpacked(_PARSING_COST * len(text := text_of(source)))
    graph = _gml(text, source) if source.suffix == ".gml" else _graphml(text, source)
    if not len(graph):
        raise DamagedError(f"{source.name} has no nodes.", "Check that the script finished writing it.")
    nodes, nested = _attributes([found for _, found in graph.nodes(data=True)], graph.graph.get("node_default"), source)
    edges, more = _attributes([found for *_, found in graph.edges(data=True)], graph.graph.get("edge_default"), source)
    nodes = _without_false_labels(nodes, options)
    ids = record_columns([{"id": node} for node in graph], source)["id"]
    if not never_repeats(ids):  # as numbers, 1 and 01 would be one node
        ids = np.array([str(node) for node in graph], np.dtypes.StringDType())
    nodes = {
        "node_id": ids,
        **{f"{key} attribute" if aliases.NODE_IDS.matches(key) else key: nodes[key] for key in nodes},
    }
    row_of = {node: row for row, node in enumerate(graph)}
    rows = np.array([(row_of[first], row_of[second]) for first, second in graph.edges()], np.int64).reshape(-1, 2)
    is_value_free = "value" in edges and ("value" in nodes or "value" not in (options.labels, options.weights))
    if source.suffix == ".gml" and is_value_free and "weight" not in edges:
        edges["weight"] = edges.pop("value")  # as in Newman's files
    addresses = nodes[column_named(nodes, options.ids or "node_id") or "node_id"]
    ends = {"edge_index": rows.T} if graph.is_directed() else {"edges": addresses[rows]}
    notes = listed({"nested attributes not used:": sorted(nested | more)})
    return Contents.plain(nodes, {**without(edges, "id"), **ends}, notes, is_table=True)


def _graphml(text: str, source: Source) -> Any:
    if "<!ENTITY" in text:
        raise UnsupportedError(
            f"{source.name} defines XML entities, which can expand without limit.", "Save it again without them."
        )
    text = text.lstrip().replace("<graphml>", f'<graphml xmlns="{GraphMLReader.NS_GRAPHML}">', 1)
    with source.parsing("a GraphML file", quoting=_FAULTS), warnings.catch_warnings(action="ignore"):
        graphs = list(GraphMLReader()(string=text))
        if not graphs:
            raise ValueError("it has no graph element")
    if len(graphs) > 1:
        raise UnsupportedError(f"{source.name} holds {len(graphs):,} graphs.", "Save one of them.")
    return graphs[0]


def _gml(text: str, source: Source) -> Any:
    """Many published files list an edge twice, which networkx allows only in a multigraph."""
    text = re.sub(r"(?m)^[ \t]*graph\s*\[", "graph [ multigraph 1 ", text, count=1)
    with source.parsing("a GML file", quoting=_FAULTS):
        return _with_own_numbers(nx.parse_gml(text, label=None))


def _with_own_numbers(graph: Any) -> Any:
    """networkx writes each node's position as its id, and the number by which its user knows it as its label."""
    labels = [str(label) for _, label in graph.nodes(data="label")]
    are_numbers = all(re.fullmatch(r"0|[1-9][0-9]{0,17}", label) for label in labels)
    if not (are_numbers and list(graph) == list(range(len(set(labels))))):
        return graph
    return nx.relabel_nodes(graph, dict(enumerate(map(int, labels))))


def _attributes(
    records: list[dict[str, Any]], defaults: dict[str, Any] | None, source: Source
) -> tuple[dict[str, np.ndarray], set[str]]:
    """Return a column for each attribute, and the names of those that hold others, as `graphics` does."""
    nested = {key for record in records for key, value in record.items() if isinstance(value, dict)}
    flat = [
        {key: value for key, value in {**(defaults or {}), **record}.items() if key not in nested} for record in records
    ]
    return record_columns(flat, source) if flat else {}, nested


def _without_false_labels(nodes: dict[str, np.ndarray], options: GraphOptions) -> dict[str, np.ndarray]:
    """In these formats a label is each node's name, and a y beside an x is where it is drawn."""
    renamed = {}
    for key in (key for key in nodes if key.lower() == "label" and key not in (options.labels, options.ids)):
        if len(np.unique(nodes[key])) > 0.9 * len(nodes[key]) and nodes[key].dtype.kind in "iT":
            renamed[key] = "caption" if "name" in nodes else "name"
    are_numbers = all(key in nodes and nodes[key].ndim == 1 and nodes[key].dtype.kind == "f" for key in "xy")
    if are_numbers and options.labels != "y":
        renamed |= {"x": "position x", "y": "position y"}
    # Gephi labels nodes with their ids. As text, such names cannot pass for a feature.
    as_text = {key: nodes[key].astype(np.dtypes.StringDType()) for key in renamed if key not in "xy"}
    return {renamed.get(key, key): values for key, values in (nodes | as_text).items()}
