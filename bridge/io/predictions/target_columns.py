"""Recognise regression and multi-label files, and match each true column with its prediction."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bridge.core import InputError, TargetKind, counted, some
from bridge.core.validation import MAX_CLASSES, as_column, check_class_count, check_yes_or_no, is_one_hot, is_whole
from bridge.io import aliases
from bridge.io.labels import by_name, known_pair, names_in
from bridge.io.missing import MISSING_CONTROL, without_missing_labels
from bridge.io.predictions.kinds import Decision, decide_kind
from bridge.io.predictions.layout import Layout, chosen_columns, find_roles, role
from bridge.io.predictions.score_columns import ColumnGroup, family_of, score_name
from bridge.io.predictions.task_doubts import (
    TASK_HINT,
    check_all_paired,
    check_not_counts,
    check_not_soft_classes,
    task_of_empty_rows,
)

Arrays = Mapping[str, np.ndarray]
_TRUE_VALUES = (*aliases.LABELS, "true_value true_values actual_value target_value observed measured")
_PREDICTED_VALUES = (
    "prediction predictions pred preds predicted y_pred ypred y_hat yhat predicted_value pred_value estimate",
)
# Words before or after a target's name. Of several kinds of scores, the first is used: logits lose the least.
_TRUE_WORDS = r"y[\W_]?true|true|truth|actual|labels?|targets?|gt|y"
_SCORE_WORDS = (r"logits?", r"probabilit(?:y|ies)|probas?|probs?|p", r"scores?|outputs?|out")
_MOST_CODES = 20  # classes that are numbered by years or the like
_SPREADS = {"std", "sd", "var", "sigma", "lower", "upper", "low", "high", "min", "max", "error", "uncertainty"}
_PREDICTED_WORDS = r"y[\W_]?pred|y[\W_]?hat|predicted|predictions?|preds?"


@dataclass(frozen=True, eq=False)
class TargetColumns:
    """k true columns and k scores, in the same order."""

    task: TargetKind
    scores: ColumnGroup
    truth: tuple[str, ...]  # empty where a dataset is to give the labels
    decision: Decision
    labels: np.ndarray | None
    names: tuple[str, ...]  # empty where the columns do not name the targets


def find_targets(
    arrays: Arrays, layout: Layout, in_split: np.ndarray | None = None, *, has_classes: bool = False
) -> TargetColumns | None:
    """Return None for a classifier's file. Where it could be of several tasks, ask.

    `in_split` marks the rows that can be counted. `has_classes` says that the file's dataset has classes.
    """
    if layout.task == "classification":
        if layout.targets:
            raise InputError(
                "Several targets are no classification.", "Choose one column as the labels, or another task."
            )
        return None
    truth = true_columns(arrays, layout)
    if layout.task is None and (not truth or (not layout.targets and _are_classes(arrays, truth, layout))):
        if not truth or has_classes or _task_of_one_hot(arrays, truth, layout, in_split) == "classification":
            return None
        layout = replace(layout, task="multilabel")
    family = _score_columns(arrays, truth, layout)
    values, labels = _matrix(arrays, family.columns), _matrix(arrays, truth) if truth else None
    if labels is not None and labels.shape != values.shape:
        raise InputError(
            f"The true values ({some(truth, 3)}) are {counted(len(labels), 'row')} of {labels.shape[1]:,}, but the "
            f"scores ({some(family.columns, 3)}) are {counted(len(values), 'row')} of {values.shape[1]:,}.",
            "Give one score for each target, or one whole number as the class.",
            options=["--scores", "--targets"],
        )
    task = layout.task or _task_of(labels, truth, family)
    decision = _in_kind(task, values, labels, family, layout)
    labels = None if labels is None else labels.astype(np.float64)
    if truth and not (layout.targets or layout.scores or layout.labels or _is_usual(truth[0])):
        check_all_paired(_unpaired(arrays, truth, family))
    return TargetColumns(task, family, truth, decision, labels, _target_names(truth, family, values))


def true_columns(arrays: Arrays, layout: Layout) -> tuple[str, ...]:
    if layout.targets:
        return tuple(chosen_columns(arrays, layout.targets))
    scores = chosen_columns(arrays, layout.scores)
    free = {name: values for name, values in arrays.items() if name not in (*scores, layout.split_column)}
    one = role(free, layout.labels, _TRUE_VALUES, "labels", "--labels")
    if layout.labels or (one and (layout.task is None or as_column(arrays[one]).ndim > 1)):
        return (one,) if one else ()
    # A true column has a word such as "true" in its name, or else it is what a prediction is named after.
    predicted = _by_subject(arrays, _PREDICTED_WORDS)
    scored = predicted.keys() | {subject for words in _SCORE_WORDS for subject in _by_subject(arrays, words)}
    marked = _by_subject((name for name in free if name not in predicted.values()), _TRUE_WORDS)
    several = [name for subject, name in marked.items() if subject in scored]
    several = several or [name for name in free if _signed_key(name) in predicted]
    if not (several or one):
        several = [name for name in free if _signed_key(name) in scored and _is_yes_or_no(free[name])]
        several *= len(several) > 1
    return (one,) if one and len(several) < 2 else tuple(several)


def _is_usual(name: str) -> bool:
    """Say whether a true column has a general name such as y_true, and not that of one target."""
    return aliases.key(name.rpartition(".")[2]) in " ".join(_TRUE_VALUES).split()


def _is_yes_or_no(values: np.ndarray) -> bool:
    values = _as_numbers(values)
    return values.dtype.kind != "T" and bool(np.isin(np.nan_to_num(values), (0, 1)).all())


def _as_numbers(values: np.ndarray) -> np.ndarray:
    """Read True and False, or yes and no, as 1 and 0. Leave all else as it is."""
    if values.dtype.kind != "T" or values.ndim != 1 or len(np.unique(values)) > 9:
        return values
    if (values := without_missing_labels(values)[0]).dtype.kind != "T":
        return values
    pair = known_pair(names_in(values))
    return np.array([0, 1, np.nan])[by_name(values, pair, "labels")] if pair else values


def _unpaired(arrays: Arrays, truth: tuple[str, ...], family: ColumnGroup) -> list[str]:
    """List the targets that would go uncounted. A score with no truth cannot count, unless its truth is misspelt."""
    lone_truths = [name for name in _siblings(arrays, truth) if _as_numbers(arrays[name]).dtype.kind != "T"]
    if all(_subject(name, _TRUE_WORDS) for name in truth):
        return lone_truths
    return [name for name in _siblings(arrays, family.columns) if not _SPREADS & set(aliases.key(name).split("_"))]


def _siblings(arrays: Arrays, columns: tuple[str, ...]) -> list[str]:
    """List the other columns that are named as these are, but for the target: label_c beside label_a and label_b."""

    def pattern(name: str) -> tuple[str, ...]:
        subjects = (_subject(name, words) for words in (_TRUE_WORDS, *_SCORE_WORDS, _PREDICTED_WORDS))
        subject = next(filter(None, subjects), "")
        return name.rpartition(subject)[::2] if subject else ()

    patterns = {pattern(name) for name in columns} - {()}
    return [name for name in arrays if name not in columns and pattern(name) in patterns]


def _are_classes(arrays: Arrays, truth: tuple[str, ...], layout: Layout) -> bool:
    """Say whether the labels can only be classes, and ask about whole numbers that one score cannot classify."""
    if len(truth) == 1 and arrays[truth[0]].dtype.kind == "T":
        return not _is_spoilt_fractions(as_column(arrays[truth[0]]))
    labels = _matrix(arrays, truth)
    if labels.shape[1] > 1:
        return is_one_hot(labels)
    distinct = np.unique(labels[~np.isnan(labels)])
    if not is_whole(distinct):
        return False
    if len(distinct) <= 2 or set(distinct.tolist()) == {-1, 0, 1} or layout.kind or layout.class_names:
        return True
    parts = [arrays[name] for name in find_roles(arrays, replace(layout, labels=truth[0])).scores.columns]
    if len(parts) > 1 or as_column(parts[0]).ndim > 1 or parts[0].dtype.kind == "T":
        return True
    predicted = np.unique(parts[0][parts[0] == parts[0]])
    are_codes = len(distinct) <= min(_MOST_CODES, len(labels) / 2) and np.isin(predicted, distinct).all()
    if is_whole(predicted) and (are_codes or (distinct[0] >= -1 and distinct[-1] < MAX_CLASSES)):
        check_not_counts(labels[:, 0], as_column(parts[0]), truth[0])
        return True  # hard predictions
    raise InputError(
        f"{truth[0]!r} holds {len(distinct):,} different whole numbers, from {distinct[0]:.0f} to {distinct[-1]:.0f}, "
        "beside a single score.",
        f"If they are counts or ratings, choose the task regression ({TASK_HINT}). If they are classes, save one "
        f"score for each class, or list any that mean unlabelled (--missing, {MISSING_CONTROL}).",
    )


def _task_of_one_hot(arrays: Arrays, truth: tuple[str, ...], layout: Layout, in_split: np.ndarray | None) -> TargetKind:
    if len(truth) == 1 and (arrays[truth[0]].dtype.kind == "T" or as_column(arrays[truth[0]]).ndim == 1):
        return "classification"
    labels = _matrix(arrays, truth)
    rows = in_split if in_split is not None and len(in_split) == len(labels) else slice(None)
    if labels[rows].any(axis=1).all():
        return "classification"
    scores = _matrix(arrays, _score_columns(arrays, truth, layout).columns)
    if scores.shape != labels.shape:
        return "classification"
    return task_of_empty_rows(labels[rows], scores[rows], truth[0])


def _is_spoilt_fractions(labels: np.ndarray) -> bool:
    """One bad cell makes a column of numbers text, and each number would then be a class."""
    fractions = [word for word in np.unique(labels).tolist() if re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", word)]
    return len(fractions) > 20 and aliases.stray_text(labels) is not None


def _task_of(labels: np.ndarray | None, truth: tuple[str, ...], family: ColumnGroup) -> TargetKind:
    assert labels is not None
    known = labels[~np.isnan(labels)]
    complete = labels[~np.isnan(labels).all(axis=1)]
    is_wide = labels.shape[1] > 1
    if np.isin(known, (0, 1)).all() and is_wide and not is_one_hot(complete):
        return "multilabel"
    are_shares = is_wide and known.min(initial=0) >= 0 and np.allclose(complete.sum(axis=1), 1, atol=0.02)
    if is_wide and set(np.unique(known).tolist()) == {-1, 0, 1}:
        raise InputError(
            f"The labels ({some(truth, 3)}) hold -1, 0 and 1.",
            "If they are yes-or-no labels, say which number marks a missing one (--missing=-1 or --missing 0, "
            f"{MISSING_CONTROL}). Choose the task regression if they are values ({TASK_HINT}).",
        )
    if family.called == "scores" and not are_shares and not np.isin(known, (-1, 0, 1)).all():
        check_not_soft_classes(labels, truth[0])
        return "regression"
    raise InputError(
        f"The labels ({some(truth, 3)}) are neither one class for each row nor clearly numeric targets, beside the "
        f"scores {some(family.columns, 3)}.",
        f"Choose the task regression or multilabel ({TASK_HINT}), or give each row its class as a whole number.",
    )


def _score_columns(arrays: Arrays, truth: tuple[str, ...], layout: Layout) -> ColumnGroup:
    """Match by name where the names allow it, and otherwise take the user's order, or that of one array."""
    free = {name: values for name, values in arrays.items() if name not in truth}
    chosen = chosen_columns(free, layout.scores)
    subjects = [_signed_key(subject_of(name)) for name in truth]
    for words in (*_SCORE_WORDS, _PREDICTED_WORDS):
        found = _by_subject(chosen or free, words)
        if truth and all(subject in found for subject in subjects) and len(chosen) in (0, len(set(subjects))):
            columns = tuple(found[subject] for subject in subjects)
            return ColumnGroup(columns, called=family_of(columns).called)
    if chosen:
        return ColumnGroup(tuple(chosen), called=family_of(chosen).called)
    is_multilabel = layout.task == "multilabel" or (
        truth and np.isin(np.nan_to_num(_matrix(arrays, truth)), (0, 1)).all()
    )
    if not is_multilabel and (one := aliases.named(free, _PREDICTED_VALUES, "predictions", "--scores")):
        return ColumnGroup((one,))
    if is_multilabel and any(
        one.ndim == 2 and not _is_yes_or_no(one) for name, one in free.items() if score_name(name)[0]
    ):
        free = {name: one for name, one in free.items() if not _is_yes_or_no(one)}  # scores tell more than decisions
    family = find_roles(free, replace(layout, labels=aliases.NONE)).scores
    if len(truth) > 1 and len(family.columns) > 1:
        raise InputError(
            f"The names do not say which of {some(family.columns, 3)} goes with which of {some(truth, 3)}.",
            "List both in the same order.",
            options=["--scores", "--targets"],
        )
    return family


