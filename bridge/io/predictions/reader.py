"""Read what a predictions file says by itself, before it is matched with a dataset.

`infer_schema` proposes what each column is, and lists what is ambiguous. `read` applies that, and guesses nothing.
"""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from bridge.core import NO_ROWS, UNLABELLED, AmbiguousError, Diagnostic, InputError, Level, Parts, TargetKind, some
from bridge.core.errors import newer_version
from bridge.core.ids import edge_rows, nodes_named, plain_ids, positions
from bridge.core.scores import Kind
from bridge.core.validation import as_column
from bridge.io import aliases
from bridge.io.columns import Table, as_texts, without
from bridge.io.labels import by_position
from bridge.io.predictions.answers import OutputSchema, ReadContext, infer_answers, of_length
from bridge.io.predictions.fit import MIN_ROWS
from bridge.io.predictions.held_out import check_same_split, of_one_split
from bridge.io.predictions.items import find_groups, find_items, ranking_end, read_pairs
from bridge.io.predictions.joins import joined_by_outcome, joined_by_split
from bridge.io.predictions.layout import Layout
from bridge.io.predictions.notes import reading_notes
from bridge.io.predictions.row_ids import row_ids_in
from bridge.io.predictions.score_columns import ColumnGroup
from bridge.io.predictions.times_and_groups import FoundTimes, find_group_column, find_times, for_slicing, shared_within
from bridge.io.schema import find_ids
from bridge.io.splits import FoundSplits, lone_mask, unread_split

EXPORT_MARK = "bridge_export_version"  # says that "logits" was written by bridge.export
EXPORT_VERSION = 1
TASK_MARK, LEVEL_MARK = "bridge_task", "bridge_level"
COLUMN_MARK = "column:"  # before the name of an extra column, which may be called score or split and be neither


@dataclass(frozen=True, eq=False)
class Outputs:
    """A file's rows in its own order. Labels and hard predictions are still as the file spells them."""

    values: np.ndarray  # (n, k)
    kind: Kind
    score_columns: ColumnGroup
    class_names: tuple[str, ...]  # as the user or the file lists them, if either does
    labels: np.ndarray | None
    ids: np.ndarray | None
    splits: list[Parts]
    edges: np.ndarray | None
    embeddings: np.ndarray | None
    columns: dict[str, np.ndarray]
    notes: list[str]
    warnings: list[Diagnostic]
    ids_are_row_numbers: bool  # a shuffled pandas index, which names nodes only if the file has them all
    id_column: str | None  # where only its name says that it holds the ids
    in_graph_order: bool  # the user said that no column holds ids
    level: Level
    task: TargetKind
    groups: np.ndarray | None
    times: np.ndarray | None
    node_ids: np.ndarray | None  # that `edges` numbers, where the rows are pairs
    split_ambiguity: AmbiguousError | None  # to raise, unless the split is given from outside the file
    label_column: str | None  # where only its name says that it holds the truth
    dropped_codes: tuple[str, ...]  # labels that were inferred to mean unlabelled, with no word from the user
    fillers: np.ndarray | None  # as in the schema

    @property
    def sole_train_rows(self) -> np.ndarray:
        """Empty, unless the file has one split: of several, any could be the one that the model was trained on."""
        return self.splits[0].get("train", NO_ROWS) if len(self.splits) == 1 else NO_ROWS


def infer_schema(arrays: Table, layout: Layout, around: ReadContext) -> OutputSchema:
    """The user's `layout` overrules what bridge.export says about the file, and that overrules every guess.

    >>> table = {"y": np.array([1, 0]), "prob": np.array([0.9, 0.2]), "id": np.array([7, 3])}
    >>> schema = infer_schema(table, Layout(), ReadContext())
    >>> schema.names("ids", "labels", "scores"), schema.decision.kind, schema.ambiguities
    (('id', 'y', 'prob'), 'probabilities', [])
    """
    known = {EXPORT_MARK: [EXPORT_VERSION], TASK_MARK: get_args(TargetKind), LEVEL_MARK: get_args(Level)}
    marks = {name: arrays[name].ravel().tolist() for name in known if name in arrays}
    if any(len(mark) != 1 or mark[0] not in known[name] for name, mark in marks.items()):
        raise newer_version("This file")
    task, level = (marks.get(name, [None])[0] for name in (TASK_MARK, LEVEL_MARK))
    marked = [name for name in arrays if name.startswith(COLUMN_MARK)]
    extra = {name.removeprefix(COLUMN_MARK): arrays[name] for name in marked}
    chosen = (layout.ids, layout.labels, layout.split_column, layout.groups, layout.time, *layout.scores)
    schema = OutputSchema(
        without(arrays, *marks, *marked) | {name: extra[name] for name in extra if name in chosen},
        layout=replace(layout, task=layout.task or task, level=layout.level or level),
        around=around,
        is_export=EXPORT_MARK in marks,
        is_truth_given=bool(EXPORT_MARK in marks or layout.labels or layout.targets),
    )
    schema.infer(_infer_join)
    schema.infer(_infer_level)
    schema.infer(infer_answers, _infer_ids, _infer_groups, _infer_splits, _infer_extras)
    schema.infer(_check_labels)
    if extra:
        schema.table = {**extra, **schema.table}
    return schema


