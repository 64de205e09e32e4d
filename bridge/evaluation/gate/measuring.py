"""Hold a run to a limit: on a whole split, on its slices, or class by class."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from bridge.analysis.alerts import alerts_on, scored_rows
from bridge.analysis.calibration import reliability
from bridge.analysis.intervals import interval
from bridge.analysis.prediction_sets import why_no_sets
from bridge.analysis.slices import Slice, feature_named, find_slice, slices_by
from bridge.core import InputError, MismatchError, MissingError, Predictions, Scores, counted, some
from bridge.evaluation.audit import Audit, Requests
from bridge.evaluation.gate.limits import Limit
from bridge.evaluation.gate.verdict import Outcome
from bridge.evaluation.headline import with_metric
from bridge.evaluation.results import Results
from bridge.metrics.base import SplitMetrics
from bridge.metrics.by_split import check_applies, metrics_by_split
from bridge.metrics.classification import Metrics
from bridge.metrics.confusion import COUNTED_METRICS
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.ranking import CURVE_METRICS
from bridge.metrics.regression import RegressionMetrics
from bridge.metrics.table import METRICS, amount

MAX_NAMED = 3  # slices in a reason


class Measured(NamedTuple):
    value: float
    why_undefined: str = ""


def limit_outcome(run: Predictions, limit: Limit) -> Outcome:
    """A run that is unsettled, or would be in this metric, meets a limit only if each of its readings does."""
    _check_applies(run, limit)
    if run.candidates and METRICS.knows(limit.metric) and (judged := with_metric(run, limit.metric)).is_unsettled:
        run = judged
    outcome = _outcome(run, limit, f"{limit.side} {limit.text}")
    column, label = _column_and_label(run, limit.where)
    if not label:
        return outcome
    rule = f"{limit.side} {limit.name}:{column}:…={limit.value:g}"
    return replace(outcome, unquoted=(rule, outcome.without_rows().reason))


def _outcome(run: Predictions, limit: Limit, rule: str) -> Outcome:
    if limit.split not in run.splits:
        return Outcome(rule, False, f"There is no {limit.split} split, but only {some(run.splits)}.")
    if run.lacks_range:
        return Outcome(rule, False, f"{limit.name} is unsettled and has no range, so it {_misses(limit)}.")
    candidates = run.candidate_runs if run.is_unsettled else (run,)
    if limit.where:
        return _sliced_outcome(candidates, limit, rule)
    found = [_measured(candidate, limit, metrics_by_split(candidate)[limit.split]) for candidate in candidates]
    worst = min(found, key=lambda measured: _standing(limit, measured))
    ends = dict.fromkeys(_shown(limit, measured) for measured in sorted(found))
    if len(ends) > 1 and not worst.why_undefined:
        low, *_, high = ends
        passed = limit.is_met_by(worst.value)
        ending = "." if passed else f", and the worse end {_misses(limit)}."
        return Outcome(rule, passed, f"{limit.name} is unsettled, from {low} to {high}{ending}", worst.value)
    return _judged(limit, rule, worst)


def _judged(limit: Limit, rule: str, measured: Measured, where: str = "") -> Outcome:
    ending = "." if (passed := limit.is_met_by(measured.value)) else f", which {_misses(limit)}."
    return Outcome(rule, passed, f"{limit.name} is {_shown(limit, measured)}{where}{ending}", measured.value)


def sets_outcome(results: Results, requests: Requests, limit: Limit) -> Outcome:
    """Hold the prediction sets to a limit: those that were asked for, or else the usual ones."""
    run, rule = results.run, f"{limit.side} {limit.text}"
    if limit.split not in run.splits or run.is_unsettled:
        found = Measured(math.nan, "the result is unsettled" if run.is_unsettled else "there is no such split")
    elif refusal := why_no_sets(run):
        raise refusal
    else:
        found = Measured(float(getattr(Audit(results, requests).sets.reached(limit.split), limit.metric)))
    return _judged(limit, rule, found)


def _sliced_outcome(candidates: tuple[Predictions, ...], limit: Limit, rule: str) -> Outcome:
    column, label = _column_and_label(candidates[0], limit.where)
    by_label: dict[str, Measured] = {}
    try:
        for candidate in candidates:
            for name, part in _slices(candidate, limit, column, label).items():
                measured = _measured(candidate, limit, part)
                by_label[name] = min(by_label.get(name, measured), measured, key=lambda found: _standing(limit, found))
    except InputError as error:
        reason = error.diagnostic.worded().replace(f"{candidates[0].origin.name} cannot", "The run cannot")
        return Outcome(rule, False, reason, unquoted=(rule, "There is no such slice."))
    order = sorted(by_label, key=lambda name: _standing(limit, by_label[name]))
    failed, worst = [name for name in order if not limit.is_met_by(by_label[name].value)], by_label[order[0]]
    if label:
        unquoted = _judged(limit, rule, worst, " in that slice").reason
        return replace(_judged(limit, rule, worst, f" for {column} {order[0]}"), unquoted=(rule, unquoted))
    slices = f"{counted(len(order), 'slice')} by {column}"
    found = f"{limit.name} {_misses(limit)} in {len(failed):,} of {slices}" if failed else f"Met in {slices}"
    named = "; ".join(f"{_shown(limit, by_label[name])} for {name}" for name in failed[:MAX_NAMED])
    unquoted = f"{found}. The worst is {_shown(limit, worst)}."
    reason = (
        f"{found}: {named}{'; …' if failed[MAX_NAMED:] else '.'}" if failed else f"{unquoted[:-1]}, for {order[0]}."
    )
    return Outcome(rule, not failed, reason, worst.value, unquoted=(rule, unquoted))


def _column_and_label(run: Predictions, where: str) -> tuple[str, str]:
    """Cut at the first : or =, unless a column's own name holds one."""
    names = [name for name in run.columns if re.match(rf"{re.escape(name)}($|[:=])", where)]
    column = max(names, key=len, default=re.split("[:=]", where)[0])
    return column.strip(), where[len(column) + 1 :].strip()


