"""Any metric in groups of rows: by a column of the user's, or by what the graph says of each row."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bridge.analysis.features import (
    feature_bins,
    features,
    follows_headline,
    nameable_features,
    own_columns,
    value_bins,
    waits_for_threshold,
)
from bridge.analysis.intervals import Interval, interval, item_interval
from bridge.analysis.pairing import rows_in
from bridge.core import AmbiguousError, MissingError, Predictions, some
from bridge.core.questions import TOLERANCE
from bridge.io.aliases import key
from bridge.metrics.base import SplitMetrics
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.links import Contests, LinkMetrics, is_by_rank

_SYNONYMS = {"homophily": "local homophily", "distance": "distance to train", "label": "class", "trueclass": "class"}


@dataclass(frozen=True, eq=False)
class Slice:
    """Some rows of a split. Each number is computed when it is first read, and is NaN where it is undefined."""

    feature: str
    label: str
    split: str
    rows: np.ndarray = field(repr=False)  # of the run
    positions: np.ndarray = field(repr=False)  # of the same rows in the split
    whole: SplitMetrics = field(repr=False)  # of the split
    metric: str  # of `value` and `interval`

    @property
    def n(self) -> int:
        return len(self.positions)

    @property
    def has_counts(self) -> bool:
        """Whether it means something to say how many of its positives were found."""
        return self.whole.is_binary and not (self.whole.task.is_links or self.whole.scores.needs_threshold)

    @property
    def n_positives(self) -> int:
        return int(self.whole.labels[self.positions].sum())

    @property
    def n_found(self) -> int:
        return int((self.whole.labels[self.positions] * self.whole.scores.predicted[self.positions]).sum())

    @cached_property
    def value(self) -> float:
        return self.value_of(self.metric)

    @cached_property
    def interval(self) -> Interval:
        return self.interval_of(self.metric)

    def value_of(self, metric: str) -> float:
        whole = self.whole
        if metric == whole.task.item_metric:
            return whole.item_mean(self.positions)
        if isinstance(whole, LinkMetrics) and is_by_rank(metric):
            return self._contests.mean_credit(metric)
        return self.metrics_for(metric).value(metric)

    def interval_of(self, metric: str) -> Interval:
        if metric == self.whole.task.item_metric:
            return item_interval(self.whole, self.positions)
        return interval(self.metrics_for(metric), metric)

    def positions_for(self, metric: str) -> np.ndarray:
        """A true pair keeps its rivals from the whole split, so that its rank means the same in every slice."""
        whole = self.whole
        if isinstance(whole, LinkMetrics) and (is_by_rank(metric) or whole.is_mean_over_groups(metric)):
            return self._with_rivals
        return self.positions

    def metrics_for(self, metric: str) -> SplitMetrics:
        """The rows that a metric is computed on, with the groups and periods that its interval draws."""
        return self._own_metrics if self.positions_for(metric) is self.positions else self._rank_metrics

    @cached_property
    def _own_metrics(self) -> SplitMetrics:
        return self._taken(self.positions)

    @cached_property
    def _rank_metrics(self) -> SplitMetrics:
        return self._taken(self._with_rivals)

    def _taken(self, positions: np.ndarray) -> SplitMetrics:
        metrics, clusters = self.whole.take(positions), self.whole.clusters
        if not clusters.units:
            return metrics
        times = clusters.times if clusters.draws_periods(self.positions) else None
        return replace(metrics, clusters=replace(clusters, times=times).take(positions))

    @cached_property
    def _contests(self) -> Contests:
        """Read the ranks that the split has already, since shared negatives would be sorted again for each slice."""
        assert isinstance(self.whole, LinkMetrics)
        return self.whole.contests.among(self.positions)

    @cached_property
    def _with_rivals(self) -> np.ndarray:
        ends, firsts = np.unique(self._contests.end, return_index=True)
        sizes = self._contests.n_rivals[firsts]
        rivals = self._contests.negatives[np.repeat(ends - sizes.cumsum(), sizes) + np.arange(sizes.sum())]
        return np.sort(np.r_[self.positions[self.whole.labels[self.positions] == 1], rivals])


def slice_metrics(run: Predictions, split: str) -> SplitMetrics:
    """Return the metrics whose item metric judges single rows. For recommendations, that is Hits@10 of true pairs."""
    metrics = metrics_by_split(run)[split]
    return metrics.by_hits if isinstance(metrics, LinkMetrics) and run.task.is_recommendation else metrics


def slice_metric(run: Predictions, feature: str = "") -> str:
    """Name what `slices` are judged by. Within one class, or one level of confidence, only mistakes can be counted."""
    if follows_headline(run) and feature not in ("class", "confidence"):
        return run.headline_metric
    return slice_metrics(run, run.main_split).task.item_metric


def slices(run: Predictions, split: str, feature: str, *, by_headline: bool = False) -> list[Slice]:
    """Divide a split by one of `features(run)`. Each row that is judged is in exactly one slice, and none is empty."""
    rows, metric = rows_in(run, split), run.headline_metric if by_headline else slice_metric(run, feature)
    is_by_item = not (by_headline or follows_headline(run)) or metric != run.headline_metric
    whole = slice_metrics(run, split) if is_by_item else metrics_by_split(run)[split]
    judged = np.flatnonzero(whole.item_weights)
    bins = feature_bins(run, rows[judged], feature, by_class=is_by_item)
    parts = [(label, judged[group]) for label, group in bins.groups()]
    return [Slice(feature, label, split, rows[part], part, whole, metric) for label, part in parts]


def slices_by(run: Predictions, split: str, typed: str) -> list[Slice]:
    """Give each value of a column a slice of its own, judged by the headline. Statistics keep their bins."""
    rows, feature, whole = rows_in(run, split), feature_named(run, typed), metrics_by_split(run)[split]
    parts = value_bins(run, rows, feature).groups()
    return [Slice(feature, label, split, rows[part], part, whole, run.headline_metric) for label, part in parts]


def feature_named(run: Predictions, typed: str) -> str:
    """Find a column or a statistic whatever its case, and with spaces, dashes or underscores."""
    names = nameable_features(run)
    if typed in names:
        return typed
    wanted = _spelling(typed)
    found = [name for name in names if wanted and _spelling(name) == wanted]
    found = found or [name for name in names if _spelling(name.removesuffix(" (column)")) == wanted]
    found = found or [name for name in names if name == _SYNONYMS.get(wanted)]
    if len(found) > 1:
        raise AmbiguousError(f"{typed[:60]!r} could mean any of {some(found)}.", "Write it exactly.")
    if not found:
        hint = f"Choose from {some(names, 20)}." if names else "Add the column to the file."
        if run.edges is None and any(word in wanted for word in ("degree", "homophily", "distance", "neighbo")):
            hint = f"That needs the graph: choose the dataset, or save the edges. {hint}"
        raise MissingError(f"{run.origin.name} cannot be sliced by {typed[:60]!r}.", hint)
    return found[0]


def _spelling(name: str) -> str:
    return key(name).replace("_", "").replace("neighbor", "neighbour")


def find_slice(run: Predictions, split: str, typed: str, value: str) -> Slice:
    """Find one of `slices_by` by its label. A number may be spelled otherwise, as 3.0 for 3, and text in any case."""
    parts, wanted = slices_by(run, split, typed), value.strip()
    for form in (str, _as_value):
        if len(found := [part for part in parts if form(part.label) == form(wanted)]) == 1:
            return found[0]
    feature, labels = parts[0].feature, [part.label for part in parts]
    if (column := own_columns(run).get(feature)) is not None:  # a value may lie within a range
        values, like = column[run.splits[split]], _as_value(wanted)
        is_numeric = values.dtype.kind in "iuf"
        if len(own := np.flatnonzero(values == (like if is_numeric else wanted))):
            return replace(parts[0], label=wanted, rows=run.splits[split][own], positions=own)
    raise MissingError(
        f"No {run.rows_named(split)} have {feature} {wanted[:60]!r}.", f"Choose from {some(labels, 20)}."
    )


def _as_value(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return " ".join(text.casefold().split())


def slice_range(run: Predictions, part: Slice, metric: str) -> tuple[float, float]:
    """As `metric_range`, on a slice."""
    if run.lacks_range:
        return math.nan, math.nan
    candidates = run.candidate_runs if run.is_unsettled else ()
    parts = [replace(part, whole=metrics_by_split(candidate)[part.split]) for candidate in candidates] or [part]
    values = [own.value_of(metric) for own in parts]
    return float(np.min(values)), float(np.max(values))


def slice_value(run: Predictions, part: Slice, metric: str) -> float:
    """As `metric_value`, on a slice."""
    value = part.value_of(metric)
    ends = slice_range(run, part, metric) if run.is_unsettled else ()
    return value if all(abs(end - value) <= TOLERANCE + 1e-9 for end in ends) else math.nan


def locked(run: Predictions) -> list[str]:
    """Say what would unlock each analysis that does not apply to this run."""
    if waits_for_threshold(run):
        if run.task.kind == "multilabel":
            return ["Save logits or probabilities, so that labels are predicted."]
        return ["Choose a threshold first, under How sure."]
    of_nodes, of_classes = run.task.noun == "node", run.task.has_classes
    by_graph = "degree and local homophily" if of_classes else "degree"
    lines = {
        f"Choose the dataset, or save the edges, to slice by {by_graph} and to see neighbourhoods.": (
            of_nodes and run.edges is None
        ),
        "Choose the dataset, or save the edges, to slice by common neighbours and degree, and to see neighbourhoods.": (
            run.ids.ndim == 2 and run.edges is None
        ),
        "Mark the train nodes of a graph to slice by the distance to them.": (
            of_nodes and "distance to train" not in features(run)
        ),
        "Save logits or probabilities, not classes, for curves, confidence and calibration.": (
            run.scores.kind == "classes"
        ),
        "Add a val split to fit a temperature or a threshold.": (
            of_classes and run.scores.ranks and "val" not in run.splits
        ),
        "Save embeddings with the scores to see them on the map.": run.embeddings is None and run.task.level != "edge",
        "Add columns of your own, such as a year or a region, to slice by them.": not run.columns,
    }
    return [line for line, applies in lines.items() if applies]
