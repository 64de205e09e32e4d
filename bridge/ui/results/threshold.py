"""The card on which a threshold is moved by hand, or chosen on val by a rule."""

import numpy as np
import streamlit as st

from bridge.analysis.alerts import budget_split, scored_rows
from bridge.analysis.choosing import choose_threshold
from bridge.analysis.threshold_rules import parse_rule
from bridge.analysis.thresholds import (
    accepts_threshold,
    score_range,
    threshold_metrics,
    threshold_scale,
)
from bridge.core import InputError, Predictions
from bridge.evaluation.results import Results
from bridge.metrics.by_split import class_metrics
from bridge.metrics.table import METRICS
from bridge.ui.charts import chart
from bridge.ui.results import address
from bridge.ui.results.nodes import selected_nodes
from bridge.ui.results.overview import metric_tile, select_cell
from bridge.ui.widgets import controlled, plain, wide_card
from bridge.views.figures.matrix import confusion_figure
from bridge.views.tables import task_tables

# Finer towards both ends, where a rare class has its threshold.
_STEPS = {0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, *(i / 100 for i in range(1, 100)), 0.995, 0.999, 0.9999}
_RULES = {  # each one's title, and the label and the first value of each of its boxes
    "f1": ("Best F1", {}),
    "recall": ("A least recall", {"Least recall": "0.9"}),
    "precision": ("A least precision", {"Least precision": "0.5"}),
    "alerts": ("An alert budget", {"Count or share": "5%"}),
    "costs": ("Costs of errors", {"Cost of a miss": "10", "Of a false alarm": "1"}),
}


def threshold_card(results: Results, split: str) -> None:
    run = results.run
    metrics, positive = class_metrics(run)[split], plain(run.class_names[1])
    on_val = "Choose it on val, and then read test."
    advice = on_val if "val" in run.splits else "Choose it by what a miss and a false alarm cost you."
    caption = f"{advice} Every tab and the report follow it, and Save run keeps it."
    with wide_card("Threshold", caption, key="threshold_card"):
        controls, matrix = st.columns(2)
        with controls:
            _threshold_controls(results, f"Predict class {positive} above this {threshold_scale(run.scores)}")
            _rule_controls(run)
            tiles = st.grid(2, min_column_width=120)
            for name, (value, interval) in threshold_metrics(metrics).items():
                with tiles:
                    metric_tile(METRICS[name].title, name, value, interval)
            if metrics.confusion.counts[:, 1].sum() == 0:
                st.caption(f"Precision is undefined, since nothing is predicted to be of class {positive}.")
        with matrix:
            figure = confusion_figure(metrics.confusion, run.class_names).update_layout(height=340)
            chart(figure, address.key("threshold_matrix"), "Confusion matrix at the threshold", select_cell)
            st.caption(plain(" ".join(task_tables.alert_remarks(run, split))))
    selected_nodes(results, split, kinds=("cell",))


def _threshold_controls(results: Results, label: str) -> None:
    def moved(chosen: float | None) -> None:
        if chosen is None:
            return
        if accepts_threshold(run, chosen):
            address.set_threshold(chosen)
        else:
            st.toast(f"{chosen:g} is not on the scale of these scores.")

    run = results.run
    threshold = run.scores.threshold
    if threshold is None:
        st.write("{}. The scores run from {:g} to {:g}.".format(label, *results.analysis(_score_range)))
    else:
        steps = _STEPS if run.scores.is_cut_by_probability else results.analysis(_score_steps)
        st.select_slider(label, sorted(steps | {threshold}), **controlled("threshold_slider", threshold, moved))
    st.number_input(
        "Threshold",
        value=None,
        step=0.01 if run.scores.is_cut_by_probability else 1.0,
        format="%g",
        placeholder="Type one",
        label_visibility="collapsed",
        width=110,
        **controlled("threshold_box", threshold, moved),
    )


def _rule_controls(run: Predictions) -> None:
    """Offer the threshold that a rule would choose. The controls start at the rule that is in force."""
    if not len(scored_rows(run, "val")):
        st.caption("Choosing one by a rule needs a val split. Score can generate that, under Split.")
        return
    in_force, _, its_values = (run.origin.threshold_rule or "f1").partition("=")
    with st.container(horizontal=True):
        name = st.selectbox(
            "Choose on val by",
            list(_RULES),
            index=list(_RULES).index(in_force),
            format_func=lambda name: _RULES[name][0],
            width=170,
        )
        boxes = _RULES[name][1]
        firsts = its_values.split(":") if name == in_force else boxes.values()
        values = [st.text_input(label, first, 20, width=120) for label, first in zip(boxes, firsts, strict=False)]
    try:
        rule = parse_rule(f"{name}={':'.join(values)}" if values else name)
        threshold = choose_threshold(run, rule)
    except InputError as error:
        st.warning(plain(f"{error.diagnostic.message} {error.diagnostic.hint}"))
        return
    label = f"Use {threshold}, for {rule.aim(budget_split(run))}"
    st.button(label, on_click=address.set_threshold, args=(rule,), disabled=str(rule) == run.origin.threshold_rule)


def _score_range(run: Predictions) -> tuple[float, float]:
    return score_range(run.scores)


def _score_steps(run: Predictions) -> set[float]:
    """Return the percentiles of the scores, rounded, so that each step moves about as many rows."""
    values = run.scores.ranking[1]
    percentiles = np.percentile(values[np.isfinite(values)], np.arange(101), method="nearest")
    steps = {float(f"{value:.4g}") for value in percentiles}
    return {step for step in steps if not run.scores.at(step).is_cut_by_probability}
