"""95% intervals of every metric, for rows that were drawn at random: one by one, or in groups and periods.

Each is held to a coverage of 93% by benchmarks/coverage.py. Where a sample is too small for that, there is none.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from bridge.analysis import clustered, jackknife, resampling
from bridge.analysis.skewed_means import ratio_ends, unseen_size
from bridge.core import InputError, TargetKind
from bridge.metrics.base import MIN_CLASS_ROWS, MIN_UNITS, SplitMetrics
from bridge.metrics.classification import Metrics
from bridge.metrics.clusters import Clusters, Units
from bridge.metrics.confusion import ratio
from bridge.metrics.links import LinkMetrics, is_by_rank
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.ranking import Ranked
from bridge.metrics.regression import RegressionMetrics
from bridge.metrics.table import METRICS

Z = 1.959963984540054  # the normal quantile at 97.5%
_ENDS = (0.025, 0.975)
_HITS_ENDS = (0.01, 0.99)  # resamples repeat the K-th negative, and so vary less than new samples would
_SMALL_COUNT = 20  # up to which Wilson's interval can cover less than 93%
_BAYESIAN = "Bayesian bootstrap"


@dataclass(frozen=True)
class Interval:
    """Where there is none, both ends are NaN and `method` says why."""

    low: float
    high: float
    method: str


def no_interval(why: str) -> Interval:
    return Interval(math.nan, math.nan, f"none: {why}")


def interval(metrics: SplitMetrics, metric: str) -> Interval:
    """Return the 95% interval of any metric that applies."""
    if not METRICS.knows(metric) or {metrics.task.name, metrics.task.kind}.isdisjoint(METRICS[metric].tasks):
        raise InputError(f"Unknown metric {metric!r}.", f"Choose from {', '.join(metrics.names)}.")
    if math.isnan(value := metrics.value(metric)):
        return no_interval("the value is undefined")
    if (is_counted := share_rows(metrics, metric)) is not None:
        return item_interval(metrics, is_counted)
    if why := metrics.too_few(metric):
        return no_interval(why)
    if metric == metrics.task.item_metric:
        return item_interval(metrics)
    if mean := jackknife.ranked_mean(metrics, metric):
        of_rows = _mean_credit_interval(metrics, mean)
    elif is_by_rank(metric):
        of_rows = _rank_interval(cast(LinkMetrics, metrics), metric)
    elif METRICS[metric].family == "recall_at_fpr" and not metrics.is_grouped:
        of_rows = _recall_at_fpr_interval(metrics.ranked[1], METRICS[metric].cutoff / 100)
    else:
        of_rows = _METHODS[metrics.task.kind].get(metric, _jackknife_interval)(metrics, metric)
    return _with_clusters(of_rows, value, metric, metrics.clusters.units, partial(jackknife.moves, metrics, metric))


def interval_of_rows(metrics: SplitMetrics, metric: str) -> Interval:
    """For a statement about these very groups and periods, which draws none of them."""
    return interval(replace(metrics, clusters=Clusters()) if metrics.clusters.units else metrics, metric)


def share_rows(metrics: SplitMetrics, metric: str) -> np.ndarray | None:
    """Of two classes, precision and recall are the accuracy on some of the rows. Mark those."""
    if not metrics.is_binary or metric not in ("precision", "recall"):
        return None
    return (metrics.labels if metric == "recall" else metrics.scores.predicted) == 1


def item_interval(metrics: SplitMetrics, positions: np.ndarray | slice = slice(None)) -> Interval:
    """Return the interval of the task's item metric on some of the rows."""
    if metrics.scores.needs_threshold:
        return no_interval("no threshold")
    if type(metrics) is Metrics and not metrics.clusters.units and len(right := metrics.right[positions]):
        return proportion_interval(int(right.sum()), len(right))  # as below, with no float for each of millions of rows
    metric, mean = metrics.task.item_metric, jackknife.item_mean(metrics, metrics.item_values[positions], positions)
    if not len(mean.sums):
        return no_interval("no rows")
    if metrics.task.has_classes and not metrics.is_grouped:
        of_rows = proportion_interval(int(mean.sums.sum()), len(mean.sums))
    elif len(metrics.unit_sums(mean.weights, positions)) < MIN_UNITS:
        return no_interval(f"fewer than {MIN_UNITS} {'groups' if metrics.is_grouped else 'rows'}")
    elif METRICS[metric].is_fraction:
        of_rows = _mean_credit_interval(metrics, mean)
    else:
        of_rows = _mean_error_interval(mean.sums, mean.weights, power=1)
    return _with_clusters(of_rows, mean.value, metric, metrics.clusters.across(positions), mean.moves)


def _with_clusters(
    of_rows: Interval, value: float, metric: str, units: list[Units], moves: Callable[[Units], jackknife.Moves]
) -> Interval:
    if not units or math.isnan(of_rows.low):
        return of_rows
    found = clustered.by_cluster(units, moves)
    low, high = clustered.widened((of_rows.low, of_rows.high), value, metric, found)
    if math.isnan(low):
        return no_interval(f"the value is undefined without one {' or '.join(kind.noun for kind in units)}")
    return Interval(low, high, clustered.method_name(of_rows.method, found))


