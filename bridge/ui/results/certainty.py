"""How sure the numbers are, and how far the model's confidence can be believed."""

import streamlit as st

from bridge.analysis.calibration import fit_temperature, reliability
from bridge.analysis.thresholds import confusion_at, figures_of, has_threshold, suggest_threshold
from bridge.evaluation.results import Results
from bridge.figures.curves import reliability_figure
from bridge.figures.matrix import confusion_figure
from bridge.figures.of_run import run_curves
from bridge.figures.style import SPLIT_COLOURS
from bridge.metrics.table import METRICS, number
from bridge.tables import run_tables
from bridge.ui.charts import chart
from bridge.ui.results import address
from bridge.ui.results.nodes import selected_nodes
from bridge.ui.results.overview import CARD_WIDTH
from bridge.ui.widgets import plain, text_table


def certainty_tab(results: Results, split: str) -> None:
    run = results.run
    caveat = f"They {run_tables.independence_caveat(run)}, and say nothing of another training seed."
    with st.card("95% intervals", caption=caveat, height="content"):
        text_table(run_tables.interval_table(results))
    if not run.class_metrics:
        return
    if not run.scores.ranks:
        st.info("Save logits or probabilities, not classes, for curves, thresholds and calibration.")
        return
    if has_threshold(run.scores):
        with st.card("Threshold", caption=f"Click a cell to list its {run.noun}s", height="content"):
            _threshold(results, split)
        selected_nodes(results, split, kinds=("cell",))
    cards = st.grid(2, min_column_width=CARD_WIDTH)
    precision = f"Average precision on {split}: {number(run.class_metrics[split].average_precision)}"
    with cards.card("Precision and recall", caption=precision):
        chart(results.analysis(run_curves, split, "precision_recall"), "precision_recall", "Precision-recall curves")
    with cards.card("Calibration", caption="Points below the diagonal are over-confident"):
        _calibration(results, split)
    selected_nodes(results, split, kinds=("bin",))


def _threshold(results: Results, split: str) -> None:
    run, (controls, matrix) = results.run, st.columns(2)
    suggested, chosen, positive = results.analysis(suggest_threshold), address.threshold(run), plain(run.class_names[1])
    threshold = st.session_state["threshold_slider"] = 0.5 if chosen is None else chosen
    with controls:
        st.slider(
            f"Predict class {positive} above this probability",
            0.0,
            1.0,
            step=0.001,
            format="%.3f",
            key="threshold_slider",
            on_change=lambda: address.set_threshold(st.session_state["threshold_slider"]),
            help="The report, the JSON and a saved run keep it. Choose it on val, and then read test.",
        )
        if suggested is None:
            st.caption("A val split with both classes would let a threshold be suggested.")
        else:
            label = f"Use {suggested:.3g}, which has the best F1 on val"
            st.button(label, on_click=address.set_threshold, args=(suggested,), disabled=threshold == suggested)
        confusion = confusion_at(run.class_metrics[split], threshold)
        numbers = st.grid(2, min_column_width=120)
        for name, value in figures_of(confusion).items():
            numbers.metric(METRICS[name].title, number(value))
        if not confusion.counts[:, 1].any():
            st.caption(f"Precision is undefined, since nothing is predicted to be of class {positive}.")
    with matrix:
        figure = confusion_figure(confusion, run.class_names).update_layout(height=300)
        chart(
            figure,
            address.key("threshold_matrix"),
            "Confusion matrix at the threshold",
            lambda cell: address.select(f"cell:{cell[0]}:{cell[1]}:{threshold}"),
        )


def _calibration(results: Results, split: str) -> None:
    fitted, temperature = results.analysis(fit_temperature), 1.0
    if fitted is None:
        st.caption("Temperature scaling needs a val split with some mistakes.")
    elif st.toggle(f"Scale by temperature {fitted:.3g}, fitted on val"):
        temperature = fitted
    found = reliability(results.run.class_metrics[split], temperature)
    with st.container(horizontal=True):
        st.metric("ECE", number(found.ece), help="The mean gap between confidence and accuracy, in ten bins.")
        st.metric("Log loss", number(found.log_loss))
    figure = reliability_figure(found.confidence, found.accuracy, found.counts, SPLIT_COLOURS[split])
    chart(
        figure,
        address.key("reliability"),
        "Reliability diagram",
        lambda mark: address.select(f"bin:{mark[0]}:{temperature}"),
    )
