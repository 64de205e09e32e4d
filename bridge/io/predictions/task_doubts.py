"""Questions for a file that could be of several tasks, or whose targets would be read only in part."""

import numpy as np

from bridge.core import InputError, TargetKind, counted, some

TASK_HINT = "--task or task= in Python, or Task under Columns on the page"
MIN_ROWS = 20  # for a pattern to mean anything


def check_not_soft_classes(labels: np.ndarray, name: str) -> None:
    """Smoothed labels, or a few of 0.5 among 0 and 1, are fractions too."""
    known = labels[~np.isnan(labels)]
    if len(known) < MIN_ROWS or known.min() < 0 or known.max() > 1:
        return
    if np.sort(np.unique(known, return_counts=True)[1])[-2:].sum() >= 0.9 * len(known):
        raise InputError(
            f"{name!r} holds fractions, but nearly all of it is two values, as classes would be.",
            f"Give classes as 0 and 1, or choose the task regression ({TASK_HINT}).",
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
            f"{name!r} holds many whole numbers, and the wrong predictions are near them, as for counts.",
            f"Choose the task regression or classification ({TASK_HINT}).",
        )


def task_of_empty_rows(labels: np.ndarray, scores: np.ndarray, name: str) -> TargetKind:
    """Tell one-hot classes, whose rows of zeros are unlabelled, from rare labels that never meet in a row."""
    is_empty, usable = np.count_nonzero(labels, axis=1) == 0, np.isfinite(scores).all(axis=1)
    if not (is_empty & usable).any():
        return "classification"
    scores, is_empty = scores[usable].astype(np.float64), is_empty[usable]
    are_shares = scores.min() >= 0 and scores.max() <= 1
    totals = scores.sum(axis=1) if are_shares else np.exp(scores.clip(max=1)).sum(axis=1)
    if (abs(totals[totals > 0] - 1) < 0.02).all():
        return "classification"  # a softmax
    says_none = scores.max(axis=1) <= (0.5 if are_shares else 0)
    if (
        len(scores) >= MIN_ROWS
        and not is_empty.all()
        and says_none[is_empty].mean() - says_none[~is_empty].mean() > 0.5
    ):
        return "multilabel"
    fractions = labels.mean(axis=0)
    expected_meetings = len(labels) * (fractions.sum() ** 2 - (fractions**2).sum()) / 2
    if expected_meetings >= 10 and not are_shares and says_none[is_empty].mean() < 0.25:
        return "classification"
    raise InputError(
        f"{name!r} has at most one 1 in each row, and {counted(int(is_empty.sum()), 'row')} of zeros.",
        "If those rows are unlabelled, choose the task classification. If each column is a yes-or-no label, choose "
        f"multilabel ({TASK_HINT}).",
    )


def check_all_paired(unpaired: list[str]) -> None:
    if unpaired:
        raise InputError(
            f"No partner was found for {some(map(repr, unpaired))}.",
            "Name a true column and its score alike, or list the targets to count and their scores.",
            options=["--targets", "--scores"],
        )


def check_rows_are_nodes(edges: np.ndarray, n_rows: int) -> None:
    """Where there are as many rows as edges, the rows are nodes only if the edges name nearly all of them."""
    if edges.shape[1] == n_rows >= MIN_ROWS and edges.max() + 1 < 0.95 * n_rows:
        raise InputError(
            "There are as many rows as edges, so the rows could be nodes or edges.",
            "Say which.",
            options=["--level node", "--level edge"],
        )
