"""How well score columns fit classes, where a file does not state their order."""

import numpy as np

from bridge.core import Scores
from bridge.core.validation import usable_rows

CLEAR = 3.0  # standard errors, from which a score plainly goes with a class
_SAMPLE = 20_000


def class_fit(scores: Scores, labels: np.ndarray) -> np.ndarray:
    """Return (classes, columns): by how many standard errors a class's rows rank above the others in each column."""
    rows, k = _sample(scores, labels), scores.n_classes
    scores, labels = scores.take(rows), labels[rows]
    if not scores.ranks:
        scores = Scores(np.eye(k, dtype=np.float32)[scores.predicted], "probabilities", k)
    ranking = scores.ranking
    counts = np.bincount(labels, minlength=k)
    errors = np.sqrt(counts * (len(rows) - counts) / max(1, len(rows)))
    fit = np.zeros((k, k))
    for column, keys in ranking.items() if len(rows) else ():
        ordered = np.sort(keys)
        ranks = np.searchsorted(ordered, keys) + np.searchsorted(ordered, keys, "right")
        sums = np.bincount(labels, (ranks - ranks.mean()) / (ranks.std() or 1), k)
        fit[:, column] = np.divide(sums, errors, out=np.zeros(k), where=errors > 0)
    if k == 2:
        fit[:, 0] = -fit[:, 1]
    return fit


def rise(scores: Scores, labels: np.ndarray) -> float:
    """For two classes, by how many standard errors the score is higher in class 1."""
    return float(class_fit(scores, labels)[1, 1])


def order_fits(scores: Scores, labels: np.ndarray) -> bool:
    """For an order that was only assumed: no other fits better, or only by what chance allows."""
    return _lead_of_best_order(scores, labels) <= min(2.0, np.sqrt(len(_sample(scores, labels))) / 10)


def order_is_refuted(scores: Scores, labels: np.ndarray) -> bool:
    """For an order that is the convention: another plainly fits better."""
    return _lead_of_best_order(scores, labels) > 2 * CLEAR


def best_order(scores: Scores, labels: np.ndarray) -> np.ndarray:
    """Return the column of each class, in the matching that fits best."""
    return _assignment(class_fit(scores, labels))


def _lead_of_best_order(scores: Scores, labels: np.ndarray) -> float:
    """The most that a class gains when the columns are matched to the classes in the best way."""
    fit = class_fit(scores, labels)
    return float((fit[np.arange(len(fit)), _assignment(fit)] - fit.diagonal()).max())


def _assignment(fit: np.ndarray) -> np.ndarray:
    if (fit.diagonal() >= fit.max(axis=1)).all():
        return np.arange(len(fit))
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(fit + 1e-6 * np.eye(len(fit)), maximize=True)[1]  # a tie keeps the order


def _sample(scores: Scores, labels: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero((labels >= 0) & (labels < scores.n_classes) & usable_rows(scores.values))
    return rows if len(rows) <= _SAMPLE else np.random.default_rng(0).choice(rows, _SAMPLE, replace=False)
