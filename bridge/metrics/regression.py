"""The errors of k numeric targets. Means run over every labelled cell, and only NaN is unlabelled."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.core import Scores, Task
from bridge.core.task import TASKS
from bridge.metrics.base import MIN_SQUARED_ROWS, MIN_UNITS, SplitMetrics
from bridge.metrics.confusion import ratio
from bridge.metrics.ranking import macro


@dataclass(frozen=True, eq=False)
class RegressionMetrics(SplitMetrics):
    """`labels` and `scores.values` are both (n, k).

    >>> found = RegressionMetrics(Scores(np.array([[1.0], [5.0]]), "values", 1), np.array([[2.0], [2.0]]))
    >>> found.mae, found.mse
    (2.0, 5.0)
    """

    task: Task = TASKS["regression"]
    train_mean: np.ndarray | None = None  # (k,), the baseline's answer; without it, the mean of these rows

    @cached_property
    def residuals(self) -> np.ndarray:
        """True minus predicted, and 0 where there is no label."""
        return self._labels_minus(self.scores.values)

    @cached_property
    def deviations(self) -> np.ndarray:
        """Each label minus its target's mean, and exactly 0 for a target that never varies."""
        ends = [find.reduce(self.labels, axis=0, initial=np.nan) for find in (np.fmin, np.fmax)]
        return self._labels_minus(np.where(ends[0] == ends[1], ends[0], target_means(self.labels)))

    @property
    def mse(self) -> float:
        return float(ratio(np.sum(self.residuals**2), self.labelled.sum()))

    @property
    def rmse(self) -> float:
        return math.sqrt(self.mse)

    @property
    def mae(self) -> float:
        return float(ratio(np.abs(self.residuals).sum(), self.labelled.sum()))

    @cached_property
    def r2_by_target(self) -> np.ndarray:
        spread = np.sum(self.deviations**2, axis=0)
        return np.where(spread > 0, 1 - ratio(np.sum(self.residuals**2, axis=0), spread), np.nan)

    @property
    def r2(self) -> float:
        return macro(self.r2_by_target).value

    @cached_property
    def constant(self) -> "RegressionMetrics":
        """The metrics of always answering with the mean."""
        mean = target_means(self.labels) if self.train_mean is None else self.train_mean
        return RegressionMetrics(Scores(np.broadcast_to(mean, self.labels.shape), "values", len(mean)), self.labels)

    @property
    def baseline_answer(self) -> str:
        return "split's mean" if self.train_mean is None else "train mean"

    def target(self, j: int) -> "RegressionMetrics":
        """The metrics of one target, on the rows that have it."""
        rows, mean = self.labelled[:, j], None if self.train_mean is None else self.train_mean[[j]]
        scores = Scores(self.scores.values[rows, j, None], "values", 1)
        return RegressionMetrics(scores, self.labels[rows, j, None], train_mean=mean)

    def baseline(self, metric: str) -> float:
        return self.constant.value(metric)

    def why_undefined(self, metric: str) -> str:
        return "the true values are all equal" if self.labelled.any() else "nothing is labelled"

    def too_few(self, metric: str) -> str | None:
        least = MIN_UNITS if metric == "mae" else MIN_SQUARED_ROWS
        return f"fewer than {least} rows" if self.n < least else None

    @cached_property
    def item_values(self) -> np.ndarray:
        return ratio(np.abs(self.residuals).sum(axis=1), self.item_weights)

    def _labels_minus(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.labelled, self.labels.astype(np.float64) - values, 0)


def target_means(labels: np.ndarray) -> np.ndarray:
    """Return the (k,) means of the labelled cells, NaN for a target that has none."""
    return ratio(np.nansum(labels, axis=0, dtype=np.float64), (~np.isnan(labels)).sum(axis=0))
