"""A typed dataset as one graph whose edges know their relations, which is how a model is trained on it.

Types are taken in the order of their names, so that the order of a user's files does not matter. Checkpoints depend
on that order.
"""

from dataclasses import replace

import numpy as np

from bridge.core import Dataset, EdgeTable, Graph, GraphTypes, NodeTable, Targets
from bridge.core.graph_types import joined_times
from bridge.datasets.type_choices import among_unlabelled, joined_weights


def to_homogeneous(dataset: Dataset) -> Dataset:
    """Number the nodes as `dataset.flat` does. The edges of the predicted relation come first.

    Each type has feature columns of its own, which are NaN for the other types. Each edge is there in both directions:
    relation r is numbered 2r, and its inverse 2r + 1.
    """
    nodes, edges = _all_nodes(dataset), _all_edges(dataset)
    return replace(
        dataset,
        graph=Graph.of(nodes, edges),
        targets=among_unlabelled(dataset.targets, 0, len(nodes.ids)),
        edge_targets=among_unlabelled(dataset.edge_targets, 0, edges.index.shape[1]),
        node_type="",
        relation=None,
    )


def from_homogeneous(changed: Dataset, typed: Dataset) -> Dataset:
    """Give a typed dataset the feature columns and the classes that its homogeneous form has been left with."""
    types, tables = _types(typed), dict(typed.graph.node_tables)
    for name, table in tables.items():
        if changed.features is not None and table.features is not None:
            rows = changed.features[types.nodes_of(name)]
            own = np.flatnonzero(~np.isnan(rows).all(axis=0))
            names = tuple(changed.nodes.feature_names[i].removeprefix(f"{name} ") for i in own)
            tables[name] = replace(table, features=rows[:, own], feature_names=names)
    return replace(
        typed,
        graph=Graph(tables, typed.graph.edge_tables),
        targets=_cut(changed.targets, typed.targets),
        edge_targets=_cut(changed.edge_targets, typed.edge_targets),
    )


def type_indicators(types: GraphTypes) -> np.ndarray:
    """One column for each type of node."""
    ranks = np.argsort(np.argsort(types.node_types))
    return np.eye(len(ranks), dtype=np.float32)[ranks[types.of_nodes]]


def _types(dataset: Dataset) -> GraphTypes:
    assert dataset.flat.types is not None
    return dataset.flat.types


def _all_nodes(dataset: Dataset) -> NodeTable:
    types, tables, text = _types(dataset), dataset.graph.node_tables, np.dtypes.StringDType()
    blocks = {name: features for name in sorted(tables) if (features := tables[name].features) is not None}
    features = np.full((dataset.graph.n_nodes, sum(block.shape[1] for block in blocks.values())), np.nan, np.float32)
    names: list[str] = []
    for name, block in blocks.items():
        features[types.nodes_of(name), len(names) : len(names) + block.shape[1]] = block
        names += [f"{name} {column}" for column in tables[name].feature_names or range(block.shape[1])]
    return NodeTable(
        np.concatenate([f"{name} " + tables[name].ids.astype(text) for name in types.node_types]),
        features if blocks else None,
        tuple(names),
        times=joined_times([tables[name].times for name in types.node_types], types.node_counts),
    )


def _all_edges(dataset: Dataset) -> EdgeTable:
    types, numbers = _types(dataset), {key: 2 * i for i, key in enumerate(sorted(dataset.graph.edge_tables))}
    order = sorted(numbers, key=lambda key: key != dataset.relation)
    tables = [dataset.graph.edge_tables[key] for key in order]
    counts = tuple(table.index.shape[1] for table in tables)
    index = np.hstack([dataset.flat.edges[:, types.edges_of(key)] for key in order])
    forward = np.repeat([numbers[key] for key in order], counts)
    is_own_inverse = [table.undirected and key[0] == key[2] for key, table in zip(order, tables, strict=True)]
    return EdgeTable(
        np.hstack([index, index[::-1]]),
        joined_weights(tables * 2),
        times=joined_times([table.times for table in tables] * 2, counts * 2),
        relations=np.r_[forward, forward + ~np.repeat(is_own_inverse, counts)],
    )


def _cut(padded: Targets | None, like: Targets | None) -> Targets | None:
    return replace(padded, values=padded.values[: len(like.values)]) if padded and like else None
