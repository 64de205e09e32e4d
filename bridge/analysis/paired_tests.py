"""Two-sided tests of whether two models differ on the same rows. `in_b` is where each of a's rows stands in b.

The usual tests raise too many false alarms on skewed or sparse data. So a difference that one of them finds must also
pass a second test, which allows for what the sample may have missed. If it fails, that test's p is the answer.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from bridge.analysis import clustered, jackknife, resampling
from bridge.analysis.intervals import delong_name, share_rows
from bridge.analysis.jackknife import Mean, Moves
from bridge.analysis.significance import LEVEL, mcnemar_p, normal_tail, paired_t_p
from bridge.analysis.skewed_means import skewed_p
from bridge.core import TargetKind
from bridge.metrics.base import MIN_UNITS, SplitMetrics
from bridge.metrics.classification import Metrics
from bridge.metrics.clusters import Units
from bridge.metrics.links import LinkMetrics, is_by_rank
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
    """Test any metric that applies. Where no test is possible, p is NaN and the name says why."""
    if math.isnan(difference := b.value(metric) - a.value(metric)):
        return math.nan, "no test: the value is undefined"
    if b.clusters.units and not a.clusters.units:
        return paired_test(b, a, np.argsort(in_b), metric)
    if metric == "recall" and (positives := share_rows(a, metric)) is not None:
        return item_test(a, (b.item_errors[in_b] - a.item_errors)[positives], positives)
    if why := a.too_few(metric):
        return math.nan, f"no test: {why}"
    if metric in ("accuracy", "label_accuracy"):
        return item_test(a, b.item_errors[in_b] - a.item_errors)
    if is_by_rank(metric) or jackknife.ranked_mean(a, metric):
        test = _rank_test(cast(LinkMetrics, a), cast(LinkMetrics, b), in_b, metric)
    else:
        test = _TESTS[a.task.kind].get(metric, _jackknife_test)(a, b, in_b, metric)
    return _with_clusters(test, difference, a.clusters.units, partial(_paired_moves, a, b, in_b, metric))


def item_test(metrics: SplitMetrics, differences: np.ndarray, positions: np.ndarray | slice = slice(None)) -> Test:
    """Test the differences between two models' `item_errors` on the rows at `positions`."""
    if np.isnan(differences).any():
        return math.nan, "no test: no threshold"
    mean = jackknife.item_mean(metrics, differences, positions)
    if metrics.task.has_classes and not metrics.is_grouped:
        test = mcnemar_p(int((differences < 0).sum()), int((differences > 0).sum())), "exact McNemar"
    else:
        test = _mean_test(metrics, mean)
    return _with_clusters(test, mean.value, metrics.clusters.across(positions), mean.moves)


def _with_clusters(of_rows: Test, difference: float, units: list[Units], moves: Callable[[Units], Moves]) -> Test:
    p, method = of_rows
    if not units or math.isnan(p):
        return of_rows
    found = clustered.by_cluster(units, moves)
    if math.isnan(p := 2 * clustered.weakened(p / 2, abs(difference), found)):
        return p, f"no test: the value is undefined without one {' or '.join(kind.noun for kind in units)}"
    return p, clustered.method_name(method, found)


def _paired_moves(a: SplitMetrics, b: SplitMetrics, in_b: np.ndarray, metric: str, units: Units) -> Moves:
    codes_in_b = np.empty_like(units.codes)
    codes_in_b[in_b] = units.codes
    return jackknife.moves(b, metric, units._replace(codes=codes_in_b)) - jackknife.moves(a, metric, units)


def _jackknife_test(a: SplitMetrics, b: SplitMetrics, in_b: np.ndarray, metric: str) -> Test:
    """For a share that has no test of its own. One more row could always have gone the other way."""
    if a.value(metric) > b.value(metric):  # one run's scores deal the rows to blocks, so it must not be just the first
        a, b, in_b = b, a, np.argsort(in_b)
    moves = _paired_moves(a, b, in_b, metric, jackknife.own_units(a, metric))
    _, one_row = jackknife.counted_rows(a, metric)
    p = 2 * moves.tail(max(abs(b.value(metric) - a.value(metric)) - one_row, 0), least_error=one_row)
    return p, "no test: too few rows" if math.isnan(p) else "paired jackknife"


def _confirmed(p: float, method: str, cautious_p: Callable[[], float]) -> Test:
    if p < LEVEL and (second := cautious_p()) >= LEVEL:
        return second, f"{method}, allowing for unseen rows"
    return p, method


def _mean_test(metrics: SplitMetrics, differences: Mean) -> Test:
    sums, counts = (metrics.unit_sums(part, differences.positions) for part in (differences.sums, differences.weights))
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
    if (of_a := jackknife.ranked_mean(a, metric)) and (of_b := jackknife.ranked_mean(b, metric)):
        credits_b = np.zeros(b.n)
        credits_b[of_b.positions] = of_b.sums
        return _mean_test(a, of_a._replace(sums=credits_b[in_b[of_a.positions]] - of_a.sums))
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
    "classification": {"roc_auc": _auc_test},
    "multilabel": dict.fromkeys(MultilabelMetrics.task.metrics, _label_test),
    "regression": dict.fromkeys(("rmse", "mse", "mae", "r2"), _error_test),
}
