"""The features and the edges of a typed graph, as a script gave them to its model."""

from collections.abc import Sequence

import numpy as np

from bridge.core import Dataset, EdgeTable, MismatchError, NodeTable, TooLargeError
from bridge.datasets.scaling import scaled
from bridge.models.mirroring import both_ways, merged
from bridge.models.spec import BY_ID, RelationSpec, TypesSpec

MAX_CELLS = 2**30  # of the features of all types, each as wide as the widest


def node_table(dataset: Dataset, node_type: str) -> NodeTable:
    if node_type not in dataset.graph.node_tables:
        raise _other_graph(dataset, f"no nodes of the type {node_type}")
    return dataset.graph.node_tables[node_type]


def feature_widths(dataset: Dataset) -> dict[str, int]:
    """Of each node type that has features."""
    tables = dataset.graph.node_tables
    return {name: table.features.shape[1] for name, table in tables.items() if table.features is not None}


def type_sizes(dataset: Dataset) -> dict[str, int]:
    return {name: len(table.ids) for name, table in dataset.graph.node_tables.items()}


def relation_edges(dataset: Dataset, relation: RelationSpec) -> EdgeTable:
    """Return the directed edges, as rows of the node tables at their two ends."""
    if (table := dataset.graph.edge_tables.get(relation.edge_type)) is None:
        raise _other_graph(dataset, f"no relation {' '.join(relation.edge_type)}")
    index, weights = table.index, table.weights
    n_nodes = len(node_table(dataset, relation.edge_type[0]).ids)
    if relation.direction == "reverse":
        index = index[::-1]
    if relation.direction == "both":
        index, weights = merged(*both_ways(index, weights), n_nodes)
    if relation.self_loops:
        kept = slice(None) if relation.self_loops == "extra" else index[0] != index[1]
        index = np.hstack([index[:, kept], np.tile(np.arange(n_nodes), (2, 1))])
        weights = None if weights is None else np.r_[weights[kept], np.ones(n_nodes, weights.dtype)]
    return EdgeTable(index, weights)


def joined_edges(dataset: Dataset, spec: TypesSpec, tables: Sequence[EdgeTable]) -> EdgeTable:
    """Join the edges of `spec.relations`, with the nodes numbered through in the order of `spec.node_types`."""
    starts = dict(zip(spec.node_types, np.cumsum([0, *node_counts(dataset, spec)]), strict=False))
    pairs = list(zip(spec.relations, tables, strict=True))
    index = np.hstack([table.index + [[starts[end]] for end in relation.ends] for relation, table in pairs])
    numbers = np.concatenate([np.full(table.index.shape[1], relation.number) for relation, table in pairs])
    weights = [
        np.ones(table.index.shape[1], np.float32) if table.weights is None else table.weights for table in tables
    ]
    has_weights = any(table.weights is not None for table in tables)
    return EdgeTable(index, np.concatenate(weights) if has_weights else None, relations=numbers)


def node_counts(dataset: Dataset, spec: TypesSpec) -> list[int]:
    counts = [len(node_table(dataset, node_type).ids) for node_type in spec.node_types]
    if spec.node_counts and tuple(counts) != spec.node_counts:
        raise _other_graph(dataset, "other nodes than those that the model has weights for")
    return counts


def script_numbers(dataset: Dataset, spec: TypesSpec) -> np.ndarray:
    """The number that the script gave to each node, in the order of `spec.node_types`."""
    if spec.node_order == BY_ID:
        return np.concatenate([node_table(dataset, node_type).ids for node_type in spec.node_types]).astype(np.int64)
    counts = dict(zip(spec.node_types, node_counts(dataset, spec), strict=True))
    order = spec.node_order or spec.node_types
    starts = dict(zip(order, np.cumsum([0, *map(counts.__getitem__, order)]), strict=False))
    return np.concatenate([starts[node_type] + np.arange(count) for node_type, count in counts.items()])


def features_by_type(
    dataset: Dataset, spec: TypesSpec, norm: str, train_rows: np.ndarray | None
) -> dict[str, np.ndarray]:
    """A type with no features of its own is one-hot if it is given as many as it has nodes, and constant otherwise."""
    features = {}
    for node_type, width in spec.widths.items():
        table = node_table(dataset, node_type)
        if len(table.ids) * width > MAX_CELLS and table.features is None:
            raise _too_large(dataset)
        if table.features is not None:
            if table.features.shape[1] != width:
                raise _other_graph(dataset, f"{table.features.shape[1]:,} features for {node_type}, and not {width:,}")
            features[node_type] = scaled(table.features, norm, train_rows if table is dataset.nodes else None)
        elif width == len(table.ids):
            features[node_type] = np.eye(width, dtype=np.float32)
        else:
            features[node_type] = np.full((len(table.ids), width), spec.constant, np.float32)
    return features


def joined_features(dataset: Dataset, spec: TypesSpec, features: dict[str, np.ndarray]) -> np.ndarray:
    """Give each type the first columns of its rows, as PyG's to_homogeneous does."""
    counts, width = node_counts(dataset, spec), max(spec.widths.values(), default=0)
    if sum(counts) * width > MAX_CELLS:
        raise _too_large(dataset)
    joined = np.zeros((sum(counts), width), np.float32)
    for node_type, rows in zip(spec.node_types, np.split(joined, np.cumsum(counts)), strict=False):
        if node_type in features:
            rows[:, : spec.widths[node_type]] = features[node_type]
    return joined


def _other_graph(dataset: Dataset, found: str) -> MismatchError:
    return MismatchError(f"{dataset.name} has {found}.", "Choose the dataset that the model was trained on.")


def _too_large(dataset: Dataset) -> TooLargeError:
    return TooLargeError(
        f"With every type as wide as the widest, the features of {dataset.name} take over 4 GB.",
        "Take the model from the script that trained it.",
        options=["--script FILE.py"],
    )
