"""The health checks that need classes. health.py chooses among them."""

import math

import numpy as np

from bridge.analysis.intervals import interval
from bridge.analysis.target_health import auc_at_chance
from bridge.analysis.thresholds import score_range, takes_threshold
from bridge.core import UNLABELLED, Predictions, some
from bridge.core.splits import on_split
from bridge.io.labels import two_values
from bridge.metrics.by_split import class_metrics
from bridge.metrics.classification import Metrics
from bridge.metrics.confusion import Confusion, ratio

COLLAPSE_SHARE = 0.95
RENUMBERING_GAIN = 0.10
MIN_NODES = 20  # for a pattern in the predictions to mean anything
MIN_NODES_AT_CHANCE = 100
SWAPPED_ERRORS = 3.3  # standard errors below chance, which one model in 2,000 at chance reaches


def class_without_examples(run: Predictions) -> str | None:
    seen = run.labels[run.train_nodes]
    if not (seen != UNLABELLED).any():
        return None
    present = sum(metrics.confusion.support for metrics in class_metrics(run).values())
    missing = np.flatnonzero((present > 0) & (np.bincount(seen[seen != UNLABELLED], minlength=run.n_classes) == 0))
    if not len(missing) or (run.task.is_links and missing.tolist() == [0]):  # train negatives are seldom kept
        return None
    return (
        f"Train has no {run.task.noun} of {'the class' if len(missing) == 1 else 'the classes'} "
        f"{some(run.class_names[c] for c in missing)}, so the model had no example to learn from. "
        "Use a split that is stratified by class."
    )


def needs_a_threshold(run: Predictions) -> str | None:
    """A good ranking of a rare class may hardly ever cross 0.5. That is no fault of the model."""
    if run.scores.needs_threshold and not run.task.is_links:
        low, high = score_range(run.scores)
        return (
            f"The scores run from {low:g} to {high:g}, so they are neither logits nor probabilities. Accuracy, "
            "precision, recall and F1 need a threshold on that scale (--threshold, or the How sure tab)."
        )
    if run.origin.threshold is not None or run.headline_metric != "accuracy":
        return None
    if not ((_below_majority(run) or _one_class(run)) and _ranks_well(run)):
        return None
    split = run.main_split
    metrics, name = class_metrics(run)[split], run.class_names[1]
    predicted, true = (metrics.confusion.counts.sum(axis=axis)[1] / metrics.n for axis in (0, 1))
    return (
        f"The model ranks well (ROC AUC {metrics.roc_auc:.3f}), but 0.5 is a poor threshold for it: {name} is "
        f"predicted for {predicted:.1%} of the {run.rows_named(split)}, and true of {true:.1%}. Accuracy is "
        f"{metrics.accuracy:.1%}, and always answering with the most common class gives "
        f"{metrics.confusion.majority_accuracy:.1%}. Choose another threshold."
    )


def no_better_than_the_majority(run: Predictions) -> str | None:
    """Shuffled rows cannot be told from a model that learnt nothing, but the user's own result tells."""
    message = _unless_it_ranks_well(run, _below_majority(run))
    if message and _could_be_shuffled(run):
        message += " If your script reported more, check that the scores and the labels are in the same order."
    return message


def _could_be_shuffled(run: Predictions) -> bool:
    if run.origin.model or class_metrics(run)[run.main_split].n < MIN_NODES_AT_CHANCE:
        return False
    splits = {"train", run.main_split} & set(run.splits)
    return all(_at_chance(class_metrics(run)[split]) for split in splits) and not _one_class(run)


def one_class_for_all(run: Predictions) -> str | None:
    return _unless_it_ranks_well(run, _one_class(run))


def _unless_it_ranks_well(run: Predictions, message: str | None) -> str | None:
    """The interval is slow on many rows, so it is computed only where there is something to say."""
    return None if message and _ranks_well(run) else message


def _ranks_well(run: Predictions) -> bool:
    """Say whether two classes are judged by accuracy, though their ranking is clearly better than chance."""
    applies = takes_threshold(run) and run.headline_metric == "accuracy"
    return applies and interval(class_metrics(run)[run.main_split], "roc_auc").low > 0.5


def _below_majority(run: Predictions) -> str | None:
    split = run.main_split
    metrics = class_metrics(run)[split]
    majority = metrics.confusion.majority_accuracy
    if run.headline_metric == "roc_auc" or run.scores.needs_threshold:
        return auc_at_chance(run)
    is_unrelated = metrics.n >= MIN_NODES_AT_CHANCE and _at_chance(metrics)
    if majority == 1 or not (metrics.accuracy <= majority or is_unrelated):
        return None
    return (
        f"Accuracy{on_split(split)} is {metrics.accuracy:.1%}, "
        f"{'no' if metrics.accuracy <= majority else 'not clearly'} better than the {majority:.1%} of always answering "
        f"with the most common class ({run.class_names[metrics.confusion.support.argmax()]})."
    )


def _one_class(run: Predictions) -> str | None:
    split = run.main_split
    metrics = class_metrics(run)[split]
    if metrics.n < MIN_NODES:
        return None
    if run.headline_metric == "roc_auc" or run.scores.needs_threshold:  # a rare class may never cross 0.5
        share = min(np.unique(values, return_counts=True)[1].max() for values in metrics.scores.ranking.values())
        if share < COLLAPSE_SHARE * metrics.n:
            return None
        alike = f"{share / metrics.n:.1%} of the {run.rows_named(split)}"
        return f"{alike} have the same score. Check that training converged."
    answers = metrics.confusion.counts.sum(axis=0)
    c = answers.argmax()
    share, true_share = answers[c] / metrics.n, metrics.confusion.support[c] / metrics.n
    if share < COLLAPSE_SHARE or 1 - share >= (1 - true_share) / 4:
        return None
    return (
        f"The model predicts one class ({run.class_names[c]}) for {share:.1%} of the {run.rows_named(split)}, though "
        f"{true_share:.1%} belong to it. Check that training converged, and consider class weights."
    )


