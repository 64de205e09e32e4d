"""Let the user choose the metric by which runs are judged."""

from collections.abc import Mapping
from dataclasses import replace

from bridge.analysis.series import headline_metric
from bridge.analysis.table.entries import Entry
from bridge.core import Predictions
from bridge.core.questions import JUDGED_METRICS
from bridge.evaluation.unsettled import reconsidered
from bridge.metrics.by_split import check_applies
from bridge.metrics.table import metric_named


def with_metric(run: Predictions, metric: str | None) -> Predictions:
    """Make a metric the headline, by any of its usual spellings. None keeps the run as it is."""
    if metric is None or (name := metric_named(metric)) == run.origin.metric:
        return run
    check_applies(run, name)
    return reconsidered(run.with_origin(metric=name))


def judged_by(entry: Entry, metric: str) -> Entry:
    """Make a table's entry unsettled if its readings part in a metric that they were not held to."""
    is_judged = entry.origin.trust != "reconstructed" or metric in (*JUDGED_METRICS, entry.headline_metric)
    if is_judged or not entry.has_metric(metric) or not (run := with_metric(entry.load(), metric)).is_unsettled:
        return entry
    return replace(Entry.of(entry.name, run), saved_at=entry.saved_at)


def with_shared_metric(runs: Mapping[str, Predictions], metric: str | None = None) -> dict[str, Predictions]:
    """Give runs one headline: this one, else one that was chosen for any of them, else the most telling of theirs."""
    if metric is not None or not runs:
        return {name: with_metric(run, metric) for name, run in runs.items()}
    first, shared = next(iter(runs.values())), headline_metric(list(runs.values()))
    return {
        name: with_metric(run, shared) if run.headline_metric != shared and run.task.name == first.task.name else run
        for name, run in runs.items()
    }
