"""The first screen: the headline numbers, and the charts of the run's task."""

from functools import partial
from typing import Any

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from bridge.analysis.intervals import Interval
from bridge.analysis.thresholds import takes_threshold
from bridge.analysis.weak_slices import weakest_slices
from bridge.core import Predictions
from bridge.core.splits import on_split
from bridge.evaluation.results import Results
from bridge.metrics.by_split import class_metrics, metrics_by_split
from bridge.metrics.table import METRICS
from bridge.ui.charts import chart
from bridge.ui.downloads import table_download
from bridge.ui.results import address
from bridge.ui.results.nodes import TASK_VIEWS, open_row, selected_nodes
from bridge.ui.widgets import card_grid, choice, header_select, number_table, plain, text_table, wide_card
from bridge.views.figures.curves import CurveKind
from bridge.views.figures.of_run import run_curves, run_matrix, split_bars, top_figure
from bridge.views.figures.regression import TargetPoints, predicted_figure, residual_figure, residual_histogram
from bridge.views.tables import run_tables, task_tables, top_tables
from bridge.views.tables.slice_tables import weak_slice_sentence

CURVE_TITLES: dict[CurveKind, tuple[str, str]] = {  # of the card, and for a screen reader
    "roc": ("ROC curves", "ROC curves"),
    "precision_recall": ("Precision and recall", "Precision-recall curves"),
}
MAX_NARROW_CLASSES = 20  # more need the whole width for their names
MAX_TEXT_ROWS = 12  # a longer table scrolls and sorts


def overview_tab(results: Results, split: str) -> None:
    run, title = results.run, METRICS[run_tables.charted_metric(results.run)].title
    cards = card_grid()
    with cards.container(border=True, height="stretch"):
        _headline(results, split)
    with (card := cards.card(f"{title} by split", caption="With 95% intervals")):
        table_download(card, lambda: run_tables.split_values(results), "splits")
        if not results.has(split_bars):
            results.keep(split_bars, split_bars(results))
        bars = results.analysis(split_bars)
        chart(bars, address.key("accuracy"), f"{title} of each split", lambda mark: _show(results, mark))
    if not run.task.is_recommendation:
        _TASK_CARDS[run.task.kind](results, split, cards)
    selected_nodes(results, split, lone_node=not TASK_VIEWS[run.task.kind].has_outcomes)
    if takes_threshold(run):
        _top_card(results, split)
    if details := task_tables.details(run, split):
        with (card := wide_card(details.title, plain(details.remark))):
            table_download(card, lambda: details.table, "details")
            if len(details.table) <= MAX_TEXT_ROWS:
                text_table(details.texts)
            else:
                number_table(details.table)
    if class_metrics(run) and not (run.scores.needs_threshold or run.task.is_recommendation):
        confusion = class_metrics(run)[split].confusion
        with (card := wide_card("Classes", plain(run_tables.class_remark(confusion, run.task.noun)))):
            per_class = run_tables.class_table(confusion, run.class_names)
            table_download(card, lambda: per_class, "classes")
            number_table(per_class)


def curve_card(cards: DeltaGenerator, results: Results, split: str, kind: CurveKind, caption: str) -> None:
    title, alt = CURVE_TITLES[kind]
    with cards.card(title, caption=caption):
        chart(results.analysis(run_curves, split, kind), kind, alt)


def select_cell(cell: list[Any]) -> None:
    address.select("cell:{}:{}".format(*cell))


def _class_cards(results: Results, split: str, cards: DeltaGenerator) -> None:
    run = results.run
    confusion = class_metrics(run)[split].confusion
    cards = cards if run.n_classes <= MAX_NARROW_CLASSES else st.container()
    caption = f"Each class against the rest{on_split(split)}" if run.n_classes > 2 else "Each split"
    curve_card(cards, results, split, "roc", caption)
    if run.scores.needs_threshold:
        curve_card(cards, results, split, "precision_recall", "Each split")
        return
    with (card := cards.card("Confusion matrix", caption=f"Click a cell to list its {run.task.noun}s")):
        with card.header_extras:
            by_row = choice("Show", ["Counts", "By row"], "matrix_scale") == "By row"
        table_download(card, lambda: run_tables.confusion_table(confusion, run.class_names), "confusion")
        chart(results.analysis(run_matrix, split, by_row), address.key("confusion"), "Confusion matrix", select_cell)


