"""Build a Graph from a user's named arrays."""

import re

import numpy as np

from bridge.core import UNLABELLED, Dataset, EdgeTable, Graph, InputError, NodeTable, Parts, some
from bridge.core.ids import alike, checked_ids, edge_rows, lists_by_column, plain_ids, positions
from bridge.core.targets import number_names
from bridge.core.validation import as_column
from bridge.datasets.own_features import FEATURE_COLUMN, Arrays, read_features
from bridge.datasets.own_labels import EDGE_LABELS, read_edge_targets, read_targets, target_columns
from bridge.io import aliases
from bridge.io.missing_values import find_label_mask
from bridge.io.predictions.layout import PANDAS_INDEX, find_ids
from bridge.io.splits import find_splits

_ENDS = [
    ("source", "target"), ("src", "dst"), ("src", "tgt"), ("src", "dest"), ("source", "destination"), ("from", "to"),
    ("u", "v"), ("row", "col"), ("head", "tail"), ("start", "end"), ("node_1", "node_2"), ("node1", "node2"),
    ("id_1", "id_2"), ("id1", "id2"), ("column_0", "column_1"), ("0", "1"),
]  # fmt: skip
_TYPES = ("edge_type edge_types etype relation rel node_type node_types ntype etypes ntypes",)
_BY_ID = "edge index"  # directed like an edge_index, but of ids


def graph_from_arrays(arrays: Arrays, name: str, notes: tuple[str, ...] = (), *, table: bool = False) -> Dataset:
    free = dict(arrays)
    check_one_type(free)

    def take(tiers: tuple[str, ...], what: str) -> tuple[str, np.ndarray] | None:
        found = aliases.named(free, tiers, what)
        return (found, free.pop(found)) if found else None

    found_edges = take(aliases.EDGES, "edges")
    if found_edges is None and (ends := edge_columns(free)) and len(free[ends[0]]) == len(free[ends[1]]):
        found_edges = _BY_ID, np.stack(alike([free.pop(end) for end in ends]))
    # In a node table, "y" may be a coordinate and "weight" a feature, so clearer names come first.
    found_labels = (table and take(("label labels",), "labels")) or take(aliases.LABELS, "labels")
    if found_edges is None:
        raise InputError(
            f"{name} has no edges among {some(arrays, 12)}. A graph needs edge_index (or edges) and, to evaluate a "
            "model, y (or labels) and x (or features). Tables come as a pair: nodes and edges."
        )
    found_names = take(aliases.CLASS_NAMES, "class names")
    listed = tuple(map(aliases.as_text, found_names[1].ravel().tolist())) if found_names else ()
    if table and not found_labels and (listed := target_columns(free)):
        found_labels = some(listed, 3), np.column_stack([free.pop(column) for column in listed])
    # Beside an edge_label_index, as PyG's link splits have, the labels are those of other pairs.
    edge_labels = None if "edge_label_index" in map(aliases.key, free) else take(EDGE_LABELS, "edge labels")
    id_column = _id_column(free, found_edges[1], table)
    if id_column:
        ids = checked_ids(free.pop(id_column), id_column)
    else:
        ids = np.arange(len(found_labels[1])) if found_labels else _unlisted_ids(free, found_edges, table)
    if found_labels and len(ids) != (n := len(found_labels[1])):
        raise InputError(f"{name} has {len(ids):,} ids but {n:,} labels.", "Give one of each for every node.")
    if not len(ids):
        raise InputError(f"{name} has no nodes.", "Check that the script finished writing it.")
    addresses = np.arange(len(ids)) if _are_positions(*found_edges, len(ids)) else ids
    edges = edge_rows(found_edges[1], addresses, found_edges[0])
    undirected = not lists_by_column(found_edges[1], found_edges[0])
    has_numbers = found_labels is not None and found_labels[1].dtype.kind != "T"
    mask = find_label_mask(free, found_labels[1]) if found_labels and has_numbers else None
    if mask:
        del free[mask[0]]
    weights = take(aliases.EDGE_WEIGHTS[: 1 if table else None], "edge weights")
    splits = find_splits(free, addresses)
    free = {key: one for key, one in free.items() if key not in splits.sources and aliases.key(key) not in PANDAS_INDEX}
    targets, codes = None, list[str]()
    if found_labels:
        targets, codes = read_targets(
            *found_labels, listed, mask[1] if mask else None, _in_any(splits.versions, len(ids))
        )
    classes = targets if targets and targets.kind == "classification" else None
    labels = classes.values if classes else np.full(len(ids), UNLABELLED)
    features = read_features(free, labels, name, table=table)
    free = {key: values for key, values in free.items() if key not in features.sources}
    columns = {key: as_column(one) for key, one in free.items() if as_column(one).shape == labels.shape}
    edge_targets, edge_note = read_edge_targets(*edge_labels, edges.shape[1]) if edge_labels else (None, "")
    by_spelling = classes and found_labels and found_labels[1].dtype.kind == "T" and not listed
    notes = (
        f"labels from {found_labels[0]}" if found_labels and targets else "no node labels",
        *([f"the labels are read as {targets.summary}, not as classes"] if targets and not classes else []),
        *(["classes numbered in sorted order"] if by_spelling else []),
        *([f"read as unlabelled: {some(codes)}"] if codes else []),
        *([f"the labels that {mask[0]} marks as missing are left out"] if mask else []),
        *([edge_note] if edge_note else []),
        *features.notes,
        *([f"ids from {id_column}"] if id_column else []),
        "each edge holds both ways" if undirected else "edges as directed",
        *([f"other columns kept for slicing: {some(columns)}"] if columns else []),
        *([f"edge weights from {weights[0]}"] if weights else []),
        *(f"not used: {some(key for key in free if key not in columns)}",) * (len(free) > len(columns)),
        *notes,
    )
    return Dataset(
        name,
        Graph.of(
            NodeTable(ids, features.values, columns=columns, feature_names=features.column_names),
            EdgeTable(edges, undirected=undirected, weights=_weights(*weights, edges.shape[1]) if weights else None),
        ),
        targets,
        splits=tuple(splits.versions),
        notes=notes,
        edge_targets=edge_targets,
        class_order_is_assumed=bool(classes and not listed and classes.names != number_names(len(classes.names))),
    )