def subject_of(name: str) -> str:
    """Return the target that a true column is named after."""
    return _subject(name, _TRUE_WORDS) or name


def _signed_key(subject: str) -> str:
    """Keep CD4+ apart from CD4-, and <5 from >5."""
    return aliases.key(subject) + "".join(re.findall(r"[<>+#]|-$", subject))


def _subject(name: str, words: str) -> str:
    """Return what is left of a name without one of these words at either end, or else nothing.

    >>> _subject("true_logP", _TRUE_WORDS), _subject("Price (predicted)", _PREDICTED_WORDS)
    ('logP', 'Price')
    """
    before = re.fullmatch(rf"(?:{words})(?:[\W_](?:(?![<>+])[\W_])*|(?=\d))(.+?)[)\]]?", name.strip(), re.I)
    found = before or re.fullmatch(rf"(.+?[+#-]?)[\W_]+(?:{words})[)\]]?", name.strip(), re.I)
    return found[1] if found else ""


def _by_subject(columns: Iterable[str], words: str) -> dict[str, str]:
    """Two columns with the same subject, such as pred_a and pred_A, match nothing."""
    subjects = {name: _signed_key(_subject(name, words)) for name in columns}
    counts = Counter(subjects.values())
    return {subject: name for name, subject in subjects.items() if subject and counts[subject] == 1}