def _top_card(results: Results, split: str) -> None:
    run, metrics = results.run, class_metrics(results.run)[split]
    with wide_card(top_tables.top_title(run, split), plain(top_tables.top_remark(run, split))):
        numbers, curve = st.columns(2)
        with numbers:
            names = _top_metrics(run, metrics.n)
            tiles = st.grid(2, min_column_width=120)
            for name in names:
                with tiles:
                    metric_tile(METRICS[name].title, name, metrics.value(name), results.interval(split, name))
            for why in dict.fromkeys(metrics.why_undefined(name) for name in names if np.isnan(metrics.value(name))):
                st.caption(f"Undefined, since {why}.")
        with curve:
            alt = "NDCG and recall by K" if run.has_ranking_groups else "Gains curves"
            chart(results.analysis(top_figure, split), "top", alt)


def _top_metrics(run: Predictions, n_rows: int) -> list[str]:
    """Ask for the cutoffs, and name the metrics at them."""
    usual = 10 if run.has_ranking_groups or n_rows < 500 else 100
    with st.container(horizontal=True):
        k = st.number_input(
            "K, the number of highest scores", 1, 10**9, usual, key="top_k", bind="query-params", width=200
        )
        if run.has_ranking_groups:
            return [f"{family}_at_{k}" for family in ("ndcg", "recall", "map", "precision")]
        rate = st.number_input(
            "False positive rate, in %", 0.0, 99.0, 1.0, 0.5, "%g", key="top_fpr", bind="query-params", width=200
        )
    return [f"precision_at_{k}", f"recall_at_{k}", f"recall_at_fpr_{np.format_float_positional(rate, 9, trim='-')}"]


def _label_cards(results: Results, split: str, cards: DeltaGenerator) -> None:
    for kind in CURVE_TITLES:
        curve_card(cards, results, split, kind, f"Each label{on_split(split)}")


def _target_cards(results: Results, split: str, cards: DeltaGenerator) -> None:
    run = results.run

    def open_point(mark: list[Any]) -> None:
        open_row(run, mark[0])

    with (card := cards.card("Predicted against true", caption="Click a point to open it")):
        name = run.class_names[0]
        if run.n_classes > 1:
            name = header_select(card, "Target", run.class_names, key="target", width=170)
        points = TargetPoints.of(run, split, run.class_names.index(name))
        chart(predicted_figure(points), address.key("predicted"), "Predicted against true values", open_point)
        if points.thinning:
            st.caption(points.thinning)
    with (card := cards.card("Residuals", caption="True minus predicted")):
        with card.header_extras:
            counted = choice("Show", ["Counts", "By prediction"], "residual_view") == "Counts"
        if counted:
            chart(residual_histogram(points), "residual_counts", "Histogram of the residuals")
        else:
            chart(residual_figure(points), address.key("residuals"), "Residuals against predicted values", open_point)


_TASK_CARDS = {"classification": _class_cards, "multilabel": _label_cards, "regression": _target_cards}


def _headline(results: Results, split: str) -> None:
    run = results.run
    with st.container(horizontal=True):
        for metric in run_tables.headline_order(run)[:2]:
            title, value = run_tables.metric_title(split, metric), metrics_by_split(run)[split].value(metric)
            metric_tile(title, metric, value, results.interval(split, metric))
    text_table(run_tables.split_table(results))
    if remarks := task_tables.remarks(run):
        st.caption(plain(" ".join(remarks)))
    if run.has_rare_positives and run.columns and (weak := results.analysis(weakest_slices, split)):
        st.warning(plain(f"{weak_slice_sentence(weak)} See Where it fails."))
    if takes_threshold(run) and not run.task.is_recommendation:
        label = "Choose a threshold" if run.origin.threshold is None else "Change the threshold"
        open_tab = partial(st.session_state.update, {"tab": "How sure"})
        st.button(label, icon=":material/tune:", type="tertiary", on_click=open_tab)


def metric_tile(title: str, metric: str, value: float, interval: Interval) -> None:
    span = run_tables.span(interval, metric)
    below = None if span == "none" else f"95%: {span}"
    st.metric(title, METRICS[metric].shown(value), below, delta_color="off", delta_arrow="off")


def _show(results: Results, mark: list[Any]) -> None:
    st.session_state["split"] = list(results.run.splits)[mark[0]]
    address.select("all")
