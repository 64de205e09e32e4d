"""Every classification metric of one set of nodes. The pages, the commands and evaluate_metrics all read this."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bridge.core import UNLABELLED, InputError
from bridge.core.scores import Kind, logit_scores
from bridge.core.task import TaskName
from bridge.core.threads import in_threads
from bridge.core.validation import as_array, check_finite, check_not_signed, class_numbers, selected_rows
from bridge.metrics.base import SplitMetrics
from bridge.metrics.confusion import COUNTED_METRICS, Confusion, UndefinedConfusion
from bridge.metrics.ranking import Ranked, macro, rank_classes

_NO_POSITIVES = {
    "precision": "nothing is predicted to be positive",
    "recall": "there are no positives",
    "f1": "there are no positives, true or predicted",
}


@dataclass(frozen=True, eq=False)
class Metrics(SplitMetrics):
    """`labels` is (n,) classes."""

    family: ClassVar[TaskName] = "classification"
    main: ClassVar[tuple[str, ...]] = ("accuracy", "roc_auc")
    item_metric = "accuracy"

    def at(self, threshold: float | None) -> "Metrics":
        scores = self.scores.at(threshold)
        return self if scores is self.scores else replace(self, scores=scores)

    @cached_property
    def right(self) -> np.ndarray:
        return self.scores.predicted == self.labels

    @cached_property
    def confusion(self) -> Confusion:
        if self.scores.needs_threshold:
            return UndefinedConfusion.of_labels(self.labels)
        return Confusion.of(self.labels, self.scores.predicted, n_classes=self.scores.n_classes)

    @cached_property
    def ranked(self) -> dict[int, Ranked]:
        return rank_classes(self.scores, self.labels)

    @property
    def accuracy(self) -> float:
        return float(self.right.mean()) if self.n and not self.scores.needs_threshold else np.nan

    @property
    def roc_auc(self) -> float:
        return macro(in_threads(lambda one: one.auc, self.ranked.values(), self.n)).value

    @property
    def average_precision(self) -> float:
        return macro(one.average_precision for one in self.ranked.values()).value

    @cached_property
    def losses(self) -> np.ndarray:
        """Each row's cross-entropy, in nats."""
        return -self.scores.log_probabilities[np.arange(self.n), self.labels]

    @property
    def log_loss(self) -> float:
        return float(self.losses.mean()) if self.n and self.scores.has_probabilities else np.nan

    def value(self, metric: str) -> float:
        return self.confusion.overall(metric) if metric in COUNTED_METRICS else super().value(metric)

    def baseline(self, metric: str) -> float:
        return self.confusion.majority_accuracy if metric == "accuracy" else super().baseline(metric)

    def why_undefined(self, metric: str) -> str:
        if not self.n:
            return "nothing is labelled"
        if self.scores.needs_threshold and metric in ("accuracy", *COUNTED_METRICS):
            return "the scores are on a scale of their own, and have no threshold"
        return _NO_POSITIVES.get(metric) or (
            "only one class is present" if self.scores.ranks else "hard predictions have no scores to rank"
        )

    @cached_property
    def item_values(self) -> np.ndarray:
        return np.full(self.n, np.nan) if self.scores.needs_threshold else self.right.astype(np.float64)


def metrics_of_logits(logits: Any, labels: Any, mask: Any, kind: Kind = "logits") -> Metrics:
    scores, labels = replace(logit_scores(as_array(logits)), kind=kind), as_array(labels)
    check_not_signed(labels, "Number two classes 0 and 1: (labels + 1) // 2.")
    labels = class_numbers(labels)
    if len(labels) != len(scores):
        raise InputError(f"There are {len(scores):,} rows of logits but {len(labels):,} labels.", "Pass both whole.")
    rows = selected_rows(as_array(mask), len(labels))
    rows = rows[labels[rows] != UNLABELLED] if (labels == UNLABELLED).any() else rows
    check_finite(scores.values, rows, "The logits")
    if len(rows) < len(labels):
        scores, labels = scores.take(rows), labels[rows]
    if labels.max(initial=0) >= scores.n_classes:
        raise InputError(
            f"The label {labels.max()} is past the last column: the logits cover the classes 0 to "
            f"{scores.n_classes - 1}.",
            "Number the classes from 0, with one column for each.",
        )
    return Metrics(scores, labels)
