"""The table and the remarks that a task adds to those of every run: by label, by target, or by rank."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from bridge.analysis.alerts import alerts_in_no_split, alerts_on
from bridge.analysis.choosing import suggest_threshold
from bridge.analysis.threshold_rules import parse_rule
from bridge.analysis.thresholds import takes_threshold, threshold_metrics, threshold_sentence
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
from bridge.views.tables.run_tables import table_metrics, with_span

_IN_UNITS = ("RMSE", "MAE", "RMSE of the mean", "Mean residual")


class Details(NamedTuple):
    title: str
    table: pd.DataFrame
    remark: str

    @property
    def texts(self) -> pd.DataFrame:
        """The table with its numbers written out."""
        floats = self.table.select_dtypes("float")
        return self.table.assign(**{name: floats[name].map(amount if name in _IN_UNITS else number) for name in floats})


def details(run: Predictions, split: str) -> Details | None:
    describe = _DETAILS.get(run.task.name)
    return describe(run, split, metrics_by_split(run)[split]) if describe else None


def remarks(run: Predictions) -> list[str]:
    """Say why a main metric is undefined, what its average covers, or why it has no interval."""
    titles: dict[tuple[str, str], list[str]] = defaultdict(list)  # of the metrics that share a remark and its splits
    for name in table_metrics(run):
        by_split = {split: list(_metric_remarks(metrics, name)) for split, metrics in metrics_by_split(run).items()}
        for remark in dict.fromkeys(remark for found in by_split.values() for remark in found):
            splits = [split for split, found in by_split.items() if remark in found]
            where = f" on {' and '.join(splits)}" if len(splits) < len(run.splits) else ""
            titles[where, remark].append(METRICS[name].title)
    lines = []
    for (where, remark), own in titles.items():
        if len(own) == len(table_metrics(run)) > 2:
            lines.append(f"Each metric{where} {remark}.")
        else:
            lines += [f"{title}{where} {remark}." for title in own]
    if takes_threshold(run) and not (run.scores.needs_threshold or run.task.is_recommendation):
        lines.append(threshold_sentence(run))
        confusion = class_metrics(run)[run.main_split].confusion
        is_behind = confusion.accuracy < confusion.majority_accuracy
        flags_more = confusion.counts[0, 1] > confusion.counts[1, 0]
        if run.origin.threshold is not None and flags_more and is_behind and confusion.support.argmax() == 0:
            lines.append("That gives up accuracy to find more of the rare class, so judge it by precision and recall.")
    if run.task.is_links:
        ranks = "NDCG, recall at K and MRR" if run.task.is_recommendation else "MRR and Hits@K"
        lines.append(f"{ranks} fall with the number of negatives, so compare them within one split.")
    return lines


def threshold_table(results: Results, split: str) -> pd.DataFrame:
    """List the metrics at the chosen threshold, at the best on val and at 0.5. Each has its 95% interval."""
    run, best = results.run, results.analysis(suggest_threshold)
    named = {"chosen": run.origin.threshold, "best F1 on val": best, "usual": run.scores.at(None).threshold}
    rows = []
    for threshold in dict.fromkeys(value for value in named.values() if value is not None):
        reasons = ", ".join(why for why, value in named.items() if value == threshold)
        estimates = threshold_metrics(class_metrics(run)[split].at(threshold))
        cells = {METRICS[name].title: with_span(value, ends, name) for name, (value, ends) in estimates.items()}
        alerts = f"{alerts_on(run, split, threshold).n_alerts:,}"
        rows.append({"Threshold": f"{threshold} ({reasons})", **cells, "Alerts": alerts})
    return pd.DataFrame(rows)


def alert_remarks(run: Predictions, split: str) -> list[str]:
    """Say how many alerts the run's threshold raises, and what it gave on val if a rule chose it there."""
    if run.scores.needs_threshold:
        return []
    lines = [f"This threshold raises {_alert_count(run, split)}."]
    lines += [f"It raises {_alert_count(run, other)}." for other in run.unlabelled if other not in run.splits]
    if (left := alerts_in_no_split(run)).n_rows:
        unplaced = counted(left.n_rows, f"unlabelled {run.task.noun}")
        lines.append(f"It raises {left.n_alerts:,} more among {unplaced} in no split.")
    if run.origin.threshold_rule is None:
        return lines
    if (rule := parse_rule(run.origin.threshold_rule)).name == "costs":
        (_, false_alarms), (misses, hits) = class_metrics(run)[split].confusion.counts
        cost, idle = rule.value * misses + rule.alarm_cost * false_alarms, rule.value * (misses + hits)
        lines.append(f"Its errors{on_split(split)} cost {cost:,.10g}, and raising no alert would cost {idle:,.10g}.")
    if split != "val" and (val := class_metrics(run).get("val")):
        precision, recall = number(val.value("precision")), number(val.value("recall"))
        lines.append(f"On val, where it was chosen, its precision is {precision} and its recall {recall}.")
        lines.append(f"There it raises {_alert_count(run, 'val')}.")
    return lines


