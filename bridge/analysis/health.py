"""Signs that a result should not be taken at face value. An ordinary good model shows none of them."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from bridge.analysis.intervals import interval
from bridge.analysis.structure import structure_of
from bridge.analysis.target_health import (
    auc_at_chance,
    label_without_examples,
    no_better_than_the_mean,
    one_value_for_all,
)
from bridge.errors import counted, some
from bridge.metrics.classification import Metrics
from bridge.metrics.confusion import Confusion
from bridge.metrics.inputs import UNLABELLED
from bridge.metrics.table import METRICS
from bridge.predictions.ids import coded, positions
from bridge.predictions.record import Doubt, Predictions, Task

COLLAPSE_SHARE = 0.95
# With 20 train nodes a class, a good Cora or CiteSeer model is up to 35 points more accurate on train than on test.
WIDE_GAP = {"accuracy": 0.40, "roc_auc": 0.15, "f1": 0.40, "r2": 0.40}
TWIN_SHARE = 0.20
RENUMBERING_GAIN = 0.10
MIN_NODES = 20  # for a pattern in the predictions to mean anything
MIN_NODES_AT_CHANCE = 100


def health_checks(run: Predictions) -> list[Doubt]:
    """Return at most one doubt of each kind. The model is judged on the main split, by its headline metric."""
    return [Doubt(kind, message) for kind, check in _CHECKS[run.task].items() if (message := check(run))]


def _overlap(run: Predictions) -> str | None:
    parts = {"train": run.train_nodes} | {name: rows for name, rows in run.splits.items() if name != "train"}
    pairs = None if run.ids.ndim == 1 else _pair_numbers(run)
    items = parts if pairs is None else {name: pairs[rows][pairs[rows] >= 0] for name, rows in parts.items()}
    shared = [
        f"{first} and {second} share {counted(n, run.noun)}"
        for first, second in itertools.combinations(parts, 2)
        if (n := int((positions(items[second], items[first]) >= 0).sum()))
    ]
    if not shared:
        return None
    either_way = " A pair and its reverse count as one, as in an undirected graph." * (run.ids.ndim == 2)
    return (
        f"The splits overlap: {'; '.join(shared)}. Results on {run.noun}s that the model has seen are too good."
        f"{either_way}"
    )


def _pair_numbers(run: Predictions) -> np.ndarray:
    """Number the unordered pairs. Negatives are drawn at random and may meet again, so they get -1."""
    nodes, ends = coded(run.ids.ravel())
    ends = np.sort(ends.reshape(-1, 2), axis=1)
    numbers = ends[:, 0] * len(nodes) + ends[:, 1]
    return np.where(run.labels == 1, numbers, -1) if run.is_links else numbers


def _missing_class(run: Predictions) -> str | None:
    seen = run.labels[run.train_nodes]
    if not (seen != UNLABELLED).any():
        return None
    present = sum(metrics.confusion.support for metrics in run.class_metrics.values())
    missing = np.flatnonzero((present > 0) & (np.bincount(seen[seen != UNLABELLED], minlength=run.n_classes) == 0))
    if not len(missing) or (run.is_links and missing.tolist() == [0]):  # train negatives are seldom kept
        return None
    return (
        f"Train has no {run.noun} of {'the class' if len(missing) == 1 else 'the classes'} "
        f"{some(run.class_names[c] for c in missing)}, so the model had no example to learn from. "
        "Use a split that is stratified by class."
    )


def _baseline(run: Predictions) -> str | None:
    split = run.main_split
    metrics = run.class_metrics[split]
    majority = metrics.confusion.majority_accuracy
    if run.headline_metric == "roc_auc":
        return auc_at_chance(run)
    if metrics.accuracy > majority or majority == 1:
        return None
    message = (
        f"Accuracy on {split} is {metrics.accuracy:.1%}, no better than the {majority:.1%} of always answering "
        f"with the most common class ({run.class_names[metrics.confusion.support.argmax()]})."
    )
    if run.n_classes == 2 and interval(metrics, "roc_auc").low > 0.5:
        message += f" The ranking does better (ROC AUC {metrics.roc_auc:.3f}), so another threshold may help."
    return message


def _collapse(run: Predictions) -> str | None:
    split = run.main_split
    metrics = run.class_metrics[split]
    if metrics.n < MIN_NODES:
        return None
    if run.headline_metric == "roc_auc":  # a good ranking of a rare class may never cross 0.5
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


def _gap(run: Predictions) -> str | None:
    split, metric = run.main_split, "r2" if run.task == "regression" else run.headline_metric
    if "train" not in run.splits:
        return None
    train, held_out = run.metrics["train"], run.metrics[split]
    wide = train.value(metric) - held_out.value(metric) > WIDE_GAP[metric]
    if not (wide and interval(train, metric).low > interval(held_out, metric).high):
        return None
    title, form = METRICS[metric].title, ".1%" if metric == "accuracy" else ".3f"
    return (
        f"{title} falls from {train.value(metric):{form}} on train to {held_out.value(metric):{form}} on {split}. "
        f"The model may be overfitted, or the {run.rows_named(split)} may be of another kind."
    )


def _misaligned(run: Predictions) -> str | None:
    return _classes_out_of_order(run) or _rows_out_of_order(run)


def _classes_out_of_order(run: Predictions) -> str | None:
    split = run.main_split
    metrics = run.class_metrics[split]
    if metrics.n < MIN_NODES:
        return None
    if run.n_classes == 2 and run.scores.ranks:
        if not (metrics.roc_auc < 0.4 and interval(metrics, "roc_auc").high < 0.5):
            return None
        return (
            f"ROC AUC on {split} is {metrics.roc_auc:.3f}, well below chance, as if the two classes were swapped. "
            f"Check that the score is that of the class {run.class_names[1]}."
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
    split = run.main_split
    metrics = run.class_metrics[split]
    if metrics.n < MIN_NODES_AT_CHANCE or not _at_chance(metrics) or _collapse(run):
        return None
    learnt = {name for name, other in run.class_metrics.items() if not _at_chance(other)}
    if learnt == {"train"}:
        return None  # the rows are in order, and the model only memorised
    cure = "the nodes: save them in node order, or add a node_id column"
    return (
        f"The scores on {split} look unrelated to the labels. Unless the model is untrained, its rows are in another "
        f"order than {cure if run.noun == 'node' else 'the labels: save both in the same order'}."
    )


def _at_chance(metrics: Metrics) -> bool:
    """Say whether scores agree with labels about as well as they would after a shuffle."""
    confusion = metrics.confusion
    chance = float(confusion.support @ confusion.counts.sum(axis=0)) / metrics.n**2
    if confusion.majority_accuracy == 1 or metrics.roc_auc > 0.5 + max(0.03, 1 / math.sqrt(metrics.n)):
        return False
    return metrics.accuracy - chance <= 2.5 * math.sqrt(chance * (1 - chance) / metrics.n)


def _duplicates(run: Predictions) -> str | None:
    split = run.main_split
    if run.level == "edge":
        return _repeated_pairs(run)
    if not run.has_node_graph or not len(run.train_nodes) or split == "train":
        return None
    twins, metrics = structure_of(run).twins[run.splits[split]], run.metrics[split]
    if twins.mean() <= TWIN_SHARE:
        return None
    message = (
        f"{twins.sum():,} of the {len(twins):,} {run.rows_named(split)} have exactly the same neighbours as a train "
        "node. Such duplicates can leak their labels."
    )
    if not twins.all():
        metric, values = METRICS[metrics.item_metric], (metrics.item_mean(part) for part in (twins, ~twins))
        theirs, rest = (f"{value:.1%}" if metric.is_share else metric.shown(value) for value in values)
        message += f" {metric.title} is {theirs} on them, and {rest} on the rest."
    return message


def _repeated_pairs(run: Predictions) -> str | None:
    """A sampled negative may come twice by chance, but a true pair should not."""
    rows = run.splits[run.main_split]
    rows = rows[run.labels[rows] == 1] if run.is_links else rows
    if not (n := len(rows) - len(np.unique(run.id_texts(rows)))):
        return None
    return (
        f"{counted(n, 'row')} in {run.main_split} repeat{'s' * (n == 1)} an earlier {'true ' * run.is_links}pair, and "
        "every row is counted. If the file holds several runs or epochs, save each on its own."
    )


_CHECKS: dict[Task, dict[str, Callable[[Predictions], str | None]]] = {
    "classification": {
        "overlap": _overlap,
        "missing_class": _missing_class,
        "misaligned": _misaligned,
        "baseline": _baseline,
        "collapse": _collapse,
        "gap": _gap,
        "duplicates": _duplicates,
    },
    "multilabel": {
        "overlap": _overlap,
        "missing_class": label_without_examples,
        "baseline": auc_at_chance,
        "collapse": one_value_for_all,
        "gap": _gap,
        "duplicates": _duplicates,
    },
    "regression": {
        "overlap": _overlap,
        "baseline": no_better_than_the_mean,
        "collapse": one_value_for_all,
        "gap": _gap,
        "duplicates": _duplicates,
    },
}
