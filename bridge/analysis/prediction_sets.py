"""Split conformal prediction: for each row, the classes or the range that holds its label with a promised chance."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.analysis.features import feature_bins, features
from bridge.analysis.intervals import Interval, item_interval
from bridge.core import InputError, MissingError, Predictions, Scores, UnsupportedError
from bridge.core.validation import usable_rows
from bridge.metrics.classification import Metrics
from bridge.metrics.clusters import Clusters, group_codes
from bridge.training.splits import end_of_train

USUAL_COVERAGE = 0.9
_ROUNDING = 1e-6  # within which scores are tied, as 0.2 and 1 - 0.8 are


class Coverage(NamedTuple):
    """What the sets reach on some rows."""

    feature: str  # by which those were chosen; empty for a whole split
    label: str
    n: int
    coverage: float
    interval: Interval
    mean_size: float  # in classes; for numeric targets, the mean width


@dataclass(frozen=True, eq=False)
class PredictionSets:
    """A class is in a row's set if its nonconformity, which is minus its log-probability, is at most its cut.

    For numeric targets, the cut is how far the range reaches on each side.
    """

    run: Predictions
    level: float
    by_class: bool  # each class has a cut of its own, and so a promise of its own
    cuts: np.ndarray  # (n_classes,); infinite where val is too small for any other
    n_calibrated: np.ndarray  # the val rows behind each cut
    n_tied: int  # val rows beyond the needed ones that lie exactly on a cut

    @cached_property
    def members(self) -> np.ndarray:
        """Mark the (n, n_classes) classes in each row's set. A row with no scores has none."""
        return self.run.scores.log_probabilities >= -self.cuts

    @cached_property
    def sizes(self) -> np.ndarray:
        if self.run.task.has_classes:
            return self.members.sum(axis=1)
        return np.full(len(self.run.labels), 2 * self.cuts.mean())

    def covers(self, rows: np.ndarray) -> np.ndarray:
        """A row of several targets is covered if all are."""
        labels = self.run.labels[rows]
        if self.run.task.has_classes:
            return self.members[rows, labels]
        return ~(np.abs(labels - self.run.scores.values[rows]) > self.cuts).any(axis=1)

    def reached(self, split: str) -> Coverage:
        return self._coverage(self._as_accuracy(split), self.run.splits[split], np.arange(len(self.run.splits[split])))

    def reached_by_slice(self, split: str) -> list[Coverage]:
        """By class, and by the degree of a node or of a pair's lesser node."""
        run, rows, found = self.run, self.run.splits[split], []
        metrics = self._as_accuracy(split)
        for feature in (name for name in ("class", "degree", "lower degree") if name in features(run)):
            groups = feature_bins(run, rows, feature).groups()
            for label, positions in groups if len(groups) > 1 else ():
                found.append(self._coverage(metrics, rows, positions)._replace(feature=feature, label=label))
        return found

    def _as_accuracy(self, split: str) -> Metrics:
        """To be covered is to be right, so coverage gets the intervals of accuracy, with its groups and periods."""
        rows = self.run.splits[split]
        scores = Scores(self.covers(rows)[:, None].astype(np.float64), "classes", 2)
        return Metrics(scores, np.ones(len(rows), dtype=np.int64), clusters=Clusters.of(self.run, rows))

    def _coverage(self, metrics: Metrics, rows: np.ndarray, positions: np.ndarray) -> Coverage:
        size = float(self.sizes[rows[positions]].mean())
        return Coverage("", "", len(positions), metrics.item_mean(positions), item_interval(metrics, positions), size)

    def likely_coverage(self, split: str) -> tuple[float, float]:
        """The range of coverage that 95 of 100 draws of val and of this split would give: a beta-binomial's."""
        from scipy.special import betaln

        n_val, n = len(self.run.splits["val"]), len(self.run.splits[split])
        rank, covered = min(needed_rank(n_val, self.level), n_val), np.arange(n + 1)
        logs = betaln(covered + rank, n - covered + n_val + 1 - rank) - betaln(covered + 1, n - covered + 1)
        cumulative = np.exp(logs - logs.max()).cumsum()
        low, high = np.searchsorted(cumulative / cumulative[-1], [0.025, 0.975]) / n
        return float(low), float(high)


