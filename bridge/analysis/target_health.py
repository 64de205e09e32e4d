"""The health checks of regression and multi-label runs. health.py chooses among them."""

import numpy as np

from bridge.analysis.intervals import interval
from bridge.core import Predictions, some
from bridge.core.splits import on_split
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.regression import RegressionMetrics
from bridge.metrics.table import amount

MIN_ROWS = 20
CLEAR_CORRELATION = 0.5


def no_better_than_the_mean(run: Predictions) -> str | None:
    """Targets are judged one by one, since a large one would hide a small one's failure."""
    split, metrics = run.main_split, metrics_by_split(run)[run.main_split]
    assert isinstance(metrics, RegressionMetrics)
    targets = {j: metrics.target(j) for j in range(run.n_classes)}
    failed = {j: one for j, one in targets.items() if one.rmse >= one.baseline("rmse") > 0}
    if not failed:
        return None
    j, first = next(iter(failed.items()))
    message = (
        f"RMSE{f' of {run.class_names[j]}' * (run.n_classes > 1)}{on_split(split)} is {amount(first.rmse)}, no "
        f"better than the {amount(first.baseline('rmse'))} of always answering with the {metrics.baseline_answer}."
    )
    if len(failed) > 1:
        message += f" The same holds for {some((run.class_names[other] for other in failed if other != j), 3)}."
    if (r := _correlation(first)) > CLEAR_CORRELATION:
        message += f" Yet the predictions follow the truth (r = {r:.2f}), so check that both are in the same units."
    return message


def one_value_for_all(run: Predictions) -> str | None:
    split, metrics = run.main_split, metrics_by_split(run)[run.main_split]
    share, true_share = (_largest_share(values) for values in (metrics.scores.values, metrics.labels))
    if metrics.n < MIN_ROWS or share < 0.95 or true_share >= 0.95:
        return None
    return f"{share:.1%} of the {run.rows_named(split)} have the same prediction. Check that training converged."


def label_without_examples(run: Predictions) -> str | None:
    seen, counted_rows = run.labels[run.train_nodes], np.concatenate(list(run.splits.values()))
    missing = np.flatnonzero((run.labels[counted_rows] == 1).any(axis=0) & ~(seen == 1).any(axis=0))
    if np.isnan(seen).all() or not len(missing):
        return None
    return (
        f"No train {run.task.noun} has {'the label' if len(missing) == 1 else 'the labels'} "
        f"{some(run.class_names[j] for j in missing)}, so the model had no example to learn from."
    )


def auc_at_chance(run: Predictions) -> str | None:
    split, metrics = run.main_split, metrics_by_split(run)[run.main_split]
    auc = metrics.value("roc_auc")
    if not (auc <= 0.5 or interval(metrics, "roc_auc").low <= 0.5):
        return None
    return f"ROC AUC{on_split(split)} is {auc:.3f}, which is not clearly above the 0.5 of a constant answer."


def _largest_share(values: np.ndarray) -> float:
    """The share of the most common value, in the column where that is least."""
    return min(np.unique(column, return_counts=True, equal_nan=False)[1].max() for column in values.T) / len(values)


def _correlation(target: RegressionMetrics) -> float:
    if target.n < MIN_ROWS:
        return np.nan
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(np.corrcoef(target.labels[:, 0], target.scores.values[:, 0])[0, 1])
