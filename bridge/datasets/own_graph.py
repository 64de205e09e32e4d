"""Build a dataset from a user's named arrays, in two steps: `infer_schema` and `read`."""

import re
from dataclasses import dataclass, field

import numpy as np

from bridge.core import (
    UNLABELLED,
    DamagedError,
    Dataset,
    EdgeTable,
    Graph,
    InputError,
    MismatchError,
    MissingError,
    NodeTable,
    Targets,
    UnsupportedError,
    some,
)
from bridge.core.ids import alike, checked_ids, edge_rows, lists_by_column, plain_ids
from bridge.core.targets import number_names
from bridge.core.validation import as_column
from bridge.datasets.own_features import find_features, read_features, unjoined
from bridge.datasets.own_labels import read_edge_targets, read_targets, target_columns
from bridge.io import aliases
from bridge.io.columns import Table, stray_text, without
from bridge.io.missing import find_label_mask
from bridge.io.schema import Schema, find_ids, listed


@dataclass(eq=False, kw_only=True)
class GraphSchema(Schema):
    """It keeps the ids and the targets as they were decoded, since the features are judged beside those."""

    file_name: str
    is_table: bool  # the nodes' columns come from a table, and not from named arrays
    ids: np.ndarray = field(default_factory=lambda: np.zeros(0))
    edges_hold_rows: bool = False  # as PyG's edge_index does, even where the nodes have ids of their own
    targets: Targets | None = None
    feature_notes: list[str] = field(default_factory=list)

    @property
    def listed_edges(self) -> tuple[np.ndarray, str]:
        """The edges as stored, and their name. Two arrays of ends are directed like an edge_index, but hold ids."""
        ends = [self.table[name] for name in self.names("edges")]
        return (ends[0], self.names("edges")[0]) if len(ends) == 1 else (np.stack(alike(ends)), "edge index")

    @property
    def addresses(self) -> np.ndarray:
        """What the edges and the splits call the nodes."""
        return np.arange(len(self.ids)) if self.edges_hold_rows else self.ids


def graph_from_arrays(arrays: Table, name: str, notes: tuple[str, ...] = (), *, is_table: bool = False) -> Dataset:
    return read(infer_schema(arrays, name, is_table=is_table), notes)


def infer_schema(arrays: Table, file_name: str, *, is_table: bool = False) -> GraphSchema:
    """Propose what each array is, and list what is ambiguous.

    >>> schema = infer_schema({"edges": np.array([[0, 1]]), "y": np.array([0, 1]), "x": np.eye(2)}, "graph.npz")
    >>> schema.names("edges", "labels", "features"), schema.ambiguities
    (('edges', 'y', 'x'), [])
    """
    check_one_type(arrays)
    schema = GraphSchema(arrays, file_name=file_name, is_table=is_table)
    schema.infer(_infer_edges, _infer_labels, _infer_edge_labels)
    for step in (_infer_ids, _infer_targets, _infer_features):
        schema.infer(step)
    return schema


def _infer_edges(schema: GraphSchema) -> None:
    table = schema.table
    if name := aliases.EDGES.find(table):
        schema.assign("edges", name)
    elif (ends := edge_columns(table)) and len(table[ends[0]]) == len(table[ends[1]]):
        schema.assign("edges", *ends)
    else:
        raise MissingError(
            f"{schema.file_name} has no edges among {some(table, 12)}.",
            "A graph needs edge_index (or edges) and, to evaluate a model, y (or labels) and x (or features). Tables "
            "come as a pair: nodes and edges.",
        )


def _infer_labels(schema: GraphSchema) -> None:
    schema.assign("labels", (aliases.NODE_TABLE_LABELS if schema.is_table else aliases.NODE_LABELS).find(schema.free))
    schema.assign("class names", aliases.CLASS_NAMES.find(schema.free))
    if schema.is_table and not schema.names("labels"):
        schema.assign("labels", *target_columns(schema.free))


