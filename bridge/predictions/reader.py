"""Read what a predictions file says by itself, before it is matched with a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import get_args

import numpy as np

from bridge.errors import InputError, counted, newer_version, some
from bridge.metrics.inputs import as_column, check_class_count, is_whole, without_one_hot
from bridge.metrics.scores import Kind
from bridge.predictions import names
from bridge.predictions.by_outcome import joined_by_outcome
from bridge.predictions.by_split import joined_by_split
from bridge.predictions.ids import checked_ids, edge_rows, nodes_named, plain_ids
from bridge.predictions.items import find_groups, find_items
from bridge.predictions.kinds import decide_kind
from bridge.predictions.labels import by_position, names_in
from bridge.predictions.layout import PANDAS_INDEX, Layout, Roles, find_ids, find_roles, find_serial
from bridge.predictions.record import NOUNS, Doubt, Level, Task
from bridge.predictions.score_columns import Family
from bridge.predictions.splits import Parts, find_splits, lone_mask, unread_splits
from bridge.predictions.target_columns import find_targets
from bridge.predictions.task_doubts import edge_row_doubts, empty_row_doubts, ticked_label_doubts

EXPORT_MARK = "bridge_export_version"  # says that "logits" was written by bridge.export
EXPORT_VERSION = 1
TASK_MARK, LEVEL_MARK = "bridge_task", "bridge_level"


@dataclass(frozen=True, eq=False)
class Outputs:
    """A file's rows in its own order. Labels and hard predictions are still as the file spells them."""

    values: np.ndarray  # (n, k)
    kind: Kind
    family: Family
    class_names: tuple[str, ...]  # as the user or the file lists them, if either does
    labels: np.ndarray | None
    ids: np.ndarray | None
    splits: list[Parts]
    hard: np.ndarray | None  # predicted classes that stand beside the scores
    edges: np.ndarray | None
    embeddings: np.ndarray | None
    columns: dict[str, np.ndarray]
    notes: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    ids_are_row_numbers: bool = False  # a shuffled pandas index, which names nodes only if the file has them all
    in_graph_order: bool = False  # the user said that no column holds ids
    level: Level = "node"
    task: Task = "classification"
    groups: np.ndarray | None = None
    node_ids: np.ndarray | None = None  # that `edges` numbers, where the rows are pairs

    @property
    def sole_train_rows(self) -> np.ndarray:
        """Empty, unless the file has one split: of several, any could be the one that the model was trained on."""
        no_rows = np.zeros(0, dtype=np.int64)
        return self.splits[0].get("train", no_rows) if len(self.splits) == 1 else no_rows


@dataclass(frozen=True, eq=False)
class _Answers:
    """The scores and the labels, which each task reads in its own way."""

    values: np.ndarray
    kind: Kind
    labels: np.ndarray | None
    roles: Roles
    truth: tuple[str, ...]
    doubts: list[Doubt]
    task: Task = "classification"
    target_names: tuple[str, ...] = ()


def read_outputs(arrays: Mapping[str, np.ndarray], layout: Layout, dataset_task: Task | None = None) -> Outputs:
    """`dataset_task` is that of the nodes of the dataset that the file is scored against, if there is one."""
    arrays, layout = _without_marks(arrays, layout)
    could_be_links = dataset_task is None and layout.level in (None, "edge") and not (layout.scores or layout.labels)
    if could_be_links and (found := joined_by_outcome(arrays, is_sure=layout.level == "edge")):
        outputs = _read_table(found[0], replace(layout, level="edge"), [one for one in arrays if one not in found[1]])
        return replace(outputs, notes=[f"true pairs and negatives joined from {some(found[1])}", *outputs.notes])
    arrays, apart = (arrays, []) if any(name in arrays for name in layout.scores) else joined_by_split(arrays)
    return _read_table(arrays, layout, apart, dataset_task)


