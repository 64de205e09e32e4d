"""Read the scores and the labels of a predictions file, which each task does in its own way."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bridge.core import InputError, Level, TargetKind, counted, some
from bridge.core.validation import check_class_count, is_whole, without_one_hot
from bridge.io import aliases
from bridge.io.labels import names_in
from bridge.io.missing import EMPTY
from bridge.io.missing_values import find_label_mask, without_missing_values
from bridge.io.predictions.kinds import Decision, decide_kind
from bridge.io.predictions.layout import Layout, Roles, find_ids, find_labels, find_roles
from bridge.io.predictions.score_columns import ColumnGroup
from bridge.io.predictions.target_columns import find_targets, true_columns
from bridge.io.predictions.unlabelled import Blanked, with_blanks, with_ticks_filled

Arrays = Mapping[str, np.ndarray]
_SCORES_HINT = "(--scores, or Columns on the page)"


@dataclass(frozen=True, eq=False)
class Context:
    """What is known of a file's rows before its scores and labels are read."""

    level: Level
    is_export: bool  # bridge.export wrote it, so -1 and NaN mean unlabelled, and the labels are the truth
    in_split: np.ndarray | None  # marks the rows that can be counted, where there is a split
    dataset_task: TargetKind | None  # of the nodes, where the dataset's labels are the ones that count
    dataset_classes: Collection[str]


@dataclass(frozen=True, eq=False)
class Answers:
    decision: Decision
    labels: np.ndarray | None
    roles: Roles
    truth: tuple[str, ...]
    task: TargetKind = "classification"
    target_names: tuple[str, ...] = ()
    masks: tuple[str, ...] = ()  # the arrays that mark missing labels
    codes: tuple[str, ...] = ()  # the words and numbers that do
    fillers: np.ndarray | None = None  # for (n, k) targets: what each missing cell held, inf if anything, else NaN

    @property
    def description(self) -> str:
        family, values, kind = self.roles.scores, self.decision.values, self.decision.kind
        if self.task != "classification":
            what = {"values": "predicted values", "classes": "yes-or-no predictions"}.get(kind, kind)
            of = counted(values.shape[1], "target" if self.task == "regression" else "label")
            return f"{what} of {of} from {some(family.columns, 3)}"
        if kind == "classes":
            return f"predicted classes from {family.columns[0]}"
        noun = {"probabilities": "probability", "scores": "score"}.get(kind, "logit")
        noun = "log-probability" if kind == "logits" and "log-" in family.called else noun
        if values.shape[1] == 1:
            return f"one {noun} for two classes" + (
                "" if family.columns == ("array",) else f" from {family.columns[0]}"
            )
        unusual = family.guessed and not family.is_nameless
        return counted(values.shape[1], f"{noun} column") + (f" from {some(family.columns, 3)}" if unusual else "")


def truth_in(arrays: Arrays, layout: Layout) -> tuple[str, ...]:
    """Name the arrays that hold the labels, whatever the task turns out to be."""
    if layout.task != "classification" and (columns := true_columns(arrays, layout)):
        return columns
    return (name,) if (name := find_labels(arrays, layout)) else ()


def read_answers(arrays: Arrays, layout: Layout, context: Context) -> Answers:
    truth = truth_in(arrays, layout)
    if layout.missing and not truth and layout.missing != (aliases.NONE,):
        raise InputError(
            "Missing labels were listed, but the file has no labels.",
            "Choose their column, or list none.",
            options=["--labels"],
        )
    blanked = with_blanks(arrays, truth, layout, context.in_split, context.dataset_classes)
    table = blanked.arrays
    if layout.task != "regression" and not context.dataset_task and (layout.missing or not context.is_export):
        table = with_ticks_filled(table, truth, layout, context.in_split)
    if len(truth) == 1 and truth != truth_in(table, layout):  # only its words had shown it to be the labels
        layout = replace(layout, labels=truth[0])
    answers = _target_answers(table, layout, context, blanked) or _class_answers(table, layout, context)
    masks, codes = (*blanked.masks, *answers.masks), tuple(dict.fromkeys((*blanked.codes, *answers.codes)))
    if answers.task != "classification" and answers.labels is not None and (masks or codes):
        answers = replace(answers, fillers=_fillers(arrays, answers))
    return replace(answers, masks=masks, codes=codes)


def missing_notes(answers: Answers, layout: Layout) -> list[str]:
    if layout.missing == (aliases.NONE,):
        return [f"not used: {some(answers.masks)}"] if answers.masks else []
    notes = [f"missing labels marked by {some(answers.masks)}"] if answers.masks else []
    if answers.codes:
        return [*notes, f"read as unlabelled: {some(answers.codes)}"]
    return notes if layout.missing in ((), (EMPTY,)) else [*notes, f"no label is {some(layout.missing)}"]


def of_length(n_rows: int, name: str, values: np.ndarray) -> np.ndarray:
    if len(values) != n_rows:
        raise InputError(
            f"{name!r} has {len(values):,} rows, but the scores have {n_rows:,}.", "Save both for the same nodes."
        )
    return values


def _class_answers(arrays: Arrays, layout: Layout, context: Context) -> Answers:
    roles = find_roles(arrays, layout)
    family, values = roles.scores, _score_matrix(arrays, roles.scores)
    labels = without_one_hot(of_length(len(values), roles.labels, arrays[roles.labels])) if roles.labels else None
    decision = Decision(values, "classes")
    if values.dtype.kind != "T" and (family.columns != (roles.hard,) or layout.kind):
        decision = decide_kind(values, family, layout.kind, labels, is_export=context.is_export)
    if context.level == "edge" and decision.kind == "classes" and not layout.kind:
        decision = _as_link_scores(decision, family, labels)
    if not (layout.scores or layout.kind):
        _check_no_stray_integers(decision.values, family)
    if not layout.scores:
        _check_no_summary(decision, family)
    return Answers(decision, labels, roles, (roles.labels,) if roles.labels else ())


