"""How sure the numbers are, where the threshold lies, and how far the model's confidence can be believed."""

import numpy as np
import streamlit as st

from bridge.analysis.calibration import fit_temperature, reliability
from bridge.analysis.thresholds import (
    accepts_threshold,
    score_range,
    suggest_threshold,
    takes_threshold,
    threshold_metrics,
    threshold_scale,
)
from bridge.core import Predictions
from bridge.core.splits import on_split
from bridge.evaluation.results import Results
from bridge.metrics.by_split import class_metrics
from bridge.metrics.table import METRICS, number
from bridge.ui.charts import chart
from bridge.ui.results import address
from bridge.ui.results.nodes import selected_nodes
from bridge.ui.results.overview import curve_card, metric_tile, select_cell
from bridge.ui.widgets import card_grid, plain, text_table, wide_card
from bridge.views.figures.curves import reliability_figure
from bridge.views.figures.matrix import confusion_figure
from bridge.views.figures.style import SPLIT_COLOURS
from bridge.views.tables import run_tables

# Finer towards both ends, where a rare class has its threshold.
_STEPS = {0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, *(i / 100 for i in range(1, 100)), 0.995, 0.999, 0.9999}


def certainty_tab(results: Results, split: str) -> None:
    run = results.run
    if takes_threshold(run):
        _threshold_card(results, split)
    with wide_card("95% intervals", run_tables.interval_meaning(run)):
        text_table(run_tables.interval_table(results))
    if not class_metrics(run):
        return
    if not run.scores.ranks:
        st.info("Save logits or probabilities, not classes, for curves, thresholds and calibration.")
        return
    cards = card_grid()
    precision = f"Average precision{on_split(split)}: {number(class_metrics(run)[split].average_precision)}"
    curve_card(cards, results, split, "precision_recall", precision)
    if not run.scores.has_probabilities:
        return
    with cards.card("Calibration", caption="Points below the diagonal are over-confident"):
        _calibration(results, split)
    selected_nodes(results, split, kinds=("bin",))


def _calibration(results: Results, split: str) -> None:
    fitted, temperature = results.analysis(fit_temperature), 1.0
    if fitted is None:
        st.caption("Temperature scaling needs a val split with some mistakes.")
    elif st.toggle(f"Scale by temperature {fitted:.3g}, fitted on val"):
        temperature = fitted
    found = reliability(class_metrics(results.run)[split], temperature)
    with st.container(horizontal=True):
        st.metric("ECE", number(found.ece), help="The mean gap between confidence and accuracy, in ten bins.")
        st.metric("Log loss", number(found.log_loss))
    figure = reliability_figure(found.confidence, found.accuracy, found.counts, SPLIT_COLOURS[split])
    chart(figure, address.key("reliability"), "Reliability diagram", address.selector("bin", temperature))


def _threshold_card(results: Results, split: str) -> None:
    run = results.run
    metrics, positive = class_metrics(run)[split], plain(run.class_names[1])
    on_val = "Choose it on val, and then read test."
    advice = on_val if "val" in run.splits else "Choose it by what a miss and a false alarm cost you."
    caption = f"{advice} Every tab and the report follow it, and Save run keeps it."
    with wide_card("Threshold", caption):
        controls, matrix = st.columns(2)
        with controls:
            _threshold_controls(results, f"Predict class {positive} above this {threshold_scale(run.scores)}")
            tiles = st.grid(2, min_column_width=120)
            for name, (value, interval) in threshold_metrics(metrics).items():
                with tiles:
                    metric_tile(METRICS[name].title, name, value, interval)
            if metrics.confusion.counts[:, 1].sum() == 0:
                st.caption(f"Precision is undefined, since nothing is predicted to be of class {positive}.")
        with matrix:
            figure = confusion_figure(metrics.confusion, run.class_names).update_layout(height=340)
            chart(figure, address.key("threshold_matrix"), "Confusion matrix at the threshold", select_cell)
    selected_nodes(results, split, kinds=("cell",))


def _threshold_controls(results: Results, label: str) -> None:
    def moved(key: str) -> None:
        if (chosen := st.session_state[key]) is None:
            return
        if accepts_threshold(run, chosen):
            address.set_threshold(chosen)
        else:
            st.toast(f"{chosen:g} is not on the scale of these scores.")

    run = results.run
    threshold, suggested = run.scores.threshold, results.analysis(suggest_threshold)
    st.session_state["threshold_box"] = threshold
    if threshold is None:
        st.write("{}. The scores run from {:g} to {:g}.".format(label, *results.analysis(_score_range)))
    else:
        steps = _STEPS if run.scores.is_cut_by_probability else results.analysis(_score_steps)
        st.session_state["threshold_slider"] = threshold
        st.select_slider(
            label, sorted(steps | {threshold}), key="threshold_slider", on_change=moved, args=("threshold_slider",)
        )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.number_input(
            "Threshold",
            value=None,
            step=0.01 if run.scores.is_cut_by_probability else 1.0,
            format="%g",
            placeholder="Type one",
            key="threshold_box",
            on_change=moved,
            args=("threshold_box",),
            label_visibility="collapsed",
            width=110,
        )
        if suggested is None:
            st.caption("Suggesting one needs a val split with both classes. Score can generate that, under Split.")
        else:
            use = f"Use {suggested}, which has the best F1 on val"
            st.button(use, on_click=address.set_threshold, args=(suggested,), disabled=threshold == suggested)


def _score_range(run: Predictions) -> tuple[float, float]:
    return score_range(run.scores)


def _score_steps(run: Predictions) -> set[float]:
    """Return the percentiles of the scores, rounded, so that each step moves about as many rows."""
    values = run.scores.ranking[1]
    percentiles = np.percentile(values[np.isfinite(values)], np.arange(101), method="nearest")
    steps = {float(f"{value:.4g}") for value in percentiles}
    return {step for step in steps if not run.scores.at(step).is_cut_by_probability}
