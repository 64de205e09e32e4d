"""Notice a column that is named like the truth, but only repeats the model's predictions, as in a submission."""

import numpy as np

from bridge.core import Parts, Scores
from bridge.core.validation import labelled_rows, usable_rows
from bridge.io import aliases

_OFTEN_PREDICTED = {"target", "targets", "class", "classes", "category", "class_id", "class_label", "outcome"}
_SOMETIMES_PREDICTED = {*aliases.LABELS[1].split(), "edge_label", "graph_label", "link", "is_link"}
_LEAST_ROWS = 10
_CLOSE_CALLS, _CLOSE_CALLS_IN_TEST = 5, 12  # that a real model would hardly all get right
_CLOSE = 0.25  # of the usual margin
_CLOSE_SHARE = 0.02  # of the rows; a model that is really never wrong keeps further from the boundary


def echoes_scores(column: str, scores: Scores, labels: np.ndarray, splits: Parts) -> bool:
    """Say whether the labels agree with the scores too well for a column of that name, in all rows or in test."""
    key = aliases.key(column.rpartition(".")[2])
    if key not in _OFTEN_PREDICTED | _SOMETIMES_PREDICTED:
        return False
    rows = np.flatnonzero(labelled_rows(labels) & usable_rows(scores.values))
    margins = _margins(scores, labels, rows)
    if margins is not None and (key in _OFTEN_PREDICTED or _has_close_calls(margins, _CLOSE_CALLS)):
        return True
    if "test" not in splits or len(test := np.intersect1d(rows, splits["test"], assume_unique=True)) == len(rows):
        return False
    return (margins := _margins(scores, labels, test)) is not None and _has_close_calls(margins, _CLOSE_CALLS_IN_TEST)


def _margins(scores: Scores, labels: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
    """Return by how much each row is right, in log-odds, or None if any is wrong. Hard answers have no margin."""
    if len(rows) < _LEAST_ROWS or (len(rows) > 1000 and _margins(scores, labels, rows[:1000]) is None):
        return None
    scores, labels = scores.take(rows), labels[rows]
    if not scores.ranks:
        return np.ones(len(rows)) if (scores.values.ravel() == labels.ravel()).all() else None
    has_one_score = labels.ndim == 1 and scores.n_classes == 2
    if labels.ndim == 2:
        known = ~np.isnan(labels)
        scores, labels = Scores(scores.values[known][:, None], scores.kind, 2), labels[known].astype(np.int64)
    logs = np.nan_to_num(scores.log_probabilities, neginf=-1e6)
    if has_one_score:  # the classes may have been cut at any threshold
        odds = logs[:, 1] - logs[:, 0]
        low, high = odds[labels == 0].max(initial=-np.inf), odds[labels == 1].min(initial=np.inf)
        if np.isfinite([low, high]).all():
            return np.abs(odds - (low + high) / 2) if low <= high and np.ptp(odds) else None
    own = logs[np.arange(len(labels)), labels]
    logs[np.arange(len(labels)), labels] = -np.inf
    margins = own - logs.max(axis=1)
    return margins if margins.min() >= 0 else None


def _has_close_calls(margins: np.ndarray, least: int) -> bool:
    return bool((margins < _CLOSE * np.median(margins)).sum() >= max(least, _CLOSE_SHARE * len(margins)))
