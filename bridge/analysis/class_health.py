"""The health checks that need classes. health.py runs them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from bridge.analysis.intervals import interval
from bridge.analysis.thresholds import score_range, takes_threshold
from bridge.core import UNLABELLED, Diagnostic, Predictions, some
from bridge.core.splits import on_split
from bridge.io.labels import two_values
from bridge.metrics.base import SplitMetrics
from bridge.metrics.by_split import class_metrics
from bridge.metrics.classification import Metrics
from bridge.metrics.confusion import Confusion, ratio

Diagnostics = Iterator[Diagnostic]
COLLAPSE_FRACTION = 0.95
RENUMBERING_GAIN = 0.10
MIN_ROWS = 20  # for a pattern in the predictions to mean anything
MIN_ROWS_AT_CHANCE = 100
SWAPPED_ERRORS = 3.3  # standard errors below chance, which one model in 2,000 at chance reaches


def auc_at_chance(run: Predictions, metrics: SplitMetrics) -> Diagnostics:
    if (auc := metrics.value("roc_auc")) <= 0.5 or interval(metrics, "roc_auc").low <= 0.5:
        found = f"ROC AUC{on_split(run.main_split)} is {auc:.3f}"
        yield Diagnostic("baseline", f"{found}, which is not clearly above the 0.5 of a constant answer.")


def same_values(run: Predictions, columns: Iterable[np.ndarray], noun: str) -> Diagnostics:
    """Warn if nearly all of the main split has one value in every column."""
    n = len(run.splits[run.main_split])
    fraction = min(np.unique(column, return_counts=True, equal_nan=False)[1].max() for column in columns) / n
    if n >= MIN_ROWS and fraction >= COLLAPSE_FRACTION:
        message = f"{fraction:.1%} of the {run.rows_named(run.main_split)} have the same {noun}."
        yield Diagnostic("collapse", message, "Check that training converged.")


def _missing_class(run: Predictions, _: Metrics) -> Diagnostics:
    seen = run.labels[run.train_nodes]
    n_seen = np.bincount(seen[seen != UNLABELLED], minlength=run.n_classes)
    present = sum(metrics.confusion.support for metrics in class_metrics(run).values())
    missing = np.flatnonzero((present > 0) & (n_seen == 0)).tolist()
    if n_seen.any() and missing and not (run.task.is_links and missing == [0]):  # train negatives are seldom kept
        yield Diagnostic(
            "missing_class",
            f"Train has no {run.task.noun} of {'the class' if len(missing) == 1 else 'the classes'} "
            f"{some(run.class_names[c] for c in missing)}, so the model had no example to learn from.",
            "Use a split that is stratified by class.",
        )


def _no_threshold(run: Predictions, _: Metrics) -> Diagnostics:
    if run.scores.needs_threshold and not run.task.is_links:
        low, high = score_range(run.scores)
        yield Diagnostic(
            "threshold",
            f"The scores run from {low:g} to {high:g}, so they are neither logits nor probabilities.",
            "Accuracy, precision, recall and F1 need a threshold on that scale.",
            options=("--threshold",),
        )


def _weak_model(run: Predictions, metrics: Metrics) -> Diagnostics:
    """A good ranking of a rare class may hardly ever cross 0.5. That is no fault of the model."""
    by_auc = run.headline_metric == "roc_auc"
    baseline = list((auc_at_chance if by_auc else _below_majority)(run, metrics))
    collapse = list(_collapse(run, metrics))
    # The interval is slow on many rows, so it is computed only where there is something to say.
    if (baseline or collapse) and not by_auc and takes_threshold(run) and interval(metrics, "roc_auc").low > 0.5:
        if run.origin.threshold is None:
            yield _poor_threshold(run, metrics)
        return
    if baseline and not collapse and _could_be_shuffled(run, metrics):
        hint = "If your script reported more, check that the scores and the labels are in the same order."
        baseline = [replace(baseline[0], hint=hint)]
    yield from baseline + collapse


def _poor_threshold(run: Predictions, metrics: Metrics) -> Diagnostic:
    predicted, true = (metrics.confusion.counts.sum(axis=axis)[1] / metrics.n for axis in (0, 1))
    message = (
        f"The model ranks well (ROC AUC {metrics.roc_auc:.3f}), but 0.5 is a poor threshold for it: "
        f"{run.class_names[1]} is predicted for {predicted:.1%} of the {run.rows_named(run.main_split)}, and true of "
        f"{true:.1%}. Accuracy is {metrics.accuracy:.1%}, and always answering with the most common class gives "
        f"{metrics.confusion.majority_accuracy:.1%}."
    )
    return Diagnostic("threshold", message, "Choose another threshold.", options=("--threshold",))


def _could_be_shuffled(run: Predictions, metrics: Metrics) -> bool:
    """Shuffled rows cannot be told from a model that learnt nothing, but the user's own result tells."""
    train = class_metrics(run).get("train", metrics)
    return not run.origin.model and metrics.n >= MIN_ROWS_AT_CHANCE and _at_chance(metrics) and _at_chance(train)


