"""Two-sided tests of whether two models differ on the same rows. `in_b` is where each of a's rows stands in b.

The usual tests raise too many false alarms on skewed or sparse data. So a difference that one of them finds must also
pass a second test, which allows for what the sample may have missed. If it fails, that test's p is the answer.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bridge.analysis import resampling
from bridge.analysis.intervals import delong_name
from bridge.analysis.significance import LEVEL, mcnemar_p, normal_tail, paired_t_p
from bridge.analysis.skewed_means import skewed_p
from bridge.core import TargetKind
from bridge.metrics.base import MIN_UNITS, SplitMetrics
from bridge.metrics.classification import Metrics
from bridge.metrics.links import RANK_METRICS, LinkMetrics
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.regression import RegressionMetrics

Test = tuple[float, str]  # p, and the name of the test
_BY_INFLUENCE = "paired t on each row's influence"
_ERROR_TESTS = {  # each test's name, and the power of the errors in it
    "mae": ("paired t on absolute errors", 1),
    "mse": ("paired t on squared errors", 2),
    "r2": (_BY_INFLUENCE, 2),
}


def paired_test(a: SplitMetrics, b: SplitMetrics, in_b: np.ndarray, metric: str) -> Test:
    """Test one of the task's main metrics. Where no test is possible, p is NaN and the name says why."""
    if math.isnan(b.value(metric) - a.value(metric)):
        return math.nan, "no test: the value is undefined"
    if why := a.too_few(metric):
        return math.nan, f"no test: {why}"
    test = _TESTS[a.task.kind].get(metric)
    return test(a, b, in_b, metric) if test else (math.nan, "no test: no method for this metric")


def item_test(metrics: SplitMetrics, differences: np.ndarray, positions: np.ndarray | slice = slice(None)) -> Test:
    """Test the differences between two models' `item_errors` on the rows at `positions`."""
    if np.isnan(differences).any():
        return math.nan, "no test: no threshold"
    if metrics.task.has_classes and not metrics.is_grouped:
        return mcnemar_p(int((differences < 0).sum()), int((differences > 0).sum())), "exact McNemar"
    return _mean_test(metrics, differences, metrics.item_weights[positions], positions)


def _confirmed(p: float, method: str, cautious_p: Callable[[], float]) -> Test:
    if p < LEVEL and (second := cautious_p()) >= LEVEL:
        return second, f"{method}, allowing for unseen rows"
    return p, method


def _mean_test(
    metrics: SplitMetrics, differences: np.ndarray, weights: np.ndarray, positions: np.ndarray | slice
) -> Test:
    sums, counts = metrics.unit_sums(differences * weights, positions), metrics.unit_sums(weights, positions)
    units = "groups" if metrics.is_grouped else "rows"
    if len(sums) < MIN_UNITS:
        return math.nan, f"no test: fewer than {MIN_UNITS} {units}"
    mean = float(sums.sum() / counts.sum())
    p = paired_t_p(mean, (sums - mean * counts) / counts.sum())
    return _confirmed(p, f"paired t over {units}", lambda: skewed_p(sums))


def _error_test(a: RegressionMetrics, b: RegressionMetrics, in_b: np.ndarray, metric: str) -> Test:
    metric = "mse" if metric == "rmse" else metric
    difference = b.value(metric) - a.value(metric)
    influence = resampling.error_influence(b, metric)[in_b] - resampling.error_influence(a, metric)
    method, power = _ERROR_TESTS[metric]
    return _confirmed(paired_t_p(difference, influence), method, lambda: skewed_p(influence + difference / a.n, power))


def _label_test(a: MultilabelMetrics, b: MultilabelMetrics, in_b: np.ndarray, metric: str) -> Test:
    difference = b.value(metric) - a.value(metric)
    influence = resampling.label_influence(b, metric)[in_b] - resampling.label_influence(a, metric)
    return _confirmed(paired_t_p(difference, influence), _BY_INFLUENCE, lambda: _one_more_row_p(difference, influence))


def _auc_test(a: Metrics, b: Metrics, in_b: np.ndarray, _: str) -> Test:
    difference = b.roc_auc - a.roc_auc
    influence = a.unit_sums(resampling.auc_influence(b)[in_b] - resampling.auc_influence(a))
    p = _normal_p(difference, float(np.linalg.norm(influence)))
    return _confirmed(p, f"paired {delong_name(a)}", lambda: _one_more_row_p(difference, influence))


def _rank_test(a: LinkMetrics, b: LinkMetrics, in_b: np.ndarray, metric: str) -> Test:
    if a.is_grouped:
        positives, credits_b = a.contests.positives, np.zeros(b.n)
        credits_b[b.contests.positives] = b.credits(metric)
        return _mean_test(a, credits_b[in_b[positives]] - a.credits(metric), np.ones(len(positives)), positives)
    in_a, difference = np.argsort(in_b), b.value(metric) - a.value(metric)
    draws = [
        resampling.ranking_values(b, metric, weights[:, in_a]) - resampling.ranking_values(a, metric, weights)
        for weights in resampling.link_weights(a)
    ]
    error = float(np.concatenate(draws).std(ddof=1))

    def cautious_p() -> float:
        if metric != "mrr":
            return _normal_p(difference, math.hypot(error, 1 / len(a.contests.positives)))
        # The leader may only have been spared a strong negative.
        unseen_by_a, unseen_by_b = (0, 0.5) if difference > 0 else (0.5, 0)
        changes = [
            resampling.expected_mrr(b, gaps[:, in_a], unseen_by_b) - resampling.expected_mrr(a, gaps, unseen_by_a)
            for gaps in resampling.link_weights(a, as_gaps=True)
        ]
        leads = np.sign(difference) * np.concatenate(changes)
        return _normal_p(max(0.0, leads.mean()), float(leads.std(ddof=1)))

    return _confirmed(_normal_p(difference, error), "paired bootstrap", cautious_p)


def _one_more_row_p(difference: float, influence: np.ndarray) -> float:
    """Return p after one more row, which is as telling as any that was seen, and speaks for the other model."""
    largest = float(np.abs(influence).max())
    return _normal_p(max(0.0, abs(difference) - largest), math.hypot(np.linalg.norm(influence), largest))


def _normal_p(difference: float, error: float) -> float:
    if error < 1e-14:  # both rank alike, or each ranks perfectly or not at all
        return 1.0 if abs(difference) < 1e-14 else math.nan
    return 2 * normal_tail(abs(difference) / error)


_TESTS: dict[TargetKind, dict[str, Callable[[Any, Any, np.ndarray, str], Test]]] = {
    "classification": {
        "accuracy": lambda a, b, in_b, _: item_test(a, b.item_errors[in_b] - a.item_errors),
        "roc_auc": _auc_test,
        **dict.fromkeys(RANK_METRICS, _rank_test),
    },
    "multilabel": dict.fromkeys(("roc_auc", "average_precision", "f1"), _label_test),
    "regression": dict.fromkeys(("rmse", "mae", "r2"), _error_test),
}
