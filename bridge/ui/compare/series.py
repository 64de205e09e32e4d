"""Models over several splits, or one over its epochs."""

import streamlit as st

from bridge.analysis.series import over_epochs
from bridge.figures.curves import epochs_figure
from bridge.figures.style import SPLIT_COLOURS
from bridge.metrics.table import METRICS
from bridge.tables import comparison_tables
from bridge.ui.charts import chart
from bridge.ui.compare.doubts import warnings_of
from bridge.ui.compare.inputs import Chosen
from bridge.ui.widgets import choice, csv_button, plain, text_table


def splits_view(chosen: Chosen) -> None:
    runs = chosen.runs
    by_name = {name: results.run for name, results in runs.items()}
    splits = comparison_tables.shared_splits(list(by_name.values()))
    with (card := st.card("Mean and standard deviation over the splits", height="content")):
        with card.header_extras:
            split = choice("Compared on", splits[::-1], "split", splits[0], in_url=True)
        found = comparison_tables.OverSplits.of(by_name, split)
        summary = found.summaries[found.best]
        for sentence in found.sentences:
            st.write(plain(sentence))
        text_table(comparison_tables.spread_table(found.summaries))
        *others, last = (METRICS[metric] for metric in summary.spreads[summary.split])
        listed = f"{', '.join(metric.title for metric in others)} and {last.title}"
        st.caption(plain(f"{listed} on {summary.split}{', in percent' * last.is_share}, as Markdown and as LaTeX:"))
        rows = [summary.markdown_header, *(one.markdown(name) for name, one in found.summaries.items())]
        st.code("\n".join(rows), language=None)
        st.code("\n".join(one.latex(name) for name, one in found.summaries.items()), language="latex")
    counted = {name: results for name, results in runs.items() if name not in found.left_out}
    with st.card("Each run", height="content"):
        text_table(comparison_tables.per_split_table(counted, summary.split))
        warnings_of(counted)


def epochs_view(chosen: Chosen) -> None:
    runs = chosen.runs
    curve = over_epochs([results.run for results in runs.values()])
    with (card := st.card("Over epochs", height="content")):
        table = comparison_tables.epoch_table(curve)
        with card.header_extras:
            csv_button(lambda: table, "epochs")
        st.write(plain(comparison_tables.best_epoch_sentence(curve)))
        warnings_of(runs)
        values = {split: one.tolist() for split, one in curve.values.items()}
        figure = epochs_figure(
            curve.epochs.tolist(), values, SPLIT_COLOURS, METRICS[curve.metric].title, curve.best_epoch
        )
        chart(figure, "epochs", "The headline metric at each epoch")
        text_table(comparison_tables.epoch_text_table(curve))
