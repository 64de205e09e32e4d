"""Each metric in each period, with its interval, and the periods that are worse than chance explains."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bridge.analysis.intervals import Interval, Z, interval, no_interval, share_rows
from bridge.analysis.pairing import without_negatives
from bridge.analysis.periods import Periods, periods_by_unit, usual_periods
from bridge.analysis.prevalence import value_at
from bridge.analysis.significance import LEVEL, holm, normal_tail
from bridge.core import Predictions
from bridge.io.times import time_text
from bridge.metrics.base import MIN_CLASS_ROWS, MIN_UNITS, SplitMetrics
from bridge.metrics.by_split import metrics_by_split, metrics_on
from bridge.metrics.classification import Metrics
from bridge.metrics.clusters import Clusters
from bridge.metrics.links import LinkMetrics
from bridge.metrics.table import METRICS

_OF_POSITIVES = ("recall", "precision", "average_precision")


@dataclass(frozen=True, eq=False)
class Period:
    """The rows of one split in one period. A metric is NaN where they are too few for it."""

    split: str
    place: int  # among `OverTime.periods`
    label: str
    n: int
    values: dict[str, float]
    intervals: dict[str, Interval]
    n_positives: int | None  # of two classes
    n_found: int | None  # of those, by the threshold
    worse: list[str] = field(default_factory=list)  # the metrics in which it is, the surest first


@dataclass(frozen=True, eq=False)
class OverTime:
    periods: Periods
    units: list[str]  # that could be chosen
    metrics: list[str]
    points: list[Period]  # by split, and then by time
    overall: dict[str, float]  # on the rows with which the periods are compared
    n_undated: int
    reference: str  # names those rows: a split, or "held-out" for val and test together

    @property
    def worse(self) -> list[Period]:
        return [point for point in self.points if point.worse]


def over_time(run: Predictions, unit: str | None = None) -> OverTime | None:
    """Return None for a run that is unsettled, or whose counted rows have fewer than two times."""
    if run.times is None or run.is_unsettled:
        return None
    rows = np.concatenate(list(run.splits.values()))
    if not (by_unit := periods_by_unit(run.times[rows])):
        return None
    periods = by_unit.get(unit or "") or usual_periods(by_unit, run.times[run.splits[run.main_split]])
    names = _metrics(run)
    points = [point for split in run.splits for point in _points(run, split, periods, names)]
    held_out = [split for split in run.splits if split != "train"]
    if run.task.is_links or len(held_out) < 2:  # together, two splits would give each true pair twice the rivals
        held_out, whole = [run.main_split], metrics_by_split(run)[run.main_split]
    else:
        whole = metrics_on(run, np.concatenate([run.splits[split] for split in held_out]))
    whole = replace(whole, clusters=Clusters(whole.clusters.groups))
    # Where positives are rare, accuracy says little more than how many of them a period has.
    tested = [name for name in names if name != "accuracy" or name == run.headline_metric or not run.has_rare_positives]
    _mark_worse([point for point in points if point.split in held_out and point.split != "train"], whole, tested)
    overall = {name: whole.value(name) for name in names}
    n_undated = int(np.isnan(run.times[without_negatives(run, rows)]).sum())
    reference = held_out[0] if len(held_out) == 1 else "held-out"
    return OverTime(periods, list(by_unit), names, points, overall, n_undated, reference)


def _metrics(run: Predictions) -> list[str]:
    """Where positives are rare, accuracy stays high in a month that misses them all. So recall is followed too."""
    metrics = metrics_by_split(run)[run.main_split]
    names = [run.headline_metric, *run.task.metrics]
    if metrics.is_binary and not metrics.is_grouped:
        names += _OF_POSITIVES[:1] if run.task.is_links else _OF_POSITIVES
    return [name for name in dict.fromkeys(names) if not math.isnan(metrics.value(name))]


def _points(run: Predictions, split: str, periods: Periods, names: list[str]) -> Iterator[Period]:
    """A period's intervals are about that period, so they resample its groups, and no stretches of time."""
    assert run.times is not None
    whole, places = metrics_by_split(run)[split], periods.of(run.times[run.splits[split]])
    groups = next((units.codes for units in whole.clusters.units if units.noun == "group"), None)
    order = np.argsort(places, kind="stable")
    rivals = np.flatnonzero((places < 0) & (whole.labels == 0)) if isinstance(whole, LinkMetrics) else order[:0]
    for positions in np.split(order, np.flatnonzero(np.diff(places[order])) + 1):
        if (place := int(places[positions[0]])) < 0:
            continue
        if isinstance(whole, LinkMetrics):  # sampled negatives have no time, and are rivals in every period
            numbers = whole.group_numbers
            positions = np.r_[positions, rivals[np.isin(numbers[rivals], numbers[positions])]]
        metrics = replace(whole.take(positions), clusters=Clusters(groups).take(positions))
        values = {name: math.nan if _is_too_small(metrics, name) else metrics.value(name) for name in names}
        intervals = {
            name: no_interval("too few rows") if math.isnan(value) else interval(metrics, name)
            for name, value in values.items()
        }
        yield Period(split, place, periods.labels[place], metrics.n, values, intervals, *_positives(metrics))