def _infer_edge_labels(schema: GraphSchema) -> None:
    """Beside an edge_label_index, as PyG's link splits have, the labels are those of other pairs."""
    if "edge_label_index" not in map(aliases.key, schema.free):
        schema.assign("edge labels", aliases.EDGE_LABELS.find(schema.free))


def _infer_ids(schema: GraphSchema) -> None:
    (edges, edges_name), table, labels = schema.listed_edges, schema.table, schema.name("labels")
    schema.assign("ids", name := find_ids(schema.free, edges=edges if schema.is_table else None))
    if name:
        schema.ids = checked_ids(table[name], name)
    else:
        schema.ids = np.arange(len(table[labels])) if labels else _unlisted_ids(schema, edges, edges_name)
    n_nodes = len(schema.ids)
    if labels and n_nodes != len(table[labels]):
        message = f"{schema.file_name} has {n_nodes:,} ids but {len(table[labels]):,} labels."
        raise MismatchError(message, "Give one of each for every node.")
    if not n_nodes:
        raise DamagedError(f"{schema.file_name} has no nodes.", "Check that the script finished writing it.")
    is_index = edges_name.endswith("edge_index") and edges.dtype.kind in "iu"
    schema.edges_hold_rows = is_index and edges.max(initial=0) < n_nodes


def _unlisted_ids(schema: GraphSchema, edges: np.ndarray, edges_name: str) -> np.ndarray:
    """With no ids and no labels, the nodes are the rows of the features, or else those that the edges name."""
    columns = without(schema.free, "edge_weight") if schema.is_table else {}
    if name := next(iter(columns), None) or aliases.FEATURES.find(schema.free):
        return np.arange(len(schema.table[name]))
    ends = np.unique(plain_ids(edges.ravel(), edges_name))
    are_rows = ends.size and ends.dtype.kind == "i" and ends[0] >= 0 and ends[-1] < 10 * len(ends)
    return np.arange(ends[-1] + 1) if are_rows and not schema.is_table else ends


def _infer_targets(schema: GraphSchema) -> None:
    """The masks and the splits show which labels are missing. A mask named w is found before the edge weights."""
    columns, mask = schema.names("labels"), None
    parts = [schema.table[name] for name in columns]
    labels = np.column_stack(parts) if len(parts) > 1 else next(iter(parts), None)
    if labels is not None and labels.dtype.kind != "T" and (mask := find_label_mask(schema.free, labels)):
        schema.assign("label masks", mask[0])
    schema.assign("edge weights", (aliases.EDGE_WEIGHT if schema.is_table else aliases.EDGE_WEIGHTS).find(schema.free))
    schema.assign_splits()
    if labels is None:
        schema.notes.append("no node labels")
        return
    splits = schema.splits(schema.addresses).versions if labels.dtype.kind == "T" else []
    name, names = (some(columns, 3), columns) if len(columns) > 1 else (columns[0], schema.texts("class names"))
    schema.targets, codes = read_targets(name, labels, names, mask[1] if mask else None, splits)
    schema.notes.append(f"labels from {name}" if schema.targets else "no node labels")
    if schema.targets and schema.targets.kind != "classification":
        schema.notes.append(f"the labels are read as {schema.targets.summary}, not as classes")
    elif schema.targets and labels.dtype.kind == "T" and not names:
        schema.notes.append("classes numbered in sorted order")
    schema.notes += listed({"read as unlabelled:": codes})
    if mask:
        schema.notes.append(f"the labels that {mask[0]} marks as missing are left out")


def _infer_features(schema: GraphSchema) -> None:
    free = without(schema.free, *filter(aliases.PANDAS_INDEX.matches, schema.free))
    if schema.is_table:
        free = {name: unjoined(name, values) for name, values in free.items()}
    else:
        schema.assign("feature names", aliases.FEATURE_NAMES.find(free))
        free = without(free, schema.name("feature names"))
    has_classes = schema.targets and schema.targets.kind == "classification"
    labels = schema.targets.values if schema.targets and has_classes else np.full(len(schema.ids), UNLABELLED)
    columns, schema.feature_notes = find_features(free, labels, is_table=schema.is_table)
    schema.table = {**schema.table, **{name: free[name] for name in columns}}
    schema.assign("features", *columns)
    if not columns:
        schema.assign("feature names")


