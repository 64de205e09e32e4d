"""Why the open node, pair or graph is predicted as it is, and what the explanations of a selection share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import streamlit as st

from bridge.analysis.nodes import row_name
from bridge.core import Predictions, counted
from bridge.evaluation.rerunning import explainer_of, why_unrunnable
from bridge.evaluation.results import Results
from bridge.explain.nearest import nearest_in_train
from bridge.ui.charts import chart
from bridge.ui.results import address
from bridge.ui.widgets import Problems, card_grid, header_select, number_table, plain, text_table, wide_card
from bridge.ui.wording import on_the_page
from bridge.views.tables import explanation_tables as tables

if TYPE_CHECKING:  # whatever runs a model imports torch, so it is imported on use
    from bridge.explain.common import Common
    from bridge.explain.explainer import Explainer, Explanation


def is_asked(card: Any) -> bool:
    with card.header_extras:
        return st.toggle("Why?", key="why", bind="query-params")


def explanation_of(results: Results, row: int, card: Any) -> Explanation | None:
    """Where there can be none, say what would unlock it."""
    run = results.run
    if refusal := why_unrunnable(run):
        st.info(plain(on_the_page(refusal.diagnostic)), icon=":material/lock:")
        return None
    target = None
    if run.n_classes > (2 if run.task.has_classes else 1):
        target = header_select(
            card,
            f"The {run.task.target_noun} to explain",
            run.class_names,
            index=None,
            placeholder=f"Another {run.task.target_noun}",
            key=f"why_target_{row}",
            width=190,
        )
    problems = Problems()
    with st.spinner("Running the model again", show_time=True):
        explainer = problems.attempt(results.analysis, explainer_of)
        return explainer and problems.attempt(results.analysis, _explained, explainer, row, target)


def drawing(run: Predictions, explanation: Explanation, legend: str, on_click: Callable[[list[Any]], None]) -> None:
    from bridge.explain.surroundings import surroundings
    from bridge.views.figures.explanation import explanation_figure

    around, is_node = surroundings(explanation), run.level == "node"
    alt = f"The edges that support or oppose the {run.task.noun}'s prediction"
    chart(
        explanation_figure(run, explanation, around), f"why_edges_{explanation.row}", alt, on_click if is_node else None
    )
    words = ["The wider an arrow, the larger its effect.", *([legend] if is_node else [])]
    if around.n_left_out:
        words.append(f"Not drawn: {counted(around.n_left_out, 'node' if run.level == 'graph' else 'neighbour')}.")
    st.caption(" ".join(words))


def edges(run: Predictions, explanation: Explanation) -> None:
    st.markdown(plain(tables.verdict(run, explanation)))
    if len(table := tables.edge_table(explanation)):
        text_table(table)
        st.caption(plain(tables.edge_meaning(explanation)))
    for caveat in tables.caveats(run, explanation):
        st.caption(plain(caveat))


def further_cards(results: Results, row: int, explanation: Explanation | None) -> None:
    """The nearest training rows need no model, so a scored file has them too."""
    run, cards = results.run, card_grid()
    if explanation and explanation.features:
        from bridge.views.figures.explanation import feature_figure

        with cards, st.card("Features"):
            chart(feature_figure(run, explanation), f"why_features_{row}", "The features that matter most")
            st.caption(plain(tables.feature_meaning(run, explanation)))
    if nearest := results.analysis(nearest_in_train, row):
        with cards, st.card(tables.nearest_title(run, nearest), caption="Click a row to open it"):
            table = tables.nearest_table(run, nearest)
            key = address.key(f"nearest_{row}")
            number_table(table, key, lambda i: address.open_node(row_name(run, nearest.rows[i])))
    if explanation:
        from bridge.ui.results.why_what_if import what_if_card

        what_if_card(results, explanation, st.session_state.get(f"why_target_{row}"))


def in_common_card(results: Results, rows: np.ndarray) -> None:
    if len(rows) < 2 or why_unrunnable(results.run):
        return
    if not st.toggle("What do their explanations have in common?", key="in_common", bind="query-params"):
        return
    with wide_card("What their explanations have in common", key="in_common_card"):
        problems = Problems()
        with st.spinner("Explaining a sample", show_time=True):
            explainer = problems.attempt(results.analysis, explainer_of)
            common = explainer and problems.attempt(
                results.analysis, _in_common, explainer, rows.astype(np.int64).tobytes()
            )
        if common:
            st.markdown(plain(tables.common_sentence(results.run, common)))
            if len(table := tables.common_table(common)):
                text_table(table)


def _explained(_: Predictions, explainer: Explainer, row: int, target: str | None) -> Explanation:
    return explainer.explain(row, target=target)


def _in_common(_: Predictions, explainer: Explainer, rows: bytes) -> Common:
    from bridge.explain.common import in_common

    return in_common(explainer, np.frombuffer(rows, dtype=np.int64))
