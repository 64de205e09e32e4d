"""Lists of nodes, pairs or graphs, and one of them in detail."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import streamlit as st

from bridge.analysis.neighbourhood import neighbourhood, pair_neighbourhood
from bridge.analysis.nodes import class_probabilities, find_node, node_table, row_name, unlabelled_rows
from bridge.core import Predictions, counted
from bridge.evaluation.results import Results
from bridge.evaluation.selection import resolve
from bridge.metrics.table import amount
from bridge.ui.charts import chart
from bridge.ui.downloads import table_download
from bridge.ui.results import address, why
from bridge.ui.widgets import Problems, bring_into_view, choice, number_table, plain, text_table, wide_card
from bridge.views.figures.bars import probability_figure
from bridge.views.figures.nodes import neighbourhood_figure, pair_figure
from bridge.views.figures.style import class_colour

MAX_LISTED = 2000
MAX_PROBABILITIES = 10
_HOPS = {"1 hop": 1, "2 hops": 2}


class TaskView(NamedTuple):
    """How the rows of one kind of task are listed and shown."""

    order: str  # in which they are listed at first
    order_without_threshold: str = "file order"  # while nothing is predicted yet
    truth: str = ""  # what a row is labelled with, where it is either right or wrong
    filters: tuple[str, ...] = ()  # the columns that hold a class
    legend: str = "The fill is the error, and a hollow node has no label."

    @property
    def has_outcomes(self) -> bool:
        return bool(self.truth)


TASK_VIEWS = {
    "classification": TaskView(
        order="confident mistakes first",
        order_without_threshold="highest scores first",
        truth="class",
        filters=("true", "predicted"),
        legend="The fill is the true class, and the ring the predicted class.",
    ),
    "multilabel": TaskView(order="most wrong labels first", truth="labels"),
    "regression": TaskView(order="largest errors first"),
}


def selected_nodes(
    results: Results, split: str, kinds: tuple[str, ...] = ("cell", "all"), *, lone_node: bool = False
) -> None:
    """Show the selection below the chart that made it."""
    text = address.selection()
    if selection := text.partition(":")[0] in kinds and resolve(results, split, text):
        table = node_table(results.run, selection.rows)
        title = f"{_how_many(table, results.run, split)}: {selection.title}"
        node_list(table, title, partial(open_row, results.run), clearable=True)
        why.in_common_card(results, selection.rows)
    if selection or lone_node:
        node_card(results.run, results=results)


def nodes_tab(results: Results, split: str) -> None:
    run, view = results.run, TASK_VIEWS[results.run.task.kind]
    table, unlabelled = results.analysis(_whole_table, split), results.analysis(unlabelled_rows)
    outcomes, sides, default_order = ["all"], view.filters, view.order
    if run.scores.needs_threshold:  # so nothing is predicted yet
        sides, default_order = sides[:1], view.order_without_threshold
    elif view.has_outcomes:
        outcomes += ["mistakes", "right"]
    if len(unlabelled):
        outcomes.append("unlabelled")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        outcome = st.selectbox("Show", outcomes, key="show", bind="query-params") if len(outcomes) > 1 else "all"
        wanted = {
            name: st.multiselect(f"{name.capitalize()} class", run.class_names, key=name, bind="query-params")
            for name in sides
        }
        orders = [default_order, *(f"{name} {way}" for name in table for way in "↑↓")]
        order = st.selectbox("Sort by", orders, key="sort", bind="query-params")
        label = f"Open a {run.task.noun} by id"
        st.text_input(label, key="node_search", on_change=lambda: address.open_node(st.session_state["node_search"]))
    if outcome == "unlabelled":
        table, split = node_table(run, unlabelled), "all"
    elif outcome != "all":
        table = table[table["right"] == (outcome == "right")]
    for name, classes in wanted.items():
        table = table[table[name].isin(classes)] if classes else table
    if order != default_order:
        table = table.sort_values(order[:-2], ascending=order[-1] == "↑", kind="stable")
    node_list(table, _how_many(table, run, split), partial(open_row, run))
    if len(unlabelled) and outcome != "unlabelled":
        st.caption(f"Another {len(unlabelled):,} have no label. Show unlabelled to list them with their predictions.")
    node_card(run, results=results)


def node_list(table: pd.DataFrame, title: str, on_click: Callable[[int], None], *, clearable: bool = False) -> None:
    thinned = f"The first {MAX_LISTED:,} are listed, and the CSV has all. " if len(table) > MAX_LISTED else ""
    with (card := wide_card(plain(title), f"{thinned}Click a row to open it", key="node_list")):
        table_download(card, lambda: table, f"{table.columns[0]}s")
        if clearable:
            card.header_extras.button("Clear", icon=":material/close:", type="tertiary", on_click=address.clear)
        listed = table.head(MAX_LISTED)
        key = address.key(f"nodes_{hash(listed.index.to_numpy().tobytes())}")
        number_table(listed, key, lambda i: on_click(listed.index[i]), height=min(300, 37 + 33 * len(listed)))
        if clearable and not address.node():
            bring_into_view("node_list", address.key(title))


def open_row(run: Predictions, row: int) -> None:
    address.open_node(row_name(run, row))


def node_card(run: Predictions, whose: str = "", *, results: Results | None = None) -> None:
    """With the run's `results`, which keep its model open, the card can say why."""
    if not address.node() or (row := Problems().attempt(find_node, run, address.node())) is None:
        return
    facts: Any = node_table(run, np.array([row])).iloc[0].fillna("unknown")
    view, caption, by = TASK_VIEWS[run.task.kind], None, f" by {whose}" if whose else ""
    if view.has_outcomes:
        caption = plain(f"True {view.truth} {facts['true']}, predicted {facts['predicted']}{by}")
    elif whose:
        caption = plain(f"As predicted{by}")
    title = plain(f"{run.task.noun.capitalize()} {facts.iloc[0]}")
    with (card := wide_card(title, caption, key="node_card")):
        is_asked_why = results is not None and why.is_asked(card)
        explanation = why.explanation_of(results, row, card) if results and is_asked_why else None
        place = st.container()
        if explanation or run.task.noun == "node" or run.ids.ndim == 2:
            left, place = place.columns([3, 2])
            with left:
                if explanation:
                    why.drawing(run, explanation, view.legend, lambda mark: open_row(run, mark[0]))
                elif run.edges is None:
                    st.caption(f"Choose the dataset, or save the edges, to see this {run.task.noun}'s neighbourhood.")
                elif run.task.level == "edge":
                    _pair_neighbourhood(run, row)
                else:
                    with card.header_extras:  # in a typed graph, the nearest nodes with a label are often two away
                        reach = choice("Reach", list(_HOPS), "reach", "2 hops" if run.types else "1 hop")
                    _neighbourhood(run, row, _HOPS[reach])
        with place:
            (_probabilities if view.has_outcomes else _values)(run, row)
            if explanation:
                why.edges(run, explanation)
        bring_into_view("node_card", address.key(title))
    if results and is_asked_why:
        why.further_cards(results, row, explanation)


