"""The smallest samples that carry an interval or a test, as benchmarks/coverage.py finds them."""

import numpy as np

from bridge.metrics.base import SplitMetrics
from bridge.metrics.links import RANK_METRICS, LinkMetrics
from bridge.metrics.regression import RegressionMetrics

MIN_UNITS = 10  # rows, true pairs or groups, for a mean
MIN_SQUARED_ROWS = 50
MIN_CLASS_ROWS = 5


def too_few(metrics: SplitMetrics, metric: str) -> str | None:
    """Say in a few words what a sample lacks for an interval or a test of a metric that is defined on it."""
    if isinstance(metrics, LinkMetrics) and (metric in RANK_METRICS or metrics.is_grouped):
        positives = metrics.contests.positives if metric in RANK_METRICS else np.flatnonzero(metrics.labels)
        if len(metrics.unit_sums(positives, positives)) < MIN_UNITS:
            return f"fewer than {MIN_UNITS} {'groups' if metrics.is_grouped else 'true pairs'}"
    if metric == "accuracy" or metric in RANK_METRICS:
        return None
    if isinstance(metrics, RegressionMetrics):
        least = MIN_UNITS if metric == "mae" else MIN_SQUARED_ROWS
        return f"fewer than {least} rows" if metrics.n < least else None
    if metrics.labels.ndim == 1:
        sizes = np.bincount(metrics.labels)
        sizes = sizes[sizes > 0]
        typical, what = (
            (sizes.min(), "rows in a class") if len(sizes) == 2 else (np.median(sizes), "rows in most classes")
        )
    else:
        sizes = np.minimum((metrics.labels == 1).sum(axis=0), (metrics.labels == 0).sum(axis=0))
        typical, what = np.median(sizes), "positives or negatives for most labels"
    return f"fewer than {MIN_CLASS_ROWS} {what}" if typical < MIN_CLASS_ROWS else None
