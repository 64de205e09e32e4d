"""Whether one model is really better than another on the same items, and where they differ."""

import math
from dataclasses import dataclass

import numpy as np

from bridge.analysis.paired_tests import item_test, paired_test
from bridge.analysis.pairing import paired_positions
from bridge.analysis.significance import LEVEL, holm
from bridge.analysis.slices import slices
from bridge.core import Predictions
from bridge.core.errors import AmbiguousError
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.table import METRICS, amount


@dataclass(frozen=True)
class Difference:
    """One metric of both models, with a two-sided paired test. `p` is NaN where no test is possible."""

    a: float
    b: float
    p: float
    method: str
    metric: str = "accuracy"
    noun: str = "node"

    @property
    def difference(self) -> float:
        return self.b - self.a

    @property
    def significant(self) -> bool:
        return self.p < LEVEL

    @property
    def sentence(self) -> str:
        """Say how b does against a: in hundredths for a share, and otherwise in the metric's own unit.

        >>> Difference(0.811, 0.815, 0.61, "exact McNemar").sentence
        '+0.4 points; could be chance (p = 0.61)'
        >>> Difference(2.0, 1.5, 0.003, "paired t", "rmse").sentence
        '0.5000 lower, which is better; unlikely to be chance (p = 0.003)'
        """
        if math.isnan(self.difference):
            return "undefined for at least one of the runs"
        if math.isnan(self.p):
            why = f" ({self.method.removeprefix('no test: ')})" if self.method.startswith("no test: ") else ""
            return f"{self._size}; these {self.noun}s allow no test{why}"
        return f"{self._size}; {'unlikely to be' if self.significant else 'could be'} chance ({p_text(self.p)})"

    @property
    def _size(self) -> str:
        metric, points = METRICS[self.metric], 100 * self.difference
        if math.isclose(self.a, self.b, rel_tol=1e-11):
            return "no difference"
        if metric.is_fraction:
            return f"{points:+.1f} points" if abs(points) >= 0.05 else f"{points:+.1g} points"
        verdict = "better" if metric.oriented(self.difference) > 0 else "worse"
        return f"{amount(abs(self.difference))} {'higher' if points > 0 else 'lower'}, which is {verdict}"


@dataclass(frozen=True, eq=False)
class SliceDifference:
    feature: str
    label: str
    rows: np.ndarray  # of run a
    n: int
    a: float  # the task's item metric
    b: float
    p: float  # of the paired test, after Holm's correction over the feature's slices

    @property
    def difference(self) -> float:
        return self.b - self.a


@dataclass(frozen=True, eq=False)
class Comparison:
    """Run b against run a. Rows are those of run a; `rows_in_b` finds the same items in run b."""

    differences: dict[str, Difference]  # for each main metric
    fixed: np.ndarray  # b errs less than a; for classes, a is wrong and b is right
    broken: np.ndarray
    both_wrong: np.ndarray  # and equally so
    rows_a: np.ndarray  # the split, paired entry by entry with `rows_b`
    rows_b: np.ndarray

    def rows_in_b(self, rows: np.ndarray) -> np.ndarray:
        order = np.argsort(self.rows_a)
        return self.rows_b[order[np.searchsorted(self.rows_a, rows, sorter=order)]]


def compare(a: Predictions, b: Predictions, split: str) -> Comparison:
    """Pair two runs by id. Raises InputError unless both are settled, and have the same items and labels."""
    for run in (a, b):
        if run.is_unsettled:
            message = f"{run.origin.name} is unsettled, so it has no one result to count."
            raise AmbiguousError(message, "Answer its question first.")
    in_b = paired_positions(a, b, split)
    rows, metrics_a, metrics_b = a.splits[split], metrics_by_split(a)[split], metrics_by_split(b)[split]
    errors_a, errors_b = metrics_a.item_errors, metrics_b.item_errors[in_b]
    differences = {}
    for name in a.task.metrics:
        p, method = paired_test(metrics_a, metrics_b, in_b, name)
        differences[name] = Difference(metrics_a.value(name), metrics_b.value(name), p, method, name, a.task.noun)
    return Comparison(
        differences=differences,
        fixed=rows[errors_b < errors_a],
        broken=rows[errors_b > errors_a],
        both_wrong=rows[(errors_b == errors_a) & (errors_a > 0)],
        rows_a=rows,
        rows_b=b.splits[split][in_b],
    )


def slice_differences(a: Predictions, b: Predictions, split: str, feature: str) -> list[SliceDifference]:
    """Compare the task's item metric in each of run a's slices by one of `features(a)`."""
    in_b, parts = paired_positions(a, b, split), slices(a, split, feature)
    metrics_a, metrics_b = metrics_by_split(a)[split], metrics_by_split(b)[split]
    differences = metrics_b.item_errors[in_b] - metrics_a.item_errors
    p_values = holm(np.array([item_test(metrics_a, differences[part.positions], part.positions)[0] for part in parts]))
    return [
        SliceDifference(
            feature, part.label, part.rows, part.n, part.value, metrics_b.item_mean(in_b[part.positions]), p
        )
        for part, p in zip(parts, p_values.tolist(), strict=True)
    ]


def p_text(p: float) -> str:
    """Write a p-value, with a third decimal where two would hide which side of 0.05 it is on.

    >>> p_text(0.6123), p_text(0.0496), p_text(0.004), p_text(1e-9)
    ('p = 0.61', 'p = 0.049', 'p = 0.004', 'p < 0.001')
    """
    if p < 0.001:
        return "p < 0.001"
    if p < 0.055:
        return f"p = {min(p, LEVEL - 0.001) if p < LEVEL else p:.3f}"
    return f"p = {p:.2f}"
