"""Moved: call `metrics.too_few(metric)`."""

from bridge.metrics.base import SplitMetrics


def too_few(metrics: SplitMetrics, metric: str) -> str | None:
    return metrics.too_few(metric)
