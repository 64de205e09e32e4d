"""Signs that a result should not be taken at face value. An ordinary good model shows none of them.

A check takes a run and the metrics of its main split, and yields what it finds.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.analysis.collapse import MIN_ROWS, one_class, one_prediction, same_values
from bridge.analysis.intervals import interval_of_rows
from bridge.analysis.leaks import DUPLICATE_CHECKS, LEAK_CHECKS
from bridge.analysis.misalignment import MIN_ROWS_AT_CHANCE, MISALIGNMENT_CHECKS, at_chance
from bridge.analysis.thresholds import score_range, takes_threshold
from bridge.core import UNLABELLED, Diagnostic, Predictions, Run, TargetKind, some
from bridge.core.splits import on_split
from bridge.metrics.base import SplitMetrics
from bridge.metrics.by_split import class_metrics, metrics_by_split
from bridge.metrics.classification import Metrics
from bridge.metrics.regression import RegressionMetrics
from bridge.metrics.table import METRICS, amount

Diagnostics = Iterator[Diagnostic]
# With 20 train nodes a class, a good Cora or CiteSeer model is up to 35 points more accurate on train than on test.
WIDE_GAP = {"accuracy": 0.40, "roc_auc": 0.15, "f1": 0.40, "r2": 0.40}
CLEAR_CORRELATION = 0.5
# These kinds read no score, so they hold under every reading of an unsettled run.
SPLIT_CHECKS = (
    "overlap",
    "future",
    "future_edges",
    "shared_groups",
    "missing_class",
    "blank_features",
    "unlisted_nodes",
)


def health_checks(run: Predictions) -> list[Diagnostic]:
    """Return the first warning of each code. The model is judged on the main split, by its task's usual metric."""
    metrics, by_code = metrics_by_split(run)[run.main_split], dict[str, Diagnostic]()
    for check in (*LEAK_CHECKS, *_CHECKS[run.task.kind], _gap, *DUPLICATE_CHECKS):
        for warning in check(run, metrics):
            by_code.setdefault(warning.code, warning)
    of_inputs = run.dataset.warnings if isinstance(run, Run) and run.dataset and run.origin.model else ()
    return [*of_inputs, *by_code.values()]


def _gap(run: Predictions, held_out: SplitMetrics) -> Diagnostics:
    if not (train := metrics_by_split(run).get("train")):
        return
    metric = next(name for name in (run.usual_metric, *run.task.metrics) if name in WIDE_GAP)
    before, after = train.value(metric), held_out.value(metric)
    if (
        before - after > WIDE_GAP[metric]
        and interval_of_rows(train, metric).low > interval_of_rows(held_out, metric).high
    ):
        form = ".1%" if metric == "accuracy" else ".3f"
        yield Diagnostic(
            "gap",
            f"{METRICS[metric].title} falls from {before:{form}} on train to {after:{form}} on {run.main_split}.",
            f"The model may be overfitted, or the {run.rows_named(run.main_split)} may be of another kind.",
        )


def _ranks_at_chance(run: Predictions, metrics: SplitMetrics) -> Diagnostics:
    metric = "ndcg_at_10" if run.task.is_recommendation else "roc_auc"
    value, chance = metrics.value(metric), metrics.baseline(metric)
    if value <= chance + 1e-9 or interval_of_rows(metrics, metric).low <= chance:
        found = f"{METRICS[metric].title}{on_split(run.main_split)} is {value:.3f}"
        rival = "0.5 of a constant answer" if metric == "roc_auc" else f"{chance:.3f} of a random order"
        yield Diagnostic("baseline", f"{found}, which is not clearly above the {rival}.")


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
    if run.task.is_recommendation:
        yield from _ranks_at_chance(run, metrics)
        yield from same_values(run, metrics.scores.ranking.values(), "score")
        return
    by_auc = run.usual_metric == "roc_auc"
    baseline = list((_ranks_at_chance if by_auc else _below_majority)(run, metrics))
    collapse = list(one_class(run, metrics))
    # The interval is slow on many rows, so it is computed only where there is something to say.
    if (
        (baseline or collapse)
        and not by_auc
        and takes_threshold(run)
        and interval_of_rows(metrics, "roc_auc").low > 0.5
    ):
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
    return not run.origin.model and metrics.n >= MIN_ROWS_AT_CHANCE and at_chance(metrics) and at_chance(train)


def _below_majority(run: Predictions, metrics: Metrics) -> Diagnostics:
    majority = metrics.confusion.majority_accuracy
    is_unrelated = metrics.n >= MIN_ROWS_AT_CHANCE and at_chance(metrics)
    if majority < 1 and (metrics.accuracy <= majority or is_unrelated):
        yield Diagnostic(
            "baseline",
            f"Accuracy{on_split(run.main_split)} is {metrics.accuracy:.1%}, "
            f"{'no' if metrics.accuracy <= majority else 'not clearly'} better than the {majority:.1%} of always "
            f"answering with the most common class ({run.class_names[metrics.confusion.support.argmax()]}).",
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


_CHECKS: dict[TargetKind, tuple[Callable[[Predictions, Any], Diagnostics], ...]] = {
    "classification": (_missing_class, *MISALIGNMENT_CHECKS, _no_threshold, _weak_model),
    "multilabel": (_missing_label, _ranks_at_chance, one_prediction),
    "regression": (_no_better_than_the_mean, one_prediction),
}
