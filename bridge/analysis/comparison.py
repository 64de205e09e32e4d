"""Whether one model is really better than another on the same items, and where they differ."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bridge.analysis.features import features
from bridge.analysis.paired_tests import item_test, paired_test
from bridge.analysis.pairing import paired_positions
from bridge.analysis.series import headline_metric
from bridge.analysis.shared_rows import LeftOut, on_shared_rows
from bridge.analysis.significance import LEVEL, holm
from bridge.analysis.slices import Slice, slice_metrics, slices, slices_by
from bridge.core import AmbiguousError, MissingError, Predictions
from bridge.core.ids import positions
from bridge.metrics.base import SplitMetrics
from bridge.metrics.by_split import check_applies, metrics_by_split
from bridge.metrics.table import METRICS, amount

OF_THE_ANSWER = ("confidence", "true value", "predicted value")  # such a slice favours one side by its making


@dataclass(frozen=True)
class Difference:
    """One metric of both models, with a two-sided paired test. `p` is NaN where no test is possible."""

    a: float
    b: float
    p: float
    method: str
    metric: str = "accuracy"
    noun: str = "node"

    @property
    def difference(self) -> float:
        return self.b - self.a

    @property
    def significant(self) -> bool:
        return self.p < LEVEL

    @property
    def is_worse(self) -> bool:
        """Whether b is significantly worse than a."""
        return self.significant and METRICS[self.metric].oriented(self.difference) < 0

    @property
    def sentence(self) -> str:
        """Say how b does against a: in hundredths for a share, and otherwise in the metric's own unit.

        >>> Difference(0.811, 0.815, 0.61, "exact McNemar").sentence
        '+0.4 points; could be chance (p = 0.61)'
        >>> Difference(2.0, 1.5, 0.003, "paired t", "rmse").sentence
        '0.5000 lower, which is better; unlikely to be chance (p = 0.003)'
        """
        if math.isnan(self.difference):
            return "undefined for at least one of the runs"
        if math.isnan(self.p):
            why = f" ({self.method.removeprefix('no test: ')})" if self.method.startswith("no test: ") else ""
            return f"{self._size}; these {self.noun}s allow no test{why}"
        return f"{self._size}; {'unlikely to be' if self.significant else 'could be'} chance ({p_text(self.p)})"

    @property
    def _size(self) -> str:
        metric, points = METRICS[self.metric], 100 * self.difference
        if math.isclose(self.a, self.b, rel_tol=1e-11):
            return "no difference"
        if metric.is_fraction:
            return f"{points:+.1f} points" if abs(points) >= 0.05 else f"{points:+.1g} points"
        verdict = "better" if metric.oriented(self.difference) > 0 else "worse"
        return f"{amount(abs(self.difference))} {'higher' if points > 0 else 'lower'}, which is {verdict}"


@dataclass(frozen=True, kw_only=True)
class SliceDifference(Difference):
    """`p` is after Holm's correction, over the slices that were tested together."""

    in_a: Slice
    in_b: Slice

    @property
    def feature(self) -> str:
        return self.in_a.feature

    @property
    def label(self) -> str:
        return self.in_a.label

    @property
    def rows(self) -> np.ndarray:
        """Of run a."""
        return self.in_a.rows

    @property
    def n(self) -> int:
        return self.in_a.n


