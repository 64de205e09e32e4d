"""Give a table of nodes or pairs the typed graph that they belong to."""

from dataclasses import replace
from typing import Any

import numpy as np

from bridge.capture.inside.evaluations import Evaluation
from bridge.capture.inside.tape import Call
from bridge.capture.inside.typed_graphs import predicted_type, relation_of, split_by_type, typed_graphs
from bridge.capture.messages import Items
from bridge.core import EdgeTable, Graph


def with_typed_graph(items: Items, main: Evaluation, given: list[Any], variables: list[Any]) -> Items | None:
    """Return None if the model has no graph by type. One that ran in batches is `given` nothing."""
    others = list(typed_graphs(variables))
    largest = None if given else max(others, key=lambda graph: sum(graph.counts.values()), default=None)
    if (found := next(typed_graphs(given), largest)) is None:
        return None
    known, graph = main.known_rows[main.sources[0]], found.copied()
    if items.level != "edge":
        node_type = known.node_type or predicted_type(found, len(items.labels), others)
        fits = node_type and found.counts.get(node_type) == len(items.labels) and graph.is_typed
        return replace(items, level="node", graph=graph, node_type=node_type or "") if fits else None
    relation = known.relation or relation_of(items.ids, found, others) if items.ids.ndim == 2 else None
    if relation is None or (items.ids.max(axis=0) >= [found.counts.get(end, 0) for end in relation[::2]]).any():
        return items
    edge_tables = {relation: EdgeTable(np.zeros((2, 0), np.int64)), **graph.edge_tables}
    graph = Graph(graph.node_tables, {key: edge_tables[key] for key in (*graph.edge_tables, relation)})
    return replace(items, graph=graph, node_type=relation[0], relation=relation) if graph.is_typed else None


def with_numbered_types(items: Items, edges: EdgeTable, calls: list[Call], variables: list[Any]) -> Items:
    """For a graph that is numbered through. It stays plain if the rows of the splits are of several types."""
    if (found := split_by_type(edges, items.features, items.n_nodes, calls, variables)) is None:
        return items
    graph, numbers = found
    rows = np.concatenate(list(items.parts.values()))
    sides = items.ids.T if items.level == "edge" and items.ids.ndim == 2 else [rows] * 2
    source, target = (
        next((name for name, table in graph.node_tables.items() if np.isin(side, table.ids).all()), "")
        for side in sides
    )
    relations = [key for key in graph.edge_tables if key[::2] == (source, target)]
    is_between_types = items.level == "edge" and source != target
    if not (source and target) or (is_between_types and len(relations) != 1):
        return items
    relation = relations[0] if items.level == "edge" and len(relations) == 1 else None
    items = replace(items, edges=None, weights=None, features=None)
    return replace(items, graph=graph, node_type=source, relation=relation, relation_numbers=numbers)
