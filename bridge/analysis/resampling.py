"""How a metric would move on another sample of rows.

A metric of resampled rows is close to the metric plus the sum of their influences, whose squares sum to its variance.
Subtracting two models' influences gives those of the difference between them. Ranks among shared negatives have no
such closed form, so they are bootstrapped, with a seed. Row order never matters.
"""

from collections.abc import Iterator

import numpy as np

from bridge.metrics.caching import weak_cache
from bridge.metrics.classification import Metrics
from bridge.metrics.links import LinkMetrics
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.regression import RegressionMetrics

_FEWEST, _MOST = 100, 400  # resamples
_WORK = 10**7  # resampled pairs in all
_BLOCK_CELLS = 2**16  # weights that are drawn at once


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


def label_influence(metrics: MultilabelMetrics, metric: str) -> np.ndarray:
    """Return the (n,) influences on the macro "roc_auc", "average_precision" or "f1", which must be defined."""
    mean, influence = metrics.value(metric), np.zeros(metrics.n)
    for label, rows in zip(metrics.per_label, metrics.labelled.T, strict=True):
        if np.isnan(value := label.value(metric)):
            continue
        positive = label.labels == 1
        moves = label_moves(label, positive, metric)
        n_positive = int(positive.sum())
        # A lone positive shows no spread of its own, so its label's distance from the others stands in.
        moves[positive] = value - mean if n_positive == 1 else moves[positive] * (n_positive / (n_positive - 1)) ** 0.5
        influence[rows] += moves
    return influence / metrics.macro_average(metric).n_classes


@weak_cache
def auc_influence(metrics: Metrics) -> np.ndarray:
    """Return the (n,) influences on the AUC. The variance that they give is DeLong's for two classes."""
    labels, ranked, influence = metrics.labels, metrics.ranked, metrics.auc_moves.copy()
    sizes = np.bincount(labels)[labels]
    influence -= np.bincount(labels, weights=influence)[labels] / sizes
    influence *= np.sqrt(sizes / np.maximum(sizes - 1, 1))
    # A class of one node shows no spread of its own, so its distance from the other classes stands in.
    lone = np.flatnonzero(sizes == 1)
    influence[lone] = np.array([ranked[c].auc for c in labels[lone]]) - metrics.roc_auc
    return influence / len(ranked)


def label_moves(label: Metrics, positive: np.ndarray, metric: str) -> np.ndarray:
    if metric == "f1":
        mentions = label.labels + label.scores.predicted
        return (2 * (mentions == 2) - label.value("f1") * mentions) / mentions.sum()
    ranked = label.ranked[1]
    if metric == "roc_auc":
        return ranked.moves(label.scores.ranking[1], positive)
    # In average precision, a row changes the precision at each positive that it reaches, and a positive adds its own.
    hits, false_alarms = ranked.counts_at(ranked.positives)
    precision, step = hits / (hits + false_alarms), 1 / (hits + false_alarms)
    reached = np.searchsorted(ranked.positives, label.scores.ranking[1], side="right")
    moves = -np.r_[0, np.cumsum(precision * step)][reached]
    own = reached[positive] - 1
    moves[positive] += np.cumsum(step)[own] + precision[own] - ranked.average_precision
    return moves / len(ranked.positives)


def link_weights(metrics: LinkMetrics, *, as_gaps: bool = False) -> Iterator[np.ndarray]:
    """Yield (resamples, n) blocks of how often each row is drawn, true pairs and negatives each among their own.

    With `as_gaps`, a negative's weight is the share of all possible negatives between it and the next above.
    """
    random, contests = np.random.default_rng(0), metrics.contests
    n_resamples = int(np.clip(_WORK // metrics.n, _FEWEST, _MOST))
    size = min(n_resamples, max(1, _BLOCK_CELLS // metrics.n))

    def counts(n_rows: int) -> np.ndarray:
        drawn = random.integers(n_rows, size=(size, n_rows)) + n_rows * np.arange(size)[:, None]
        return np.bincount(drawn.ravel(), minlength=size * n_rows).reshape(size, n_rows)

    positives, negatives = contests.positives[np.argsort(contests.ranks(), kind="stable")], contests.negatives
    for _ in range(0, n_resamples, size):
        weights = np.zeros((size, metrics.n))
        weights[:, positives] = counts(len(positives))
        weights[:, negatives] = random.exponential(size=(size, len(negatives))) if as_gaps else counts(len(negatives))
        yield weights


def ranking_values(metrics: LinkMetrics, metric: str, weights: np.ndarray) -> np.ndarray:
    """Return MRR or Hits@K after each draw in a block of `link_weights`."""
    return np.average(metrics.contests.credits(metric, weights), axis=1, weights=weights[:, metrics.contests.positives])


def expected_mrr(metrics: LinkMetrics, gaps: np.ndarray, unseen: float) -> np.ndarray:
    """Return MRR after each draw in a block of `link_weights` as gaps.

    It hangs on the best few negatives. No resample holds a better one, though another sample often would. So here a
    true pair is also beaten by the part `unseen` of the gap that it stands in.
    """
    contests = metrics.contests
    own_gaps = np.where(contests.first_tied > 0, gaps[:, contests.negatives[contests.first_tied - 1]], 1)
    above = np.maximum(contests.ranks(gaps) - 1 + unseen * own_gaps, 1e-12)
    # The mean of 1 / rank, where so many negatives are expected above.
    return np.average(-np.expm1(-above) / above, axis=1, weights=gaps[:, contests.positives])
