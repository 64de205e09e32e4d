"""Two-sided tests of whether two models differ on the same rows. `in_b` is where each of a's rows stands in b.

The usual tests raise too many false alarms on skewed or sparse data. So a difference that one of them finds must also
pass a second test, which allows for what the sample may have missed. If it fails, that test's p is the answer.
"""

import math
from collections.abc import Callable

import numpy as np

from bridge.analysis.bootstrap import expected_mrr, link_weights, resampled_values
from bridge.analysis.influences import auc_influence, error_influence, label_influence
from bridge.analysis.sample_sizes import MIN_UNITS, too_few
from bridge.analysis.significance import LEVEL, mcnemar_p, paired_t_p
from bridge.analysis.skewed_means import skewed_p
from bridge.metrics.base import SplitMetrics
from bridge.metrics.classification import Metrics
from bridge.metrics.links import RANK_METRICS, LinkMetrics
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.regression import RegressionMetrics

Test = tuple[float, str]  # p, and the name of the test
_ERROR_TESTS = {"mse": "paired t on squared errors", "mae": "paired t on absolute errors"}
_INFLUENCE_TEST = "paired t on each row's influence"


def paired_test(a: SplitMetrics, b: SplitMetrics, in_b: np.ndarray, metric: str) -> Test:
    """Test one of `a.main`. Where no test is possible, p is NaN and the name says why."""
    if math.isnan(b.value(metric) - a.value(metric)):
        return math.nan, "no test: the value is undefined"
    if why := too_few(a, metric):
        return math.nan, f"no test: {why}"
    if metric == "accuracy":
        return item_test(a, b.item_errors[in_b] - a.item_errors, slice(None))
    if isinstance(a, RegressionMetrics) and isinstance(b, RegressionMetrics):
        return _error_test(a, b, in_b, "mse" if metric == "rmse" else metric)
    if isinstance(a, MultilabelMetrics) and isinstance(b, MultilabelMetrics):
        return _label_test(a, b, in_b, metric)
    if isinstance(a, LinkMetrics) and isinstance(b, LinkMetrics) and metric in RANK_METRICS:
        return (_group_test if a.is_grouped else _shared_test)(a, b, in_b, metric)
    assert isinstance(a, Metrics) and isinstance(b, Metrics)
    return _auc_test(a, b, in_b)


def item_test(metrics: SplitMetrics, differences: np.ndarray, positions: np.ndarray | slice) -> Test:
    """Test the differences between two models' `item_errors` on the rows at `positions`."""
    if np.isnan(differences).any():
        return math.nan, "no test: no threshold"
    if isinstance(metrics, Metrics) and not metrics.is_grouped:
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
    difference = b.value(metric) - a.value(metric)
    influence = error_influence(b, metric)[in_b] - error_influence(a, metric)
    return _confirmed(
        paired_t_p(difference, influence),
        _ERROR_TESTS.get(metric, _INFLUENCE_TEST),
        lambda: skewed_p(influence + difference / a.n, power=1 if metric == "mae" else 2),
    )


def _label_test(a: MultilabelMetrics, b: MultilabelMetrics, in_b: np.ndarray, metric: str) -> Test:
    difference = b.value(metric) - a.value(metric)
    influence = label_influence(b, metric)[in_b] - label_influence(a, metric)
    return _confirmed(
        paired_t_p(difference, influence), _INFLUENCE_TEST, lambda: _one_more_row_p(difference, influence)
    )


def _auc_test(a: Metrics, b: Metrics, in_b: np.ndarray) -> Test:
    difference, influence = b.roc_auc - a.roc_auc, a.unit_sums(auc_influence(b)[in_b] - auc_influence(a))
    over = "groups" if a.is_grouped else "classes"
    return _confirmed(
        _normal_p(difference, float(np.linalg.norm(influence))),
        "paired DeLong" if a.is_binary and not a.is_grouped else f"paired DeLong over {over}",
        lambda: _one_more_row_p(difference, influence),
    )


def _group_test(a: LinkMetrics, b: LinkMetrics, in_b: np.ndarray, metric: str) -> Test:
    positives, credits_b = a.contests.positives, np.zeros(b.n)
    credits_b[b.contests.positives] = b.credits(metric)
    return _mean_test(a, credits_b[in_b[positives]] - a.credits(metric), np.ones(len(positives)), positives)


def _shared_test(a: LinkMetrics, b: LinkMetrics, in_b: np.ndarray, metric: str) -> Test:
    in_a, difference = np.argsort(in_b), b.value(metric) - a.value(metric)
    draws = [
        resampled_values(b, metric, weights[:, in_a]) - resampled_values(a, metric, weights)
        for weights in link_weights(a)
    ]
    error = float(np.concatenate(draws).std(ddof=1))

    def cautious_p() -> float:
        if metric != "mrr":
            return _normal_p(difference, math.hypot(error, 1 / len(a.contests.positives)))
        # The leader may only have been spared a strong negative.
        unseen_by_a, unseen_by_b = (0, 0.5) if difference > 0 else (0.5, 0)
        leads = np.sign(difference) * np.concatenate(
            [
                expected_mrr(b, gaps[:, in_a], unseen_by_b) - expected_mrr(a, gaps, unseen_by_a)
                for gaps in link_weights(a, as_gaps=True)
            ]
        )
        return _normal_p(max(0.0, leads.mean()), float(leads.std(ddof=1)))

    return _confirmed(_normal_p(difference, error), "paired bootstrap", cautious_p)


def _one_more_row_p(difference: float, influence: np.ndarray) -> float:
    """Return p after one more row, which is as telling as any that was seen, and speaks for the other model."""
    largest = float(np.abs(influence).max())
    return _normal_p(max(0.0, abs(difference) - largest), math.hypot(np.linalg.norm(influence), largest))


def _normal_p(difference: float, error: float) -> float:
    if error < 1e-14:  # both rank alike, or each ranks perfectly or not at all
        return 1.0 if abs(difference) < 1e-14 else math.nan
    return math.erfc(abs(difference) / error / math.sqrt(2))
