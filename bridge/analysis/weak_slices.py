"""The slices in which a model is worse than in the rest of the split, by more than chance explains."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bridge.analysis import clustered, jackknife
from bridge.analysis.features import features, follows_headline
from bridge.analysis.intervals import Z, interval, share_rows
from bridge.analysis.pairing import rows_in
from bridge.analysis.prevalence import average_precision_at
from bridge.analysis.significance import LEVEL, fisher_p, holm, normal_tail, rank_sum_p, standard_ranks
from bridge.analysis.slices import Slice, slice_metrics, slices
from bridge.core import Predictions
from bridge.metrics.base import MIN_CLASS_ROWS, SplitMetrics
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.clusters import Clusters
from bridge.metrics.links import is_by_rank
from bridge.metrics.ranking import Ranked
from bridge.metrics.table import METRICS

MIN_SLICE = 20
# That a model errs more where it is unsure is no weakness, and even the best one errs most on the extremes.
_NO_WEAKNESS = ("confidence", "true value")


@dataclass(frozen=True, eq=False)
class WeakSlice:
    slice: Slice  # in the metric in which it is weak
    # On the split's other rows. For links those are of the same class, and for average precision they are weighed to
    # the slice's share of positives.
    rest_value: float
    p: float  # after Holm's correction


class _Test(NamedTuple):
    slice: Slice
    p: float
    rest_value: Callable[[], float]  # slow, and read only for what is found


def weakest_slices(run: Predictions, split: str) -> list[WeakSlice]:
    """Return the slices that are significantly worse than the rest of the split, the surest first."""
    rows_in(run, split)
    left_out = (*_NO_WEAKNESS, "class") if run.task.is_links or follows_headline(run) else _NO_WEAKNESS
    parts = [part for feature in features(run) if feature not in left_out for part in slices(run, split, feature)]
    if follows_headline(run):
        whole = metrics_by_split(run)[split]
        parts = [part for part in parts if MIN_SLICE <= part.n <= whole.n - MIN_SLICE]
        tests = [test for metric in _searched_metrics(run, whole) for test in _tests(whole, parts, metric)]
    else:
        tests = list(_item_tests(slice_metrics(run, split), parts))
    tests = [test for test in tests if not math.isnan(test.p)]
    weak: dict[tuple[str, str], WeakSlice] = {}
    for (part, _, rest_value), p in zip(tests, holm(np.array([test.p for test in tests])), strict=True):
        oriented, key = METRICS[part.metric].oriented, (part.feature, part.label)
        if p < LEVEL and key not in weak and oriented(part.value) < oriented(rest := rest_value()):
            weak[key] = WeakSlice(part, rest, float(p))
    return sorted(weak.values(), key=lambda found: (found.p, METRICS[found.slice.metric].oriented(found.slice.value)))


def _searched_metrics(run: Predictions, whole: SplitMetrics) -> list[str]:
    """Follow the headline, or else the nearest metric that means the same on a slice as on the rest.

    The top K of a slice is not the top K of the split, and a mean over classes depends on which a slice holds.
    """
    name = run.headline_metric
    if not whole.is_binary:
        if name in ("roc_auc", "average_precision"):
            return ["roc_auc"]
        return [name if run.task.kind == "regression" else run.task.item_metric]
    if is_by_rank(name) or whole.is_grouped:
        return [name]
    name = "average_precision" if METRICS[name].family in ("precision", "recall") else name
    # A slice can be well ranked within itself, and yet have all of its positives below the threshold.
    also = ["recall", "roc_auc"] if name == "average_precision" else ["recall"]
    return [name for name in dict.fromkeys([name, *also]) if not math.isnan(whole.value(name))]


def _tests(whole: SplitMetrics, parts: list[Slice], metric: str) -> Iterable[_Test]:
    parts = [replace(part, metric=metric) for part in parts]
    if metric == whole.task.item_metric or whole.task.kind == "regression":
        return _item_tests(whole, parts)
    if not whole.is_grouped and (in_pool := share_rows(whole, metric)) is not None:
        return _share_tests(whole, parts, in_pool)
    parts = [part for part in parts if not math.isnan(part.value) and not part.metrics_for(metric).too_few(metric)]
    if whole.is_binary and not whole.is_grouped and metric == "average_precision":
        return map(_average_precision_test, parts)
    return _interval_tests(whole, parts, metric)


def _item_tests(metrics: SplitMetrics, parts: list[Slice]) -> Iterator[_Test]:
    """Test the rows' own errors. A slice of links holds one class, and is tested within that."""
    pools = metrics.labels * (metrics.item_weights > 0) if metrics.task.is_links else np.zeros(metrics.n, np.int64)
    errors, sizes = metrics.item_errors, np.bincount(pools)
    # Where few rows err, the rank sum is far from normal. Counting them is exact.
    is_counted = metrics.task.has_classes or np.median(errors) == errors.min()
    is_wrong = errors > errors.min(initial=np.inf)
    n_wrong = np.bincount(pools, weights=is_wrong).astype(np.int64)
    ranks = errors if is_counted else standard_ranks(errors)
    in_pool = [pools == i for i in range(len(sizes))]
    for part in parts:
        if not MIN_SLICE <= part.n <= sizes[i := pools[part.positions[0]]] - MIN_SLICE:
            continue
        if metrics.is_grouped:
            p = _grouped_p(metrics, part.positions, in_pool[i])
        elif is_counted:
            p = fisher_p(int(is_wrong[part.positions].sum()), part.n, n_wrong[i], sizes[i])
        else:
            p = rank_sum_p(ranks[part.positions], len(errors))
        p = clustered.slice_p(metrics, part.positions, in_pool[i], p)
        yield _Test(part, p, partial(_rest_value, part, in_pool[i]))


