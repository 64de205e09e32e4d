"""95% intervals for the main metrics of each task. All of them treat rows as independent."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from bridge.analysis.bootstrap import (
    ENDS,
    expected_mrr,
    link_weights,
    percentile_shifts,
    studentised_shifts,
    weighted_link_value,
)
from bridge.analysis.influences import auc_moves, error_influence, label_influence, sorted_auc_moves
from bridge.errors import InputError
from bridge.metrics.base import SplitMetrics
from bridge.metrics.classification import Metrics
from bridge.metrics.links import RANK_METRICS, LinkMetrics
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.regression import RegressionMetrics
from bridge.metrics.table import METRICS, Family
from bridge.metrics.threads import MAX_THREADS, in_threads

Z = 1.959963984540054  # the normal quantile at 97.5%
_influences: WeakKeyDictionary[Metrics, np.ndarray] = WeakKeyDictionary()


@dataclass(frozen=True)
class Interval:
    """Both ends are NaN where the interval is undefined."""

    low: float
    high: float
    method: str


def no_interval(why: str) -> Interval:
    return Interval(math.nan, math.nan, f"none: {why}")


def share_interval(n_right: int, n: int) -> Interval:
    return wilson(int(n_right), int(n))


def interval(metrics: SplitMetrics, metric: str) -> Interval:
    """Return the 95% interval of one of `metrics.main`."""
    if metric not in metrics.main:
        raise InputError(f"Unknown metric {metric!r}. Choose from {', '.join(metrics.main)}.")
    if isinstance(metrics, Metrics) and metric not in RANK_METRICS:
        if metric == "accuracy":
            if metrics.scores.needs_threshold:
                return no_interval("no threshold")
            return wilson(int(metrics.right.sum()), metrics.n)
        return delong(metrics) if metrics.is_binary else bootstrap_auc(metrics)
    if not math.isnan(metrics.value(metric)):
        low, high = _BOOTSTRAPS[metrics.family](metrics, metric)
        if low < high:  # rows that are all alike say nothing of the spread
            return Interval(float(low), float(high), "bootstrap")
    return Interval(math.nan, math.nan, "bootstrap")


def item_interval(metrics: SplitMetrics, positions: np.ndarray) -> Interval:
    """Return the interval of `item_metric` on some of the rows, in closed form, since slices are many."""
    values, weights, n = metrics.item_values[positions], metrics.item_weights[positions], len(positions)
    if isinstance(metrics, Metrics):
        return wilson(int(values.sum()), n)
    if values.min() == values.max():
        return Interval(math.nan, math.nan, "Student's t")
    from scipy.special import stdtrit

    mean = metrics.item_mean(positions)
    error = float(np.linalg.norm((values - mean) * weights) / weights.sum()) * math.sqrt(n / (n - 1))
    reach, top = float(stdtrit(n - 1, ENDS[1])) * error, 1 if METRICS[metrics.item_metric].is_share else math.inf
    return Interval(max(mean - reach, 0), min(mean + reach, top), "Student's t")


def wilson(n_right: int, n: int) -> Interval:
    """Return Wilson's score interval for a share.

    >>> found = wilson(81, 100)
    >>> round(found.low, 3), round(found.high, 3)
    (0.722, 0.875)
    """
    if not n:
        return Interval(math.nan, math.nan, "Wilson")
    centre = (n_right + Z**2 / 2) / (n + Z**2)
    reach = Z * math.sqrt(n_right * (n - n_right) / n + Z**2 / 4) / (n + Z**2)
    return Interval(centre - reach if n_right else 0.0, centre + reach if n_right < n else 1.0, "Wilson")


def delong(metrics: Metrics) -> Interval:
    """Return the interval of a two-class AUC from DeLong's variance."""
    if not has_auc_variance(metrics):
        return Interval(math.nan, math.nan, "DeLong")
    reach = Z * math.sqrt(sum(len(side) * side.var(ddof=1) for side in sorted_auc_moves(metrics.ranked[1])))
    return _around_auc(metrics, -reach, reach, "DeLong")


def bootstrap_auc(metrics: Metrics, *, seed: int = 0) -> Interval:
    """Return the interval of a macro AUC by resampling the nodes' influences, so that nothing is ranked twice."""
    if not has_auc_variance(metrics):
        return Interval(math.nan, math.nan, "bootstrap")
    down, up = percentile_shifts(auc_influence(metrics), seed)
    return _around_auc(metrics, down, up, "bootstrap")


def has_auc_variance(metrics: Metrics) -> bool:
    """Say whether there are nodes enough to tell how much the AUC varies."""
    ranked = metrics.ranked.values()
    return any(len(one.positives) > 1 for one in ranked) and all(len(one.negatives) > 1 for one in ranked)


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


def _error_ends(metrics: RegressionMetrics, metric: str) -> tuple[float, float]:
    if metric == "rmse":
        low, high = _error_ends(metrics, "mse")
        return math.sqrt(low), math.sqrt(high)
    ends = metrics.value(metric) + studentised_shifts(error_influence(metrics, metric))
    low, high = ends.clip(max=1) if metric == "r2" else ends.clip(min=0)
    return low, high


def _label_ends(metrics: MultilabelMetrics, metric: str) -> tuple[float, float]:
    down, up = percentile_shifts(label_influence(metrics, metric))
    if metric != "roc_auc":
        return _shifted(metrics.value(metric), down, up)
    found = _around_auc(metrics, down, up, "bootstrap")
    return found.low, found.high


def _rank_ends(metrics: LinkMetrics, metric: str) -> tuple[float, float]:
    if metric == "mrr" and metrics.contests.share_negatives:
        draws = [[expected_mrr(metrics, one, part) for part in (0.5, 0)] for one in link_weights(metrics, as_gaps=True)]
        low, high = np.quantile(draws, ENDS, axis=0).diagonal()
        return min(low, metrics.value(metric)), max(high, metrics.value(metric))
    low, high = np.quantile([weighted_link_value(metrics, metric, one) for one in link_weights(metrics)], ENDS)
    if metric == "mrr":
        return low, high
    n = len(metrics.contests.positives)
    least = wilson(round(metrics.value(metric) * n), n)  # at 0 or 1, every resample would agree
    return min(low, least.low), max(high, least.high)


def _shifted(share: float, down: float, up: float) -> tuple[float, float]:
    """Apply two shifts on the log-odds scale, which keeps the ends within 0 and 1."""
    if not 0 < share < 1:
        return share, share
    log_odds = math.log(share / (1 - share))
    low, high = ((1 + math.tanh((log_odds + shift / (share * (1 - share))) / 2)) / 2 for shift in (down, up))
    return low, high


def _around_auc(metrics: SplitMetrics, down: float, up: float, method: str) -> Interval:
    auc = metrics.value("roc_auc")
    low, high = _shifted(auc, down, up)
    # Near 1 the variance vanishes, though a sample can miss a rare kind of node altogether. So the interval reaches
    # at least the AUC that would result if as much of the smallest class as could be missed were ranked at random.
    smallest = min(min(len(one.positives), len(one.negatives)) for one in metrics.ranked.values())
    diluted = auc + (0.5 - auc) * wilson(0, smallest).high / len(metrics.ranked)
    return Interval(min(low, diluted, auc), max(high, diluted, auc), method)


_BOOTSTRAPS: dict[Family, Callable[[Any, str], tuple[float, float]]] = {
    "links": _rank_ends,
    "multilabel": _label_ends,
    "regression": _error_ends,
}
