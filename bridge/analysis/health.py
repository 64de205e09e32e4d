"""Signs that a result should not be taken at face value. An ordinary good model shows none of them.

A check takes a run and the metrics of its main split, and yields what it finds.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.analysis.intervals import interval
from bridge.analysis.pairing import without_negatives
from bridge.analysis.structure import structure_of
from bridge.analysis.thresholds import score_range, takes_threshold
from bridge.core import UNLABELLED, Diagnostic, Predictions, TargetKind, counted, some
from bridge.core.ids import coded, positions
from bridge.core.splits import on_split
from bridge.io.labels import two_values
from bridge.metrics.base import SplitMetrics
from bridge.metrics.by_split import class_metrics, metrics_by_split
from bridge.metrics.classification import Metrics
from bridge.metrics.confusion import Confusion, ratio
from bridge.metrics.regression import RegressionMetrics
from bridge.metrics.table import METRICS, amount

Diagnostics = Iterator[Diagnostic]
COLLAPSE_FRACTION = 0.95
RENUMBERING_GAIN = 0.10
MIN_ROWS = 20  # for a pattern in the predictions to mean anything
MIN_ROWS_AT_CHANCE = 100
SWAPPED_ERRORS = 3.3  # standard errors below chance, which one model in 2,000 at chance reaches
# With 20 train nodes a class, a good Cora or CiteSeer model is up to 35 points more accurate on train than on test.
WIDE_GAP = {"accuracy": 0.40, "roc_auc": 0.15, "f1": 0.40, "r2": 0.40}
TWIN_FRACTION = 0.20
CLEAR_CORRELATION = 0.5


def health_checks(run: Predictions) -> list[Diagnostic]:
    """Return the first warning of each code. The model is judged on the main split, by its headline metric."""
    metrics, by_code = metrics_by_split(run)[run.main_split], dict[str, Diagnostic]()
    for check in (_overlap, *_CHECKS[run.task.kind], _gap, _twins, _repeated_pairs):
        for warning in check(run, metrics):
            by_code.setdefault(warning.code, warning)
    return list(by_code.values())


def _overlap(run: Predictions, _: SplitMetrics) -> Diagnostics:
    parts = {"train": run.train_nodes} | {name: rows for name, rows in run.splits.items() if name != "train"}
    hint = f"Results on {run.task.noun}s that the model has seen are too good."
    if run.ids.ndim == 2:
        nodes, ends = coded(run.ids.ravel())
        pair_numbers = np.sort(ends.reshape(-1, 2), axis=1) @ [len(nodes), 1]
        parts = {name: pair_numbers[without_negatives(run, rows)] for name, rows in parts.items()}
        hint += " A pair and its reverse count as one, as in an undirected graph."
    overlaps = [
        f"{first} and {second} share {counted(n, run.task.noun)}"
        for first, second in itertools.combinations(parts, 2)
        if (n := int((positions(parts[second], parts[first]) >= 0).sum()))
    ]
    if overlaps:
        yield Diagnostic("overlap", f"The splits overlap: {'; '.join(overlaps)}.", hint)


def _gap(run: Predictions, held_out: SplitMetrics) -> Diagnostics:
    if not (train := metrics_by_split(run).get("train")):
        return
    metric = next(name for name in (run.headline_metric, *run.task.metrics) if name in WIDE_GAP)
    before, after = train.value(metric), held_out.value(metric)
    if before - after > WIDE_GAP[metric] and interval(train, metric).low > interval(held_out, metric).high:
        form = ".1%" if metric == "accuracy" else ".3f"
        yield Diagnostic(
            "gap",
            f"{METRICS[metric].title} falls from {before:{form}} on train to {after:{form}} on {run.main_split}.",
            f"The model may be overfitted, or the {run.rows_named(run.main_split)} may be of another kind.",
        )


def _twins(run: Predictions, metrics: SplitMetrics) -> Diagnostics:
    if not run.has_node_graph or not len(run.train_nodes) or run.main_split == "train":
        return
    twins = structure_of(run).twins[run.splits[run.main_split]]
    if twins.mean() > TWIN_FRACTION:
        message = (
            f"{twins.sum():,} of the {len(twins):,} {run.rows_named(run.main_split)} have exactly the same neighbours "
            "as a train node. Such duplicates can leak their labels."
        )
        if not twins.all():
            metric, values = METRICS[run.task.item_metric], map(metrics.item_mean, (twins, ~twins))
            theirs, rest = (f"{value:.1%}" if metric.is_fraction else metric.shown(value) for value in values)
            message += f" {metric.title} is {theirs} on them, and {rest} on the rest."
        yield Diagnostic("duplicates", message)


def _repeated_pairs(run: Predictions, _: SplitMetrics) -> Diagnostics:
    rows = without_negatives(run, run.splits[run.main_split])
    if run.task.level == "edge" and (n := len(rows) - len(np.unique(run.id_texts(rows)))):
        verb, pair = "repeats" if n == 1 else "repeat", "true pair" if run.task.is_links else "pair"
        yield Diagnostic(
            "duplicates",
            f"{counted(n, 'row')} in {run.main_split} {verb} an earlier {pair}, and every row is counted.",
            "If the file holds several runs or epochs, save each on its own.",
        )


def _auc_at_chance(run: Predictions, metrics: SplitMetrics) -> Diagnostics:
    if (auc := metrics.value("roc_auc")) <= 0.5 or interval(metrics, "roc_auc").low <= 0.5:
        found = f"ROC AUC{on_split(run.main_split)} is {auc:.3f}"
        yield Diagnostic("baseline", f"{found}, which is not clearly above the 0.5 of a constant answer.")


def _same_values(run: Predictions, columns: Iterable[np.ndarray], noun: str) -> Diagnostics:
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
    baseline = list((_auc_at_chance if by_auc else _below_majority)(run, metrics))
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
        yield from _same_values(run, metrics.scores.ranking.values(), "score")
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


def _missing_label(run: Predictions, _: SplitMetrics) -> Diagnostics:
    seen, counted_rows = run.labels[run.train_nodes], np.concatenate(list(run.splits.values()))
    missing = np.flatnonzero((run.labels[counted_rows] == 1).any(axis=0) & ~(seen == 1).any(axis=0))
    if len(missing) and not np.isnan(seen).all():
        yield Diagnostic(
            "missing_class",
            f"No train {run.task.noun} has {'the label' if len(missing) == 1 else 'the labels'} "
            f"{some(run.class_names[j] for j in missing)}, so the model had no example to learn from.",
        )


def _no_better_than_the_mean(run: Predictions, metrics: RegressionMetrics) -> Diagnostics:
    """Targets are judged one by one, since a large one would hide a small one's failure."""
    targets = [(name, metrics.target(j)) for j, name in enumerate(run.class_names)]
    if not (failed := [(name, target) for name, target in targets if target.rmse >= target.baseline("rmse") > 0]):
        return
    (name, first), *others = failed
    title, hint = f"RMSE of {name}" if run.n_classes > 1 else "RMSE", ""
    message = (
        f"{title}{on_split(run.main_split)} is {amount(first.rmse)}, no better than the "
        f"{amount(first.baseline('rmse'))} of always answering with the {metrics.baseline_answer}."
    )
    if others:
        message += f" The same holds for {some((other for other, _ in others), 3)}."
    with np.errstate(invalid="ignore", divide="ignore"):
        r = np.corrcoef(first.labels[:, 0], first.scores.values[:, 0])[0, 1] if first.n >= MIN_ROWS else np.nan
    if r > CLEAR_CORRELATION:
        hint = f"Yet the predictions follow the truth (r = {r:.2f}), so check that both are in the same units."
    yield Diagnostic("baseline", message, hint)


def _same_prediction(run: Predictions, metrics: SplitMetrics) -> Diagnostics:
    if not any(_same_values(run, metrics.labels.T, "label")):
        yield from _same_values(run, metrics.scores.values.T, "prediction")


_MISALIGNED = (_swapped_classes, _renumbered_classes, _other_labels_fit, _shuffled_rows)
_CHECKS: dict[TargetKind, tuple[Callable[[Predictions, Any], Diagnostics], ...]] = {
    "classification": (_missing_class, *_MISALIGNED, _no_threshold, _weak_model),
    "multilabel": (_missing_label, _auc_at_chance, _same_prediction),
    "regression": (_no_better_than_the_mean, _same_prediction),
}
