"""A leaderboard, and two of its runs against each other."""

from collections.abc import Mapping

import numpy as np
import streamlit as st

from bridge.analysis.comparison import Comparison, SliceDifference, compare, slice_differences
from bridge.analysis.features import features
from bridge.analysis.series import leaderboard
from bridge.errors import counted
from bridge.figures.bars import difference_figure
from bridge.figures.of_run import overlaid_curves
from bridge.metrics.table import METRICS
from bridge.predictions.record import Predictions
from bridge.tables import comparison_tables, run_tables
from bridge.ui.charts import chart
from bridge.ui.compare.doubts import warnings_of
from bridge.ui.compare.inputs import Chosen
from bridge.ui.results import address
from bridge.ui.results.nodes import node_card, node_list
from bridge.ui.state import remembered
from bridge.ui.widgets import choice, csv_button, pinned_choice, plain, text_table


def side_by_side(chosen: Chosen) -> None:
    runs = chosen.runs
    by_name = {name: results.run for name, results in runs.items()}
    splits = comparison_tables.shared_splits(list(by_name.values()))
    with (card := st.card("Leaderboard", height="content")):
        with card.header_extras:
            split = choice("Compared on", splits[::-1], "split", splits[0], in_url=True)
            board = remembered("board", (*runs.items(), split), lambda: leaderboard(by_name, split), "Ranking")
            csv_button(lambda: board, "leaderboard")
        text_table(comparison_tables.leaderboard_table(board, runs).drop(columns="n"))
        first = by_name[board.index[0]]
        st.caption(f"On the same {first.metrics[split].n:,} {first.rows_named(split)}, with 95% intervals.")
        warnings_of(runs)
    if len(runs) < 2:
        st.info("Add another run on the same data and split. Files whose rows are in another order need an id column.")
    else:
        _pair(by_name, chosen.ids, list(board.index), split)
    metrics, best = {name: by_name[name].metrics[split] for name in board.index}, by_name[board.index[0]]
    if best.task == "regression":
        return
    cards = st.grid(2, min_column_width=400)
    averaged = (
        None
        if best.metrics[split].is_binary
        else f"Averaged over the {'labels' if best.task == 'multilabel' else 'classes'}"
    )
    with cards.card("ROC curves", caption=averaged):
        chart(overlaid_curves(metrics, "roc"), "compared_roc", "The runs' ROC curves")
    with cards.card("Precision and recall", caption=averaged):
        chart(overlaid_curves(metrics, "precision_recall"), "compared_pr", "The runs' precision-recall curves")


def _pair(runs: Mapping[str, Predictions], ids: Mapping[str, str], ranked: list[str], split: str) -> None:
    with st.card("Is B better than A?", height="content"):
        left, right = st.columns(2)
        titles = {ids.get(name, name): name for name in ranked}
        with left:
            second = next(one for one in [*titles][1::-1] if one != st.query_params.get("b"))
            key_a = pinned_choice("Run A", titles, "a", second)
        with right:
            key_b = pinned_choice("Run B", titles, "b", next(one for one in titles if one != key_a))
        a, b = runs[titles[key_a]], runs[titles[key_b]]
        found = remembered("pair", (a, b, split), lambda: compare(a, b, split), "Comparing")
        address.follow("compare", found)
        for metric in run_tables.headline_order(a):
            difference, shown = found.differences[metric], METRICS[metric].shown
            values = f"A {shown(difference.a)}, B {shown(difference.b)}"
            st.markdown(
                f"**{plain(METRICS[metric].title)}** ({values}): {plain(difference.sentence)}", help=difference.method
            )
        for line in comparison_tables.threshold_lines(a, b, split):
            st.write(plain(line))
        st.caption(f"{comparison_tables.SEED_CAVEAT} For that, train each on several splits, and see Across splits.")
    chosen = _where_they_differ(a, b, split) if features(a) else None
    _changed_nodes(a, b, found, chosen)


def _where_they_differ(a: Predictions, b: Predictions, split: str) -> SliceDifference | None:
    """Return the slice that was clicked."""
    with (card := st.card("Where they differ", caption=f"Click a bar to list its {a.noun}s below", height="content")):
        with card.header_extras:
            options = sorted(features(a), key=lambda name: name != "class")
            feature = st.selectbox(
                "Slice by", options, width=220, label_visibility="collapsed", on_change=address.clear
            )
        parts = slice_differences(a, b, split, feature)
        figure = difference_figure(
            [one.label for one in parts],
            [one.difference for one in parts],
            [one.n for one in parts],
            a.metrics[split].item_metric,
        )
        chart(figure, address.key("differences"), "Differences by slice", lambda mark: address.select(str(mark[0])))
    return next((one for i, one in enumerate(parts) if str(i) == address.selection()), None)


def _changed_nodes(a: Predictions, b: Predictions, found: Comparison, within: SliceDifference | None) -> None:
    groups = dict(comparison_tables.outcomes(a, found).values())
    name = choice(f"{a.noun.capitalize()}s", list(groups), "changed", in_url=True)
    rows = groups[name] if within is None else np.intersect1d(groups[name], within.rows)
    table, where = (
        comparison_tables.paired_nodes(a, b, found, rows),
        f", {within.feature}: {within.label}" if within else "",
    )
    node_list(table, f"{name}: {counted(len(rows), a.noun)}{where}", clearable=within is not None)
    node_card(b, whose="B")
