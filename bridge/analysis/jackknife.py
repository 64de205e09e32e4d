"""How far a metric moves when one group, one period or one block of rows is left out.

Where each row's influence is known, a unit's move is the sum of its rows' influences, over the share of the sample that
is left without it. For a mean that is exactly the jackknife. Any other metric is computed anew without each unit.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bridge.analysis import resampling
from bridge.metrics.base import SplitMetrics
from bridge.metrics.classification import Metrics
from bridge.metrics.clusters import Units
from bridge.metrics.confusion import ratio
from bridge.metrics.links import LinkMetrics, is_by_rank
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.regression import RegressionMetrics
from bridge.metrics.table import METRICS

MAX_BLOCKS = 20  # more units than this are dealt to so many blocks, before a metric is computed without each
_MANY_ROWS = 100


@dataclass(frozen=True, eq=False)
class Moves:
    """What each unit adds to a value. They are NaN where the value is undefined without one."""

    values: np.ndarray
    n_effective: float  # how many equal units would tell as much as these, by Kish's formula

    def __sub__(self, other: "Moves") -> "Moves":
        return Moves(self.values - other.values, min(self.n_effective, other.n_effective))

    @property
    def is_one_unit(self) -> bool:
        return self.n_effective < 1 + 1e-9

    @property
    def degrees_of_freedom(self) -> float:
        return max(self.n_effective - 1, 1)

    @property
    def error(self) -> float:
        """Without the usual factor (n - 1) / n, it is not too small on average however uneven the units are."""
        return float(np.linalg.norm(self.values))

    def reach(self) -> float:
        """Half the width of the 95% t interval."""
        from scipy.special import stdtrit

        return float(stdtrit(self.degrees_of_freedom, 0.975)) * self.error

    def tail(self, difference: float, least_error: float = 0) -> float:
        """The chance of a difference as far above 0, if there were none."""
        from scipy.special import stdtr

        error = math.hypot(self.error, least_error)
        return float(stdtr(self.degrees_of_freedom, -difference / error)) if error else float(difference <= 0) / 2


class Mean(NamedTuple):
    """A metric that is the ratio of two sums over the rows at `positions`."""

    positions: np.ndarray | slice
    sums: np.ndarray
    weights: np.ndarray

    @property
    def value(self) -> float:
        return float(self.sums.sum() / self.weights.sum())

    def moves(self, units: Units) -> Moves:
        influence = (self.sums - self.value * self.weights) / self.weights.sum()
        return _summed(influence, [self.weights], units.codes[self.positions], units.n)


def item_mean(metrics: SplitMetrics, values: np.ndarray, positions: np.ndarray | slice) -> Mean:
    """`values` are those of the rows at `positions`."""
    return Mean(positions, values * metrics.item_weights[positions], metrics.item_weights[positions])


def ranked_mean(metrics: SplitMetrics, metric: str) -> Mean | None:
    """Within groups, a metric of ranks is a mean: of the true pairs, or of the groups, whose pairs share one weight."""
    if not (isinstance(metrics, LinkMetrics) and metrics.is_grouped):
        return None
    if metrics.is_mean_over_groups(metric):
        return Mean(metrics.standings.rows, metrics.group_credits(metric), 1 / metrics.standings.n_true)
    if is_by_rank(metric):
        credits = metrics.contests.credits(metric).astype(np.float64)
        return Mean(metrics.contests.positives, credits, np.ones(len(credits)))
    return None


def moves(metrics: SplitMetrics, metric: str, units: Units) -> Moves:
    """The metric must be defined."""
    if metric == metrics.task.item_metric:
        return item_mean(metrics, metrics.item_values, slice(None)).moves(units)
    if mean := ranked_mean(metrics, metric):
        return mean.moves(units)
    if (influence := _influence(metrics, metric)) is not None:
        return _summed(influence, _sides(metrics), units.codes, units.n)
    if (n_effective := _effective(_shares(_sides(metrics), units.codes, units.n))) < 1 + 1e-9:
        return Moves(np.zeros(0), 1)
    blocks = np.random.default_rng(0).permutation(units.n)[units.codes] % MAX_BLOCKS
    n_blocks = min(units.n, MAX_BLOCKS)
    if metric == "average_precision" and metrics.is_binary:
        values = _average_precisions_without(metrics, blocks, n_blocks)
    else:
        values = np.array([_value_on(metrics, np.flatnonzero(blocks != i), metric) for i in range(n_blocks)])
    if units.n > MAX_BLOCKS:
        n_effective = _effective(_shares(_sides(metrics), blocks, n_blocks))
    return Moves(values.mean() - values, n_effective)  # fewer rivals raise a rank, whichever are left out


def _average_precisions_without(metrics: SplitMetrics, blocks: np.ndarray, n_blocks: int) -> np.ndarray:
    """Count each block's rows at each positive's score, and take them away. Thousands of slices may come here."""
    thresholds = np.unique(metrics.ranked[1].positives)
    levels = len(thresholds) - np.searchsorted(thresholds, metrics.scores.ranking[1], side="right")
    shape = (2, n_blocks, len(thresholds) + 1)
    counts = np.bincount(np.ravel_multi_index((metrics.labels, blocks, levels), shape), minlength=math.prod(shape))
    negatives, positives = (side.sum(axis=0) - side for side in counts.reshape(shape))
    precisions = ratio(positives.cumsum(axis=1), (positives + negatives).cumsum(axis=1))
    values = ratio(np.nansum(precisions * positives, axis=1), positives.sum(axis=1))
    return np.where(negatives.any(axis=1), values, np.nan)


def _value_on(metrics: SplitMetrics, positions: np.ndarray, metric: str) -> float:
    """Among fewer rows, the K highest scores stand for the same share of them."""
    part, family = metrics.take(positions), METRICS[metric].family
    if family not in ("precision", "recall"):
        return part.value(metric)
    k = METRICS[metric].cutoff * part.n / metrics.n
    precision = part.value(f"precision_at_{max(round(k), 1)}")
    return precision if family == "precision" else float(ratio(precision * k, part.labels.sum()))


def own_units(metrics: SplitMetrics, metric: str) -> Units:
    """The units where nothing else clusters: ranking groups, or else rows, numbered whatever their order."""
    if isinstance(metrics, LinkMetrics) and metrics.is_grouped:
        return Units("group", metrics.group_numbers, int(metrics.group_numbers.max()) + 1)
    if _is_smooth(metrics, metric):
        return Units("row", np.arange(metrics.n), metrics.n)
    order = np.lexsort((metrics.labels.reshape(metrics.n, -1)[:, 0], *metrics.scores.values.T[:2]))
    return Units("row", np.argsort(order), metrics.n)


def counted_rows(metrics: SplitMetrics, metric: str) -> tuple[int, float]:
    """Return how many rows a share rests on, and what one of them adds to it."""
    n = int((metrics.labels == 1).sum()) if metrics.is_binary or not metrics.task.has_classes else metrics.n
    family, k = METRICS[metric].family, int(METRICS[metric].cutoff)
    if family == "precision":
        return k, 1 / k
    return max(min(k, n) if family == "recall" else n, 1), 1 / max(n, 1)


def _is_smooth(metrics: SplitMetrics, metric: str) -> bool:
    """With many rows of both classes, their influence on average precision serves as well as leaving them out."""
    is_binary = metric == "average_precision" and metrics.is_binary and bool(metrics.ranked)
    return is_binary and min(len(metrics.ranked[1].positives), len(metrics.ranked[1].negatives)) >= _MANY_ROWS


def _influence(metrics: SplitMetrics, metric: str) -> np.ndarray | None:
    if isinstance(metrics, RegressionMetrics):
        if metric == "rmse":
            return resampling.error_influence(metrics, "mse") / (2 * metrics.rmse or 1)
        return resampling.error_influence(metrics, metric)
    if isinstance(metrics, MultilabelMetrics) and metric in MultilabelMetrics.task.metrics:
        return resampling.label_influence(metrics, metric)
    if isinstance(metrics, Metrics) and _is_smooth(metrics, metric):
        return resampling.label_moves(metrics, metrics.labels == 1, metric)
    return resampling.auc_influence(metrics) if isinstance(metrics, Metrics) and metric == "roc_auc" else None


def _sides(metrics: SplitMetrics) -> list[np.ndarray]:
    """Weigh the rows by how much a metric rests on them. Of two classes, each side could be the scarce one."""
    if metrics.is_binary:
        return [side for side in (metrics.labels == 0, metrics.labels == 1) if side.any()]
    if metrics.task.has_classes:
        return [1 / np.bincount(metrics.labels)[metrics.labels]]
    if metrics.task.kind == "multilabel" and (positive := metrics.labels == 1).any():
        return [positive @ (1 / np.maximum(positive.sum(axis=0), 1))]
    return [metrics.item_weights]


def _shares(sides: list[np.ndarray], codes: np.ndarray, n_units: int) -> np.ndarray:
    return np.array([np.bincount(codes, weights, n_units) / weights.sum() for weights in sides])


def _effective(shares: np.ndarray) -> float:
    return float(1 / (shares**2).sum(axis=1).max())


def _summed(influence: np.ndarray, sides: list[np.ndarray], codes: np.ndarray, n_units: int) -> Moves:
    shares = _shares(sides, codes, n_units)
    rest = np.maximum(1 - shares.max(axis=0), 1e-12)
    return Moves(np.bincount(codes, influence, n_units) / rest, _effective(shares))