def _slices(run: Predictions, limit: Limit, column: str, label: str) -> Mapping[str, Slice | SplitMetrics]:
    """Return the slice or the target with this label, or else all of them."""
    if not (column.casefold() == run.task.target_noun and (found := _by_target(run, limit))):
        if limit.metric == "alerts" and feature_named(run, column) != "class":  # unlabelled rows raise alerts too
            run = replace(run, splits=run.splits | {limit.split: scored_rows(run, limit.split)})
        parts = [find_slice(run, limit.split, column, label)] if label else slices_by(run, limit.split, column)
        return {part.label: part for part in parts}
    if not label:
        return found
    matches = [label] if label in found else [name for name in found if name.casefold() == label.casefold()]
    if len(matches) != 1:
        message = f"No {run.rows_named(limit.split)} have the {column} {label[:60]!r}."
        raise MissingError(message, f"Choose from {some(found, 20)}.")
    return {matches[0]: found[matches[0]]}


def _by_target(run: Predictions, limit: Limit) -> dict[str, SplitMetrics]:
    """Give each class against the rest, each label or each target. Other metrics of a class are those of its rows."""
    metrics = metrics_by_split(run)[limit.split]
    if isinstance(metrics, RegressionMetrics | MultilabelMetrics):
        own = metrics.per_label if isinstance(metrics, MultilabelMetrics) else map(metrics.target, range(run.n_classes))
        return {
            name: replace(target, clusters=metrics.clusters.take(rows))
            for name, target, rows in zip(run.class_names, own, metrics.labelled.T, strict=True)
        }
    if limit.metric not in (*COUNTED_METRICS, *CURVE_METRICS) or run.scores.needs_threshold:
        return {}
    return {run.class_names[c]: _against_rest(metrics, c, limit.metric) for c in np.unique(metrics.labels).tolist()}


def _against_rest(metrics: SplitMetrics, c: int, metric: str) -> Metrics:
    if metric in CURVE_METRICS and metrics.scores.ranks:
        ranking = metrics.scores.ranking
        scores = Scores((ranking[c] if c in ranking else -ranking[1])[:, None], "scores", 2)
    else:
        scores = Scores((metrics.scores.predicted == c)[:, None].astype(np.float32), "classes", 2)
    return Metrics(scores, (metrics.labels == c).astype(np.int64), clusters=metrics.clusters)


def _measured(run: Predictions, limit: Limit, part: Slice | SplitMetrics) -> Measured:
    if not isinstance(part, Slice):
        metrics = part
    else:
        metrics = part.metrics_for(limit.metric) if METRICS.knows(limit.metric) else part.whole.take(part.positions)
    if limit.metric == "n":
        return Measured(metrics.n)
    if limit.metric == "alerts":
        if run.scores.needs_threshold:
            return Measured(math.nan, "there is no threshold")
        return Measured(int(metrics.scores.predicted.sum()) if limit.where else alerts_on(run, limit.split).n_alerts)
    if limit.metric in ("log_loss", "ece") and not limit.bound:
        value = getattr(reliability(cast(Metrics, metrics)), limit.metric)
        return Measured(value, "the scores are no probabilities" if math.isnan(value) else "")
    # The metrics of one label are those of two classes.
    metric = {"label_accuracy": "accuracy", "micro_f1": "f1"}.get(limit.metric) if metrics.task.has_classes else None
    if math.isnan(value := metrics.value(metric := metric or limit.metric)):
        return Measured(value, metrics.why_undefined(metric))
    if limit.bound is None:
        return Measured(value)
    ends = part.interval_of(metric) if isinstance(part, Slice) else interval(metrics, metric)
    return Measured(getattr(ends, limit.bound), ends.method.removeprefix("none: ") if math.isnan(ends.low) else "")


def _check_applies(run: Predictions, limit: Limit) -> None:
    if METRICS.knows(limit.metric):
        check_applies(run, limit.metric)
    elif limit.metric != "n" and not (run.task.has_classes and (limit.metric != "alerts" or run.n_classes == 2)):
        needs = "two classes" if limit.metric == "alerts" else "classes"
        raise MismatchError(f"{limit.metric} does not apply to this run, since it needs {needs}.", "Leave it out.")


def _standing(limit: Limit, measured: Measured) -> float:
    """The lowest is the worst, and undefined is worse than any value."""
    if math.isnan(measured.value):
        return -math.inf
    return measured.value if limit.side == "min" else -measured.value


def _misses(limit: Limit) -> str:
    return f"{'does not reach' if limit.side == 'min' else 'is not within'} {limit.value:.12g}"


def _shown(limit: Limit, measured: Measured) -> str:
    """Write a value with enough digits to show which side of the limit it is on."""
    value = measured.value
    if math.isnan(value):
        return f"undefined ({measured.why_undefined})"
    if limit.metric in ("n", "alerts") or math.isinf(value):
        return f"{value:,.0f}"
    shown = METRICS[limit.metric].shown if METRICS.knows(limit.metric) else amount
    texts = (shown(value, digits) for digits in range(4, 17))
    is_met = limit.is_met_by(value)
    return next((text for text in texts if limit.is_met_by(float(text.replace(",", ""))) == is_met), repr(value))
