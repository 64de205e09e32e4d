"""Runs side by side: their ranks, and one pair of them in detail."""

import weakref
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import streamlit as st

from bridge.analysis.comparison import Comparison, SliceDifference, compare, differing_slices, slice_differences
from bridge.analysis.features import features
from bridge.analysis.series import leaderboard
from bridge.analysis.shared_rows import LeftOut, on_shared_rows
from bridge.core import Predictions, counted
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.table import METRICS
from bridge.ui import links
from bridge.ui.charts import chart
from bridge.ui.compare.cards import compared_metric_input, compared_split_input, unsettled_card, warnings_list
from bridge.ui.compare.inputs import Chosen
from bridge.ui.compare.pair import saved_pair
from bridge.ui.compare.verdict import verdict_card
from bridge.ui.downloads import download_button, table_download
from bridge.ui.results import address
from bridge.ui.results.nodes import TASK_VIEWS, node_card, node_list, open_row
from bridge.ui.state import cached
from bridge.ui.widgets import card_grid, choice, controlled, header_select, plain, text_table, wide_card
from bridge.views.figures.bars import difference_figure
from bridge.views.figures.of_run import overlaid_curves
from bridge.views.tables import comparison_tables
from bridge.views.tables.spreadsheets import csv_bytes

MAX_CURVES = 30
MAX_DIFFERING = 6


def side_by_side(chosen: Chosen) -> None:
    with (card := wide_card("Leaderboard")):
        split, chosen = compared_split_input(card, chosen), compared_metric_input(chosen)
        runs, by_name = chosen.runs, chosen.predictions
        shared = cached("shared_rows", (*runs.items(), split), lambda: on_shared_rows(by_name, split), "Pairing")
        board = cached("board", shared, lambda: leaderboard(shared.runs, split), "Ranking")
        table_download(card, lambda: board.assign(name=board.index), "leaderboard")
        ranked = {name: by_name[name] for name in board.index if not by_name[name].is_unsettled}
        if ranked:
            text_table(comparison_tables.leaderboard_table(board, runs).drop(columns="n"))
            best = next(iter(ranked.values()))
            st.caption(f"On the same {shared.n:,} {best.rows_named(split)}, with 95% intervals.")
            _left_out(shared.left_out, "leaderboard")
        else:
            st.write("No run is settled yet, so none has a rank.")
        warnings_list(runs)
    unsettled_card(chosen, split)
    if len(runs) < 2:
        st.info("Add another run on the same data and split. Files whose rows are in another order need an id column.")
    if len(ranked) > 1:
        _pair(ranked, chosen, split, shared.n)
    if ranked and TASK_VIEWS[best.task.kind].has_outcomes:
        _curves({name: shared.runs[name] for name in ranked}, split)


def _left_out(left_out: Sequence[LeftOut], name: str) -> None:
    if left_out:
        st.caption("  \n".join(map(plain, comparison_tables.left_out_lines(left_out))))
        table = partial(comparison_tables.left_out_table, left_out)
        download_button("Ids left out", lambda: csv_bytes(table()), f"left-out-of-{name}.csv", quiet=True)


def _curves(ranked: Mapping[str, Predictions], split: str) -> None:
    metrics = {name: metrics_by_split(run)[split] for name, run in list(ranked.items())[:MAX_CURVES]}
    best, remarks = next(iter(ranked.values())), []
    if not metrics_by_split(best)[split].is_binary:
        remarks.append(f"Averaged over the {best.task.target_nouns}")
    if len(ranked) > MAX_CURVES:
        remarks.append(f"The best {MAX_CURVES} runs")
    cards, caption = card_grid(), ". ".join(remarks) or None
    with cards.card("ROC curves", caption=caption):
        chart(overlaid_curves(metrics, "roc"), "compared_roc", "The runs' ROC curves")
    with cards.card("Precision and recall", caption=caption):
        chart(overlaid_curves(metrics, "precision_recall"), "compared_pr", "The runs' precision-recall curves")