def _read_table(
    arrays: Mapping[str, np.ndarray], layout: Layout, apart: list[str], node_task: Task | None = None
) -> Outputs:
    """`apart` names the file's arrays that have no place in the table."""
    items = find_items(arrays, layout)
    layout, whole = items.layout, arrays
    if items.level == "node" and node_task != "classification":
        layout = replace(layout, task=layout.task or node_task)
    arrays = {name: one for name, one in arrays.items() if name not in items.pair_columns}
    answers = _target_answers(arrays, layout) or _class_answers(arrays, layout)
    values, kind, labels, roles, doubts = answers.values, answers.kind, answers.labels, answers.roles, answers.doubts

    is_alone = node_task is None and items.level == "node" and all(one.ndim == 1 for one in arrays.values())
    if is_alone and not (roles.ids or layout.ids):
        others = {name: one for name, one in arrays.items() if name not in (*roles.scores.columns, *answers.truth)}
        roles = replace(roles, ids=find_serial(others))

    def column(name: str | None) -> np.ndarray | None:
        return _of_length(len(values), name, whole[name]) if name else None

    ids = column(roles.ids)
    ids = None if ids is None else checked_ids(ids, roles.ids or "", NOUNS[items.level])
    row_ids, groups = np.arange(len(values)) if ids is None else ids, None
    if items.pairs is not None:
        ids = _of_length(len(values), items.pair_columns[0], items.pairs)
    if items.level == "edge" and answers.task == "classification" and values.shape[1] <= 2:
        groups, more = find_groups(whole, layout.groups, labels)
        doubts += more
    elif layout.groups not in (None, names.NONE):
        raise InputError("Ranking groups are for link prediction, which has pairs and two classes. Leave them out.")
    taken = (*roles.scores.columns, *answers.truth, roles.ids, groups)
    free = {name: one for name, one in arrays.items() if name not in taken}
    splits = find_splits(free, row_ids, layout.split_column, dict(layout.split_values))
    edges, embeddings, listed = (names.named(free, tiers, what) for tiers, what in _EXTRAS)
    edges = edges if edges and free[edges].ndim == 2 and (items.level == "node" or items.pairs is not None) else None
    embeddings = embeddings if embeddings and free[embeddings].ndim == 2 else None
    if embeddings and items.level != "node" and len(free[embeddings]) != len(values):
        embeddings = None  # they are the nodes'
    rest = {
        name: as_column(one) for name, one in free.items() if name not in (*splits.sources, edges, embeddings, listed)
    }
    columns = {name: one for name, one in rest.items() if one.shape == (len(values),)}
    columns = {name: one for name, one in columns.items() if names.key(name) not in PANDAS_INDEX}
    sources = {
        "true values" if answers.task == "regression" else "labels": answers.truth,
        "ids": [roles.ids],
        "pairs": items.pair_columns,
        "ranking groups": [groups],
        "splits": splits.sources,
        "edges": [edges],
    }
    notes = [_describe(answers), *(f"{what} from {some(found)}" for what, found in sources.items() if any(found))]
    notes += [f"other columns kept for slicing: {some(columns)}"] * bool(columns)
    if unused := apart + [name for name in rest if name not in columns and names.key(name) not in PANDAS_INDEX]:
        notes.append(f"not used: {some(unused)}")
    if not layout.split_column:
        doubts += [Doubt("split", message) for message in unread_splits(rest, splits)]
        doubts += [Doubt("reading", message) for message in lone_mask(free, splits, len(values))]
    node_ids = nodes_named(free[edges], items.pairs, edges) if edges and items.pairs is not None else None
    graph_edges = edge_rows(free[edges], row_ids if node_ids is None else node_ids, edges) if edges else None
    if graph_edges is not None and not layout.level and ids is None:
        doubts += edge_row_doubts(graph_edges, len(values))
    notes += ["no pair columns, so the rows are numbered"] * (items.level == "edge" and items.pairs is None)
    class_names = tuple(map(names.as_text, free[listed].ravel().tolist())) if listed else ()
    if not layout.class_names and answers.task == "classification":
        labels = None if labels is None else by_position(labels, class_names)
        values = by_position(values[:, 0], class_names)[:, None] if kind == "classes" else values
    return Outputs(
        values=values,
        kind=kind,
        family=roles.scores,
        class_names=layout.class_names or class_names or answers.target_names,
        labels=labels,
        ids=ids,
        splits=splits.versions,
        hard=columns.get(roles.hard or ""),
        edges=graph_edges,
        embeddings=column(embeddings),
        columns=columns,
        notes=notes,
        doubts=doubts,
        ids_are_row_numbers=ids is not None and not layout.ids and _is_shuffled_index(ids, roles),
        in_graph_order=layout.ids == names.NONE,
        level=items.level,
        task=answers.task,
        groups=plain_ids(_of_length(len(values), groups, whole[groups]), groups) if groups else None,
        node_ids=node_ids,
    )


def _without_marks(arrays: Mapping[str, np.ndarray], layout: Layout) -> tuple[dict[str, np.ndarray], Layout]:
    """Take out what bridge.export says about the file. The user's own choices overrule it."""
    arrays = dict(arrays)
    marks = {name: arrays.pop(name).ravel().tolist() for name in (EXPORT_MARK, TASK_MARK, LEVEL_MARK) if name in arrays}
    known = {EXPORT_MARK: [EXPORT_VERSION], TASK_MARK: get_args(Task), LEVEL_MARK: get_args(Level)}
    if any(len(mark) != 1 or mark[0] not in known[name] for name, mark in marks.items()):
        raise newer_version("This file")
    task, level = (marks.get(name, [None])[0] for name in (TASK_MARK, LEVEL_MARK))
    return arrays, replace(layout, task=layout.task or task, level=layout.level or level)


