"""Read a user's nodes from named arrays or columns, in two steps: `infer_schema` and `read`."""

import fnmatch
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bridge.core import (
    UNLABELLED,
    DamagedError,
    Diagnostic,
    InputError,
    MismatchError,
    NodeTable,
    Parts,
    TableUse,
    Targets,
    some,
)
from bridge.core.ids import checked_ids, coded
from bridge.core.targets import number_names
from bridge.core.validation import as_column
from bridge.datasets.graph_options import AUTOMATIC, GraphOptions, column_named, pick, pick_if_clear
from bridge.datasets.node_ids import id_column, sample_of
from bridge.datasets.own_edges import Ends, nodes_named
from bridge.datasets.own_features import fill_blanks, find_features, read_features, unjoined
from bridge.datasets.own_labels import read_targets, target_columns
from bridge.datasets.own_times import times_in
from bridge.io import aliases
from bridge.io.columns import Table, chosen_columns, without
from bridge.io.missing import find_label_mask
from bridge.io.schema import FEW_ROWS, Schema, listed
from bridge.io.split_lists import listed_in_graph


@dataclass(eq=False, kw_only=True)
class NodeSchema(Schema):
    """It keeps the ids and the targets as they were decoded, since the features are judged beside those."""

    file_name: str
    is_table: bool  # these are the columns of a table, and not named arrays
    ends: Sequence[Ends]  # of the edges that start or end at these nodes
    options: GraphOptions
    feature_pool: Collection[str] | None  # the columns of a file of features, where there is one
    ids: np.ndarray = field(default_factory=lambda: np.zeros(0))
    addresses: np.ndarray = field(default_factory=lambda: np.zeros(0))  # what the edges and the splits call the nodes
    targets: Targets | None = None
    times: np.ndarray | None = None
    # The times and the groups have a schema of their own, since those columns may be features too.
    context: Schema = field(default_factory=lambda: Schema({}))

    @property
    def usual_labels(self) -> aliases.Aliases:
        return aliases.NODE_TABLE_LABELS if self.is_table else aliases.NODE_LABELS

    @property
    def versions(self) -> list[Parts]:
        return self.splits(listed_in_graph(self.table, self.names("split masks"), self.ids, self.addresses)).versions

    def use(self, name: str) -> TableUse:
        roles: dict[str, list[str]] = {column: [] for column in self.table}
        for role, columns in (*self.roles.items(), *self.context.roles.items()):
            for column in columns:
                roles[column].append("split" if role.startswith("split") else role)
        kept, _ = self.other_columns(len(self.ids))
        spare = {column: "slicing" if column in kept else "not used" for column in roles}
        return TableUse(
            name, "nodes", {column: " and ".join(found) or spare[column] for column, found in roles.items()}
        )


class Nodes(NamedTuple):
    table: NodeTable
    targets: Targets | None
    splits: tuple[Parts, ...]
    class_order_is_assumed: bool
    notes: list[str]
    warnings: list[Diagnostic]


def infer_schema(
    table: Table,
    file_name: str,
    ends: Sequence[Ends] = (),
    options: GraphOptions = AUTOMATIC,
    *,
    is_table: bool = False,
    feature_pool: Collection[str] | None = None,
) -> NodeSchema:
    """Propose what each array is, and list what is ambiguous.

    >>> schema = infer_schema({"y": np.array([0, 1]), "x": np.eye(2)}, "graph.npz")
    >>> schema.names("labels", "features"), schema.ambiguities
    (('y', 'x'), [])
    """
    schema = NodeSchema(
        table, file_name=file_name, is_table=is_table, ends=ends, options=options, feature_pool=feature_pool
    )
    for step in (_infer_labels, _infer_ids, _infer_targets, _infer_context, _infer_features):
        schema.infer(step)
    return schema


