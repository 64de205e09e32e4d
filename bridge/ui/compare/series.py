"""Models over several splits, or one over its epochs."""

from dataclasses import replace

import streamlit as st

from bridge.analysis.series import EpochCurve, over_epochs
from bridge.core import some
from bridge.core.splits import main_split
from bridge.metrics.table import METRICS
from bridge.ui.charts import chart
from bridge.ui.compare.chosen import Chosen
from bridge.ui.compare.unsettled import unsettled_card
from bridge.ui.compare.warnings import warnings_of
from bridge.ui.widgets import choice, csv_button, plain, text_table
from bridge.views.figures.curves import epochs_figure
from bridge.views.figures.epoch_ranges import add_ranges
from bridge.views.figures.style import SPLIT_COLOURS
from bridge.views.tables import comparison_tables


def splits_view(chosen: Chosen) -> None:
    splits = comparison_tables.shared_splits(list(chosen.predictions.values()))
    with (card := st.card("Mean and standard deviation over the splits", height="content")):
        with card.header_extras:
            split = choice("Compared on", splits[::-1], "split", splits[0], in_url=True)
        found = comparison_tables.OverSplits.of(chosen.predictions, split)
        for sentence in found.sentences:
            st.write(plain(sentence))
        if found.summaries:
            _means(found)
    unsettled_card(chosen, split, can_pick_split=False)
    if counted := {name: chosen.runs[name] for name in found.counted}:
        with st.card("Each run", height="content"):
            text_table(comparison_tables.per_split_table(counted, split))
            warnings_of(counted)


def _means(found: comparison_tables.OverSplits) -> None:
    text_table(comparison_tables.spread_table(found.summaries))
    *others, last = (METRICS[metric] for metric in found.summaries[found.best].spreads[found.split])
    listed = f"{', '.join(metric.title for metric in others)} and {last.title}"
    unit = ", in percent" if last.is_share else ""
    st.caption(plain(f"{listed}{found.scope}{unit}, as Markdown and as LaTeX:"))
    st.code("\n".join(found.markdown_rows), language=None)
    st.code("\n".join(found.latex_rows), language="latex")


def epochs_view(chosen: Chosen) -> None:
    curve = over_epochs(list(chosen.predictions.values()))
    sentence = comparison_tables.best_epoch_sentence(curve)
    if chosen.missing_epochs:
        curve = replace(curve, best_epoch=None)
        sentence = (
            f"No {curve.unit} is chosen, since the curve lacks {some(chosen.missing_epochs)}, which had another "
            "recipe. To run them all under one, choose Files in the sidebar and give the checkpoints together."
        )
    unsettled_card(chosen, main_split(curve.values), with_table=False)
    if all(run.lacks_range for run in curve.runs):
        return
    with (card := st.card(f"Over {curve.unit}s", height="content")):
        table = comparison_tables.epoch_table(curve)
        with card.header_extras:
            csv_button(lambda: table, "epochs")
        st.write(plain(sentence))
        warnings_of(chosen.runs)
        _curve(curve)
        text_table(comparison_tables.epoch_text_table(curve))


def _curve(curve: EpochCurve) -> None:
    values = {split: series.tolist() for split, series in curve.values.items()}
    figure = epochs_figure(curve.epochs.tolist(), values, SPLIT_COLOURS, METRICS[curve.metric].title, curve.best_epoch)
    figure = add_ranges(figure.update_xaxes(title_text=curve.unit.capitalize()), curve.epochs, curve.spans)
    chart(figure, "epochs", f"The headline metric at each {curve.unit}")