def _below_majority(run: Predictions, metrics: Metrics) -> Diagnostics:
    majority = metrics.confusion.majority_accuracy
    is_unrelated = metrics.n >= MIN_ROWS_AT_CHANCE and _at_chance(metrics)
    if majority < 1 and (metrics.accuracy <= majority or is_unrelated):
        yield Diagnostic(
            "baseline",
            f"Accuracy{on_split(run.main_split)} is {metrics.accuracy:.1%}, "
            f"{'no' if metrics.accuracy <= majority else 'not clearly'} better than the {majority:.1%} of always "
            f"answering with the most common class ({run.class_names[metrics.confusion.support.argmax()]}).",
        )


def _collapse(run: Predictions, metrics: Metrics) -> Diagnostics:
    if run.headline_metric == "roc_auc":  # a rare class may never cross 0.5
        yield from same_values(run, metrics.scores.ranking.values(), "score")
        return
    answers = metrics.confusion.counts.sum(axis=0)
    c = answers.argmax()
    predicted, true = answers[c] / metrics.n, metrics.confusion.support[c] / metrics.n
    if metrics.n >= MIN_ROWS and predicted >= COLLAPSE_FRACTION and 1 - predicted < (1 - true) / 4:
        yield Diagnostic(
            "collapse",
            f"The model predicts one class ({run.class_names[c]}) for {predicted:.1%} of the "
            f"{run.rows_named(run.main_split)}, though {true:.1%} belong to it.",
            "Check that training converged, and consider class weights.",
        )


def _swapped_classes(run: Predictions, metrics: Metrics) -> Diagnostics:
    if metrics.n < MIN_ROWS or not takes_threshold(run):
        return
    error_at_chance = math.sqrt(ratio(metrics.n + 1, 12 * metrics.confusion.support.prod(dtype=np.float64)))
    train = class_metrics(run).get("train", metrics)
    if metrics.roc_auc < min(0.4, 0.5 - SWAPPED_ERRORS * error_at_chance) and not train.roc_auc > 0.5:
        yield Diagnostic(
            "misaligned",
            f"ROC AUC{on_split(run.main_split)} is {metrics.roc_auc:.3f}, well below chance, as if the two classes "
            "were swapped.",
            f"Check that the score is that of the class {run.class_names[1]}.",
        )


def _renumbered_classes(run: Predictions, metrics: Metrics) -> Diagnostics:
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


def _other_labels_fit(run: Predictions, metrics: Metrics) -> Diagnostics:
    """A table can have a Class beside its real labels. A column that the scores tell perfectly is their own verdict."""
    if run.origin.model or not takes_threshold(run) or metrics.n < MIN_ROWS or not metrics.roc_auc < 0.6:
        return
    if "train" in run.splits and not _at_chance(class_metrics(run)["train"]):
        return  # these are the labels that it was trained on
    for name, values in run.columns.items():
        if (labels := two_values(values[run.splits[run.main_split]])) is not None:
            other = Metrics(metrics.scores.take(np.flatnonzero(labels >= 0)), labels[labels >= 0])
            ends = interval(other, "roc_auc")
            if (ends.low > 0.7 or ends.high < 0.3) and 0 < other.roc_auc < 1:
                message = (
                    f"The scores say little of the labels (ROC AUC {metrics.roc_auc:.3f}), but much of {name!r} "
                    f"({max(other.roc_auc, 1 - other.roc_auc):.3f})."
                )
                yield Diagnostic("misaligned", message, "If that column is the truth, choose it.", ("--labels",))


def _shuffled_rows(run: Predictions, metrics: Metrics) -> Diagnostics:
    """A model can be at chance because it learnt nothing, or only memorised. So it must have shown skill on val."""
    if run.origin.model or not {"train", "val"} <= set(run.splits) or metrics.n < MIN_ROWS_AT_CHANCE:
        return
    if not _at_chance(metrics) or any(_collapse(run, metrics)) or _at_chance(class_metrics(run)["train"]):
        return
    metric = "roc_auc" if run.scores.ranks else "accuracy"
    if interval(class_metrics(run)["val"], metric).low > interval(metrics, metric).high + RENUMBERING_GAIN:
        of_nodes = "the nodes: save them in node order, or add a node_id column"
        yield Diagnostic(
            "misaligned",
            f"The scores{on_split(run.main_split)} look unrelated to the labels, though they fit those of train and "
            "val.",
            "Check whether the rows are in another order than "
            f"{of_nodes if run.task.noun == 'node' else 'the labels: save both in the same order'}.",
        )


def _at_chance(metrics: Metrics) -> bool:
    """Say whether scores agree with labels about as well as they would after a shuffle."""
    confusion = metrics.confusion
    if confusion.majority_accuracy == 1 or metrics.roc_auc > 0.5 + max(0.03, 1 / math.sqrt(metrics.n)):
        return False
    if metrics.scores.needs_threshold:
        return True
    chance = float(confusion.support @ confusion.counts.sum(axis=0)) / metrics.n**2
    return metrics.accuracy - chance <= 2.5 * math.sqrt(chance * (1 - chance) / metrics.n)


_MISALIGNED = (_swapped_classes, _renumbered_classes, _other_labels_fit, _shuffled_rows)
CHECKS = (_missing_class, *_MISALIGNED, _no_threshold, _weak_model)
