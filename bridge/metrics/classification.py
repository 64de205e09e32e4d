"""Every classification metric of one set of nodes. The pages, the commands and evaluate_metrics all read this."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bridge.core import Task
from bridge.core.task import TASKS
from bridge.core.threads import in_threads
from bridge.metrics.base import MIN_CLASS_ROWS, SplitMetrics
from bridge.metrics.confusion import Confusion
from bridge.metrics.ranking import CURVE_METRICS, Ranked, macro, rank_classes
from bridge.metrics.table import METRICS


@dataclass(frozen=True, eq=False)
class Metrics(SplitMetrics):
    """`labels` is (n,) classes."""

    task: Task = TASKS["classification"]

    def at(self, threshold: float | None) -> "Metrics":
        scores = self.scores.at(threshold)
        return self if scores is self.scores else replace(self, scores=scores)

    @cached_property
    def right(self) -> np.ndarray:
        return self.scores.predicted == self.labels

    @cached_property
    def confusion(self) -> Confusion:
        if self.scores.needs_threshold:
            return Confusion(np.full((2, 2), np.nan), np.bincount(self.labels, minlength=2))
        return Confusion.of(self.labels, self.scores.predicted, n_classes=self.scores.n_classes)

    @cached_property
    def ranked(self) -> dict[int, Ranked]:
        return rank_classes(self.scores, self.labels)

    @property
    def accuracy(self) -> float:
        return float(self.right.mean()) if self.n and not self.scores.needs_threshold else np.nan

    @property
    def roc_auc(self) -> float:
        return macro(in_threads(lambda ranked: ranked.auc, self.ranked.values(), self.n)).value

    @property
    def average_precision(self) -> float:
        return macro(ranked.average_precision for ranked in self.ranked.values()).value

    @cached_property
    def losses(self) -> np.ndarray:
        """Each row's cross-entropy, in nats."""
        return -self.scores.log_probabilities[np.arange(self.n), self.labels]

    @property
    def log_loss(self) -> float:
        return float(self.losses.mean()) if self.n and self.scores.has_probabilities else np.nan

    def baseline(self, metric: str) -> float:
        return self.confusion.majority_accuracy if metric == "accuracy" else super().baseline(metric)

    def why_undefined(self, metric: str) -> str:
        if not self.n:
            return "nothing is labelled"
        if self.scores.needs_threshold and metric not in CURVE_METRICS:
            return "the scores are on a scale of their own, and have no threshold"
        return METRICS[metric].why_undefined or (
            "only one class is present" if self.scores.ranks else "hard predictions have no scores to rank"
        )

    def too_few(self, metric: str) -> str | None:
        if metric == "accuracy":
            return None
        sizes = np.bincount(self.labels)
        sizes = sizes[sizes > 0]
        typical, where = (sizes.min(), "a class") if len(sizes) == 2 else (np.median(sizes), "most classes")
        return f"fewer than {MIN_CLASS_ROWS} rows in {where}" if typical < MIN_CLASS_ROWS else None

    @cached_property
    def item_values(self) -> np.ndarray:
        return np.full(self.n, np.nan) if self.scores.needs_threshold else self.right.astype(np.float64)