def _infer_join(schema: OutputSchema) -> None:
    layout, around, arrays = schema.layout, schema.around, schema.table
    could_be_links = not (around.task or layout.scores or layout.labels) and layout.level in (None, "edge")
    if could_be_links and (found := joined_by_outcome(arrays, is_sure=layout.level == "edge")):
        schema.table, used = found
        schema.layout, schema.is_truth_given = replace(layout, level="edge"), True
        schema.unjoined = list(without(arrays, *used))
        schema.notes.append(f"true pairs and negatives joined from {some(used)}")
    elif not any(name in arrays for name in layout.scores):
        schema.table, schema.unjoined = joined_by_split(arrays, around.dataset.ids if around.dataset else None)
        is_open = schema.table is arrays and not (layout.ids or layout.split_column or layout.pairs)
        could_be_nodes = layout.level in (None, "node")
        if is_open and could_be_nodes and (alone := of_one_split(arrays, around.dataset)):
            schema.table, schema.unjoined, listing = alone
            schema.notes.append(f"one row for each node of {listing}")


def _infer_level(schema: OutputSchema) -> None:
    schema.layout = find_items(schema.table, schema.layout, schema.around.n_nodes)
    schema.assign("pairs", *schema.layout.pairs)
    if schema.level != "node":  # the dataset's labels are those of nodes
        schema.around = replace(schema.around, task=None, class_names=())
    if schema.around.task != "classification":
        schema.layout = replace(schema.layout, task=schema.layout.task or schema.around.task)


def _check_labels(schema: OutputSchema) -> None:
    if not schema.is_truth_given:
        check_same_split(schema.names("scores"), schema.names("labels"))


def _infer_ids(schema: OutputSchema) -> None:
    is_table = all(values.ndim == 1 for values in schema.table.values())
    is_alone = not schema.around.task and schema.level == "node" and is_table
    groups = schema.layout.groups
    free = without(schema.free, schema.layout.split_column, None if aliases.IDS.matches(groups or "") else groups)
    schema.assign("ids", find_ids(free, schema.layout.ids, allow_serial=is_alone))


def _may_be_links(schema: OutputSchema) -> bool:
    return schema.level == "edge" and schema.task == "classification" and schema.decision.values.shape[1] <= 2


def _infer_groups(schema: OutputSchema) -> None:
    if _may_be_links(schema):
        table, layout = schema.table, schema.layout
        name = find_groups(table, layout, schema.labels)
        if not (name or layout.groups or schema.around.deals_rows) and schema.decision.kind != "classes":
            name = ranking_end(table, layout.pairs, schema.labels)
        schema.assign("ranking groups", name)
    else:
        among = schema.table if schema.layout.groups else schema.free
        schema.group_column = find_group_column(among, schema.layout.groups, is_export=schema.is_export)


def _infer_splits(schema: OutputSchema) -> None:
    schema.assign_splits(schema.layout.split_column, has_meanings=bool(schema.layout.split_values))


def _infer_extras(schema: OutputSchema) -> None:
    free, are_nodes = schema.free, schema.level == "node"
    n_rows = len(schema.decision.values)
    edges, embeddings = aliases.EDGES.find(free), aliases.EMBEDDINGS.find(free)
    if edges and are_nodes and _could_be_rows_or_ids(schema, edges):
        schema.notes.append(f"{edges} could hold ids or row numbers: for the graph, save pairs of ids as edges")
    elif edges and free[edges].ndim == 2 and (are_nodes or schema.layout.pairs):
        schema.assign("edges", edges)
    # Beside pairs or graphs, embeddings of another length are the nodes'.
    if embeddings and free[embeddings].ndim == 2 and (are_nodes or len(free[embeddings]) == n_rows):
        schema.assign("embeddings", embeddings)
    schema.assign("class names", aliases.CLASS_NAMES.find(free))


def _could_be_rows_or_ids(schema: OutputSchema, name: str) -> bool:
    """PyG's edge_index counts rows even beside ids. That of bridge.export holds the ids."""
    if schema.is_export or not (column := schema.name("ids")) or not aliases.key(name).endswith("edge_index"):
        return False
    ids, ends = as_column(schema.table[column]), schema.table[name].ravel()
    if ids.ndim != 1 or "T" in (ids.dtype.kind, ends.dtype.kind):
        return False
    rows = positions(ends, ids)
    return bool((rows != ends).any() and rows.min() >= 0 and ends.min() >= 0 and ends.max() < len(ids))


