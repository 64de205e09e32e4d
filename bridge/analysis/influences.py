"""How far each row moves a metric of regression or of multi-label targets.

A metric of resampled rows is close to the metric plus the sum of their influences, so a bootstrap ranks nothing again.
Subtracting two models' influences gives those of the difference between them.
"""

from collections.abc import Callable

import numpy as np

from bridge.metrics.classification import Metrics
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.ranking import Ranked, placements
from bridge.metrics.regression import RegressionMetrics


def error_influence(metrics: RegressionMetrics, metric: str) -> np.ndarray:
    """Return the (n,) influences on "mae", "mse" or "r2", which must be defined."""
    if metric == "r2":
        defined = ~np.isnan(metrics.r2_by_target)
        errors, spreads = metrics.residuals[:, defined] ** 2, metrics.deviations[:, defined] ** 2
        return (((1 - metrics.r2_by_target[defined]) * spreads - errors) / spreads.sum(axis=0)).mean(axis=1)
    errors = np.abs(metrics.residuals) if metric == "mae" else metrics.residuals**2
    return (errors.sum(axis=1) - metrics.value(metric) * metrics.item_weights) / metrics.item_weights.sum()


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
