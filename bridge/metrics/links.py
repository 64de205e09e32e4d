"""How high true pairs rank: MRR and Hits@K among negatives, and NDCG, MAP and recall at K within groups."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bridge.core import Scores, Task
from bridge.core.ids import coded
from bridge.core.task import TASKS
from bridge.metrics.base import MIN_UNITS
from bridge.metrics.classification import Metrics
from bridge.metrics.table import GROUP_METRICS, HITS_AT, METRICS
from bridge.metrics.top_k import Standings

RANK_METRICS = ("mrr", *HITS_AT)


def is_by_rank(metric: str) -> bool:
    return metric == "mrr" or METRICS[metric].family == "hits"


@dataclass(frozen=True, eq=False)
class Contests:
    """Each true pair that has negatives to beat, and where it stands among them."""

    positives: np.ndarray  # rows
    negatives: np.ndarray  # rows, by group and then by rising score
    first_tied: np.ndarray  # for each positive, positions in `negatives`
    first_above: np.ndarray
    end: np.ndarray  # of its group
    n_rivals: np.ndarray
    shares_negatives: bool  # the pairs have no groups

    def among(self, rows: np.ndarray) -> "Contests":
        """Keep the true pairs that are among these rows. Each keeps its rivals."""
        places = np.searchsorted(self.positives, rows)
        is_inside = places < len(self.positives)
        places = places[is_inside][self.positives[places[is_inside]] == rows[is_inside]]
        of_positives = ("positives", "first_tied", "first_above", "end", "n_rivals")
        return replace(self, **{name: getattr(self, name)[places] for name in of_positives})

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

    def credits(self, metric: str, weights: np.ndarray | None = None) -> np.ndarray:
        """Return what each true pair adds to a metric that `is_by_rank`.

        As in OGB's evaluator, a tie costs half a place, but a whole one in Hits@K against shared negatives.
        """
        if metric == "mrr":
            return 1 / self.ranks(weights)
        return self.ranks(weights, tie=1 if self.shares_negatives else 0.5) <= METRICS[metric].cutoff

    def mean_credit(self, metric: str) -> float:
        if self.n_rivals.max(initial=0) < max(METRICS[metric].cutoff, 1):
            return np.nan  # with fewer than K negatives, any model would score 1
        return float(self.credits(metric).mean())


@dataclass(frozen=True, eq=False)
class LinkMetrics(Metrics):
    """Class 1 is a true pair. It competes with the negatives of its group, or with all of them, never with other links.

    >>> found = LinkMetrics(Scores(np.array([[9.0], [2.0], [5.0], [2.0]]), "logits", 2), np.array([1, 1, 0, 0]))
    >>> found.contests.ranks().tolist(), found.value("mrr"), found.value("hits_at_1")
    ([1.0, 2.5], 0.7, 0.5)
    """

    task: Task = TASKS["links"]
    groups: np.ndarray | None = None
    known: np.ndarray | None = None  # marks the negatives that are known links, which are no rivals
    row_fields = ("labels", "groups", "known")

    @property
    def top_metrics(self) -> tuple[str, ...]:
        return super().top_metrics if self.groups is None else GROUP_METRICS

    @property
    def rank_metrics(self) -> tuple[str, ...]:
        """The metrics from which known links are left out."""
        return RANK_METRICS if self.groups is None else (*GROUP_METRICS, *RANK_METRICS)

    @property
    def n_known(self) -> int:
        return 0 if self.known is None else int(self.known.sum())

    @cached_property
    def unfiltered(self) -> "LinkMetrics":
        return replace(self, known=None)

    @cached_property
    def _all_tied(self) -> "LinkMetrics":
        """A constant score, which earns what a random order does on average."""
        return replace(self, scores=Scores(np.zeros((self.n, 1)), "logits", 2))

    @cached_property
    def group_numbers(self) -> np.ndarray:
        return np.zeros(self.n, np.int64) if self.groups is None else coded(self.groups)[1]

    @property
    def is_grouped(self) -> bool:
        return bool(self.group_numbers.any())

    def unit_sums(self, values: np.ndarray, positions: np.ndarray | slice = slice(None)) -> np.ndarray:
        groups = self.group_numbers[positions]
        return np.bincount(groups, values)[np.bincount(groups) > 0] if self.is_grouped else values

    @cached_property
    def _keys(self) -> np.ndarray:
        """One whole number orders the rows by group, and within a group by score."""
        places = np.unique(self.scores.ranking.get(1, np.zeros(self.n)), return_inverse=True)[1]
        return self.group_numbers * self.n + places

    @cached_property
    def _negatives(self) -> np.ndarray:
        """The rows of the rivals, in the order of `_keys`."""
        rows = np.flatnonzero(self.labels == 0 if self.known is None else (self.labels == 0) & ~self.known)
        return rows[np.argsort(self._keys[rows], kind="stable")]

    def _places(self, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Find in sorted keys where each row's group starts, its ties start and end, and its group ends."""
        own, floors = self._keys[rows], self.group_numbers[rows] * self.n
        return np.searchsorted(keys, [floors, own, own + 1, floors + self.n])

    @cached_property
    def contests(self) -> Contests:
        rows = np.flatnonzero((self.labels == 1) & self.scores.ranks)
        places = self._places(rows, self._keys[self._negatives])
        has_rivals = places[-1] > places[0]
        start, first_tied, first_above, end = places[:, has_rivals]
        is_shared = self.groups is None
        return Contests(rows[has_rivals], self._negatives, first_tied, first_above, end, end - start, is_shared)

    @cached_property
    def standings(self) -> Standings:
        rows = np.flatnonzero(self.labels == 1)
        true_below, true_tied, true_above = np.diff(self._places(rows, np.sort(self._keys[rows])), axis=0)
        _, false_tied, false_above = np.diff(self._places(rows, self._keys[self._negatives]), axis=0)
        n_true = true_below + true_tied + true_above
        return Standings(rows, true_above + false_above, true_tied + false_tied, true_above, true_tied, n_true)

    def is_mean_over_groups(self, metric: str) -> bool:
        return self.groups is not None and METRICS[metric].family in ("ndcg", "map", "precision", "recall")

    def top_value(self, metric: str) -> float:
        if is_by_rank(metric):
            return self.contests.mean_credit(metric)
        if not self.is_mean_over_groups(metric):
            return super().top_value(metric)
        if not len(self.contests.positives):
            return np.nan  # with nothing to beat, any model would score 1
        return float(self.group_credits(metric).sum() / self.standings.n_groups)

    def group_credits(self, metric: str) -> np.ndarray:
        """Return what each of `standings.rows` adds to its group's value of a metric that `is_mean_over_groups`."""
        return self.standings.credits(METRICS[metric].family, int(METRICS[metric].cutoff))

    def baseline(self, metric: str) -> float:
        return self._all_tied.value(metric) if self.is_mean_over_groups(metric) else super().baseline(metric)

    def why_undefined(self, metric: str) -> str:
        needs_rivals = is_by_rank(metric) or self.is_mean_over_groups(metric)
        if not needs_rivals or not self.ranked:
            return super().why_undefined("roc_auc" if needs_rivals else metric)
        if not len(self.contests.positives):
            return "no group has both a true pair and a negative"
        return f"a true pair has at most {self.contests.n_rivals.max()} negatives to rank against"

    def too_few(self, metric: str) -> str | None:
        if self.is_mean_over_groups(metric):
            return f"fewer than {MIN_UNITS} groups" if self.standings.n_groups < MIN_UNITS else None
        if is_by_rank(metric) or self.is_grouped:
            positives = self.contests.positives if is_by_rank(metric) else np.flatnonzero(self.labels)
            if len(self.unit_sums(positives, positives)) < MIN_UNITS:
                return f"fewer than {MIN_UNITS} {'groups' if self.is_grouped else 'true pairs'}"
        return None if is_by_rank(metric) else super().too_few(metric)

    @cached_property
    def by_hits(self) -> "HitMetrics":
        task = replace(self.task, item_metric="hits_at_10")
        scores = self.scores.at(0)  # ranks need no threshold, but analyses of rows wait for one
        return HitMetrics(scores, self.labels, task, groups=self.groups, known=self.known, clusters=self.clusters)


class HitMetrics(LinkMetrics):
    """The same pairs, where a true pair is right if it is a hit, whatever the threshold, and no other row counts."""

    @cached_property
    def item_values(self) -> np.ndarray:
        return np.bincount(self.contests.positives, self.contests.credits(self.task.item_metric), self.n)

    @cached_property
    def item_weights(self) -> np.ndarray:
        return np.bincount(self.contests.positives, minlength=self.n).astype(np.float64)
