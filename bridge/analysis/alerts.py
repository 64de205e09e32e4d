"""Count the rows that are predicted to be of class 1. Unlabelled rows are among them, since they raise alerts too."""

from typing import NamedTuple

import numpy as np

from bridge.core import NO_ROWS, UNLABELLED, Predictions


class Alerts(NamedTuple):
    n_rows: int
    n_alerts: int
    n_unlabelled_rows: int  # which are included in the counts above
    n_unlabelled_alerts: int


def scored_rows(run: Predictions, split: str) -> np.ndarray:
    """Return a split's rows, labelled or not."""
    return np.concatenate([run.splits.get(split, NO_ROWS), run.unlabelled.get(split, NO_ROWS)])


def budget_split(run: Predictions) -> str:
    """Name the split whose alerts a budget counts. Test need not have labels for that."""
    return "test" if "test" in run.splits or "test" in run.unlabelled else "val"


def alerts_on(run: Predictions, split: str, threshold: float | None = None) -> Alerts:
    """Count at the run's own threshold, unless another is given."""
    return _alerts(run, scored_rows(run, split), threshold)


def alerts_in_no_split(run: Predictions) -> Alerts:
    """Count among the unlabelled rows that have a score, and belong to no split."""
    is_left = (run.labels == UNLABELLED) & (run.scores.predicted >= 0)
    for rows in run.unlabelled.values():
        is_left[rows] = False
    return _alerts(run, np.flatnonzero(is_left))


def _alerts(run: Predictions, rows: np.ndarray, threshold: float | None = None) -> Alerts:
    scores = run.scores if threshold is None else run.scores.at(threshold)
    is_alert, is_unlabelled = scores.predicted[rows] == 1, run.labels[rows] == UNLABELLED
    return Alerts(len(rows), int(is_alert.sum()), int(is_unlabelled.sum()), int(is_alert[is_unlabelled].sum()))
