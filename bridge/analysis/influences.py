"""How far each row moves a metric.

A metric of resampled rows is close to the metric plus the sum of their influences, whose squares sum to its variance.
Subtracting two models' influences gives those of the difference between them.
"""

import math
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from bridge.core.threads import MAX_THREADS, in_threads
from bridge.metrics.classification import Metrics
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.ranking import Ranked, placements
from bridge.metrics.regression import RegressionMetrics

_influences: WeakKeyDictionary[Metrics, np.ndarray] = WeakKeyDictionary()


def error_sums(metrics: RegressionMetrics, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Return two (n,) arrays, the ratio of whose sums is the MAE, the MSE (for "rmse" too) or 1 - R²."""
    if metric != "r2":
        errors = np.abs(metrics.residuals) if metric == "mae" else metrics.residuals**2
        return errors.sum(axis=1), metrics.item_weights
    defined = ~np.isnan(metrics.r2_by_target)
    errors, spreads = metrics.residuals[:, defined] ** 2, metrics.deviations[:, defined] ** 2
    # Each target's spread counts as much as its share of the unexplained variance.
    unexplained = errors.sum(axis=0) / spreads.sum(axis=0)
    fractions = unexplained / (unexplained.sum() or 1)
    return (errors / spreads.sum(axis=0)).mean(axis=1), (spreads / spreads.sum(axis=0)) @ fractions


def error_influence(metrics: RegressionMetrics, metric: str) -> np.ndarray:
    """Return the (n,) influences on "mae", "mse" or "r2", which must be defined."""
    errors, wholes = error_sums(metrics, metric)
    total = wholes.sum() or 1
    influence = (errors - errors.sum() / total * wholes) / total
    return -influence if metric == "r2" else influence


def unseen_label_error(metrics: MultilabelMetrics, metric: str) -> float:
    """Return the standard error that one more positive of each label adds, if it is unlike those that were seen."""
    positives = (metrics.labels == 1).sum(axis=0)
    return math.hypot(*1 / (positives[positives > 0] + 1)) / metrics.macro_average(metric).n_classes


def label_influence(metrics: MultilabelMetrics, metric: str) -> np.ndarray:
    """Return the (n,) influences on the macro "roc_auc", "average_precision" or "f1", which must be defined."""
    mean, influence = metrics.value(metric), np.zeros(metrics.n)
    for one, rows in zip(metrics.per_label, metrics.labelled.T, strict=True):
        if np.isnan(value := one.value(metric)):
            continue
        positive = one.labels == 1
        moves = _MOVES[metric](one, positive)
        n_positive = int(positive.sum())
        # A lone positive shows no spread of its own, so its label's distance from the others stands in.
        moves[positive] = value - mean if n_positive == 1 else moves[positive] * (n_positive / (n_positive - 1)) ** 0.5
        influence[rows] += moves
    return influence / metrics.macro_average(metric).n_classes


def auc_influence(metrics: Metrics) -> np.ndarray:
    """Return how far each of the (n,) nodes moves the AUC. Their squares sum to its variance, DeLong's for two classes.

    Subtracting two models' influences on the same nodes gives those of the difference between their AUCs.
    """
    if metrics in _influences:
        return _influences[metrics]
    labels, ranked, influence = metrics.labels, metrics.ranked, np.zeros(metrics.n)
    for classes in np.array_split(list(ranked), 1 + len(ranked) // MAX_THREADS):  # a few at a time, to bound memory
        jobs = [(metrics.scores.ranking[c], labels == c, ranked[c]) for c in classes]
        influence += sum(in_threads(lambda job: auc_moves(*job), jobs, len(jobs) * metrics.n))
    sizes = np.bincount(labels)[labels]
    influence -= np.bincount(labels, weights=influence)[labels] / sizes
    influence *= np.sqrt(sizes / np.maximum(sizes - 1, 1))
    # A class of one node shows no spread of its own, so its distance from the other classes stands in.
    auc = metrics.roc_auc
    for row in np.flatnonzero(sizes == 1):
        influence[row] = metrics.ranked[labels[row]].auc - auc
    _influences[metrics] = influence / len(metrics.ranked)
    return _influences[metrics]


def auc_moves(values: np.ndarray, positive: np.ndarray, ranked: Ranked) -> np.ndarray:
    """Return each row's influence on one class's AUC. Rows are placed in sorted order, which stays in the cache."""
    order, moves = np.argsort(values), np.empty(len(values))
    is_positive = positive[order]
    moves[order[is_positive]], moves[order[~is_positive]] = sorted_auc_moves(ranked)
    return moves


def sorted_auc_moves(ranked: Ranked) -> tuple[np.ndarray, np.ndarray]:
    """Return the influences of the positives and of the negatives, each by rising score."""
    positives, negatives = ranked.positives, ranked.negatives
    return (
        (placements(positives, negatives) - ranked.auc) / len(positives),
        (1 - placements(negatives, positives) - ranked.auc) / len(negatives),
    )


def _average_precision_moves(label: Metrics, positive: np.ndarray) -> np.ndarray:
    """A row changes the precision at each positive that it reaches, and a positive also adds its own."""
    ranked = label.ranked[1]
    hits, false_alarms = ranked.counts_at(ranked.positives)
    precision, step = hits / (hits + false_alarms), 1 / (hits + false_alarms)
    reached = np.searchsorted(ranked.positives, label.scores.ranking[1], side="right")
    moves = -np.r_[0, np.cumsum(precision * step)][reached]
    own = reached[positive] - 1
    moves[positive] += np.cumsum(step)[own] + precision[own] - ranked.average_precision
    return moves / len(ranked.positives)


def _f1_moves(label: Metrics, positive: np.ndarray) -> np.ndarray:
    mentions = label.labels + label.scores.predicted
    return (2 * (mentions == 2) - label.value("f1") * mentions) / mentions.sum()


_MOVES: dict[str, Callable[[Metrics, np.ndarray], np.ndarray]] = {
    "roc_auc": lambda label, positive: auc_moves(label.scores.ranking[1], positive, label.ranked[1]),
    "average_precision": _average_precision_moves,
    "f1": _f1_moves,
}