def _matrix(arrays: Arrays, columns: tuple[str, ...]) -> np.ndarray:
    parts = [_as_numbers(arrays[name]) for name in columns]
    for name, part in zip(columns, parts, strict=True):
        if part.dtype.kind == "T" and part.size:
            cell = aliases.stray_text(part) or part.flat[0][:40]
            raise InputError(
                f"{name!r} holds text such as {cell!r}.", "Give plain numbers, and leave unknown ones empty."
            )
    if any(part.ndim > 2 or not part.size or len(part) != len(parts[0]) for part in parts):
        raise InputError(
            f"{some(columns, 3)} have the shapes {some(part.shape for part in parts)}.",
            "Save one row for each item, and one column for each target.",
        )
    matrix = np.column_stack(parts)
    check_class_count(matrix.shape[1])
    return matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64)


def _in_kind(
    task: TargetKind, values: np.ndarray, labels: np.ndarray | None, family: ColumnGroup, layout: Layout
) -> Decision:
    if task == "regression":
        if layout.kind:
            raise InputError(
                f"A regression predicts values, not {layout.kind}.",
                "Leave that open, or change the task.",
                options=["--kind", "--task"],
            )
        return Decision(values, "values")
    if labels is not None:
        check_yes_or_no(labels, "The labels")
    cells = decide_kind(values.reshape(-1, 1), family, layout.kind)  # each label has one score
    if cells.kind == "classes":
        check_yes_or_no(cells.values, "The predicted labels")
    return replace(cells, values=cells.values.reshape(values.shape))


def _target_names(truth: tuple[str, ...], family: ColumnGroup, values: np.ndarray) -> tuple[str, ...]:
    k = values.shape[1]
    if len(truth) != k:
        return family.suffixes if len(family.suffixes) == k and all(family.suffixes) else ()
    subjects = () if k == 1 and _is_usual(truth[0]) else tuple(_subject(name, _TRUE_WORDS) or name for name in truth)
    return subjects if len(set(subjects)) == len(subjects) else truth
