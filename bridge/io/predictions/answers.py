"""Infer the task, the scores and the labels of a predictions file, which the rest of its schema follows from."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from bridge.core import (
    AmbiguousError,
    Dataset,
    InputError,
    Level,
    MismatchError,
    MissingError,
    Parts,
    TargetKind,
    counted,
    some,
)
from bridge.core.ids import plain_ids
from bridge.core.validation import check_yes_or_no, is_whole, without_one_hot
from bridge.io import aliases
from bridge.io.columns import Table, chosen_columns, without
from bridge.io.labels import names_in
from bridge.io.missing import find_label_mask, without_missing_values
from bridge.io.predictions import target_columns, tasks
from bridge.io.predictions.kinds import Decision, decide_kind
from bridge.io.predictions.layout import Layout, find_labels, find_scores
from bridge.io.predictions.score_columns import ColumnGroup
from bridge.io.predictions.target_columns import number_matrix, stacked, true_columns
from bridge.io.predictions.unlabelled import with_blanks, with_ticks_filled
from bridge.io.schema import Schema, find_ids
from bridge.io.split_lists import listed_by
from bridge.io.splits import FoundSplits


@dataclass(frozen=True)
class ReadContext:
    """What is known from outside the file: its dataset, if it has one, and the split that the user chose."""

    task: TargetKind | None = None  # of the dataset's nodes
    class_names: tuple[str, ...] = ()
    dataset: Dataset | None = None
    deals_rows: bool = False  # the split is drawn row by row, which would part any list of candidates
    # From the level, the rows' ids and the file's own splits, marks the rows that can be counted.
    rows_in_a_split: Callable[[Level, np.ndarray | None, int, list[Parts]], np.ndarray | None] | None = None

    @property
    def n_nodes(self) -> int | None:
        return self.dataset.n_nodes if self.dataset else None


@dataclass(eq=False, kw_only=True)
class OutputSchema(Schema):
    """It keeps the scores and the labels as they were decoded to be judged, since that is most of the work."""

    layout: Layout  # the user's choices, and those that the level implies
    around: ReadContext
    is_export: bool  # bridge.export wrote it, so -1 and NaN mean unlabelled
    is_truth_given: bool  # more than a column's name says that it holds the labels
    task: TargetKind = "classification"
    scores: ColumnGroup = field(default_factory=lambda: ColumnGroup(()))
    decision: Decision = field(default_factory=lambda: Decision(np.zeros((0, 0)), "logits"))
    labels: np.ndarray | None = None
    target_names: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()  # the words and numbers that mark missing labels
    fillers: np.ndarray | None = None  # for (n, k) targets: what each missing cell held, inf if anything, else NaN
    group_column: str | None = None  # unlike the ranking groups of links, it stays to be sliced by
    unjoined: list[str] = field(default_factory=list)  # the file's arrays that have no place in `table`
    _splits_of_columns: dict[tuple[str, int], FoundSplits] = field(default_factory=dict)

    @property
    def level(self) -> Level:
        return self.layout.level or "node"

    def own_splits(self, found: Schema, ids: np.ndarray | None, n_rows: int) -> FoundSplits:
        """Read the splits that `found` names. A file with no ids may still list those of its dataset."""
        if column := found.name("split column"):  # it is read ahead of the labels and after them, and may be long
            if (column, n_rows) not in self._splits_of_columns:
                self._splits_of_columns[column, n_rows] = found.splits(np.arange(n_rows), self.layout.split_values)
            return self._splits_of_columns[column, n_rows]
        dataset, are_stated = self.around.dataset if self.level == "node" else None, ids is not None
        if ids is None:
            ids = dataset.ids if dataset and dataset.n_nodes == n_rows else np.arange(n_rows)
        addresses = listed_by(found.table, found.names("split masks"), ids, dataset, are_stated=are_stated)
        return found.splits(addresses, self.layout.split_values)


def infer_answers(schema: OutputSchema) -> None:
    layout, around, stored = schema.layout, schema.around, schema.free
    truth = _truth_in(stored, layout)
    if layout.missing and not truth and not layout.counts_every_label:
        message = "Missing labels were listed, but the file has no labels."
        raise MissingError(message, "Choose their column, or list none.", options=["--labels"])
    in_split = _rows_in_a_split(schema, truth)
    table, schema.codes, schema.roles["label masks"] = with_blanks(stored, truth, layout, in_split, around.class_names)
    if layout.task != "regression" and not around.task and (layout.missing or not schema.is_export):
        table = with_ticks_filled(table, truth, layout, in_split)
    if len(truth) == 1 and truth != _truth_in(table, layout):  # only its words had shown it to be the labels
        layout = replace(layout, labels=truth[0])
    if layout.task == "classification" and layout.targets:
        raise InputError("Several targets are no classification.", "Choose one column as the labels, or another task.")
    truth = () if layout.task == "classification" else true_columns(table, layout)
    if layout.task is None and (not truth or (not layout.targets and tasks.are_classes(table, truth, layout))):
        is_multilabel = truth and not around.task and tasks.are_rare_labels(table, truth, layout, in_split)
        layout = replace(layout, task="multilabel" if is_multilabel else "classification")
    if layout.task == "classification":
        _infer_classes(schema, table, layout)
    else:
        _infer_targets(schema, table, layout, truth)


def _truth_in(table: Table, layout: Layout) -> tuple[str, ...]:
    """Name the arrays that hold the labels, whatever the task turns out to be."""
    if layout.task != "classification" and (columns := true_columns(table, layout)):
        return columns
    return (name,) if (name := find_labels(table, layout)) else ()


def _rows_in_a_split(schema: OutputSchema, truth: tuple[str, ...]) -> np.ndarray | None:
    """Look ahead at the split, since a row in none may hold any label. What is wrong with it is said later."""
    layout, table = schema.layout, schema.free
    with contextlib.suppress(InputError):
        if schema.around.rows_in_a_split and truth:
            ahead, n_rows = Schema(without(table, *truth, *chosen_columns(table, layout.scores))), len(table[truth[0]])
            ahead.assign("ids", name := find_ids(ahead.free, layout.ids))
            ahead.assign_splits(layout.split_column, has_meanings=bool(layout.split_values))
            ids = of_length(n_rows, name, plain_ids(table[name], name)) if name else None
            own = schema.own_splits(ahead, ids, n_rows)
            return schema.around.rows_in_a_split(schema.level, ids, n_rows, own.versions)
    return None


def of_length(n_rows: int, name: str, values: np.ndarray) -> np.ndarray:
    if len(values) != n_rows:
        message = f"{name!r} has {len(values):,} rows, but the scores have {n_rows:,}."
        raise MismatchError(message, "Save both for the same nodes.")
    return values


def _infer_classes(schema: OutputSchema, table: Table, layout: Layout) -> None:
    truth = find_labels(table, layout)
    scores = find_scores(table, layout, truth)
    values = stacked(table, scores.columns)
    values = values if values.dtype.kind in "fT" else values.astype(np.promote_types(values.dtype, np.float32))
    labels = without_one_hot(of_length(len(values), truth, table[truth])) if truth else None
    decision = Decision(values, "classes")
    if values.dtype.kind != "T" and (scores.columns != (scores.hard,) or layout.kind):
        decision = decide_kind(values, scores, layout.kind, labels, is_export=schema.is_export)
    if schema.level == "edge" and decision.kind == "classes" and not layout.kind:
        decision = _as_link_scores(decision, scores, labels)
    if not (layout.scores or layout.kind):
        _check_no_stray_integers(decision.values, scores)
    if not layout.scores:
        _check_no_summary(decision, scores)
    schema.scores, schema.decision, schema.labels = scores, decision, labels
    schema.assign("scores", *scores.columns)
    schema.assign("labels", truth)


def _as_link_scores(decision: Decision, scores: ColumnGroup, labels: np.ndarray | None) -> Decision:
    """A heuristic scores a pair 0 or 1, or counts its common neighbours. Such scores rank, with many ties."""
    values = decision.values
    if labels is None or values.dtype.kind == "T" or aliases.PREDICTED_LABELS.matches(scores.columns[0]):
        return decision
    classes, seen = set(names_in(labels)), values[~np.isnan(values)]
    if len(classes) > 2 or seen.min(initial=0) < 0 or (labels.dtype.kind in "iuf" and not classes <= {"0", "1"}):
        return decision
    return Decision(values, "probabilities" if seen.max(initial=0) <= 1 else "scores")


def _infer_targets(schema: OutputSchema, table: Table, layout: Layout, truth: tuple[str, ...]) -> None:
    """k true columns and k scores, in the same order. With no true columns, a dataset is to give the labels."""
    scores = target_columns.target_scores(table, truth, layout)
    values = number_matrix(table, scores.columns)
    labels = number_matrix(table, truth) if truth else np.broadcast_to(np.nan, values.shape)
    if labels.shape != values.shape:
        raise MismatchError(
            f"The true values ({some(truth, 3)}) are {counted(len(labels), 'row')} of {labels.shape[1]:,}, but the "
            f"scores ({some(scores.columns, 3)}) are {counted(len(values), 'row')} of {values.shape[1]:,}.",
            "Give one score for each target, or one whole number as the class.",
            options=["--scores", "--targets"],
        )
    schema.task = layout.task or tasks.task_of_targets(labels, truth, scores)
    schema.scores, schema.decision = scores, _decide_target_kind(schema.task, values, labels, scores, layout)
    schema.target_names = target_columns.target_names(truth, scores, values.shape[1])
    schema.roles |= {"scores": scores.columns, "labels": truth}
    if truth and not (layout.targets or layout.scores or layout.labels):
        target_columns.check_all_paired(table, truth, scores)
    if not layout.scores:
        _check_no_stray_integers(schema.decision.values, scores)
    if truth:
        _infer_missing_targets(schema, labels.astype(np.float64))
    elif mask := find_label_mask(schema.free, values, are_labels=False):
        schema.assign("label masks", mask[0])
        schema.fillers = None if layout.missing else np.where(mask[1], np.inf, np.nan)


def _decide_target_kind(
    task: TargetKind, values: np.ndarray, labels: np.ndarray, scores: ColumnGroup, layout: Layout
) -> Decision:
    if task == "regression" and layout.kind:
        message = f"A regression predicts values, not {layout.kind}."
        raise InputError(message, "Leave that open, or change the task.", options=["--kind", "--task"])
    if task == "regression":
        return Decision(values, "values")
    check_yes_or_no(labels, "The labels")
    cells = decide_kind(values.reshape(-1, 1), scores, layout.kind)  # each label has one score
    if cells.kind == "classes":
        check_yes_or_no(cells.values, "The predicted labels")
    return replace(cells, values=cells.values.reshape(values.shape))


def _infer_missing_targets(schema: OutputSchema, labels: np.ndarray) -> None:
    values, is_masked = schema.decision.values, bool(schema.names("label masks"))
    if schema.task == "regression":
        labels, codes = without_missing_values(labels, values, schema.layout.missing, is_masked=is_masked)
        schema.codes = tuple(dict.fromkeys((*schema.codes, *codes)))
        if not schema.layout.scores:
            _check_is_prediction(values, labels, schema.scores)
    stored = [schema.table[name] for name in schema.names("labels")]
    if (is_masked or schema.codes) and all(column.dtype.kind != "T" for column in stored):
        schema.fillers = np.where(np.isnan(labels), np.column_stack(stored), np.nan)
    schema.labels = labels


def _check_no_stray_integers(values: np.ndarray, scores: ColumnGroup) -> None:
    """Among columns with no names, one of integers may be ids or labels, unless all are one-hot predictions."""
    if not scores.is_nameless or values.shape[1] == 1:
        return
    filled = np.nan_to_num(values, posinf=0, neginf=0)
    whole = [i for i, column in enumerate(filled.T) if column.max() > 0 and is_whole(column)]
    if whole and not (filled.min() >= 0 and filled.sum(axis=1, dtype=np.float64).max() < 1.01):
        raise AmbiguousError(
            f"The columns have no names, and column {whole[0]} (from 0) holds only whole numbers, so it may be ids or "
            "labels.",
            "Name the columns, choose them, or say that all are scores.",
            options=["--scores", "--ids", "--labels", "--kind"],
        )


def _check_no_summary(decision: Decision, scores: ColumnGroup) -> None:
    """Ask about a lone column that may be no class's score. Of two classes, the winner's is never below a half."""
    values = decision.values
    if not scores.may_be_summary or values.shape[1] > 1 or scores.is_called_a_probability or decision.kind == "classes":
        return
    if scores.is_called_a_summary or (decision.kind == "probabilities" and not (values < 0.5).any()):
        raise scores.only_output(
            "it may be something else, such as the confidence in the predicted class",
            "If it is the score of class 1, choose it. Otherwise save that score, or the predicted classes.",
        )


def _check_is_prediction(values: np.ndarray, labels: np.ndarray, scores: ColumnGroup) -> None:
    """Under an unusual name, a column is the prediction only if it comes closer to the truth than the mean does."""
    known = np.isfinite(values) & np.isfinite(labels)
    if scores.may_be_summary and known.any() and np.mean((values - labels)[known] ** 2) >= labels[known].var():
        raise scores.only_output("it is far from the true values")