def _infer_labels(schema: NodeSchema) -> None:
    schema.assign("labels", name := pick(schema.free, schema.options.labels, schema.usual_labels))
    schema.assign("class names", aliases.CLASS_NAMES.find(schema.free))
    if schema.is_table and not (name or schema.options.labels):
        schema.assign("labels", *target_columns(schema.free))


def _infer_ids(schema: NodeSchema) -> None:
    table, labels = schema.table, schema.name("labels")
    schema.assign("ids", name := ids_in(schema.free, schema.ends if schema.is_table else (), schema.options.ids))
    if name:
        schema.ids = checked_ids(table[name], name)
    else:
        schema.ids = np.arange(len(table[labels])) if labels else _unlisted_ids(schema)
    n_nodes = len(schema.ids)
    if labels and n_nodes != len(table[labels]):
        message = f"{schema.file_name} has {n_nodes:,} ids but {len(table[labels]):,} labels."
        raise MismatchError(message, "Give one of each for every node.")
    if not n_nodes:
        raise DamagedError(f"{schema.file_name} has no nodes.", "Check that the script finished writing it.")
    schema.addresses = np.arange(n_nodes) if hold_rows(schema.ends, n_nodes) else schema.ids


def ids_in(table: Table, all_ends: Sequence[Ends], wanted: str | None) -> str | None:
    if wanted == aliases.NONE:
        return None
    chosen = column_named(table, wanted) if wanted else None
    return chosen or id_column(table, sample_of([ends.values for ends in all_ends if not ends.may_be_rows]))


def hold_rows(all_ends: Sequence[Ends], n_nodes: int) -> bool:
    return bool(all_ends) and all(ends.may_be_rows and ends.values.max(initial=0) < n_nodes for ends in all_ends)


def _unlisted_ids(schema: NodeSchema) -> np.ndarray:
    """With no ids and no labels, the nodes are the rows of the features, or else those that the edges name."""
    if name := next(iter(schema.free), None) if schema.is_table else aliases.FEATURES.find(schema.free):
        return np.arange(len(schema.table[name]))
    named = nodes_named(schema.ends) if schema.ends else np.zeros(0)
    are_rows = named.size and named.dtype.kind == "i" and named[0] >= 0 and named[-1] < 10 * len(named)
    return np.arange(named[-1] + 1) if are_rows and not schema.is_table else named


def _infer_targets(schema: NodeSchema) -> None:
    """The masks and the splits show which labels are missing."""
    columns, mask = schema.names("labels"), None
    parts = [schema.table[name] for name in columns]
    labels = np.column_stack(parts) if len(parts) > 1 else next(iter(parts), None)
    if labels is not None and labels.dtype.kind != "T" and (mask := find_label_mask(schema.free, labels)):
        schema.assign("label masks", mask[0])
    schema.assign_splits()
    if labels is None:
        schema.notes.append("no node labels")
        return
    splits = schema.versions if labels.dtype.kind == "T" else []
    name, names = (some(columns, 3), columns) if len(columns) > 1 else (columns[0], schema.texts("class names"))
    schema.targets, codes = read_targets(name, labels, names, mask[1] if mask else None, splits, schema.options.missing)
    schema.notes.append(f"labels from {name}" if schema.targets else "no node labels")
    if schema.targets and schema.targets.kind != "classification":
        schema.notes.append(f"the labels are read as {schema.targets.summary}, not as classes")
    elif schema.targets and labels.dtype.kind == "T" and not names:
        schema.notes.append("classes numbered in sorted order")
    schema.notes += listed({"read as unlabelled:": codes})
    if mask:
        schema.notes.append(f"the labels that {mask[0]} marks as missing are left out")