@dataclass(frozen=True, eq=False)
class Comparison:
    """Run b against run a. Rows are those of run a; `rows_in_b` finds the same items in run b."""

    a: Predictions = field(repr=False)  # both have one headline, and only their shared rows in the split
    b: Predictions = field(repr=False)
    split: str
    in_b: np.ndarray = field(repr=False)  # where each of a's rows in the split stands among b's
    left_out: list[LeftOut]
    _slice_tests: dict[tuple[str, str, str, int], SliceDifference] = field(default_factory=dict, repr=False)

    @property
    def metric(self) -> str:
        return self.a.headline_metric

    @property
    def n(self) -> int:
        return len(self.in_b)

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """For each main metric, the headline first."""
        return {name: self._tested(name) for name in dict.fromkeys([self.metric, *self.a.task.metrics])}

    def difference(self, metric: str) -> Difference:
        return self.differences.get(metric) or self._tested(metric)

    def _tested(self, metric: str) -> Difference:
        check_applies(self.a, metric)
        a, b = self._metrics
        p, method = paired_test(a, b, self.in_b, metric)
        return Difference(a.value(metric), b.value(metric), p, method, metric, self.a.task.noun)

    @property
    def _metrics(self) -> tuple[SplitMetrics, SplitMetrics]:
        return metrics_by_split(self.a)[self.split], metrics_by_split(self.b)[self.split]

    @cached_property
    def in_a(self) -> np.ndarray:
        return np.argsort(self.in_b)

    @cached_property
    def errors(self) -> tuple[np.ndarray, np.ndarray]:
        """How wrong each run is on each of a's rows in the split. A recommendation is judged by its hits."""
        a, b = (slice_metrics(run, self.split) for run in (self.a, self.b))
        is_judged = a.item_weights > 0
        return a.item_errors * is_judged, b.item_errors[self.in_b] * is_judged

    @property
    def has_outcomes(self) -> bool:
        """Without a threshold, a score on a scale of its own is neither right nor wrong."""
        return self.a.task.is_recommendation or not (self.a.scores.needs_threshold or self.b.scores.needs_threshold)

    @property
    def fixed(self) -> np.ndarray:
        """The rows on which b errs less than a; for classes, a is wrong and b is right."""
        return self.a.splits[self.split][self.errors[1] < self.errors[0]]

    @property
    def broken(self) -> np.ndarray:
        return self.a.splits[self.split][self.errors[1] > self.errors[0]]

    @property
    def both_wrong(self) -> np.ndarray:
        """And equally so."""
        return self.a.splits[self.split][(self.errors[1] == self.errors[0]) & (self.errors[0] > 0)]

    @property
    def outcomes(self) -> dict[str, np.ndarray]:
        """Group the rows by what run b changed."""
        if not self.a.task.has_classes:
            return {"better": self.fixed, "worse": self.broken}
        return {"fixed": self.fixed, "broken": self.broken, "both_wrong": self.both_wrong}

    def on_slice(self, part: Slice) -> SliceDifference:
        """Test one of run a's slices in its metric, with no correction."""
        if (key := (part.feature, part.label, part.metric, part.n)) not in self._slice_tests:
            self._slice_tests[key] = _slice_test(self, part)
        return self._slice_tests[key]

    def rows_in_b(self, rows: np.ndarray) -> np.ndarray:
        return self.b.splits[self.split][self.in_b[positions(rows, self.a.splits[self.split])]]


def compare(a: Predictions, b: Predictions, split: str, *, names: tuple[str, str] | None = None) -> Comparison:
    """Pair two settled runs on the ids that they share. `names` are theirs in what is said of the other rows."""
    for run in (a, b):
        if run.is_unsettled:
            message = f"{run.origin.name} is unsettled, so it has no one result to count."
            raise AmbiguousError(message, "Answer its question first.")
    name_a, name_b = names or (a.origin.name, b.origin.name)
    shared = on_shared_rows({name_a: a, name_b if name_b != name_a else f"{name_b} (B)": b}, split)
    check_applies(a, metric := headline_metric([a, b]))
    a, b = (run if run.headline_metric == metric else run.with_origin(metric=metric) for run in shared.runs.values())
    return Comparison(a, b, split, paired_positions(a, b, split, same_train=False), shared.left_out)


def slice_differences(comparison: Comparison, feature: str) -> list[SliceDifference]:
    """Compare the runs in each of run a's `slices`, in the metric that judges those."""
    return _corrected(comparison.on_slice(part) for part in slices(comparison.a, comparison.split, feature))


def compare_slices(comparison: Comparison, by: Sequence[str]) -> list[SliceDifference]:
    """Compare the runs for each value of the columns or statistics that the user named, which either run may have."""
    return _corrected(map(comparison.on_slice, _asked_slices(comparison, by)))


def searched_slices(comparison: Comparison, by: Sequence[str] = ()) -> list[SliceDifference]:
    """Test the slices by these names, or with none by every feature that is fair to both runs.

    Two classes only trade off through the threshold, so they are no slices. Where positives are rare, recall is tested
    too: a slice can be as well ranked as before, and raise no alert.
    """
    a, b = comparison.a, comparison.b
    if by:
        parts = _asked_slices(comparison, by)
    else:
        unfair = (*OF_THE_ANSWER, "class") if a.n_classes == 2 else OF_THE_ANSWER
        names = [name for name in features(a) if name not in unfair]
        is_ranked = a.task.is_links and not a.task.is_recommendation
        parts = [part for name in names for part in slices(a, comparison.split, name, by_headline=is_ranked)]
    if not (a.task.has_classes and a.n_classes == 2):  # a slice may be too small for RMSE, and not for each row's error
        parts = [
            replace(part, metric=a.task.item_metric) if math.isnan(comparison.on_slice(part).p) else part
            for part in parts
        ]
    cut_a, cut_b = (run.origin.threshold_rule or run.scores.threshold for run in (a, b))
    if a.has_rare_positives and comparison.has_outcomes and cut_a == cut_b:
        parts += [replace(part, metric="recall") for part in parts if part.metric not in ("recall", "accuracy")]
    return _corrected(map(comparison.on_slice, parts))


