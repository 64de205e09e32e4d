"""Tell classes from several labels and from numbers. Where a file could be of several tasks, ask."""

import re

import numpy as np

from bridge.core import AmbiguousError, TargetKind, counted, some
from bridge.core.targets import FEW_CODES
from bridge.core.validation import MAX_CLASSES, as_column, is_one_hot, is_whole
from bridge.io.columns import Table, stray_text
from bridge.io.predictions.fit import MIN_ROWS
from bridge.io.predictions.layout import Layout, find_scores
from bridge.io.predictions.score_columns import ColumnGroup
from bridge.io.predictions.target_columns import number_matrix, target_scores


def are_classes(table: Table, truth: tuple[str, ...], layout: Layout) -> bool:
    """Say whether the labels can only be classes, and ask about whole numbers that one score cannot classify."""
    if len(truth) == 1 and table[truth[0]].dtype.kind == "T":
        return not _is_spoilt_fractions(as_column(table[truth[0]]))
    labels = number_matrix(table, truth)
    if labels.shape[1] > 1:
        return is_one_hot(labels)
    distinct = np.unique(labels[~np.isnan(labels)])
    if not is_whole(distinct):
        return False
    if len(distinct) <= 2 or set(distinct.tolist()) == {-1, 0, 1} or layout.kind or layout.class_names:
        return True
    scores, *more = (as_column(table[name]) for name in find_scores(table, layout, truth[0]).columns)
    if more or scores.ndim > 1 or scores.dtype.kind == "T":
        return True
    predicted = np.unique(scores[scores == scores])
    are_codes = len(distinct) <= min(FEW_CODES, len(labels) / 2) and np.isin(predicted, distinct).all()
    if not (is_whole(predicted) and (are_codes or (distinct[0] >= -1 and distinct[-1] < MAX_CLASSES))):
        raise AmbiguousError(
            f"{truth[0]!r} holds {len(distinct):,} different whole numbers, from {distinct[0]:.0f} to "
            f"{distinct[-1]:.0f}, beside a single score.",
            "If they are counts or ratings, choose the task regression. If they are classes, save one score for each "
            "class, or list any that mean unlabelled.",
            options=["--task regression", "--missing"],
        )
    if len(labels) == len(scores) and _could_be_counts(labels[:, 0], scores):
        message = f"{truth[0]!r} holds many whole numbers, and the wrong predictions are near them, as for counts."
        raise AmbiguousError(message, "Choose the task regression or classification.", options=["--task"])
    return True  # hard predictions


def _is_spoilt_fractions(labels: np.ndarray) -> bool:
    """One bad cell makes a column of numbers text, and each number would then be a class."""
    fractions = [word for word in np.unique(labels).tolist() if re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", word)]
    return len(fractions) > 20 and stray_text(labels) is not None


def _could_be_counts(labels: np.ndarray, predicted: np.ndarray) -> bool:
    """Many classes whose mistakes land on nearby numbers may be counts, predicted and then rounded."""
    wrong = (labels >= 0) & (predicted >= 0) & (labels != predicted)
    if len(np.unique(labels[wrong])) <= MIN_ROWS or np.ptp(predicted[wrong]) == 0:
        return False
    return bool(np.corrcoef(labels[wrong], predicted[wrong])[0, 1] > 0.8)


def are_rare_labels(table: Table, truth: tuple[str, ...], layout: Layout, in_split: np.ndarray | None) -> bool:
    """Tell rare labels that never meet in a row from one-hot classes, whose rows of zeros are unlabelled."""
    if len(truth) == 1 and (table[truth[0]].dtype.kind == "T" or as_column(table[truth[0]]).ndim == 1):
        return False
    labels = number_matrix(table, truth)
    rows = in_split if in_split is not None and len(in_split) == len(labels) else slice(None)
    if labels[rows].any(axis=1).all():
        return False
    scores = number_matrix(table, target_scores(table, truth, layout).columns)
    return scores.shape == labels.shape and _predicts_empty_rows(labels[rows], scores[rows], truth[0])


def _predicts_empty_rows(labels: np.ndarray, scores: np.ndarray, name: str) -> bool:
    usable = np.isfinite(scores).all(axis=1)
    scores, is_empty = scores[usable].astype(np.float64), ~labels[usable].any(axis=1)
    if not is_empty.any():
        return False
    are_fractions = scores.min() >= 0 and scores.max() <= 1
    totals = scores.sum(axis=1) if are_fractions else np.exp(scores.clip(max=1)).sum(axis=1)
    if (abs(totals[totals > 0] - 1) < 0.02).all():
        return False  # a softmax
    says_none = scores.max(axis=1) <= (0.5 if are_fractions else 0)
    can_compare = len(scores) >= MIN_ROWS and not is_empty.all()
    if can_compare and says_none[is_empty].mean() - says_none[~is_empty].mean() > 0.5:
        return True
    rates = labels.mean(axis=0)
    expected_meetings = len(labels) * (rates.sum() ** 2 - (rates**2).sum()) / 2
    if expected_meetings >= 10 and not are_fractions and says_none[is_empty].mean() < 0.25:
        return False
    raise AmbiguousError(
        f"{name!r} has at most one 1 in each row, and {counted(int(is_empty.sum()), 'row')} of zeros.",
        "If those rows are unlabelled, choose the task classification. If each column is a yes-or-no label, choose "
        "multilabel.",
        options=["--task"],
    )


def task_of_targets(labels: np.ndarray, truth: tuple[str, ...], scores: ColumnGroup) -> TargetKind:
    """For (n, k) labels that are no classes."""
    known, complete = labels[~np.isnan(labels)], labels[~np.isnan(labels).all(axis=1)]
    is_wide = labels.shape[1] > 1
    if np.isin(known, (0, 1)).all() and is_wide and not is_one_hot(complete):
        return "multilabel"
    if is_wide and set(np.unique(known).tolist()) == {-1, 0, 1}:
        raise AmbiguousError(
            f"The labels ({some(truth, 3)}) hold -1, 0 and 1.",
            "If they are yes-or-no labels, say which number marks a missing one. Choose the task regression if they "
            "are values.",
            options=["--missing=-1", "--missing 0", "--task regression"],
        )
    sum_to_one = is_wide and known.min(initial=0) >= 0 and np.allclose(complete.sum(axis=1), 1, atol=0.02)
    if scores.called != "scores" or sum_to_one or np.isin(known, (-1, 0, 1)).all():
        raise AmbiguousError(
            f"The labels ({some(truth, 3)}) are neither one class for each row nor clearly numeric targets, beside "
            f"the scores {some(scores.columns, 3)}.",
            "Choose the task regression or multilabel, or give each row its class as a whole number.",
            options=["--task"],
        )
    # Smoothed labels, or a few of 0.5 among 0 and 1, are fractions too.
    are_fractions = len(known) >= MIN_ROWS and known.min() >= 0 and known.max() <= 1
    if are_fractions and np.sort(np.unique(known, return_counts=True)[1])[-2:].sum() >= 0.9 * len(known):
        raise AmbiguousError(
            f"{truth[0]!r} holds fractions, but nearly all of it is two values, as classes would be.",
            "Give classes as 0 and 1, or choose the task regression.",
            options=["--task regression"],
        )
    return "regression"
