"""Two-sided tests of whether two models differ on the same rows. `in_b` is where each of a's rows stands in b."""

import math

import numpy as np

from bridge.analysis.bootstrap import expected_mrr, link_weights, weighted_link_value
from bridge.analysis.influences import error_influence, label_influence
from bridge.analysis.intervals import auc_influence, has_auc_variance
from bridge.analysis.significance import mcnemar_p, paired_t_p
from bridge.metrics.base import SplitMetrics
from bridge.metrics.classification import Metrics
from bridge.metrics.links import RANK_METRICS, LinkMetrics
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.regression import RegressionMetrics


def paired_test(a: SplitMetrics, b: SplitMetrics, in_b: np.ndarray, metric: str) -> tuple[float, str]:
    """Return p, which is NaN where no test is possible, and the name of the test, for one of `a.main`."""
    difference = b.value(metric) - a.value(metric)
    if isinstance(a, LinkMetrics) and isinstance(b, LinkMetrics) and metric in RANK_METRICS:
        return math.nan if math.isnan(difference) else _rank_p(a, b, in_b, metric), "paired bootstrap"
    if isinstance(a, Metrics) and isinstance(b, Metrics):
        if metric == "accuracy":
            return item_p(a, a.item_errors, b.item_errors[in_b]), "exact McNemar"
        return _auc_p(a, b, in_b), "paired DeLong" + " over classes" * (not a.is_binary)
    metric = "mse" if metric == "rmse" else metric
    method = {"mse": "paired t on squared errors", "mae": "paired t on absolute errors"}.get(metric)
    p = math.nan
    if not math.isnan(difference):
        p = paired_t_p(b.value(metric) - a.value(metric), _influence(b, metric)[in_b] - _influence(a, metric))
    return p, method or "paired t on each row's influence"


def item_p(metrics: SplitMetrics, a: np.ndarray, b: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Test two models' `item_errors` on some rows."""
    if np.isnan(a).any() or np.isnan(b).any():  # scores that need a threshold
        return math.nan
    if isinstance(metrics, Metrics):
        return mcnemar_p(int((b < a).sum()), int((b > a).sum()))
    shares = np.full(len(a), 1 / len(a)) if weights is None else weights / weights.sum()
    difference = float(shares @ (b - a))
    return paired_t_p(difference, shares * (b - a - difference))


def _influence(metrics: SplitMetrics, metric: str) -> np.ndarray:
    if isinstance(metrics, MultilabelMetrics):
        return label_influence(metrics, metric)
    assert isinstance(metrics, RegressionMetrics)
    return error_influence(metrics, metric)


def _auc_p(a: Metrics, b: Metrics, in_b: np.ndarray) -> float:
    if not (has_auc_variance(a) and has_auc_variance(b)):
        return math.nan
    return _normal_p(b.roc_auc - a.roc_auc, float(np.linalg.norm(auc_influence(b)[in_b] - auc_influence(a))))


def _rank_p(a: LinkMetrics, b: LinkMetrics, in_b: np.ndarray, metric: str) -> float:
    in_a = np.argsort(in_b)
    draws = [weighted_link_value(b, metric, one[in_a]) - weighted_link_value(a, metric, one) for one in link_weights(a)]
    error = np.std(draws, ddof=1)
    if error and metric == "mrr" and a.contests.share_negatives:  # either way of resampling can miss some of the spread
        draws = [expected_mrr(b, one[in_a]) - expected_mrr(a, one) for one in link_weights(a, as_gaps=True)]
        error = max(error, np.std(draws, ddof=1))
    return _normal_p(b.value(metric) - a.value(metric), float(error))


def _normal_p(difference: float, error: float) -> float:
    if error < 1e-14:  # both rank alike, or each ranks perfectly or not at all
        return 1.0 if abs(difference) < 1e-14 else math.nan
    return math.erfc(abs(difference) / error / math.sqrt(2))