def _jackknife_interval(metrics: SplitMetrics, metric: str) -> Interval:
    """For a share that has no method of its own. It is at least as wide as a count among the rows that it rests on."""
    value, (n, unit) = metrics.value(metric), jackknife.counted_rows(metrics, metric)
    least = proportion_interval(min(round(value / unit), n), n)
    reach = np.nan_to_num(jackknife.moves(metrics, metric, jackknife.own_units(metrics, metric)).reach())
    low, high = min(value - reach, least.low * n * unit), max(value + reach, least.high * n * unit)
    return Interval(max(float(low), 0.0), min(float(high), 1.0), "jackknife")


def _recall_at_fpr_interval(ranked: Ranked, rate: float) -> Interval:
    """Other positives would be found more or less often, and other negatives would move the threshold."""
    value, n, n_negatives = ranked.recall_at_fpr(rate), len(ranked.positives), len(ranked.negatives)
    found, rates = proportion_interval(round(value * n), n), proportion_interval(round(rate * n_negatives), n_negatives)
    strictest = ranked.recall_at_fpr(rates.low) if rates.low * n_negatives >= 1 else 0.0
    down = math.hypot(value - found.low, value - strictest)
    up = math.hypot(found.high - value, ranked.recall_at_fpr(min(rates.high, 1 - 1e-9)) - value)
    return Interval(max(value - down, 0.0), min(value + up, 1.0), "Wilson, for the positives and the threshold")


def wilson(n_right: float, n: int) -> Interval:
    """Return Wilson's score interval for a proportion. scipy.stats has one, but takes a second to import.

    >>> found = wilson(81, 100)
    >>> round(found.low, 3), round(found.high, 3)
    (0.722, 0.875)
    """
    if not n:
        return no_interval("no rows")
    centre = (n_right + Z**2 / 2) / (n + Z**2)
    reach = Z * math.sqrt(n_right * (n - n_right) / n + Z**2 / 4) / (n + Z**2)
    return Interval(centre - reach if n_right else 0.0, centre + reach if n_right < n else 1.0, "Wilson")


def proportion_interval(n_right: int, n: int) -> Interval:
    """Return Wilson's interval. Where a count is small, it also holds Clopper and Pearson's exact one at 93%."""
    n_wrong, found = n - n_right, wilson(n_right, n)
    if not n or min(n_right, n_wrong) > _SMALL_COUNT:
        return found
    from scipy.special import betaincinv

    low = min(found.low, float(betaincinv(n_right, n_wrong + 1, 0.035))) if n_right else 0.0
    high = max(found.high, float(betaincinv(n_right + 1, n_wrong, 0.965))) if n_wrong else 1.0
    return found if (low, high) == (found.low, found.high) else Interval(low, high, "Wilson, widened")


def delong_name(metrics: Metrics) -> str:
    if metrics.is_grouped:
        return "DeLong over groups"
    return "DeLong" if metrics.is_binary else "DeLong over classes"


def _delong(metrics: Metrics, _: str) -> Interval:
    if metrics.is_binary and not metrics.is_grouped:
        variance = sum(len(side) * side.var(ddof=1) for side in metrics.ranked[1].sorted_moves())
        return _around_auc(metrics, math.sqrt(variance), metrics.n, delong_name(metrics))
    influence = metrics.unit_sums(resampling.auc_influence(metrics))
    return _around_auc(metrics, float(np.linalg.norm(influence)), len(influence), delong_name(metrics))


def _around_auc(metrics: SplitMetrics, error: float, n_units: int, method: str) -> Interval:
    auc, ranked = metrics.value("roc_auc"), metrics.ranked.values()
    smallest = min(min(len(ranking.positives), ranking.n_negatives, n_units) for ranking in ranked)
    reach = Z * error
    if smallest <= _SMALL_COUNT:  # the variance is itself uncertain
        from scipy.special import stdtrit

        reach = float(stdtrit(max(smallest, MIN_CLASS_ROWS) - 1, _ENDS[1])) * error
    losses = [
        _unseen_loss(ranking, min(size, n_units))
        for ranking in ranked
        for size in (len(ranking.positives), ranking.n_negatives)
    ]
    diluted = auc - math.copysign(math.hypot(*losses), auc - 0.5) / len(ranked)
    low, high = min(clustered.shifted(auc, -reach), diluted), max(clustered.shifted(auc, reach), diluted)
    return Interval(max(low, 0.0), min(high, 1.0), method)


def _unseen_loss(ranked: Ranked, n: int) -> float:
    """Return how far an AUC would move towards 0.5 if the sample had missed a rare kind of row, which ranks at random.

    Near an AUC of 1 the variance vanishes and says nothing of this. Beyond a few such rows, it does.
    """
    n_seen = min(2 * n * min(ranked.auc, 1 - ranked.auc), 3)
    return (wilson(n_seen, n).high - n_seen / n) / 2