def _in_any(splits: list[Parts], n_nodes: int) -> np.ndarray | None:
    """Mark the nodes that are in any split, unless none has a train part: then the others may be that."""
    if not any("train" in parts for parts in splits):
        return None
    return np.isin(np.arange(n_nodes), np.concatenate([rows for parts in splits for rows in parts.values()]))


def _unlisted_ids(arrays: Arrays, edges: tuple[str, np.ndarray], table: bool) -> np.ndarray:
    """With no ids and no labels, the nodes are the rows of the features, or else those that the edges name."""
    columns = [name for name in arrays if name != "edge_weight"] if table else []
    if rows := next(iter(columns), None) or aliases.named(arrays, aliases.FEATURES, "features"):
        return np.arange(len(arrays[rows]))
    ends = np.unique(plain_ids(edges[1].ravel(), edges[0]))
    are_rows = not table and ends.size and ends.dtype.kind == "i" and ends[0] >= 0 and ends[-1] < 10 * len(ends)
    return np.arange(ends[-1] + 1) if are_rows else ends


def _id_column(arrays: Arrays, edges: np.ndarray, table: bool) -> str | None:
    """In a node table, ids under an unusual name are the first column, if the edges refer to it."""
    if (found := find_ids(arrays)) or not table:
        return found
    ends = np.unique(edges)
    for name, values in list(arrays.items())[:2]:
        usable = values.ndim == 1 and values.dtype.kind in "iT" and not FEATURE_COLUMN.fullmatch(aliases.key(name))
        if usable and len(np.unique(values)) == len(values) and (positions(ends, values) >= 0).all():
            return name
    return None


def _are_positions(name: str, edges: np.ndarray, n_nodes: int) -> bool:
    """PyG's edge_index holds row numbers even where the nodes have ids of their own."""
    return name.endswith("edge_index") and edges.dtype.kind in "iu" and edges.max(initial=0) < n_nodes


def edge_columns(table: Arrays) -> tuple[str, ...]:
    spelled = {re.sub(r"_(node_id|id|node|index|idx)$", "", aliases.key(name)): name for name in table}
    pairs = [pair for pair in _ENDS if set(pair) <= set(spelled) and (len(table) <= 4 or not pair[1][-1].isdigit())]
    return next((tuple(spelled[end] for end in pair) for pair in pairs if table[spelled[pair[0]]].ndim == 1), ())


def check_one_type(arrays: Arrays) -> None:
    kinds = [name for name in arrays if aliases.key(name) in _TYPES[0].split() and len(np.unique(arrays[name])) > 1]
    kinds += ["it is a HeteroData"] * any("_edge_store_dict" in name for name in arrays)
    if kinds or sum(aliases.key(name).endswith("edge_index") for name in arrays) > 1:
        raise InputError(
            f"This is a heterogeneous graph ({some(kinds) or 'it has several edge_index arrays'}), which is not "
            "supported.",
            "Remove the types, or score the model's outputs instead: bridge.export(path, logits, labels).",
        )


def _weights(name: str, weights: np.ndarray, n_edges: int) -> np.ndarray:
    weights = as_column(weights)
    if weights.shape != (n_edges,):
        raise InputError(
            f"{name!r} is not one number for each of the {n_edges:,} edges. Edge weights are used, but edge "
            "features are not supported: remove them, or score the model's outputs with bridge.export."
        )
    if weights.dtype.kind == "T" or not np.isfinite(weights).all():
        found = (
            repr(aliases.stray_text(weights) or "text") if weights.dtype.kind == "T" else "missing or infinite values"
        )
        raise InputError(f"The edge weights include {found}.", "Give each edge a plain number.")
    return weights.astype(np.float32)
