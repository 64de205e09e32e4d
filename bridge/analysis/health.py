"""Signs that a result should not be taken at face value. An ordinary good model shows none of them."""

import itertools
from collections.abc import Callable

import numpy as np

from bridge.analysis.class_health import (
    class_without_examples,
    misaligned,
    needs_a_threshold,
    no_better_than_the_majority,
    one_class_for_all,
)
from bridge.analysis.intervals import interval
from bridge.analysis.structure import structure_of
from bridge.analysis.target_health import (
    auc_at_chance,
    label_without_examples,
    no_better_than_the_mean,
    one_value_for_all,
)
from bridge.core import Diagnostic, Predictions, TargetKind, counted
from bridge.core.ids import coded, positions
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.table import METRICS

# With 20 train nodes a class, a good Cora or CiteSeer model is up to 35 points more accurate on train than on test.
WIDE_GAP = {"accuracy": 0.40, "roc_auc": 0.15, "f1": 0.40, "r2": 0.40}
TWIN_SHARE = 0.20


def health_checks(run: Predictions) -> list[Diagnostic]:
    """Return at most one doubt of each kind. The model is judged on the main split, by its headline metric."""
    return [Diagnostic(kind, message) for kind, check in _CHECKS[run.task.kind].items() if (message := check(run))]


def _overlap(run: Predictions) -> str | None:
    parts = {"train": run.train_nodes} | {name: rows for name, rows in run.splits.items() if name != "train"}
    pairs = None if run.ids.ndim == 1 else _pair_numbers(run)
    items = parts if pairs is None else {name: pairs[rows][pairs[rows] >= 0] for name, rows in parts.items()}
    shared = [
        f"{first} and {second} share {counted(n, run.task.noun)}"
        for first, second in itertools.combinations(parts, 2)
        if (n := int((positions(items[second], items[first]) >= 0).sum()))
    ]
    if not shared:
        return None
    either_way = " A pair and its reverse count as one, as in an undirected graph." * (run.ids.ndim == 2)
    return (
        f"The splits overlap: {'; '.join(shared)}. Results on {run.task.noun}s that the model has seen are too good."
        f"{either_way}"
    )


def _pair_numbers(run: Predictions) -> np.ndarray:
    """Number the unordered pairs. Negatives are drawn at random and may meet again, so they get -1."""
    nodes, ends = coded(run.ids.ravel())
    ends = np.sort(ends.reshape(-1, 2), axis=1)
    numbers = ends[:, 0] * len(nodes) + ends[:, 1]
    return np.where(run.labels == 1, numbers, -1) if run.task.is_links else numbers


def _gap(run: Predictions) -> str | None:
    split, metric = run.main_split, "r2" if run.task.kind == "regression" else run.headline_metric
    if "train" not in run.splits:
        return None
    train, held_out = metrics_by_split(run)["train"], metrics_by_split(run)[split]
    wide = train.value(metric) - held_out.value(metric) > WIDE_GAP[metric]
    if not (wide and interval(train, metric).low > interval(held_out, metric).high):
        return None
    title, form = METRICS[metric].title, ".1%" if metric == "accuracy" else ".3f"
    return (
        f"{title} falls from {train.value(metric):{form}} on train to {held_out.value(metric):{form}} on {split}. "
        f"The model may be overfitted, or the {run.rows_named(split)} may be of another kind."
    )


def _duplicates(run: Predictions) -> str | None:
    split = run.main_split
    if run.task.level == "edge":
        return _repeated_pairs(run)
    if not run.has_node_graph or not len(run.train_nodes) or split == "train":
        return None
    twins, metrics = structure_of(run).twins[run.splits[split]], metrics_by_split(run)[split]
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
    rows = rows[run.labels[rows] == 1] if run.task.is_links else rows
    if not (n := len(rows) - len(np.unique(run.id_texts(rows)))):
        return None
    return (
        f"{counted(n, 'row')} in {run.main_split} repeat{'s' * (n == 1)} an earlier {'true ' * run.task.is_links}pair, and "
        "every row is counted. If the file holds several runs or epochs, save each on its own."
    )


_CHECKS: dict[TargetKind, dict[str, Callable[[Predictions], str | None]]] = {
    "classification": {
        "overlap": _overlap,
        "missing_class": class_without_examples,
        "misaligned": misaligned,
        "threshold": needs_a_threshold,
        "baseline": no_better_than_the_majority,
        "collapse": one_class_for_all,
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
