"""Read what a predictions file says by itself, before it is matched with a dataset."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import get_args

import numpy as np

from bridge.core import UNLABELLED, Diagnostic, InputError, Level, Parts, TargetKind, some
from bridge.core.errors import newer_version
from bridge.core.ids import checked_ids, edge_rows, nodes_named, plain_ids
from bridge.core.scores import Kind
from bridge.core.task import NOUNS
from bridge.core.validation import as_column
from bridge.io import aliases
from bridge.io.labels import by_position
from bridge.io.predictions.answers import Answers, Context, missing_notes, of_length, read_answers, truth_in
from bridge.io.predictions.by_outcome import joined_by_outcome
from bridge.io.predictions.by_split import joined_by_split
from bridge.io.predictions.items import find_groups, find_items
from bridge.io.predictions.layout import PANDAS_INDEX, Layout, Roles, chosen_columns, find_ids, find_serial
from bridge.io.predictions.score_columns import ColumnGroup
from bridge.io.predictions.task_doubts import check_rows_are_nodes
from bridge.io.splits import find_splits, lone_mask, unread_split

EXPORT_MARK = "bridge_export_version"  # says that "logits" was written by bridge.export
EXPORT_VERSION = 1
TASK_MARK, LEVEL_MARK = "bridge_task", "bridge_level"


@dataclass(frozen=True, eq=False)
class Outputs:
    """A file's rows in its own order. Labels and hard predictions are still as the file spells them."""

    values: np.ndarray  # (n, k)
    kind: Kind
    family: ColumnGroup
    class_names: tuple[str, ...]  # as the user or the file lists them, if either does
    labels: np.ndarray | None
    ids: np.ndarray | None
    splits: list[Parts]
    hard: np.ndarray | None  # predicted classes that stand beside the scores
    edges: np.ndarray | None
    embeddings: np.ndarray | None
    columns: dict[str, np.ndarray]
    notes: list[str] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    ids_are_row_numbers: bool = False  # a shuffled pandas index, which names nodes only if the file has them all
    in_graph_order: bool = False  # the user said that no column holds ids
    level: Level = "node"
    task: TargetKind = "classification"
    groups: np.ndarray | None = None
    node_ids: np.ndarray | None = None  # that `edges` numbers, where the rows are pairs
    split_question: str | None = None  # to raise, unless the split is settled from outside the file
    label_column: str | None = None  # where only its name says that it holds the truth
    dropped_codes: tuple[str, ...] = ()  # labels that were inferred to mean unlabelled, with no word from the user
    fillers: np.ndarray | None = None  # as `Answers.fillers`

    @property
    def sole_train_rows(self) -> np.ndarray:
        """Empty, unless the file has one split: of several, any could be the one that the model was trained on."""
        no_rows = np.zeros(0, dtype=np.int64)
        return self.splits[0].get("train", no_rows) if len(self.splits) == 1 else no_rows


@dataclass(frozen=True)
class Surroundings:
    """What is known from outside the file: its dataset, if it has one, and the split that the user chose."""

    task: TargetKind | None = None  # of the dataset's nodes
    class_names: tuple[str, ...] = ()
    n_nodes: int | None = None
    # From the level, the rows' ids and the file's own splits, marks the rows that can be counted.
    rows_in_a_split: Callable[[Level, np.ndarray | None, int, list[Parts]], np.ndarray | None] | None = None


def read_outputs(arrays: Mapping[str, np.ndarray], layout: Layout, around: Surroundings) -> Outputs:
    is_export = EXPORT_MARK in arrays
    arrays, layout = _without_marks(arrays, layout)
    could_be_links = around.task is None and layout.level in (None, "edge") and not (layout.scores or layout.labels)
    if could_be_links and (found := joined_by_outcome(arrays, is_sure=layout.level == "edge")):
        apart = [name for name in arrays if name not in found[1]]
        outputs = _read_table(found[0], replace(layout, level="edge"), apart, around, is_export)
        notes = [f"true pairs and negatives joined from {some(found[1])}", *outputs.notes]
        return replace(outputs, notes=notes, label_column=None)
    arrays, apart = (arrays, []) if any(name in arrays for name in layout.scores) else joined_by_split(arrays)
    return _read_table(arrays, layout, apart, around, is_export)