def _neighbourhood(run: Predictions, row: int, hops: int) -> None:
    around = neighbourhood(run, row, hops)
    figure = neighbourhood_figure(run, around.rows, around.edges, around.xy)
    chart(figure, f"neighbourhood_{row}", "The node's neighbourhood", lambda mark: open_row(run, mark[0]))
    n_drawn, n_total = len(around.rows) - 1, around.n_total - 1
    size = counted(n_total, "neighbour")
    if n_drawn < n_total:
        size = f"Thinned: {n_drawn} of {n_total:,} neighbours are drawn"
    types = " Other types have their own shapes." if run.types and len(run.types.node_types) > 1 else ""
    st.caption(f"{size}. {TASK_VIEWS[run.task.kind].legend}{types} Click a node to go there.")


def _pair_neighbourhood(run: Predictions, row: int) -> None:
    around = pair_neighbourhood(run, row)
    chart(pair_figure(run, around), f"neighbourhood_{row}", "The pair's neighbourhood")
    first, both, second = around.counts
    thinned = f" {len(around.nodes) - 2} of them are drawn." if len(around.nodes) - 2 < sum(around.counts) else ""
    hidden = " The links that were to be predicted are left out." if run.task.is_links else ""
    alone = f"{first:,} of the first node alone, and {second:,} of the second"
    st.caption(f"{counted(both, 'common neighbour')}, {alone}.{thinned}{hidden}")


def _probabilities(run: Predictions, row: int) -> None:
    probabilities = class_probabilities(run, row)
    if np.isnan(probabilities).all():
        st.caption(f"The file has no probabilities for this {run.task.noun}.")
        return
    top = np.argsort(-probabilities, kind="stable")[:MAX_PROBABILITIES].tolist()
    figure = probability_figure(
        [run.class_names[c] for c in top], probabilities[top].tolist(), [*map(class_colour, top)]
    )
    chart(figure, "probabilities", f"The {run.task.noun}'s class probabilities")


def _values(run: Predictions, row: int) -> None:
    true, predicted = run.labels[row].astype(np.float64), run.scores.values[row]
    columns = {"True": true, "Predicted": predicted, "Residual": true - predicted}
    texts = pd.DataFrame(columns).map(lambda value: "unknown" if np.isnan(value) else amount(value))
    text_table(pd.DataFrame({"Target": run.class_names, **texts}))


def _how_many(table: pd.DataFrame, run: Predictions, split: str) -> str:
    return counted(len(table), run.task.noun) + ("" if split == "all" else f" in {split}")


def _whole_table(run: Predictions, split: str) -> pd.DataFrame:
    return node_table(run, run.splits[split])