def read(schema: GraphSchema, more_notes: tuple[str, ...] = ()) -> Dataset:
    """Apply a schema, and guess nothing."""
    schema.check_is_unambiguous()
    table, targets, (listed_edges, edges_name) = schema.table, schema.targets, schema.listed_edges
    edges = edge_rows(listed_edges, schema.addresses, edges_name)
    undirected = not lists_by_column(listed_edges, edges_name)
    splits = schema.splits(schema.addresses).versions
    features, feature_names = read_features(schema, len(schema.ids), schema.file_name, is_table=schema.is_table)
    columns, unused = schema.other_columns(len(schema.ids))
    notes, edge_targets = list(schema.notes), None
    if name := schema.name("edge labels"):
        edge_targets, note = read_edge_targets(name, table[name], edges.shape[1])
        notes.append(note)
    notes += [*schema.feature_notes, *listed({"ids from": schema.names("ids")})]
    notes.append("each edge holds both ways" if undirected else "edges as directed")
    notes += listed({"other columns kept for slicing:": columns, "edge weights from": schema.names("edge weights")})
    weights = _weights(name, table[name], edges.shape[1]) if (name := schema.name("edge weights")) else None
    class_names = targets.names if targets and targets.kind == "classification" else ()
    nodes = NodeTable(schema.ids, features, feature_names, columns)
    return Dataset(
        schema.file_name,
        Graph.of(nodes, EdgeTable(edges, weights, undirected)),
        targets,
        splits=tuple(splits),
        notes=(*notes, *listed({"not used:": unused}), *more_notes),
        edge_targets=edge_targets,
        class_order_is_assumed=not schema.texts("class names") and class_names != number_names(len(class_names)),
    )


def edge_columns(table: Table) -> tuple[str, ...]:
    spelled = {re.sub(r"_(node_id|id|node|index|idx)$", "", aliases.key(name)): name for name in table}
    pairs = [pair for pair in aliases.pairs_in(aliases.EDGE_TABLE_ENDS) if set(pair) <= set(spelled)]
    pairs = [pair for pair in pairs if len(table) <= 4 or not pair[1][-1].isdigit()]
    return next((tuple(spelled[end] for end in pair) for pair in pairs if table[spelled[pair[0]]].ndim == 1), ())


def check_one_type(arrays: Table) -> None:
    signs = [name for name in arrays if aliases.TYPES.matches(name) and len(np.unique(arrays[name])) > 1]
    if any("_edge_store_dict" in name for name in arrays):
        signs.append("it is a HeteroData")
    if signs or sum(aliases.key(name).endswith("edge_index") for name in arrays) > 1:
        raise UnsupportedError(
            f"This is a heterogeneous graph ({some(signs) or 'it has several edge_index arrays'}), which is not "
            "supported.",
            "Remove the types, or score the model's outputs instead: bridge.export(path, logits, labels).",
        )


def _weights(name: str, weights: np.ndarray, n_edges: int) -> np.ndarray:
    weights = as_column(weights)
    if weights.shape != (n_edges,):
        raise UnsupportedError(
            f"{name!r} is not one number for each of the {n_edges:,} edges. Edge weights are used, but edge features "
            "are not supported.",
            "Remove them, or score the model's outputs with bridge.export.",
        )
    if weights.dtype.kind == "T" or not np.isfinite(weights).all():
        found = repr(stray_text(weights) or "text") if weights.dtype.kind == "T" else "missing or infinite values"
        raise InputError(f"The edge weights include {found}.", "Give each edge a plain number.")
    return weights.astype(np.float32)