def read(schema: OutputSchema) -> Outputs:
    schema.check_is_unambiguous()
    table, layout, labels = schema.table, schema.layout, schema.labels
    values, kind, n_rows = schema.decision.values, schema.decision.kind, len(schema.decision.values)
    ids, row_ids, is_index = None, np.arange(n_rows), False
    if name := schema.name("ids"):
        ids = row_ids_in(schema, name)
        is_index = not layout.ids and aliases.PANDAS_INDEX.matches(name) and np.array_equal(np.sort(ids), row_ids)
        row_ids = ids
    splits = schema.own_splits(schema, ids, n_rows)
    if layout.pairs:
        has_graph = schema.around.n_nodes is not None or bool(aliases.EDGES.find(without(table, *layout.pairs)))
        ids = of_length(n_rows, layout.pairs[0], read_pairs(table, layout.pairs, has_graph=has_graph))
    edges = node_ids = None
    if name := schema.name("edges"):
        node_ids = nodes_named(table[name], ids, name) if ids is not None and layout.pairs else None
        edges = edge_rows(table[name], row_ids if node_ids is None else node_ids, name)
        if ids is None:
            _check_rows_are_nodes(schema, edges, n_rows)
    columns, unused = schema.other_columns(n_rows)
    groups = _groups(schema, n_rows)
    timed = _times(schema, columns, splits)
    times = timed.times
    if times is not None and timed.column in columns:
        columns[timed.column] = for_slicing(columns[timed.column], times)
    if times is not None and groups is not None and schema.name("ranking groups"):
        times = shared_within(times, groups)
    class_names = schema.texts("class names")
    if not layout.class_names and schema.task == "classification":
        labels = None if labels is None else by_position(labels, class_names)
        values = by_position(values[:, 0], class_names)[:, None] if kind == "classes" else values
        class_names = class_names or _with_minus_one(schema)
    truth, embeddings = schema.names("labels"), schema.name("embeddings")
    return Outputs(
        values=values,
        kind=kind,
        score_columns=schema.scores,
        class_names=layout.class_names or class_names or schema.target_names,
        labels=labels,
        ids=ids,
        splits=splits.versions,
        edges=edges,
        embeddings=of_length(n_rows, embeddings, table[embeddings]) if embeddings else None,
        columns=columns,
        notes=reading_notes(schema, columns, unused, timed),
        warnings=list(schema.decision.warnings),
        ids_are_row_numbers=is_index,
        id_column=None if layout.ids else schema.name("ids"),
        in_graph_order=layout.ids == aliases.NONE,
        level=schema.level,
        task=schema.task,
        groups=groups,
        times=times,
        node_ids=node_ids,
        split_ambiguity=None if layout.split_column else _split_ambiguity(schema, splits, n_rows),
        label_column=truth[0] if len(truth) == 1 and not schema.is_truth_given else None,
        dropped_codes=_dropped_codes(schema),
        fillers=schema.fillers,
    )


def _groups(schema: OutputSchema, n_rows: int) -> np.ndarray | None:
    if name := schema.name("ranking groups"):
        return plain_ids(of_length(n_rows, name, schema.table[name]), name)
    if not (name := schema.group_column):
        return None
    if (groups := as_column(of_length(n_rows, name, schema.table[name]))).ndim > 1:
        raise InputError(f"{name!r} does not hold one group for each row.", "Choose another.", options=["--groups"])
    return groups


def _times(schema: OutputSchema, columns: Table, splits: FoundSplits) -> FoundTimes:
    wanted, tells_split = schema.layout.time, splits.versions or schema.around.n_nodes is None
    found = find_times(schema.table if wanted else columns, wanted, splits.versions if tells_split else None)
    if found.column and found.times is not None:
        of_length(len(schema.decision.values), found.column, found.times)
    return found


def _check_rows_are_nodes(schema: OutputSchema, edges: np.ndarray, n_rows: int) -> None:
    is_open = not (schema.layout.level or schema.is_export or schema.around.n_nodes)
    if is_open and edges.shape[1] == n_rows >= MIN_ROWS and edges.max() + 1 < 0.95 * n_rows:
        message = "There are as many rows as edges, so the rows could be nodes or edges."
        raise AmbiguousError(message, "Say which.", options=["--level node", "--level edge"])


def _split_ambiguity(schema: OutputSchema, splits: FoundSplits, n_rows: int) -> AmbiguousError | None:
    rest = without(schema.table, *schema.names("scores", "labels", "label masks", "ids", "pairs", "ranking groups"))
    return lone_mask(rest, splits, n_rows) or unread_split(schema.free, splits, n_rows)


def _with_minus_one(schema: OutputSchema) -> tuple[str, ...]:
    """Name the classes by their numbers, where the user says that -1 is one of them."""
    labels, decision = schema.labels, schema.decision
    if not schema.layout.counts_every_label or labels is None or labels.dtype.kind == "T" or not (labels == -1).any():
        return ()
    numbers = np.r_[labels, decision.values[:, 0]] if decision.kind == "classes" else labels
    return as_texts(np.unique(numbers[numbers == numbers]))


def _dropped_codes(schema: OutputSchema) -> tuple[str, ...]:
    labels, is_told = schema.labels, schema.layout.missing or schema.is_export
    if is_told or labels is None or labels.ndim > 1 or as_column(schema.table[schema.names("labels")[0]]).ndim > 1:
        return ()
    return (*schema.codes, "-1") if labels.dtype.kind in "if" and (labels == UNLABELLED).any() else schema.codes