def _read_table(
    arrays: Mapping[str, np.ndarray], layout: Layout, apart: list[str], around: Surroundings, is_export: bool
) -> Outputs:
    """`apart` names the file's arrays that have no place in the table."""
    items = find_items(arrays, layout, around.n_nodes)
    is_truth_given = bool(is_export or layout.labels or layout.targets)
    layout, whole = items.layout, arrays
    if items.level != "node":
        around = Surroundings(rows_in_a_split=around.rows_in_a_split)  # the dataset's labels are those of nodes
    if around.task not in (None, "classification"):
        layout = replace(layout, task=layout.task or around.task)
    arrays = {name: one for name, one in arrays.items() if name not in items.pair_columns}
    in_split = _rows_in_a_split(arrays, layout, items.level, around)
    answers = read_answers(arrays, layout, Context(items.level, is_export, in_split, around.task, around.class_names))
    values, kind, labels, roles = answers.decision.values, answers.decision.kind, answers.labels, answers.roles

    is_alone = around.task is None and items.level == "node" and all(one.ndim == 1 for one in arrays.values())
    if is_alone and not (roles.ids or layout.ids):
        others = {name: one for name, one in arrays.items() if name not in (*roles.scores.columns, *answers.truth)}
        roles = replace(roles, ids=find_serial(others))

    def column(name: str | None) -> np.ndarray | None:
        return of_length(len(values), name, whole[name]) if name else None

    ids = column(roles.ids)
    ids = None if ids is None else checked_ids(ids, roles.ids or "", NOUNS[items.level])
    row_ids, groups = np.arange(len(values)) if ids is None else ids, None
    if items.pairs is not None:
        ids = of_length(len(values), items.pair_columns[0], items.pairs)
    if items.level == "edge" and answers.task == "classification" and values.shape[1] <= 2:
        groups = find_groups(whole, layout.groups, labels, items.pairs)
    elif layout.groups not in (None, aliases.NONE):
        raise InputError("Ranking groups are for link prediction, which has pairs and two classes.", "Leave them out.")
    taken = {*roles.scores.columns, *answers.truth, *answers.masks, roles.ids, groups}
    free = {name: one for name, one in arrays.items() if name not in taken}
    splits = find_splits(free, row_ids, layout.split_column, dict(layout.split_values))
    edges, embeddings, listed = (aliases.named(free, tiers, what) for tiers, what in _EXTRAS)
    edges = edges if edges and free[edges].ndim == 2 and (items.level == "node" or items.pairs is not None) else None
    embeddings = embeddings if embeddings and free[embeddings].ndim == 2 else None
    if embeddings and items.level != "node" and len(free[embeddings]) != len(values):
        embeddings = None  # they are the nodes'
    rest = {
        name: as_column(one) for name, one in free.items() if name not in (*splits.sources, edges, embeddings, listed)
    }
    columns = {name: one for name, one in rest.items() if one.shape == (len(values),)}
    columns = {name: one for name, one in columns.items() if aliases.key(name) not in PANDAS_INDEX}
    sources = {
        "true values" if answers.task == "regression" else "labels": answers.truth,
        "ids": [roles.ids],
        "pairs": items.pair_columns,
        "ranking groups": [groups],
        "splits": splits.sources,
        "edges": [edges],
    }
    notes = [answers.description, *answers.decision.notes]
    notes += [f"{what} from {some(found)}" for what, found in sources.items() if any(found)]
    notes += missing_notes(answers, layout)
    if columns:
        notes.append(f"other columns kept for slicing: {some(columns)}")
    if unused := apart + [name for name in rest if name not in columns and aliases.key(name) not in PANDAS_INDEX]:
        notes.append(f"not used: {some(unused)}")
    split_question = None
    if not layout.split_column:
        split_question = lone_mask(free, splits, len(values)) or unread_split(rest, splits, len(values))
    node_ids = nodes_named(free[edges], items.pairs, edges) if edges and items.pairs is not None else None
    graph_edges = edge_rows(free[edges], row_ids if node_ids is None else node_ids, edges) if edges else None
    if graph_edges is not None and ids is None and not (layout.level or is_export or around.n_nodes):
        check_rows_are_nodes(graph_edges, len(values))
    if items.level == "edge" and items.pairs is None:
        notes.append("no pair columns, so the rows are numbered")
    class_names = tuple(map(aliases.as_text, free[listed].ravel().tolist())) if listed else ()
    if not layout.class_names and answers.task == "classification":
        labels = None if labels is None else by_position(labels, class_names)
        values = by_position(values[:, 0], class_names)[:, None] if kind == "classes" else values
        class_names = class_names or _with_minus_one(answers, layout)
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
        warnings=list(answers.decision.warnings),
        ids_are_row_numbers=ids is not None and not layout.ids and _is_shuffled_index(ids, roles),
        in_graph_order=layout.ids == aliases.NONE,
        level=items.level,
        task=answers.task,
        groups=plain_ids(of_length(len(values), groups, whole[groups]), groups) if groups else None,
        node_ids=node_ids,
        split_question=split_question,
        label_column=answers.truth[0] if len(answers.truth) == 1 and not is_truth_given else None,
        dropped_codes=() if layout.missing or is_export else _dropped_codes(answers, arrays),
        fillers=answers.fillers,
    )