def _class_answers(arrays: Mapping[str, np.ndarray], layout: Layout) -> _Answers:
    roles = find_roles(arrays, layout)
    values = _score_matrix(arrays, roles.scores)
    kind: Kind = "classes"
    doubts: list[Doubt] = []
    if values.dtype.kind != "T" and (roles.scores.columns != (roles.hard,) or layout.kind):
        values, kind, doubts = decide_kind(values, roles.scores, layout.kind, arrays.get(roles.labels or ""))
    if not (layout.scores or layout.kind):
        _check_no_stray_integers(values, roles.scores)
    doubts += _column_doubts(values, roles.scores, layout)
    if not roles.labels:
        return _Answers(values, kind, None, roles, (), doubts)
    labels = without_one_hot(_of_length(len(values), roles.labels, arrays[roles.labels]))
    doubts += [] if layout.task else empty_row_doubts(arrays[roles.labels], labels, roles.labels)
    doubts += ticked_label_doubts(as_column(arrays[roles.labels]), roles.labels)
    return _Answers(values, kind, labels, roles, (roles.labels,), doubts)


def _target_answers(arrays: Mapping[str, np.ndarray], layout: Layout) -> _Answers | None:
    if (found := find_targets(arrays, layout)) is None:
        return None
    free = {name: one for name, one in arrays.items() if name not in (*found.scores.columns, *found.truth)}
    roles = Roles(found.scores, None, find_ids(free, layout.ids), None)
    if not layout.scores:
        _check_no_stray_integers(found.values, found.scores)
    doubts = found.doubts + _column_doubts(found.values, found.scores, layout)
    return _Answers(found.values, found.kind, found.labels, roles, found.truth, doubts, found.task, found.names)


def _of_length(n_rows: int, name: str, values: np.ndarray) -> np.ndarray:
    if len(values) != n_rows:
        raise InputError(
            f"{name!r} has {len(values):,} rows, but the scores have {n_rows:,}. Save both for the same nodes."
        )
    return values


_EXTRAS = ((names.EDGES, "edges"), (names.EMBEDDINGS, "embeddings"), (names.CLASS_NAMES, "class names"))


def _is_shuffled_index(ids: np.ndarray, roles: Roles) -> bool:
    return names.key(roles.ids or "") in PANDAS_INDEX and np.array_equal(np.sort(ids), np.arange(len(ids)))


def _score_matrix(arrays: Mapping[str, np.ndarray], family: Family) -> np.ndarray:
    parts = [arrays[name] for name in family.columns]
    if any(part.ndim > 2 or not part.size or len(part) != len(parts[0]) for part in parts):
        raise InputError(
            f"The scores have shape {some(part.shape for part in parts)}. Save one row for each node, and one "
            "column for each class; average or join attention heads and runs first."
        )
    if len(parts) > 1 and (texts := [name for name in family.columns if arrays[name].dtype.kind == "T"]):
        raise InputError(f"{texts[0]!r} holds text, so it cannot be a score. Choose columns of numbers.")
    values = np.column_stack(parts)
    if values.dtype.kind == "T" and values.shape[1] > 1:
        raise InputError(f"{family.columns[0]!r} holds lists of text, so it cannot be scored. Choose numbers.")
    check_class_count(len(names_in(values)) if values.dtype.kind == "T" else values.shape[1])
    return values if values.dtype.kind in "fT" else values.astype(np.promote_types(values.dtype, np.float32))


def _check_no_stray_integers(values: np.ndarray, family: Family) -> None:
    """Among columns with no names, one of integers may be ids or labels, unless all are one-hot predictions."""
    if not family.is_nameless or values.shape[1] == 1:
        return
    filled = np.nan_to_num(values, posinf=0, neginf=0)
    whole = [i for i, column in enumerate(filled.T) if column.max() > 0 and is_whole(column)]
    if whole and not (filled.min() >= 0 and filled.sum(axis=1, dtype=np.float64).max() < 1.01):
        raise InputError(
            f"The columns have no names, and column {whole[0]} (from 0) holds only whole numbers, so it may be ids or "
            "labels. Name the columns, choose them (--scores, --ids and --labels, or Columns on the page), or say "
            "that all are scores (--kind, or Columns on the page)."
        )


def _column_doubts(values: np.ndarray, family: Family, layout: Layout) -> list[Doubt]:
    if family.may_be_summary and values.shape[1] == 1 and not (layout.scores or family.is_called_a_probability):
        message = (
            f"{family.columns[0]!r} was taken as the model's output. If it is something else, such as the confidence "
            "in the predicted class, the results are wrong: choose the scores (--scores, or Columns on the page)."
        )
        return [Doubt("reading", message)]
    return []


def _describe(answers: _Answers) -> str:
    family, values, kind = answers.roles.scores, answers.values, answers.kind
    if answers.task != "classification":
        what = {"values": "predicted values", "classes": "yes-or-no predictions"}.get(kind, kind)
        of = counted(values.shape[1], "target" if answers.task == "regression" else "label")
        return f"{what} of {of} from {some(family.columns, 3)}"
    if kind == "classes":
        return f"predicted classes from {family.columns[0]}"
    noun = "probability" if kind == "probabilities" else "log-probability" if "log-" in family.called else "logit"
    if values.shape[1] == 1:
        return f"one {noun} for two classes" + f" from {family.columns[0]}" * (family.columns[0] != "array")
    unusual = family.guessed and not family.is_nameless
    return counted(values.shape[1], f"{noun} column") + f" from {some(family.columns, 3)}" * unusual