def _grouped_p(metrics: SplitMetrics, positions: np.ndarray, in_pool: np.ndarray) -> float:
    """Test whether the groups hold more mistakes in the slice than its share of the pool explains."""
    in_slice = np.bincount(positions, minlength=metrics.n)[in_pool]
    errors = metrics.item_errors[in_pool]
    excess = metrics.unit_sums((errors - errors.mean()) * (in_slice - in_slice.mean()), in_pool)
    return normal_tail(float(excess.sum() / (np.linalg.norm(excess) or 1)))


def _share_tests(whole: SplitMetrics, parts: list[Slice], in_pool: np.ndarray) -> Iterator[_Test]:
    """Recall is the accuracy on the positives, and precision that on the alerts. Those rows are the pool."""
    is_wrong = in_pool & (whole.item_errors > 0)
    total, total_wrong = int(in_pool.sum()), int(is_wrong.sum())
    for part in parts:
        if MIN_CLASS_ROWS <= (n := int(in_pool[part.positions].sum())) <= total - MIN_CLASS_ROWS:
            p = fisher_p(int(is_wrong[part.positions].sum()), n, total_wrong, total)
            yield _Test(part, clustered.slice_p(whole, part.positions, in_pool, p), partial(_rest_value, part, in_pool))


def _average_precision_test(part: Slice) -> _Test:
    """Fewer positives lower average precision whatever the model, so the rest is weighed to the slice's share.

    It varies about as a share of the positives does, and is tested as one.
    """
    from scipy.special import betainc

    metrics, everywhere = part.metrics_for(part.metric), part.whole.ranked[1]
    own: Ranked = metrics.ranked[1]
    n, n_rest = len(own.positives), len(everywhere.positives) - len(own.positives)
    if min(n_rest, len(everywhere.negatives) - len(own.negatives)) < MIN_CLASS_ROWS:
        return _Test(part, math.nan, lambda: math.nan)
    expected = min(average_precision_at(everywhere, n / metrics.n, without=own), 1 - 1 / (n_rest + 2))
    size = n * n_rest / (n + n_rest)  # allows for the chance in the rest too
    p = float(betainc(max(size * (1 - part.value), 1e-9), size * part.value + 1, 1 - expected))
    if p < LEVEL:
        found = clustered.by_cluster(metrics.clusters.units, partial(jackknife.moves, metrics, part.metric))
        p = clustered.weakened(p, expected - part.value, found)
    return _Test(part, p, lambda: expected)


def _interval_tests(whole: SplitMetrics, parts: list[Slice], metric: str) -> Iterator[_Test]:
    """Read the standard errors from the intervals. The whole split includes the slice, which errs towards caution."""
    overall, everywhere = whole.value(metric), np.ones(whole.n, dtype=bool)
    # A failed period would widen the interval of the whole, and so hide itself.
    down = (
        overall - interval(replace(whole, clusters=Clusters(whole.clusters.groups)), metric).low if parts else math.nan
    )
    for part in parts:
        error = math.hypot(part.interval.high - part.value, down) / Z if part.value < overall else math.inf
        yield _Test(
            part, normal_tail((overall - part.value) / (error or math.nan)), partial(_rest_value, part, everywhere)
        )


def _rest_value(part: Slice, in_pool: np.ndarray) -> float:
    is_rest = in_pool.copy()
    is_rest[part.positions] = False
    return replace(part, positions=np.flatnonzero(is_rest)).value