def _rows_in_a_split(
    arrays: Mapping[str, np.ndarray], layout: Layout, level: Level, around: Surroundings
) -> np.ndarray | None:
    """Look ahead at the split, since a row in none may hold any label. What is wrong with it is said later."""
    with contextlib.suppress(InputError):
        if around.rows_in_a_split and (truth := truth_in(arrays, layout)):
            taken, n_rows = {*truth, *chosen_columns(arrays, layout.scores)}, len(arrays[truth[0]])
            free = {name: values for name, values in arrays.items() if name not in taken}
            name = find_ids(free, layout.ids)
            ids = of_length(n_rows, name, plain_ids(free.pop(name), name)) if name else None
            row_ids = np.arange(n_rows) if ids is None else ids
            own = find_splits(free, row_ids, layout.split_column, dict(layout.split_values)).versions
            return around.rows_in_a_split(level, ids, n_rows, own)
    return None


def _with_minus_one(answers: Answers, layout: Layout) -> tuple[str, ...]:
    """Name the classes by their numbers, where the user says that -1 is one of them."""
    labels, decision = answers.labels, answers.decision
    if layout.missing != (aliases.NONE,) or labels is None or labels.dtype.kind == "T" or not (labels == -1).any():
        return ()
    numbers = np.r_[labels, decision.values[:, 0]] if decision.kind == "classes" else labels
    return tuple(map(aliases.as_text, np.unique(numbers[numbers == numbers]).tolist()))


def _dropped_codes(answers: Answers, arrays: Mapping[str, np.ndarray]) -> tuple[str, ...]:
    labels = answers.labels
    if answers.task != "classification" or labels is None or as_column(arrays[answers.truth[0]]).ndim > 1:
        return ()
    return (*answers.codes, "-1") if labels.dtype.kind in "if" and (labels == UNLABELLED).any() else answers.codes


def _without_marks(arrays: Mapping[str, np.ndarray], layout: Layout) -> tuple[dict[str, np.ndarray], Layout]:
    """Take out what bridge.export says about the file. The user's own choices overrule it."""
    arrays = dict(arrays)
    marks = {name: arrays.pop(name).ravel().tolist() for name in (EXPORT_MARK, TASK_MARK, LEVEL_MARK) if name in arrays}
    known = {EXPORT_MARK: [EXPORT_VERSION], TASK_MARK: get_args(TargetKind), LEVEL_MARK: get_args(Level)}
    if any(len(mark) != 1 or mark[0] not in known[name] for name, mark in marks.items()):
        raise newer_version("This file")
    task, level = (marks.get(name, [None])[0] for name in (TASK_MARK, LEVEL_MARK))
    return arrays, replace(layout, task=layout.task or task, level=layout.level or level)


_EXTRAS = ((aliases.EDGES, "edges"), (aliases.EMBEDDINGS, "embeddings"), (aliases.CLASS_NAMES, "class names"))


def _is_shuffled_index(ids: np.ndarray, roles: Roles) -> bool:
    return aliases.key(roles.ids or "") in PANDAS_INDEX and np.array_equal(np.sort(ids), np.arange(len(ids)))
