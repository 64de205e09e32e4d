"""Signs that a file was read as the wrong task, or that its targets were read only in part."""

import numpy as np

from bridge.errors import InputError, counted, some
from bridge.metrics.inputs import UNLABELLED, as_column
from bridge.predictions.record import Doubt

TASK_CURE = "--task or task= in Python, or Task under Columns on the page"
MIN_ROWS = 20  # for a pattern to mean anything
_MISSING_CODES = (-1, -9, -99, -100, -999, -9999, 999, 9999, 99999)


def check_not_soft_classes(labels: np.ndarray, name: str) -> None:
    """Smoothed labels, or a few of 0.5 among 0 and 1, are fractions too."""
    known = labels[~np.isnan(labels)]
    if len(known) < MIN_ROWS or known.min() < 0 or known.max() > 1:
        return
    if np.sort(np.unique(known, return_counts=True)[1])[-2:].sum() >= 0.9 * len(known):
        raise InputError(
            f"{name!r} holds fractions, but nearly all of it is two values, as classes would be. Give classes as 0 "
            f"and 1, or choose the task regression ({TASK_CURE})."
        )


def check_not_counts(labels: np.ndarray, predicted: np.ndarray, name: str) -> None:
    """Many classes whose mistakes land on nearby numbers may be counts, predicted and then rounded."""
    if len(labels) != len(predicted):
        return
    wrong = (labels >= 0) & (predicted >= 0) & (labels != predicted)
    if len(np.unique(labels[wrong])) <= MIN_ROWS or np.ptp(predicted[wrong]) == 0:
        return
    if np.corrcoef(labels[wrong], predicted[wrong])[0, 1] > 0.8:
        raise InputError(
            f"{name!r} holds many whole numbers, and the wrong predictions are near them, as for counts. Choose the "
            f"task regression or classification ({TASK_CURE})."
        )


def empty_row_doubts(labels: np.ndarray, classes: np.ndarray, name: str) -> list[Doubt]:
    """Rare labels that never meet in a row look one-hot."""
    if as_column(labels).ndim == 1 or not (n := int((classes == UNLABELLED).sum())):
        return []
    message = (
        f"{name!r} was read as one-hot classes, so {counted(n, 'row')} of zeros went uncounted. If each column is a "
        f"yes-or-no label, choose the task multilabel, and otherwise classification ({TASK_CURE})."
    )
    return [Doubt("reading", message)]


def ticked_label_doubts(labels: np.ndarray, name: str) -> list[Doubt]:
    """In a spreadsheet, people mark the positives and leave the other cells empty."""
    if labels.ndim != 1 or labels.dtype.kind not in "fT":
        return []
    is_blank = labels == "" if labels.dtype.kind == "T" else np.isnan(labels)
    if not is_blank.any() or is_blank.all() or (labels[~is_blank] != labels[is_blank.argmin()]).any():
        return []
    message = (
        f"{name!r} holds one value, and is empty in {counted(int(is_blank.sum()), 'row')}, which went uncounted. If "
        "empty means no, these figures are wrong: fill those cells in."
    )
    return [Doubt("reading", message)]


def missing_code_doubts(labels: np.ndarray) -> list[Doubt]:
    """A usual code for a missing value, which repeats beyond all other values of a target."""
    for column in labels.T:
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        for end, inner in ((0, 1), (-1, -2)) * (len(values) >= MIN_ROWS):
            stands_apart = abs(values[end] - values[inner]) >= 1 and counts[end] > 2 * np.median(counts)
            if values[end] in _MISSING_CODES and stands_apart:
                message = (
                    f"{counted(int(counts[end]), 'true value')} are exactly {values[end]:g}, and were counted. If that "
                    "marks a missing value, leave those cells empty or NaN."
                )
                return [Doubt("reading", message)]
    return []


def unmatched_doubts(columns: list[str]) -> list[Doubt]:
    message = (
        f"No partner was found for {some(map(repr, columns))}, so the figures cover only the other targets. Name a "
        "true column and its score alike, or list both (--targets and --scores, or Columns on the page)."
    )
    return [Doubt("reading", message)] * bool(columns)


def edge_row_doubts(edges: np.ndarray, n_rows: int) -> list[Doubt]:
    message = (
        "There are as many rows as edges, and the rows were read as nodes. Say which they are (--level node or "
        "--level edge, or Level under Columns on the page)."
    )
    return [Doubt("reading", message)] * (edges.shape[1] == n_rows >= MIN_ROWS)
