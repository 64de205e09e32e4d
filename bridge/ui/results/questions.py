"""An unsettled result: its range, the questions that would close it, and the answers that have been given."""

import hashlib
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from bridge.core import Option, Predictions, Question, counted
from bridge.core.errors import for_the_page
from bridge.core.questions import OWN_SPLIT, SPLIT
from bridge.evaluation.results import Results
from bridge.evaluation.unsettled import assumptions, under_assumption
from bridge.ui.data_inputs import choose_dataset, choose_split, offered_datasets
from bridge.ui.results import address
from bridge.ui.results.overview import CARD_WIDTH
from bridge.ui.settings import settings
from bridge.ui.widgets import plain, text_table
from bridge.views.tables import question_tables, run_tables

Adopt = Callable[[str, Any], None]
Click = Callable[[], None]
ANSWER_WIDTH = 170


def given_answers(take_back: Mapping[str, Callable[[], None]]) -> None:
    """Show each answer as a button that takes it back."""
    if not take_back:
        return
    with st.container(horizontal=True, vertical_alignment="center", key="given_answers"):
        st.caption("You chose", width="content")
        for label, undo in take_back.items():
            st.button(plain(label), on_click=undo, icon=":material/close:", icon_position="right", help="Take it back")


def question_cards(run: Predictions, split: str, adopt: Adopt | None, *, has_split_control: bool) -> None:
    def on_click(question: Question, option: Option) -> Click | None:
        if question.setting == SPLIT:
            return partial(choose_split, option.value) if has_split_control and can_click(question, option) else None
        if not (adopt and can_click(question, option)):
            return None
        if option.dataset:
            return partial(choose_dataset, option.dataset)
        return partial(adopt, question.setting, option.value)

    def ask(question: Question) -> None:
        with st.container(key=f"question_{question.setting}"):
            _question(run, question, split, partial(on_click, question))

    first, *further = run.origin.questions
    cards = st.grid(2, min_column_width=CARD_WIDTH)
    with cards.container(border=True, height="stretch"):
        _ranges(run, split)
    with cards.container(border=True, height="stretch"):
        ask(first)
        if not (adopt or has_split_control):
            st.caption("A saved run cannot change. To settle it, give its file again with your answer.")
    if further:
        with st.expander(counted(len(further), "further question")):
            cards = st.grid(2, min_column_width=CARD_WIDTH, gap="medium")
            for question in further:
                with cards:
                    ask(question)


def can_click(question: Question, option: Option) -> bool:
    """A read-only dashboard takes no split file, and downloads no dataset."""
    if (question.setting, option.value) == (SPLIT, OWN_SPLIT):
        return not settings().read_only
    return option.dataset is None or option.dataset in offered_datasets()


def picked_reading(results: Results, owner: Hashable) -> tuple[str, Results] | None:
    """Offer the readings to look at. Return the description and the results of the one that is picked, if any."""
    descriptions = assumptions(results.run)
    position = st.selectbox(
        "Look at one reading",
        range(len(descriptions)),
        index=None,
        format_func=descriptions.__getitem__,
        placeholder="Pick one to see its curves and confusion matrix",
        key=f"reading:{hashlib.sha256(repr((owner, descriptions)).encode()).hexdigest()}",
        on_change=address.clear,
    )
    return None if position is None else (descriptions[position], results.analysis(_results_under, position))


def _results_under(run: Predictions, position: int) -> Results:
    return Results(under_assumption(run, position))


def _ranges(run: Predictions, split: str) -> None:
    if not run.lacks_range:
        with st.container(horizontal=True, gap="medium"):
            for metric in run_tables.headline_order(run)[:2]:
                title = run_tables.figure_title(split, metric)
                st.metric(title, question_tables.shown_value(run, split, metric), width="content")
    text_table(question_tables.range_table(run))
    st.caption(question_tables.why_unsettled(run))


def _question(run: Predictions, question: Question, split: str, on_click: Callable[[Option], Click | None]) -> None:
    st.subheader(plain(question.text), anchor=False)
    st.markdown(plain(for_the_page(question.look_for)))
    tiles = st.grid(min(len(question.options), 4), min_column_width=ANSWER_WIDTH)
    for option in question.options:
        with tiles.container(gap="xsmall"):
            if click := on_click(option):
                key = f"answer:{question.setting}:{option.value}"
                st.button(plain(option.label), key=key, on_click=click, width="stretch")
            else:
                st.markdown(f"**{plain(option.label)}**")
            results = question_tables.answer_results(run, question, option, split)
            lines = [f"{title} **{value}**" for title, value in results.items()]
            st.markdown("  \n".join(f":small[{line}]" for line in [*lines, f":gray[{plain(option.flag)}]"]))