def _infer_context(schema: NodeSchema) -> None:
    """Find the times and the groups. A few groups are kinds of nodes, unless the user says otherwise."""
    options, schema.context = schema.options, Schema(schema.table)
    per_node = {name: values for name, values in schema.table.items() if as_column(values).shape == schema.ids.shape}
    free = {name: per_node[name] for name in schema.free if name in per_node}
    splits = schema.versions
    found, notes = times_in(per_node if options.time else free, options.time, aliases.NODE_TIMES, splits)
    schema.times, schema.context.notes = found.times, notes
    schema.context.assign("times", found.column)
    groups = pick_if_clear(schema.table if options.groups else free, options.groups, aliases.NODE_GROUPS)
    if groups and (options.groups or len(coded(as_column(free[groups]))[0]) > FEW_ROWS):
        schema.context.assign("groups", groups)


def _infer_features(schema: NodeSchema) -> None:
    free = without(schema.free, *filter(aliases.PANDAS_INDEX.matches, schema.free))
    if not schema.is_table:
        schema.assign("feature names", aliases.FEATURE_NAMES.find(free))
        free = without(free, schema.name("feature names"))
    if schema.options.features:
        found = _chosen_features(free, schema.options.features)
        schema.notes.append(f"features from {some(found, 3)}" if found else "no features")
    else:
        found = _recognised_features(schema, free)
    schema.table = {**schema.table, **found}
    schema.assign("features", *found)
    if not found:
        schema.assign("feature names")


def _chosen_features(free: Table, patterns: tuple[str, ...]) -> Table:
    """In a typed graph, each type takes those that it has."""
    here = [pattern for pattern in patterns if column_named(free, pattern) or fnmatch.filter(free, pattern)]
    names = [] if patterns == (aliases.NONE,) else chosen_columns(free, here)
    return {name: unjoined(name, free[name], is_chosen=True) for name in names}


def _recognised_features(schema: NodeSchema, free: Table) -> Table:
    if schema.feature_pool is not None:
        free = {name: values for name, values in free.items() if name in schema.feature_pool}
    if schema.options.labels:  # what would have been the labels holds other answers, and is no input
        tiers = (
            [name for name in schema.table if aliases.last_key(name) in tier.split()] for tier in schema.usual_labels
        )
        free = without(free, *next(filter(None, tiers), ()))
    if schema.is_table:
        free = {name: unjoined(name, values) for name, values in free.items()}
    has_classes = schema.targets and schema.targets.kind == "classification"
    labels = schema.targets.values if schema.targets and has_classes else np.full(len(schema.ids), UNLABELLED)
    columns, notes = find_features(free, labels, is_table=schema.is_table)
    schema.notes += notes
    return {name: free[name] for name in columns}


def read(schema: NodeSchema) -> Nodes:
    """Apply a schema, and guess nothing."""
    schema.check_is_unambiguous()
    targets, n_nodes = schema.targets, len(schema.ids)
    splits = schema.versions
    features, feature_names = read_features(schema, n_nodes, schema.file_name, is_table=schema.is_table)
    warnings = [] if features is None else fill_blanks(features, feature_names, schema.file_name)
    columns, unused = schema.other_columns(n_nodes)
    notes = [*schema.notes, *(["blank features read as 0"] if warnings else []), *schema.context.notes]
    notes += listed({"groups from": schema.context.names("groups"), "ids from": schema.names("ids")})
    notes += listed({"other columns kept for slicing:": columns, "not used:": unused})
    class_names = targets.names if targets and targets.kind == "classification" else ()
    is_order_assumed = not schema.texts("class names") and class_names != number_names(len(class_names))
    table = NodeTable(schema.ids, features, feature_names, columns, times=schema.times, groups=_groups(schema))
    return Nodes(table, targets, tuple(splits), is_order_assumed, notes, warnings)


def _groups(schema: NodeSchema) -> np.ndarray | None:
    if not (name := schema.context.name("groups")):
        return None
    groups = as_column(schema.context.table[name])
    if groups.shape != schema.ids.shape:
        hint = "Choose a column with one value for each node."
        raise InputError(f"{name!r} has shape {groups.shape}.", hint, options=["--dataset-groups"])
    return groups
