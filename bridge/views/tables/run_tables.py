"""What is said of every run: its origin, its splits, its classes and its slices."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bridge.analysis.intervals import Interval
from bridge.analysis.pairing import task_title
from bridge.analysis.slices import Slice, weakest_slices
from bridge.core import Diagnostic, Predictions, counted
from bridge.evaluation.results import Results
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.confusion import Confusion
from bridge.metrics.regression import RegressionMetrics
from bridge.metrics.table import METRICS, number


def span(interval: Interval, metric: str = "accuracy") -> str:
    shown = METRICS[metric].shown
    return "none" if np.isnan(interval.low) else f"{shown(interval.low)} to {shown(interval.high)}"


def with_span(value: float, interval: Interval, metric: str) -> str:
    return METRICS[metric].shown(value) + ("" if np.isnan(interval.low) else f" ({span(interval, metric)})")


def figure_title(split: str, metric: str) -> str:
    """
    >>> figure_title("test", "accuracy"), figure_title("all", "roc_auc"), figure_title("val", "hits_at_10")
    ('Test accuracy', 'ROC AUC', 'Val Hits@10')
    """
    return METRICS[metric].title if split == "all" else f"{split.capitalize()} {METRICS[metric].in_sentence}"


def headline_order(run: Predictions) -> list[str]:
    return sorted(metrics_by_split(run)[run.main_split].main, key=lambda metric: metric != run.headline_metric)


def charted_metric(run: Predictions) -> str:
    """Name the metric that is drawn for each split."""
    has_accuracy = metrics_by_split(run)[run.main_split].family == "classification" and not run.scores.needs_threshold
    return "accuracy" if has_accuracy else run.headline_metric


def item_title(run: Predictions) -> str:
    """Name what slices are judged by."""
    return METRICS[metrics_by_split(run)[run.main_split].item_metric].title


def baseline_column(run: Predictions) -> tuple[str, str, str] | None:
    """Return the heading, the key and the metric of the baseline that tables show, if there is one."""
    metrics = metrics_by_split(run)[run.main_split]
    if isinstance(metrics, RegressionMetrics):
        return f"RMSE of the {metrics.baseline_answer}", "baseline_rmse", "rmse"
    return ("Majority class", "majority_accuracy", "accuracy") if charted_metric(run) == "accuracy" else None


def interval_meaning(run: Predictions) -> str:
    units = "ranking group" if metrics_by_split(run)[run.main_split].is_grouped else run.task.noun
    return f"Each shows how far this trained model's value could move on another random draw of {units}s."


def provenance(run: Predictions) -> list[str]:
    """Say in a sentence or two what the numbers rest on."""
    origin = run.origin
    task = task_title(run).removeprefix("node " * origin.plain_rows)
    first = [f"Task: {task}."] * ((run.task.level, run.task.kind) != ("node", "classification"))
    first += [f"Dataset: {origin.dataset}."] * bool(origin.dataset) + [f"Split: {origin.split}."] * bool(origin.split)
    first += [f"Threshold: {origin.threshold}."] * (origin.threshold is not None)
    first += [f"Inference ran on the {origin.device}."] * bool(origin.device)
    return [
        " ".join(first),
        *[f"{'Notes' if origin.model else 'Read as'}: {', '.join(origin.notes)}."] * bool(origin.notes),
    ]


def split_table(results: Results, digits: int = 3, n_intervals: int = 0) -> pd.DataFrame:
    """List each split's main metrics and its baseline. The first `n_intervals` metrics have an interval beside them."""
    rows, baseline = [], baseline_column(results.run)
    for split, metrics in metrics_by_split(results.run).items():
        cells = [("Split", split), ("n", f"{metrics.n:,}")]
        for i, name in enumerate(metrics.main):
            cells.append((METRICS[name].title, METRICS[name].shown(metrics.value(name), digits)))
            if i < n_intervals:
                cells.append(("95% interval", span(results.interval(split, name), name)))
        if baseline:
            title, _, name = baseline
            cells.append((title, METRICS[name].shown(metrics.baseline(name), digits)))
        rows.append([cell for _, cell in cells])
    return pd.DataFrame(rows, columns=[title for title, _ in cells])


def split_figures(results: Results) -> pd.DataFrame:
    """The numbers of `split_table` with all their digits, and their intervals."""
    rows, baseline = [], baseline_column(results.run)
    for split, metrics in metrics_by_split(results.run).items():
        row = {"split": split, "n": metrics.n} | ({baseline[1]: metrics.baseline(baseline[2])} if baseline else {})
        for metric in metrics.main:
            interval = results.interval(split, metric)
            row |= {metric: metrics.value(metric), f"{metric}_low": interval.low, f"{metric}_high": interval.high}
        rows.append(row)
    return pd.DataFrame(rows)


def interval_table(results: Results) -> pd.DataFrame:
    rows = [
        (figure_title(split, metric), METRICS[metric].shown(metrics.value(metric)), span(found, metric), found.method)
        for split, metrics in metrics_by_split(results.run).items()
        for metric in headline_order(results.run)
        for found in [results.interval(split, metric)]
    ]
    return pd.DataFrame(rows, columns=["Figure", "Value", "95% interval", "Method"])


def slice_table(slices: Sequence[Slice], metric: str) -> pd.DataFrame:
    rows = [(one.feature, one.label, one.n, one.value, one.interval.low, one.interval.high) for one in slices]
    return pd.DataFrame(rows, columns=["feature", "slice", "n", metric, f"{metric}_low", f"{metric}_high"])


def class_table(confusion: Confusion, class_names: tuple[str, ...]) -> pd.DataFrame:
    columns = {"Precision": confusion.precision, "Recall": confusion.recall, "F1": confusion.f1}
    return pd.DataFrame({"Class": class_names, **columns, "Support": confusion.support})


def class_remark(confusion: Confusion, noun: str = "node") -> str:
    means = {name: confusion.macro_average(name.lower()) for name in ("precision", "recall", "F1")}
    listed = ", ".join(f"{name} {number(mean.value)}" for name, mean in means.items())
    remark = f"Macro averages over {counted(means['F1'].n_classes, 'class', 'classes')}: {listed}."
    if (np.isnan(confusion.precision) != np.isnan(confusion.recall)).any():
        remark += f" A class that is never predicted, or has no {noun}s, counts as 0 in them, as in scikit-learn."
    return remark


def confusion_table(confusion: Confusion, class_names: tuple[str, ...]) -> pd.DataFrame:
    table = pd.DataFrame(confusion.counts, columns=[f"predicted {name}" for name in class_names])
    table.insert(0, "true class", class_names)
    return table


def weak_slice_table(results: Results, split: str) -> pd.DataFrame:
    rows = [
        (f"{one.slice.feature}: {one.slice.label}", one.slice.n, one.slice.value, one.rest_value, f"{one.p:.2g}")
        for one in results.analysis(weakest_slices, split)
    ]
    rest = "Others of its class" if results.run.task.is_links else f"Other {results.run.task.noun}s"
    return pd.DataFrame(rows, columns=["Slice", "n", item_title(results.run), rest, "Adjusted p"])


def warning_title(warning: Diagnostic) -> str:
    return warning.code.replace("_", " ").capitalize()