def _as_link_scores(decision: Decision, family: ColumnGroup, labels: np.ndarray | None) -> Decision:
    """A heuristic scores a pair 0 or 1, or counts its common neighbours. Such scores rank, with many ties."""
    values, name = decision.values, aliases.key(family.columns[0])
    if labels is None or values.dtype.kind == "T" or name in aliases.HARD_PREDICTIONS[0].split():
        return decision
    classes, seen = set(names_in(labels)), values[~np.isnan(values)]
    if len(classes) > 2 or seen.min(initial=0) < 0 or (labels.dtype.kind in "iuf" and not classes <= {"0", "1"}):
        return decision
    return Decision(values, "probabilities" if seen.max(initial=0) <= 1 else "scores")


def _target_answers(arrays: Arrays, layout: Layout, context: Context, blanked: Blanked) -> Answers | None:
    found = find_targets(arrays, layout, context.in_split, has_classes=context.dataset_task == "classification")
    if found is None:
        return None
    free = {name: values for name, values in arrays.items() if name not in (*found.scores.columns, *found.truth)}
    roles, values = Roles(found.scores, None, find_ids(free, layout.ids), None), found.decision.values
    answers = Answers(found.decision, found.labels, roles, found.truth, found.task, found.names)
    if not layout.scores:
        _check_no_stray_integers(values, found.scores)
    if found.labels is None:
        if (mask := find_label_mask(free, values, are_labels=False)) is None:
            return answers
        fillers = None if layout.missing else np.where(mask[1], np.inf, np.nan)
        return replace(answers, masks=(mask[0],), fillers=fillers)
    if found.task == "regression":
        labels, codes = without_missing_values(found.labels, values, layout.missing, is_masked=bool(blanked.masks))
        answers = replace(answers, labels=labels, codes=tuple(codes))
        if not layout.scores:
            _check_is_prediction(values, labels, found.scores)
    return answers


def _fillers(arrays: Arrays, answers: Answers) -> np.ndarray | None:
    assert answers.labels is not None
    if any(arrays[name].dtype.kind == "T" for name in answers.truth):
        return None
    return np.where(np.isnan(answers.labels), np.column_stack([arrays[name] for name in answers.truth]), np.nan)


def _score_matrix(arrays: Arrays, family: ColumnGroup) -> np.ndarray:
    parts = [arrays[name] for name in family.columns]
    if any(part.ndim > 2 or not part.size or len(part) != len(parts[0]) for part in parts):
        raise InputError(
            f"The scores have shape {some(part.shape for part in parts)}.",
            "Save one row for each node, and one column for each class; average or join attention heads and runs "
            "first.",
        )
    if len(parts) > 1 and (texts := [name for name in family.columns if arrays[name].dtype.kind == "T"]):
        raise InputError(f"{texts[0]!r} holds text, so it cannot be a score.", "Choose columns of numbers.")
    values = np.column_stack(parts)
    if values.dtype.kind == "T" and values.shape[1] > 1:
        raise InputError(f"{family.columns[0]!r} holds lists of text, so it cannot be scored.", "Choose numbers.")
    check_class_count(len(names_in(values)) if values.dtype.kind == "T" else values.shape[1])
    return values if values.dtype.kind in "fT" else values.astype(np.promote_types(values.dtype, np.float32))


def _check_no_stray_integers(values: np.ndarray, family: ColumnGroup) -> None:
    """Among columns with no names, one of integers may be ids or labels, unless all are one-hot predictions."""
    if not family.is_nameless or values.shape[1] == 1:
        return
    filled = np.nan_to_num(values, posinf=0, neginf=0)
    whole = [i for i, column in enumerate(filled.T) if column.max() > 0 and is_whole(column)]
    if whole and not (filled.min() >= 0 and filled.sum(axis=1, dtype=np.float64).max() < 1.01):
        raise InputError(
            f"The columns have no names, and column {whole[0]} (from 0) holds only whole numbers, so it may be ids or "
            "labels.",
            "Name the columns, choose them, or say that all are scores.",
            options=["--scores", "--ids", "--labels", "--kind"],
        )


def _check_no_summary(decision: Decision, family: ColumnGroup) -> None:
    """Ask about a lone column that may be no class's score. Of two classes, the winner's is never below a half."""
    values = decision.values
    if not family.may_be_summary or values.shape[1] > 1 or family.is_called_a_probability or decision.kind == "classes":
        return
    if family.is_called_a_summary or (decision.kind == "probabilities" and not (values < 0.5).any()):
        raise InputError(
            f"{family.columns[0]!r} is the only column that could be the model's output, but it may be something "
            "else, such as the confidence in the predicted class.",
            f"If it is the score of class 1, choose it {_SCORES_HINT}. Otherwise save that score, or the predicted "
            "classes.",
        )


def _check_is_prediction(values: np.ndarray, labels: np.ndarray, family: ColumnGroup) -> None:
    """Under an unusual name, a column is the prediction only if it comes closer to the truth than the mean does."""
    known = np.isfinite(values) & np.isfinite(labels)
    if family.may_be_summary and known.any() and np.mean((values - labels)[known] ** 2) >= labels[known].var():
        raise InputError(
            f"{family.columns[0]!r} is the only column that could be the predictions, but it is far from the true "
            "values.",
            f"If it is them, choose it {_SCORES_HINT}.",
        )
