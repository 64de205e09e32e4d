"""Several yes-or-no labels for each row. Each label is scored on the rows where it is known."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bridge.core import Task
from bridge.core.task import TASKS
from bridge.metrics.base import MIN_CLASS_ROWS, SplitMetrics
from bridge.metrics.classification import Metrics
from bridge.metrics.confusion import COUNTED_METRICS, Confusion, ratio
from bridge.metrics.ranking import CURVE_METRICS, Macro, Ranked, macro
from bridge.metrics.table import METRICS


@dataclass(frozen=True, eq=False)
class MultilabelMetrics(SplitMetrics):
    """`labels` is (n, k), of 0, 1 and NaN."""

    task: Task = TASKS["multilabel"]

    @cached_property
    def predicted(self) -> np.ndarray:
        """(n, k) booleans: a logit above 0, or a probability above 0.5. None is set by other scores."""
        if self.scores.needs_threshold:
            return np.zeros(self.labels.shape, dtype=bool)
        return self.scores.values > (0 if self.scores.kind == "logits" else 0.5)

    @cached_property
    def per_label(self) -> list[Metrics]:
        return [
            Metrics(
                replace(self.scores, values=self.scores.values[rows, j, None], n_classes=2),
                self.labels[rows, j].astype(np.int64),
            )
            for j, rows in enumerate(self.labelled.T)
        ]

    @cached_property
    def ranked(self) -> dict[int, Ranked]:
        return {j: label.ranked[1] for j, label in enumerate(self.per_label) if label.ranked}

    @cached_property
    def pooled(self) -> Confusion:
        """The counts of all labels together."""
        counts = np.sum([label.confusion.counts for label in self.per_label], axis=0)
        return Confusion(counts, counts.sum(axis=1))

    def by_label(self, metric: str) -> Iterable[float]:
        return (label.value(metric) for label in self.per_label)

    def macro_average(self, metric: str) -> Macro:
        """ROC AUC and average precision cover the labels that have them.

        Precision, recall and F1 cover every label that is known of some row, with 0 for a ratio over no rows, as in
        scikit-learn.
        """
        if metric in COUNTED_METRICS and not self.scores.needs_threshold:
            return macro(np.nan_to_num(label.value(metric)) for label in self.per_label if label.n)
        return macro(self.by_label(metric))

    def value(self, metric: str) -> float:
        if "classification" in METRICS[metric].tasks:
            return self.macro_average(metric).value
        return np.nan if self.scores.needs_threshold else super().value(metric)

    def why_undefined(self, metric: str) -> str:
        if not self.labelled.any():
            return "nothing is labelled"
        if metric in CURVE_METRICS and self.scores.ranks:
            return "no label has both positives and negatives"
        if self.scores.needs_threshold:
            return "the scores are neither logits nor probabilities"
        return self.per_label[int(self.labelled.any(axis=0).argmax())].why_undefined(metric)

    def too_few(self, metric: str) -> str | None:
        if np.median(np.minimum((self.labels == 1).sum(axis=0), (self.labels == 0).sum(axis=0))) < MIN_CLASS_ROWS:
            return f"fewer than {MIN_CLASS_ROWS} positives or negatives for most labels"
        return None

    @cached_property
    def item_values(self) -> np.ndarray:
        if self.scores.needs_threshold:
            return np.full(self.n, np.nan)
        return ratio((self.predicted == self.labels).sum(axis=1), self.item_weights)
