"""The rows that a baseline may learn from, and the choice among its settings. No test label gets past here."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from bridge.core import NO_ROWS, Dataset, Predictions, Scores
from bridge.core.progress import report_progress
from bridge.core.validation import labelled_rows
from bridge.metrics.base import SplitMetrics
from bridge.metrics.by_split import metrics_on
from bridge.metrics.clusters import group_codes
from bridge.metrics.regression import target_means
from bridge.metrics.table import METRICS

T = TypeVar("T")
RARE = 0.2  # the share of the smaller of two classes, below which accuracy says little
MIN_TRAIN_ROWS = 5


class Baseline(NamedTuple):
    scores: Scores  # for each row of the run
    description: str


def known_rows(run: Predictions) -> np.ndarray:
    """The labelled rows of train. Where there are none, those of val, or all rows of a run that has no split."""
    for rows in (run.train_nodes, run.splits.get("val", NO_ROWS), run.splits.get("all", NO_ROWS)):
        if len(kept := _outside_test(run, rows)):
            return kept
    return NO_ROWS


def rare_class(run: Predictions) -> int | None:
    """Return the smaller of two classes, if it is rare."""
    if not (run.task.has_classes and run.n_classes == 2):
        return None
    rows = known_rows(run)
    counts = np.bincount(run.labels[rows if len(rows) else run.splits[run.main_split]], minlength=2)
    return int(counts.argmin()) if counts.min() < RARE * counts.sum() else None


def judged_metric(run: Predictions) -> str:
    """The run's headline metric, unless that is accuracy by default and one class is rare."""
    if run.headline_metric == "accuracy" and not run.origin.metric and rare_class(run) is not None:
        return "roc_auc" if run.scores.ranks else "f1"
    return run.headline_metric


def constant_answer(run: Predictions, rows: np.ndarray) -> np.ndarray:
    """Return the (k,) shares of the classes or labels among these rows, or the means of their targets."""
    if run.task.has_classes:
        return np.bincount(run.labels[rows], minlength=run.n_classes) / len(rows)
    return np.nan_to_num(target_means(run.labels[rows]))


def as_scores(run: Predictions, values: np.ndarray) -> Scores:
    return Scores(values, "values" if run.task.kind == "regression" else "probabilities", run.n_classes)


def rescored(metrics: SplitMetrics, scores: Scores) -> SplitMetrics:
    """The metrics of other scores for the same rows, with their groups, periods and known links."""
    return replace(metrics, scores=scores)


@dataclass(frozen=True, eq=False)
class Tuning:
    run: Predictions
    train: np.ndarray
    val: np.ndarray
    tuned_on: str = "val"

    @classmethod
    def of(cls, run: Predictions, dataset: Dataset | None) -> "Tuning | None":
        """None where there are too few train rows. Without val, a fifth of train stands in for it."""
        train = _outside_test(run, run.train_nodes)
        if len(train) < MIN_TRAIN_ROWS:
            return None
        val = np.setdiff1d(_outside_test(run, _val_rows(run, dataset)), train)
        if len(val):
            return cls(run, train, val)
        is_held_out = _last_fifth(run, train)
        return cls(run, train[~is_held_out], train[is_held_out], "a fifth of train")

    @cached_property
    def _val_metrics(self) -> SplitMetrics:
        return metrics_on(self.run, self.val)

    @cached_property
    def metric(self) -> str:
        """A run's headline follows the share of positives in test, so it is worked out here as if val were the last."""
        return judged_metric(replace(self.run, splits={"val": self.val}))

    def best(self, paths: Iterable[tuple[Iterable[tuple[Scores, T]], int]]) -> T:
        """Return the setting whose scores on val are best, and of equals the first.

        Each path tries ever closer fits, and comes with its patience: how many may be worse than its best in a row.
        """
        metric, best = self.metric, None
        for path, patience in paths:
            best_of_path, n_worse = -math.inf, 0
            for scores, setting in path:
                report_progress()
                value = METRICS[metric].oriented(rescored(self._val_metrics, scores).value(metric))
                if best is None or value > best[0]:
                    best = value, setting
                n_worse = 0 if value >= best_of_path else n_worse + 1
                best_of_path = max(best_of_path, value)
                if n_worse == patience:
                    break
        assert best is not None
        return best[1]


def _outside_test(run: Predictions, rows: np.ndarray) -> np.ndarray:
    rows = np.setdiff1d(rows, run.splits.get("test", NO_ROWS))
    return rows[labelled_rows(run.labels[rows])]


def _val_rows(run: Predictions, dataset: Dataset | None) -> np.ndarray:
    """A file may hold only the test rows of a dataset whose split has val too."""
    index = run.origin.scored_split
    if "val" in run.splits or dataset is None or run.level == "edge" or index is None or index >= len(dataset.splits):
        return run.splits.get("val", NO_ROWS)
    parts = dataset.splits[index]
    return parts.get("val", NO_ROWS) if np.array_equal(parts.get("train", NO_ROWS), run.train_nodes) else NO_ROWS


def _last_fifth(run: Predictions, rows: np.ndarray) -> np.ndarray:
    """Mark the latest rows, or else the last in a seeded order that keeps each group together."""
    if run.times is not None:
        keys = run.times[rows]
    else:
        codes = np.arange(len(rows)) if run.groups is None else group_codes(run.groups[rows])
        keys = np.random.default_rng(0).permutation(len(rows))[codes]
    return np.argsort(np.argsort(keys, kind="stable")) >= len(rows) - len(rows) // 5