def _label_interval(metrics: MultilabelMetrics, metric: str) -> Interval:
    error = float(np.linalg.norm(resampling.label_influence(metrics, metric)))
    if metric == "roc_auc":
        return _around_auc(metrics, error, metrics.n, "DeLong over labels")
    value = lowest = metrics.value(metric)
    if metric == "average_precision":
        lowest = min(value, float(np.mean([_precision_of_others(ranked) for ranked in metrics.ranked.values()])))
    # One more positive of each label, unlike those that were seen, would add this standard error.
    positives = (metrics.labels == 1).sum(axis=0)
    unseen_error = math.hypot(*1 / (positives[positives > 0] + 1)) / metrics.macro_average(metric).n_classes
    reach = Z * math.hypot(error, unseen_error)
    # A label with no positive in the sample could have any value.
    missed = float((positives == 0)[metrics.labelled.any(axis=0)].mean())
    low, high = max(0.0, lowest - reach), min(1.0, value + reach)
    if metric == "f1":  # in which it counts as 0
        return Interval(low, min(1.0, high + missed), "delta method")
    return Interval(low * (1 - missed), high * (1 - missed) + missed, "delta method")


def _precision_of_others(ranked: Ranked) -> float:
    """Return average precision without each positive counting itself, which flatters a label that has few."""
    hits, false_alarms = ranked.counts_at(ranked.positives)
    return float(np.nan_to_num(ratio(hits - 1, hits - 1 + false_alarms)).mean())


def _r2_interval(metrics: RegressionMetrics, metric: str) -> Interval:
    errors, wholes = resampling.error_sums(metrics, metric)
    if not errors.any():
        return no_interval("no errors")
    low, high = ratio_ends(errors, wholes, (0, unseen_size(wholes, 2)), (unseen_size(errors, 2), 0))
    if math.isnan(low + high):
        return no_interval("the true values hardly vary")
    return Interval(1 - high, min(1.0, 1 - low), _BAYESIAN)


def _mean_error_interval(errors: np.ndarray, counts: np.ndarray, *, power: int) -> Interval:
    """Return the interval of the MAE for a power of 1, and of the RMSE for 2."""
    if not errors.any():
        return no_interval("no errors")
    low, high = ratio_ends(errors, counts, (0, counts.mean()), (unseen_size(errors, power), counts.mean()))
    return Interval(max(low, 0.0) ** (1 / power), high ** (1 / power), _BAYESIAN)


def _squared_error_interval(metrics: RegressionMetrics, metric: str) -> Interval:
    of_rmse = _mean_error_interval(*resampling.error_sums(metrics, metric), power=2)
    return of_rmse if metric == "rmse" else Interval(of_rmse.low**2, of_rmse.high**2, of_rmse.method)


def _mean_credit_interval(metrics: SplitMetrics, mean: jackknife.Mean) -> Interval:
    """The unseen unit is as large as any, and earns nothing or everything."""
    credits, counts = metrics.unit_sums(mean.sums, mean.positions), metrics.unit_sums(mean.weights, mean.positions)
    size = float(counts.max())
    low, high = ratio_ends(credits, counts, (0, size), (size, size))
    return Interval(max(low, 0.0), min(high, 1.0), _BAYESIAN)


def _rank_interval(metrics: LinkMetrics, metric: str) -> Interval:
    value, n = metrics.value(metric), len(metrics.contests.positives)
    if metric == "mrr":
        blocks = resampling.link_weights(metrics, as_gaps=True)
        draws = [[resampling.expected_mrr(metrics, gaps, unseen) for unseen in (0.5, 0)] for gaps in blocks]
        low, high = np.quantile(np.hstack(draws), _ENDS, axis=1).diagonal()
        # The sample may also lack a rare kind of true pair, which would come first or last.
        missed = wilson(0, n).high
        down = math.hypot(max(value - low, 0), value * missed)
        up = math.hypot(max(high - value, 0), (1 - value) * missed)
        return Interval(max(0.0, value - down), min(1.0, value + up), _BAYESIAN)
    values = [resampling.ranking_values(metrics, metric, weights) for weights in resampling.link_weights(metrics)]
    low, high = np.quantile(np.concatenate(values), _HITS_ENDS)
    least = proportion_interval(round(value * n), n)  # at 0 or 1, every resample would agree
    return Interval(min(float(low), least.low), max(float(high), least.high), "bootstrap")


_METHODS: dict[TargetKind, dict[str, Callable[[Any, str], Interval]]] = {
    "classification": {"roc_auc": _delong},
    "multilabel": dict.fromkeys(("roc_auc", "average_precision", "f1"), _label_interval),
    "regression": {"rmse": _squared_error_interval, "mse": _squared_error_interval, "r2": _r2_interval},
}
