"""The parts of a result's JSON that are about slices."""

from collections.abc import Sequence

from bridge.analysis.slices import Slice, feature_named, slice_value, slices_by
from bridge.analysis.weak_slices import WeakSlice, weakest_slices
from bridge.core import Predictions
from bridge.evaluation.results import Record, Results, ends_of
from bridge.metrics.by_split import metric_names

MAX_INTERVALS = 200  # of more slices by one name, only the values are given, since an interval takes far longer


def asked_slices(results: Results, by: Sequence[str]) -> dict[str, list[Slice]]:
    """Slice the split that is reported by each name, once."""
    names = dict.fromkeys(feature_named(results.run, typed) for typed in by)
    return {name: results.analysis(slices_by, results.run.main_split, name) for name in names}


def slice_records(results: Results, by: Sequence[str]) -> list[Record]:
    run = results.run
    return [
        {
            "by": part.feature,
            "value": part.label,
            "n": part.n,
            **({"n_positives": part.n_positives} if part.whole.is_binary else {}),
            **{name: slice_value(run, part, name) for name in metric_names(run)},
            "intervals": {part.metric: ends_of(part.interval) if has_intervals(run, parts) else None},
        }
        for parts in asked_slices(results, by).values()
        for part in parts
    ]


def has_intervals(run: Predictions, parts: Sequence[Slice]) -> bool:
    return not run.is_unsettled and len(parts) <= MAX_INTERVALS


def wants_search(run: Predictions, by: Sequence[str]) -> bool:
    """A search of the slices is slow. A command makes it where a rare class could hide a failure, or on a hint."""
    return bool(by or run.origin.metric or run.has_rare_positives)


def reported_weak_slices(results: Results, by: Sequence[str]) -> list[WeakSlice] | None:
    run = results.run
    return results.analysis(weakest_slices, run.main_split) if wants_search(run, by) and not run.is_unsettled else None


def weak_slice_records(results: Results, by: Sequence[str]) -> list[Record] | None:
    if (found := reported_weak_slices(results, by)) is None:
        return None
    return [
        {"by": part.feature, "value": part.label, "n": part.n, "metric": part.metric}
        | {"in_slice": part.value, "in_rest": weak.rest_value, "p": weak.p}
        for weak in found
        for part in [weak.slice]
    ]