def misaligned(run: Predictions) -> str | None:
    return _classes_out_of_order(run) or _other_labels_fit(run) or _rows_out_of_order(run)


def _other_labels_fit(run: Predictions) -> str | None:
    """A table can have a Class beside its real labels. A column that the scores tell perfectly is their own verdict."""
    rows, metrics = run.splits[run.main_split], class_metrics(run)[run.main_split]
    if run.origin.model or not takes_threshold(run) or metrics.n < MIN_NODES or not metrics.roc_auc < 0.6:
        return None
    if "train" in run.splits and not _at_chance(class_metrics(run)["train"]):
        return None  # these are the labels that it was trained on
    for name, values in run.columns.items():
        if (labels := two_values(values[rows])) is not None:
            other = Metrics(metrics.scores.take(np.flatnonzero(labels >= 0)), labels[labels >= 0])
            ends = interval(other, "roc_auc")
            if (ends.low > 0.7 or ends.high < 0.3) and 0 < other.roc_auc < 1:
                return (
                    f"The scores say little of the labels (ROC AUC {metrics.roc_auc:.3f}), but much of {name!r} "
                    f"({max(other.roc_auc, 1 - other.roc_auc):.3f}). If that column is the truth, choose it "
                    "(--labels, or Columns on the page)."
                )
    return None


def _classes_out_of_order(run: Predictions) -> str | None:
    split = run.main_split
    metrics = class_metrics(run)[split]
    if metrics.n < MIN_NODES:
        return None
    if run.n_classes == 2 and run.scores.ranks:
        if not metrics.roc_auc < min(0.4, 0.5 - SWAPPED_ERRORS * _auc_error_at_chance(metrics)):
            return None
        if "train" in run.splits and class_metrics(run)["train"].roc_auc > 0.5:
            return None
        return (
            f"ROC AUC{on_split(split)} is {metrics.roc_auc:.3f}, well below chance, as if the two classes were "
            f"swapped. Check that the score is that of the class {run.class_names[1]}."
        )
    if (meant := _better_numbering(metrics)) is None:
        return None
    moves = [f"{run.class_names[c]} as {run.class_names[to]}" for c, to in enumerate(meant) if c != to]
    return (
        f"The predictions fit the {split} labels far better with the classes renumbered (reading {some(moves, 3)}). "
        "Check that the score columns are in the order of the labels' classes."
    )


def _better_numbering(metrics: Metrics) -> np.ndarray | None:
    """Match predicted to true classes on half of the nodes, and keep the match if it clearly helps the other half."""
    labels, predicted = metrics.labels, metrics.scores.predicted
    counts = Confusion.of(labels[::2], predicted[::2], n_classes=metrics.scores.n_classes).counts
    if counts.max(axis=0).sum() - counts.trace() < RENUMBERING_GAIN * counts.sum():
        return None  # no match can gain enough, which spares a slow import
    from scipy.optimize import linear_sum_assignment

    _, meant = linear_sum_assignment(counts.T + np.eye(len(counts)) / (2 * len(counts)), maximize=True)
    before, after = metrics.right[1::2], meant[predicted[1::2]] == labels[1::2]
    to_beat = max(before.mean(), metrics.confusion.majority_accuracy)
    clear = after.sum() - before.sum() > 3 * math.sqrt((after != before).sum())
    return meant if clear and after.mean() >= to_beat + RENUMBERING_GAIN else None


def _rows_out_of_order(run: Predictions) -> str | None:
    """A model can be at chance because it learnt nothing, or only memorised. So it must have shown skill on val."""
    split = run.main_split
    metrics = class_metrics(run)[split]
    if run.origin.model or not {"train", "val"} <= set(run.splits) or metrics.n < MIN_NODES_AT_CHANCE:
        return None
    if not _at_chance(metrics) or _one_class(run) or _at_chance(class_metrics(run)["train"]):
        return None
    if not _is_far_above(class_metrics(run)["val"], metrics):
        return None
    hint = "the nodes: save them in node order, or add a node_id column"
    return (
        f"The scores{on_split(split)} look unrelated to the labels, though they fit those of train and val. Check "
        "whether the rows are in another order than "
        f"{hint if run.task.noun == 'node' else 'the labels: save both in the same order'}."
    )


def _is_far_above(first: Metrics, second: Metrics) -> bool:
    metric = "roc_auc" if first.scores.ranks else "accuracy"
    return interval(first, metric).low > interval(second, metric).high + RENUMBERING_GAIN


def _auc_error_at_chance(metrics: Metrics) -> float:
    """Return the standard error of a two-class AUC where scores and labels are unrelated."""
    return math.sqrt(ratio(metrics.n + 1, 12 * metrics.confusion.support.prod(dtype=np.float64)))


def _at_chance(metrics: Metrics) -> bool:
    """Say whether scores agree with labels about as well as they would after a shuffle."""
    confusion = metrics.confusion
    if confusion.majority_accuracy == 1 or metrics.roc_auc > 0.5 + max(0.03, 1 / math.sqrt(metrics.n)):
        return False
    if metrics.scores.needs_threshold:
        return True
    chance = float(confusion.support @ confusion.counts.sum(axis=0)) / metrics.n**2
    return metrics.accuracy - chance <= 2.5 * math.sqrt(chance * (1 - chance) / metrics.n)
