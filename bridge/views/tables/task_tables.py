"""The table and the remarks that a task adds to those of every run: by label, by target, or by rank."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bridge.analysis.sample_sizes import too_few
from bridge.analysis.thresholds import figures_of, suggest_threshold, takes_threshold, threshold_rule
from bridge.core import Predictions, counted
from bridge.core.splits import on_split
from bridge.evaluation.results import LABEL_METRICS, Results
from bridge.metrics.base import SplitMetrics
from bridge.metrics.by_split import class_metrics, metrics_by_split
from bridge.metrics.confusion import COUNTED_METRICS
from bridge.metrics.links import RANK_METRICS, LinkMetrics
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.ranking import macro
from bridge.metrics.regression import RegressionMetrics
from bridge.metrics.table import METRICS, amount, number
from bridge.views.tables.run_tables import with_span

_IN_UNITS = ("RMSE", "MAE", "RMSE of the mean", "Mean residual")


@dataclass(frozen=True, eq=False)
class Details:
    title: str
    table: pd.DataFrame
    remark: str

    @property
    def texts(self) -> pd.DataFrame:
        """The table with its numbers written out."""
        floats = self.table.select_dtypes("float")
        return self.table.assign(**{name: floats[name].map(amount if name in _IN_UNITS else number) for name in floats})


def details(run: Predictions, split: str) -> Details | None:
    metrics = metrics_by_split(run)[split]
    if isinstance(metrics, MultilabelMetrics):
        return Details(f"Labels{on_split(split)}", _label_table(metrics, run.class_names), _label_remark(metrics))
    if isinstance(metrics, RegressionMetrics):
        remark = f"A residual is true minus predicted. The baseline always answers with the {metrics.baseline_answer}."
        return Details(f"Targets{on_split(split)}", _target_table(metrics, run.class_names), remark)
    if isinstance(metrics, LinkMetrics) and run.scores.ranks:
        return Details("Ranking of the true pairs", _rank_table(run), _rank_remark(metrics, split))
    return None


def remarks(run: Predictions) -> list[str]:
    """Say why a main metric is undefined, what its average covers, or why it has no interval."""
    lines = []
    for name in metrics_by_split(run)[run.main_split].main:
        splits_by_remark: dict[str, list[str]] = {}
        for split, metrics in metrics_by_split(run).items():
            for remark in filter(None, (_remark(metrics, name), _interval_remark(metrics, name))):
                splits_by_remark.setdefault(remark, []).append(split)
        for remark, splits in splits_by_remark.items():
            where = f" on {' and '.join(splits)}" * (len(splits) < len(run.splits))
            lines.append(f"{METRICS[name].title}{where} {remark}.")
    if takes_threshold(run) and not run.scores.needs_threshold:
        lines.append(threshold_rule(run))
        confusion = class_metrics(run)[run.main_split].confusion
        is_behind = class_metrics(run)[run.main_split].accuracy < confusion.majority_accuracy
        flags_more = confusion.counts[0, 1] > confusion.counts[1, 0]
        if run.origin.threshold is not None and flags_more and is_behind and confusion.support.argmax() == 0:
            lines.append("That gives up accuracy to find more of the rare class, so judge it by precision and recall.")
    return (
        lines
        + ["MRR and Hits@K fall with the number of negatives, so compare them within one split."] * run.task.is_links
    )


def threshold_table(results: Results, split: str) -> pd.DataFrame:
    """List the figures at the chosen threshold, at the best on val and at 0.5. Each has its 95% interval."""
    named = {
        "chosen": results.run.origin.threshold,
        "best F1 on val": results.analysis(suggest_threshold),
        "usual": results.run.scores.at(None).threshold,
    }
    rows = []
    for value in dict.fromkeys(one for one in named.values() if one is not None):
        reasons = ", ".join(why for why, one in named.items() if one == value)
        figures = figures_of(class_metrics(results.run)[split].at(value))
        cells = {METRICS[name].title: with_span(one, ends, name) for name, (one, ends) in figures.items()}
        rows.append({"Threshold": f"{value} ({reasons})", **cells})
    return pd.DataFrame(rows)


def _remark(metrics: SplitMetrics, name: str) -> str | None:
    k = metrics.scores.n_classes
    if np.isnan(metrics.value(name)):
        return f"is undefined: {metrics.why_undefined(name)}"
    if isinstance(metrics, MultilabelMetrics):
        n_defined = metrics.macro_average(name).n_classes
        return f"is the mean over {n_defined} of {k} labels" if name == "roc_auc" or n_defined < k else None
    if isinstance(metrics, RegressionMetrics) and k > 1:
        by_name = {
            "rmse": f"pools the {k} targets, so the largest counts most",
            "r2": f"is the mean over {macro(metrics.r2_by_target).n_classes} of {k} targets",
        }
        return by_name.get(name)
    if name == "roc_auc" and k > 2:
        return f"is the one-vs-rest mean over {len(metrics.ranked)} of {k} classes"
    return None


def _interval_remark(metrics: SplitMetrics, name: str) -> str | None:
    why = None if np.isnan(metrics.value(name)) else too_few(metrics, name)
    return why and f"has no interval, with {why}"


def _label_table(metrics: MultilabelMetrics, names: tuple[str, ...]) -> pd.DataFrame:
    figures = {METRICS[name].title: list(metrics.by_label(name)) for name in LABEL_METRICS}
    counts = {"Positives": (metrics.labels == 1).sum(axis=0), "n": metrics.labelled.sum(axis=0)}
    return pd.DataFrame({"Label": names, **figures, **counts})


def _label_remark(metrics: MultilabelMetrics) -> str:
    rule = "A label is predicted where its probability is above 0.5. " if metrics.scores.has_probabilities else ""
    undefined = [
        (name, one.why_undefined(name))
        for name in LABEL_METRICS
        for one in metrics.per_label
        if one.n and np.isnan(one.value(name)) and name != "average_precision"
    ]
    reasons = "".join(f" {METRICS[name].title} is undefined where {why}." for name, why in dict.fromkeys(undefined))
    if any(name in COUNTED_METRICS for name, _ in undefined) and not metrics.scores.needs_threshold:
        reasons += " In the means of precision, recall and F1, such a label counts as 0, as in scikit-learn."
    return f"{rule}Over all labels together, micro F1 is {number(metrics.value('micro_f1'))}.{reasons}"


def _target_table(metrics: RegressionMetrics, names: tuple[str, ...]) -> pd.DataFrame:
    rows = [
        (name, one.rmse, one.mae, one.r2, one.baseline("rmse"), one.residuals.mean() if one.n else np.nan, one.n)
        for j, name in enumerate(names)
        for one in [metrics.target(j)]
    ]
    return pd.DataFrame(rows, columns=["Target", "RMSE", "MAE", "R²", "RMSE of the mean", "Mean residual", "n"])


def _rank_table(run: Predictions) -> pd.DataFrame:
    figures = {
        METRICS[name].title: [one.value(name) for one in metrics_by_split(run).values()] for name in RANK_METRICS
    }
    negatives = [f"{(one.labels == 0).sum():,}" for one in metrics_by_split(run).values()]
    return pd.DataFrame({"Split": list(run.splits), "Negatives": negatives, **figures})


def _rank_remark(metrics: LinkMetrics, split: str) -> str:
    rivals, n_links = metrics.contests.n_rivals, int((metrics.labels == 1).sum())
    among = "all the negatives of its split" if metrics.groups is None else "the negatives of its group"
    remark = f"Each true pair is ranked among {among}"
    if len(rivals):
        low, high = rivals.min(), rivals.max()
        remark += f" ({f'{low:,} to ' * int(low < high)}{high:,}{on_split(split)})"
    tie = "half a place in MRR and a whole one in Hits@K" if metrics.groups is None else "half a place"
    remark += f". As in OGB, a tie costs {tie}. Hits@K is undefined with fewer than K negatives."
    if 0 < len(rivals) < n_links:
        remark += f" Left out{on_split(split)}: {counted(n_links - len(rivals), 'true pair')} with no negative."
    return remark
