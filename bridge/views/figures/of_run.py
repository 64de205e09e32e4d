"""The main charts of a run, as the pages and the report both draw them."""

from collections.abc import Mapping, Sequence

import plotly.graph_objects as go

from bridge.analysis.slices import Slice
from bridge.core import Predictions
from bridge.evaluation.results import Results
from bridge.metrics.base import SplitMetrics
from bridge.metrics.by_split import class_metrics, metrics_by_split
from bridge.metrics.ranking import Curve, Ranked, macro_precision_recall_curve, macro_roc_curve
from bridge.views.figures.bars import Bar, metric_figure
from bridge.views.figures.curves import CurveKind, Line, curves_figure
from bridge.views.figures.matrix import confusion_figure
from bridge.views.figures.style import GREY, PALETTE, SPLIT_COLOURS, class_colour, class_line
from bridge.views.tables.run_tables import charted_metric

MAX_CURVES = 50
N_HIGHLIGHTED = 6


def split_bars(results: Results) -> go.Figure:
    by_split, metric = metrics_by_split(results.run), charted_metric(results.run)
    bars = [
        Bar(split, metrics.value(metric), metrics.n, results.interval(split, metric), SPLIT_COLOURS[split])
        for split, metrics in by_split.items()
    ]
    baseline_name = {"accuracy": "majority class", "rmse": "answering with the mean"}.get(metric, "chance")
    return metric_figure(bars, metric, [one.baseline(metric) for one in by_split.values()], baseline_name)


def slice_bars(run: Predictions, split: str, slices: Sequence[Slice]) -> go.Figure:
    def colour(one: Slice) -> str:
        return class_colour(int(run.labels[one.rows[0]])) if one.feature == "class" else SPLIT_COLOURS[split]

    metrics = metrics_by_split(run)[split]
    bars = [Bar(one.label, one.value, one.n, one.interval, colour(one)) for one in slices]
    return metric_figure(bars, metrics.item_metric, [metrics.value(metrics.item_metric)] * len(bars), "the whole split")


def run_curves(run: Predictions, split: str, kind: CurveKind) -> go.Figure:
    """One curve for each split of two classes. Otherwise, one for each class or label in `split`, and their mean."""
    metrics = metrics_by_split(run)[split]
    if metrics.is_binary:
        ranked = {name: one for name, one in metrics_by_split(run).items() if one.ranked}
        lines = [Line(name, _overall(one, kind), {"color": SPLIT_COLOURS[name]}) for name, one in ranked.items()]
        return curves_figure(lines, kind, metrics.why_undefined("roc_auc"))
    if not metrics.ranked:
        return curves_figure([], kind, metrics.why_undefined("roc_auc"))
    classes, note = list(metrics.ranked), ""
    crowded = len(classes) > len(PALETTE)
    if crowded:
        area = "auc" if kind == "roc" else "average_precision"
        classes = sorted(classes, key=lambda c: getattr(metrics.ranked[c], area))[:MAX_CURVES]
        note = ", weakest first" if len(classes) == len(metrics.ranked) else f", weakest {MAX_CURVES}"
    covered = f"{len(metrics.ranked)} {'labels' if run.task.kind == 'multilabel' else 'classes'}"
    lines = [Line(f"macro, {covered}", _overall(metrics, kind), {"color": GREY, "width": 4})]
    lines += [
        Line(
            _not_a_number(run.class_names[c]),
            _curve(metrics.ranked[c], kind),
            class_line(c),
            crowded and i >= N_HIGHLIGHTED,
        )
        for i, c in enumerate(classes)
    ]
    return curves_figure(lines, kind, legend_note=note)


def run_matrix(run: Predictions, split: str, by_row: bool = False) -> go.Figure:
    return confusion_figure(class_metrics(run)[split].confusion, run.class_names, by_row=by_row)


def overlaid_curves(by_name: Mapping[str, SplitMetrics], kind: CurveKind) -> go.Figure:
    ranked = [(i, name, one) for i, (name, one) in enumerate(by_name.items()) if one.ranked]
    lines = [Line(name, _overall(one, kind), class_line(i)) for i, name, one in ranked]
    return curves_figure(lines, kind, next(iter(by_name.values())).why_undefined("roc_auc"))


def _not_a_number(name: str) -> str:
    """In a legend, a name follows its AUC."""
    return f"class {name}" if name.isdigit() else name


def _curve(ranked: Ranked, kind: CurveKind) -> Curve:
    return ranked.roc_curve() if kind == "roc" else ranked.precision_recall_curve()


def _overall(metrics: SplitMetrics, kind: CurveKind) -> Curve:
    if metrics.is_binary:
        return _curve(metrics.ranked[1], kind)
    return (macro_roc_curve if kind == "roc" else macro_precision_recall_curve)(metrics.ranked.values())