def _alert_count(run: Predictions, split: str) -> str:
    found = alerts_on(run, split)
    text = f"{counted(found.n_alerts, 'alert')} among {found.n_rows:,} {run.rows_named(split)}"
    text += f" ({100 * found.n_alerts / found.n_rows:.3g}%)"
    if found.n_unlabelled_rows:
        text += f", with {found.n_unlabelled_alerts:,} among the {found.n_unlabelled_rows:,} that have no label"
    return text


def _metric_remarks(metrics: SplitMetrics, name: str) -> Iterator[str]:
    if np.isnan(metrics.value(name)):
        yield f"is undefined: {metrics.why_undefined(name)}"
        return
    k = metrics.scores.n_classes
    if isinstance(metrics, MultilabelMetrics) and name in LABEL_METRICS:
        if (n_defined := metrics.macro_average(name).n_classes) < k or name == "roc_auc":
            yield f"is the mean over {n_defined} of {k} labels"
    elif name == "roc_auc" and k > 2:
        yield f"is the one-vs-rest mean over {len(metrics.ranked)} of {k} classes"
    elif name == "rmse" and k > 1:
        yield f"pools the {k} targets, so the largest counts most"
    elif isinstance(metrics, RegressionMetrics) and name == "r2" and k > 1:
        yield f"is the mean over {macro(metrics.r2_by_target).n_classes} of {k} targets"
    if why := metrics.too_few(name):
        yield f"has no interval, with {why}"


def _label_details(run: Predictions, split: str, metrics: MultilabelMetrics) -> Details:
    values = {METRICS[name].title: list(metrics.by_label(name)) for name in LABEL_METRICS}
    counts = {"Positives": (metrics.labels == 1).sum(axis=0), "n": metrics.labelled.sum(axis=0)}
    remark = "A label is predicted where its probability is above 0.5. " if metrics.scores.has_probabilities else ""
    remark += f"Over all labels together, micro F1 is {number(metrics.value('micro_f1'))}."
    undefined = dict.fromkeys(
        (name, label.why_undefined(name))
        for name in LABEL_METRICS
        for label in metrics.per_label
        if label.n and np.isnan(label.value(name)) and name != "average_precision"
    )
    remark += "".join(f" {METRICS[name].title} is undefined where {why}." for name, why in undefined)
    if any(name in COUNTED_METRICS for name, _ in undefined) and not metrics.scores.needs_threshold:
        remark += " In the means of precision, recall and F1, such a label counts as 0, as in scikit-learn."
    return Details(f"Labels{on_split(split)}", pd.DataFrame({"Label": run.class_names, **values, **counts}), remark)


def _target_details(run: Predictions, split: str, metrics: RegressionMetrics) -> Details:
    rows = []
    for j, name in enumerate(run.class_names):
        target = metrics.target(j)
        bias = target.residuals.mean() if target.n else np.nan
        rows.append((name, target.rmse, target.mae, target.r2, target.baseline("rmse"), bias, target.n))
    table = pd.DataFrame(rows, columns=["Target", "RMSE", "MAE", "R²", "RMSE of the mean", "Mean residual", "n"])
    remark = f"A residual is true minus predicted. The baseline always answers with the {metrics.baseline_answer}."
    return Details(f"Targets{on_split(split)}", table, remark)


def _rank_details(run: Predictions, split: str, metrics: LinkMetrics) -> Details | None:
    if not run.scores.ranks:
        return None
    table = pd.DataFrame(
        {"Split": name, "Negatives": f"{(found.labels == 0).sum() - cast(LinkMetrics, found).n_known:,}"}
        | {METRICS[metric].title: found.value(metric) for metric in RANK_METRICS}
        for name, found in metrics_by_split(run).items()
    )
    rivals, n_links = metrics.contests.n_rivals, int((metrics.labels == 1).sum())
    among = "all the negatives of its split" if metrics.groups is None else "the negatives of its group"
    if len(rivals):
        fewest = f"{rivals.min():,} to " if rivals.min() < rivals.max() else ""
        among += f" ({fewest}{rivals.max():,}{on_split(split)})"
    tie = "half a place in MRR and a whole one in Hits@K" if metrics.groups is None else "half a place"
    remark = f"Each true pair is ranked among {among}. As in OGB, a tie costs {tie}."
    remark += " Hits@K is undefined with fewer than K negatives."
    if 0 < len(rivals) < n_links:
        remark += f" Left out{on_split(split)}: {counted(n_links - len(rivals), 'true pair')} with no negative."
    if metrics.n_known:
        headline = "ndcg_at_10" if run.task.is_recommendation else "mrr"
        remark += (
            f" The ranks{on_split(split)} leave out {counted(metrics.n_known, 'negative')} that the file or the graph "
            f"gives as a link. Unfiltered, {METRICS[headline].title} is {number(metrics.unfiltered.value(headline))}."
        )
    return Details("Ranking of the true pairs", table, remark)


# Each function takes the metrics of its own task.
_DETAILS: dict[str, Callable[[Predictions, str, Any], Details | None]]
_DETAILS = {"links": _rank_details, "multilabel": _label_details, "regression": _target_details}
