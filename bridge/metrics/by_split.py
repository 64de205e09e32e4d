"""The metrics of a run on each of its splits."""

import math
from typing import cast

import numpy as np

from bridge.core import MismatchError, Predictions
from bridge.core.questions import TOLERANCE
from bridge.metrics.base import SplitMetrics
from bridge.metrics.caching import weak_cache
from bridge.metrics.classification import Metrics
from bridge.metrics.clusters import Clusters
from bridge.metrics.from_gpu import with_tables
from bridge.metrics.known_links import known_links
from bridge.metrics.links import LinkMetrics
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.regression import RegressionMetrics, target_means
from bridge.metrics.table import is_listed

_known_links = weak_cache(known_links)


@weak_cache
def metrics_by_split(run: Predictions) -> dict[str, SplitMetrics]:
    """Each metric is computed when it is first read, and kept for as long as the run."""
    return {name: metrics_on(run, rows) for name, rows in run.splits.items()}


def class_metrics(run: Predictions) -> dict[str, Metrics]:
    """The same, for what needs classes. Empty for other tasks."""
    return cast(dict[str, Metrics], metrics_by_split(run)) if run.task.has_classes else {}


def metrics_on(run: Predictions, rows: np.ndarray) -> SplitMetrics:
    """The one place where a task chooses the class that computes its metrics."""
    task, scores, labels = run.task, run.scores.take(rows), run.labels[rows]
    clusters = Clusters.of(run, rows)
    if task.kind == "regression":
        mean = target_means(run.labels[run.train_nodes])
        return RegressionMetrics(scores, labels, task, None if np.isnan(mean).any() else mean, clusters=clusters)
    if task.is_links:
        groups = None if run.groups is None else run.groups[rows]
        links = LinkMetrics(scores, labels, task, groups=groups, known=_known_links(run)[rows], clusters=clusters)
        return with_tables(links, run.scores, rows)
    metrics = (Metrics if task.has_classes else MultilabelMetrics)(scores, labels, task, clusters=clusters)
    return with_tables(metrics, run.scores, rows)


def metric_names(run: Predictions) -> list[str]:
    """Every metric that a result lists: those that apply, at their usual cutoffs and at that of the headline."""
    return list(dict.fromkeys([*metrics_by_split(run)[run.main_split].names, *run.task.metrics]))


def check_applies(run: Predictions, metric: str) -> None:
    """Refuse a metric of another task. One that is only undefined on these rows applies."""
    names = metrics_by_split(run)[run.main_split].names
    if not is_listed(metric, names):
        raise MismatchError(f"{metric} does not apply to {run.task.title}.", f"Choose from {', '.join(names)}.")


def metric_range(run: Predictions, split: str, metric: str) -> tuple[float, float]:
    """The lowest and highest value that a metric may have: equal unless the run is unsettled, and NaN if unknown."""
    if run.lacks_range:
        return math.nan, math.nan
    candidates = run.candidate_runs if run.is_unsettled else (run,)
    values = [metrics_by_split(candidate)[split].value(metric) for candidate in candidates]
    return float(np.min(values)), float(np.max(values))


def metric_value(run: Predictions, split: str, metric: str) -> float:
    """The value to show, which is NaN where it is undefined or in doubt."""
    value = metrics_by_split(run)[split].value(metric)
    is_agreed = all(abs(end - value) <= TOLERANCE + 1e-9 for end in metric_range(run, split, metric))
    return value if is_agreed or not run.is_unsettled else math.nan
