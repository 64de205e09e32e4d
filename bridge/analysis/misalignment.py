"""Signs that scores and labels do not belong together: swapped or renumbered classes, or rows in another order."""

import math
from collections.abc import Iterator

import numpy as np

from bridge.analysis.collapse import MIN_ROWS, one_class
from bridge.analysis.intervals import interval_of_rows
from bridge.analysis.thresholds import takes_threshold
from bridge.core import Diagnostic, Predictions, some
from bridge.core.splits import on_split
from bridge.io.labels import two_values
from bridge.metrics.by_split import class_metrics
from bridge.metrics.classification import Metrics
from bridge.metrics.confusion import Confusion, ratio

RENUMBERING_GAIN = 0.10
MIN_ROWS_AT_CHANCE = 100
SWAPPED_ERRORS = 3.3  # standard errors below chance, which one model in 2,000 at chance reaches


def _swapped_classes(run: Predictions, metrics: Metrics) -> Iterator[Diagnostic]:
    if metrics.n < MIN_ROWS or not takes_threshold(run):
        return
    standard_error = math.sqrt(ratio(metrics.n + 1, 12 * metrics.confusion.support.prod(dtype=np.float64)))
    train = class_metrics(run).get("train", metrics)
    if metrics.roc_auc < min(0.4, 0.5 - SWAPPED_ERRORS * standard_error) and not train.roc_auc > 0.5:
        yield Diagnostic(
            "misaligned",
            f"ROC AUC{on_split(run.main_split)} is {metrics.roc_auc:.3f}, well below chance, as if the two classes "
            "were swapped.",
            f"Check that the score is that of the class {run.class_names[1]}.",
        )


def _renumbered_classes(run: Predictions, metrics: Metrics) -> Iterator[Diagnostic]:
    """Match predicted to true classes on half of the rows, and warn if the match clearly helps the other half."""
    if metrics.n < MIN_ROWS or takes_threshold(run):
        return
    labels, predicted = metrics.labels, metrics.scores.predicted
    counts = Confusion.of(labels[::2], predicted[::2], n_classes=run.n_classes).counts
    if counts.max(axis=0).sum() - counts.trace() < RENUMBERING_GAIN * counts.sum():
        return  # no match can gain enough, which spares a slow import
    from scipy.optimize import linear_sum_assignment

    _, meant = linear_sum_assignment(counts.T + np.eye(len(counts)) / (2 * len(counts)), maximize=True)
    before, after = metrics.right[1::2], meant[predicted[1::2]] == labels[1::2]
    is_clear = after.sum() - before.sum() > 3 * math.sqrt((after != before).sum())
    if is_clear and after.mean() >= max(before.mean(), metrics.confusion.majority_accuracy) + RENUMBERING_GAIN:
        moves = [f"{run.class_names[c]} as {run.class_names[to]}" for c, to in enumerate(meant) if c != to]
        yield Diagnostic(
            "misaligned",
            f"The predictions fit the {run.main_split} labels far better with the classes renumbered "
            f"(reading {some(moves, 3)}).",
            "Check that the score columns are in the order of the labels' classes.",
        )


def _other_labels_fit(run: Predictions, metrics: Metrics) -> Iterator[Diagnostic]:
    """A table can have a Class beside its real labels. A column that the scores tell perfectly is their own verdict."""
    if run.origin.model or not takes_threshold(run) or metrics.n < MIN_ROWS or not metrics.roc_auc < 0.6:
        return
    if "train" in run.splits and not at_chance(class_metrics(run)["train"]):
        return  # these are the labels that it was trained on
    for name, values in run.columns.items():
        if (labels := two_values(values[run.splits[run.main_split]])) is not None:
            other = Metrics(metrics.scores.take(np.flatnonzero(labels >= 0)), labels[labels >= 0])
            ends = interval_of_rows(other, "roc_auc")
            if (ends.low > 0.7 or ends.high < 0.3) and 0 < other.roc_auc < 1:
                message = (
                    f"The scores say little of the labels (ROC AUC {metrics.roc_auc:.3f}), but much of {name!r} "
                    f"({max(other.roc_auc, 1 - other.roc_auc):.3f})."
                )
                yield Diagnostic("misaligned", message, "If that column is the truth, choose it.", ("--labels",))


def _shuffled_rows(run: Predictions, metrics: Metrics) -> Iterator[Diagnostic]:
    """A model can be at chance because it learnt nothing, or only memorised. So it must have shown skill on val."""
    if run.origin.model or not {"train", "val"} <= set(run.splits) or metrics.n < MIN_ROWS_AT_CHANCE:
        return
    if not at_chance(metrics) or any(one_class(run, metrics)) or at_chance(class_metrics(run)["train"]):
        return
    metric = "roc_auc" if run.scores.ranks else "accuracy"
    if (
        interval_of_rows(class_metrics(run)["val"], metric).low
        > interval_of_rows(metrics, metric).high + RENUMBERING_GAIN
    ):
        of_nodes = "the nodes: save them in node order, or add a node_id column"
        yield Diagnostic(
            "misaligned",
            f"The scores{on_split(run.main_split)} look unrelated to the labels, though they fit those of train and "
            "val.",
            "Check whether the rows are in another order than "
            f"{of_nodes if run.task.noun == 'node' else 'the labels: save both in the same order'}.",
        )


def at_chance(metrics: Metrics) -> bool:
    """Say whether scores agree with labels about as well as they would after a shuffle."""
    confusion = metrics.confusion
    if confusion.majority_accuracy == 1 or metrics.roc_auc > 0.5 + max(0.03, 1 / math.sqrt(metrics.n)):
        return False
    if metrics.scores.needs_threshold:
        return True
    chance = float(confusion.support @ confusion.counts.sum(axis=0)) / metrics.n**2
    return metrics.accuracy - chance <= 2.5 * math.sqrt(chance * (1 - chance) / metrics.n)


MISALIGNMENT_CHECKS = (_swapped_classes, _renumbered_classes, _other_labels_fit, _shuffled_rows)
