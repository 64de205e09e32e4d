"""Signs that a result should not be taken at face value. An ordinary good model shows none of them.

A check takes a run and the metrics of its main split, and yields what it finds.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from bridge.analysis import class_health
from bridge.analysis.class_health import MIN_ROWS, Diagnostics, auc_at_chance, same_values
from bridge.analysis.intervals import interval
from bridge.analysis.pairing import without_negatives
from bridge.analysis.structure import structure_of
from bridge.core import Diagnostic, Predictions, TargetKind, counted, some
from bridge.core.ids import coded, positions
from bridge.core.splits import on_split
from bridge.metrics.base import SplitMetrics
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.regression import RegressionMetrics
from bridge.metrics.table import METRICS, amount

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
    if not any(same_values(run, metrics.labels.T, "label")):
        yield from same_values(run, metrics.scores.values.T, "prediction")


_CHECKS: dict[TargetKind, tuple[Callable[[Predictions, Any], Diagnostics], ...]] = {
    "classification": class_health.CHECKS,
    "multilabel": (_missing_label, auc_at_chance, _same_prediction),
    "regression": (_no_better_than_the_mean, _same_prediction),
}