def needed_rank(n: int, level: float) -> int:
    """How many of n val rows the sets must cover, so that a new row is covered with this chance.

    >>> needed_rank(9, 0.9), needed_rank(8, 0.9), needed_rank(500, 0.9)
    (9, 9, 451)
    """
    return math.ceil((n + 1) * level - 1e-9)


def fewest_rows(level: float) -> int:
    return math.ceil(level / (1 - level) - 1e-9)


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(
            f"A coverage of {level:g} cannot be promised.", "Choose one such as 0.9.", options=["--coverage"]
        )


def why_no_sets(run: Predictions) -> InputError | None:
    if run.task.kind == "multilabel" or run.task.is_recommendation:
        return UnsupportedError(
            "Prediction sets need one class, or numbers, for each row.", "Read the ranking metrics."
        )
    if run.task.has_classes and not run.scores.has_probabilities:
        return MissingError("Prediction sets need probabilities.", "Save logits or probabilities.")
    if "val" not in run.splits:
        hint = "Give the model's own val split, with its scores."
        return MissingError("Prediction sets are calibrated on a val split.", hint, options=["--splits"])
    if np.isin(run.splits["val"], run.train_nodes).any():
        return UnsupportedError(
            "Val shares rows with train, so sets calibrated on it would be too small.", "Part them."
        )
    return None


def prediction_sets(run: Predictions, level: float = USUAL_COVERAGE, by_class: bool = False) -> PredictionSets:
    """Every class that ties with a cut is kept, so ties can only raise the coverage."""
    check_level(level)
    if refusal := why_no_sets(run):
        raise refusal
    rows, scale = run.splits["val"], np.ones(run.n_classes)
    labels, by_class = run.labels[rows], by_class and run.task.has_classes
    if run.task.has_classes:
        nonconformity = -run.scores.log_probabilities[rows, labels]
    else:  # each target counts in units of its own spread, which no label enters
        spread = np.nanstd(run.scores.values[usable_rows(run.scores.values)], axis=0, dtype=np.float64)
        scale = np.where(spread > 0, spread, 1)
        nonconformity = np.nanmax(np.abs(labels - run.scores.values[rows]) / scale, axis=1)
    pools = [nonconformity[labels == c] for c in range(run.n_classes)] if by_class else [nonconformity]
    cuts, n_tied = np.transpose([_cut(pool, level) for pool in pools])
    sizes = np.broadcast_to([len(pool) for pool in pools], run.n_classes)
    return PredictionSets(run, level, by_class, cuts * scale, sizes, int(n_tied.sum()))


def _cut(nonconformity: np.ndarray, level: float) -> tuple[float, int]:
    if (rank := needed_rank(len(nonconformity), level)) > len(nonconformity):
        return math.inf, 0
    cut = np.partition(nonconformity, rank - 1)[rank - 1]
    cut += _ROUNDING * abs(cut)
    return cut, int((nonconformity <= cut).sum()) - rank


def why_not_exchangeable(run: Predictions) -> str:
    """Say how test differs from val by design, if it does. What holds on val need not hold on test then."""
    if not {"val", "test"} <= run.splits.keys():
        return ""
    val, test = run.splits["val"], run.splits["test"]
    if "split by time" in run.origin.split or end_of_train(run.times, {"train": val, "test": test}) is not None:
        return "test comes later than val"
    if run.groups is not None and not run.task.is_links:
        codes = group_codes(run.groups)
        if codes.max() + 1 < len(codes) and not np.isin(codes[test], codes[val]).any():
            return "test holds other groups than val"
    return ""