def _pair(ranked: Mapping[str, Predictions], chosen: Chosen, split: str, n_ranked: int) -> None:
    ids = chosen.ids
    with wide_card("Is B better than A?"):
        if not (names := saved_pair(list(ranked), ids) if ids else _pair_of_files(ranked)):
            return
        name_a, name_b = names
        a, b = ranked[name_a], ranked[name_b]
        found = cached("pair", (a, b, split, names), lambda: compare(a, b, split, names=names), "Comparing")
        address.follow("compare", (ids[name_a], ids[name_b], split) if ids else found)
        for metric, difference in found.differences.items():
            title, shown = METRICS[metric].title, METRICS[metric].shown
            values = f"A {shown(difference.a)}, B {shown(difference.b)}"
            st.markdown(f"**{plain(title)}** ({values}): {plain(difference.sentence)}", help=difference.method)
        for line in comparison_tables.threshold_lines(found):
            st.write(plain(line))
        if found.n != n_ranked:
            st.caption(f"On the {found.n:,} {a.rows_named(split)} that these two share.")
            _left_out(found.left_out, "pair")
        if parts := cached("differing_slices", found, lambda: differing_slices(found), "Searching the slices", 1):
            st.write(f"They differ in {counted(len(parts), 'slice')} by more than chance:")
            lines = (comparison_tables.slice_sentence(part) for part in parts[:MAX_DIFFERING])
            st.markdown("\n".join(f"- {plain(line)}" for line in lines))
        st.caption(f"{comparison_tables.SEED_CAVEAT} For that, train each on several splits, and see Across splits.")
    verdict_card({name: chosen.runs[name] for name in names}, split)
    within = _where_they_differ(found) if features(found.a) and features(found.b) else None
    if found.has_outcomes:
        _changed_nodes(found, within)


def _pair_of_files(ranked: Mapping[str, Predictions]) -> tuple[str, str]:
    """A pick lasts as long as the same runs are compared. Without one, the pair follows the ranking."""
    runs = {name: weakref.ref(run) for name, run in ranked.items()}
    if st.session_state.get("picked_among") != runs:
        st.session_state["picked_among"], st.session_state["picked_pair"] = runs, {}
    picks, names = st.session_state["picked_pair"], list(ranked)

    def picker(label: str, param: str, default: str) -> str:
        if wanted := links.arrived_among(param, names, "file"):
            picks[label] = wanted
        links.put(param, picks.get(label))
        state = controlled(f"picker:{label}", picks.get(label, default), lambda name: picks.update({label: name}))
        return st.selectbox(label, names, **state)

    left, right = st.columns(2)
    with left:
        name_a = picker("Run A", "file_a", next(name for name in names[1::-1] if name != picks.get("Run B")))
    with right:
        return name_a, picker("Run B", "file_b", next(name for name in names if name != name_a))


def _where_they_differ(found: Comparison) -> SliceDifference | None:
    """Return the slice that was clicked."""
    a = found.a
    with (card := wide_card("Where they differ", f"Click a bar to list its {a.task.noun}s below")):
        class_first = sorted(features(a), key=lambda name: name != "class")
        feature = header_select(card, "Slice by", class_first, key="by", width=220, on_change=address.clear)
        parts = cached("slice_differences", (found, feature), lambda: slice_differences(found, feature), "Slicing", 1)
        figure = difference_figure(parts)
        chart(figure, address.key("differences"), "Differences by slice", lambda mark: address.select(str(mark[0])))
    return next((part for i, part in enumerate(parts) if str(i) == address.selection()), None)


def _changed_nodes(found: Comparison, within: SliceDifference | None) -> None:
    a, b = found.a, found.b
    groups = {comparison_tables.OUTCOME_TITLES[key]: rows for key, rows in found.outcomes.items()}
    name = choice(f"{a.task.noun.capitalize()}s", list(groups), "changed")
    rows = groups[name] if within is None else np.intersect1d(groups[name], within.rows)
    table = comparison_tables.paired_nodes(found, rows)
    where = f", {within.feature}: {within.label}" if within else ""
    title = f"{name}: {counted(len(rows), a.task.noun)}{where}"
    node_list(table, title, lambda row: open_row(b, found.rows_in_b(np.array([row]))[0]), clearable=within is not None)
    node_card(b, whose="B")
