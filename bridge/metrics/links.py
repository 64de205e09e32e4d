"""Hits@K and MRR: how high each true pair ranks among negatives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.core import Task
from bridge.core.task import TASKS
from bridge.metrics.base import MIN_UNITS
from bridge.metrics.classification import Metrics
from bridge.metrics.table import HITS_AT

RANK_METRICS = ("mrr", *HITS_AT)


@dataclass(frozen=True, eq=False)
class Contests:
    """Each true pair that has negatives to beat, and where it stands among them."""

    positives: np.ndarray  # rows
    negatives: np.ndarray  # rows, by group and then by rising score
    first_tied: np.ndarray  # for each positive, positions in `negatives`
    first_above: np.ndarray
    end: np.ndarray  # of its group
    n_rivals: np.ndarray

    def ranks(self, weights: np.ndarray | None = None, *, tie: float = 0.5) -> np.ndarray:
        """Return 1, plus the negatives above, plus `tie` for each that ties.

        `weights` is (resamples, n), and counts each row so often.
        """
        places = (self.end, self.first_above, self.first_tied)
        if weights is not None:
            before = np.pad(weights[:, self.negatives].cumsum(axis=1), ((0, 0), (1, 0)))
            places = (before[:, self.end], before[:, self.first_above], before[:, self.first_tied])
        end, first_above, first_tied = places
        return 1 + end - (1 - tie) * first_above - tie * first_tied


@dataclass(frozen=True, eq=False)
class LinkMetrics(Metrics):
    """Class 1 is a true pair. It competes with the negatives of its group, or with all of them, never with other links.

    >>> from bridge.core.scores import Scores
    >>> found = LinkMetrics(Scores(np.array([[9.0], [2.0], [5.0], [2.0]]), "logits", 2), np.array([1, 1, 0, 0]))
    >>> found.contests.ranks().tolist(), found.value("mrr"), found.value("hits_at_1")
    ([1.0, 2.5], 0.7, 0.5)
    """

    task: Task = TASKS["links"]
    groups: np.ndarray | None = None

    @cached_property
    def group_numbers(self) -> np.ndarray:
        return np.zeros(self.n, np.int64) if self.groups is None else np.unique(self.groups, return_inverse=True)[1]

    @property
    def is_grouped(self) -> bool:
        return bool(self.group_numbers.any())

    def unit_sums(self, values: np.ndarray, positions: np.ndarray | slice = slice(None)) -> np.ndarray:
        groups = self.group_numbers[positions]
        return np.bincount(groups, values)[np.bincount(groups) > 0] if self.is_grouped else values

    @cached_property
    def contests(self) -> Contests:
        # One whole number orders the rows by group, and within a group by score.
        places = np.unique(self.scores.ranking.get(1, np.zeros(self.n)), return_inverse=True)[1]
        floors = self.group_numbers * self.n
        keys, negatives = floors + places, np.flatnonzero(self.labels == 0)
        negatives = negatives[np.argsort(keys[negatives], kind="stable")]
        rivals = keys[negatives]
        start, end = np.searchsorted(rivals, floors), np.searchsorted(rivals, floors + self.n)
        rows = np.flatnonzero((self.labels == 1) & (end > start) & self.scores.ranks)
        first_tied, first_above = np.searchsorted(rivals, keys[rows]), np.searchsorted(rivals, keys[rows], "right")
        return Contests(rows, negatives, first_tied, first_above, end[rows], (end - start)[rows])

    def mean_credit(self, metric: str) -> float:
        if self.contests.n_rivals.max(initial=0) < HITS_AT.get(metric, 1):
            return np.nan  # with fewer than K negatives, any model would score 1
        return float(self.credits(metric).mean())

    def credits(self, metric: str, weights: np.ndarray | None = None) -> np.ndarray:
        """Return what each true pair adds to one of RANK_METRICS.

        As in OGB's evaluator, a tie costs half a place, but a whole one in Hits@K against shared negatives.
        """
        if metric == "mrr":
            return 1 / self.contests.ranks(weights)
        return self.contests.ranks(weights, tie=1 if self.groups is None else 0.5) <= HITS_AT[metric]

    def why_undefined(self, metric: str) -> str:
        if metric not in RANK_METRICS or not self.ranked:
            return super().why_undefined("roc_auc" if metric in RANK_METRICS else metric)
        if not len(self.contests.positives):
            return "no group has both a true pair and a negative"
        return f"a true pair has at most {self.contests.n_rivals.max()} negatives to rank against"

    def too_few(self, metric: str) -> str | None:
        if metric in RANK_METRICS or self.is_grouped:
            positives = self.contests.positives if metric in RANK_METRICS else np.flatnonzero(self.labels)
            if len(self.unit_sums(positives, positives)) < MIN_UNITS:
                return f"fewer than {MIN_UNITS} {'groups' if self.is_grouped else 'true pairs'}"
        return None if metric in RANK_METRICS else super().too_few(metric)