def _is_too_small(metrics: SplitMetrics, name: str) -> bool:
    if (is_counted := share_rows(metrics, name)) is not None:
        return bool(is_counted.sum() < MIN_CLASS_ROWS)
    return metrics.n < MIN_UNITS or (metrics.task.kind != "regression" and bool(metrics.too_few(name)))


def _positives(metrics: SplitMetrics) -> tuple[int | None, int | None]:
    if not (isinstance(metrics, Metrics) and metrics.is_binary):
        return None, None
    confusion = metrics.confusion
    return int(confusion.support[1]), None if metrics.scores.needs_threshold else int(confusion.counts[1, 1])


def _mark_worse(points: list[Period], whole: SplitMetrics, names: list[str]) -> None:
    """Test each period against all the held-out rows, with Holm's correction over the periods and the metrics.

    The standard errors are read from the intervals. Those rows include the period's own, which errs towards caution.
    A period is not blamed for what its fewer positives explain, and its top K are not those of the whole.
    """
    tested = []
    for name in names:
        if METRICS[name].family in ("precision", "recall") and not whole.is_grouped:
            continue
        oriented, overall, ends = METRICS[name].oriented, whole.value(name), interval(whole, name)
        down = oriented(overall) - min(oriented(ends.low), oriented(ends.high))
        for point in points:
            value, own = oriented(point.values[name]), point.intervals[name]
            if (error := math.hypot(max(oriented(own.low), oriented(own.high)) - value, down) / Z) > 0:
                expected = oriented(overall)
                if point.n_positives and not whole.is_grouped and value < expected:
                    expected = min(expected, value_at(whole, name, point.n_positives / point.n))
                tested.append((normal_tail((expected - value) / error), point, name))
    tested.sort(key=lambda test: test[0])
    for (_, point, name), p in zip(tested, holm(np.array([test[0] for test in tested])), strict=True):
        if p < LEVEL:
            point.worse.append(name)


def over_time_record(run: Predictions) -> dict[str, Any] | None:
    """The part `over_time` of a result's JSON."""
    if (found := over_time(run)) is None:
        return None
    splits = {
        split: [_period_record(point, found.periods) for point in found.points if point.split == split]
        for split in run.splits
    }
    return {"period": found.periods.unit, "n_undated": found.n_undated, "splits": splits}


def _period_record(point: Period, periods: Periods) -> dict[str, Any]:
    start = periods.starts[point.place]
    counts = {} if point.n_positives is None else {"n_positives": point.n_positives, "n_found": point.n_found}
    intervals = {
        name: None if math.isnan(ends.low) else (ends.low, ends.high) for name, ends in point.intervals.items()
    }
    return {
        "period": point.label,
        "start": time_text(start) if periods.starts.dtype.kind == "M" else float(start),
        "n": point.n,
        **counts,
        **point.values,
        "intervals": intervals,
        "worse": point.worse,
    }