def worse_slices(comparison: Comparison, by: Sequence[str] = ()) -> list[SliceDifference]:
    """Return those of `searched_slices` in which b is significantly worse, each once, and the surest first."""
    return _each_once(part for part in searched_slices(comparison, by) if part.is_worse)


def differing_slices(comparison: Comparison) -> list[SliceDifference]:
    """The same, for a difference either way. Those that go against the better run come first."""
    overall = comparison.differences[comparison.metric]
    is_b_behind = METRICS[overall.metric].oriented(overall.difference) < 0
    found = _each_once(part for part in searched_slices(comparison) if part.significant)
    return sorted(found, key=lambda part: part.is_worse == is_b_behind)


def _each_once(parts: Iterable[SliceDifference]) -> list[SliceDifference]:
    """Keep each slice in the first metric that it is listed with."""
    first = {(part.feature, part.label): part for part in reversed(list(parts))}
    return sorted(first.values(), key=lambda part: part.p)


def _asked_slices(comparison: Comparison, by: Sequence[str]) -> list[Slice]:
    by_name = {parts[0].feature: parts for typed in by for parts in [_slices_of_either(comparison, typed)]}
    return [part for parts in by_name.values() for part in parts]


def _slices_of_either(comparison: Comparison, typed: str) -> list[Slice]:
    a, split = comparison.a, comparison.split
    try:
        return slices_by(a, split, typed)
    except MissingError:
        with suppress(MissingError):
            of_b = slices_by(comparison.b, split, typed)
            return [_moved(part, a, metrics_by_split(a)[split], comparison.in_a) for part in of_b]
        raise


def _moved(part: Slice, run: Predictions, whole: SplitMetrics, places: np.ndarray) -> Slice:
    """Find the same slice in the other run."""
    moved = places[part.positions]
    return replace(part, rows=run.splits[part.split][moved], positions=moved, whole=whole)


def _slice_test(comparison: Comparison, in_a: Slice) -> SliceDifference:
    a, b, split, metric = comparison.a, comparison.b, comparison.split, in_a.metric
    is_by_hits = in_a.whole is not metrics_by_split(a)[split]
    in_b = _moved(in_a, b, slice_metrics(b, split) if is_by_hits else metrics_by_split(b)[split], comparison.in_b)
    if math.isnan(in_b.value - in_a.value):
        p, method = math.nan, "no test: the value is undefined"
    elif metric == in_a.whole.task.item_metric:
        changes = in_b.whole.item_values[in_b.positions] - in_a.whole.item_values[in_a.positions]
        p, method = item_test(in_a.whole, -METRICS[metric].oriented(changes), in_a.positions)
    else:
        places = positions(comparison.in_b[in_a.positions_for(metric)], in_b.positions_for(metric))
        p, method = paired_test(in_a.metrics_for(metric), in_b.metrics_for(metric), places, metric)
    return SliceDifference(in_a.value, in_b.value, p, method, metric, a.task.noun, in_a=in_a, in_b=in_b)


def _corrected(differences: Iterable[SliceDifference]) -> list[SliceDifference]:
    found = list(differences)
    p_values = np.array([part.p for part in found])
    is_tested = ~np.isnan(p_values)
    p_values[is_tested] = holm(p_values[is_tested])
    return [replace(part, p=p) for part, p in zip(found, p_values.tolist(), strict=True)]


def p_text(p: float) -> str:
    """Write a p-value, with a third decimal where two would hide which side of 0.05 it is on.

    >>> p_text(0.6123), p_text(0.0496), p_text(0.004), p_text(1e-9)
    ('p = 0.61', 'p = 0.049', 'p = 0.004', 'p < 0.001')
    """
    if p < 0.001:
        return "p < 0.001"
    if p < 0.055:
        return f"p = {min(p, LEVEL - 0.001) if p < LEVEL else p:.3f}"
    return f"p = {p:.2f}"
