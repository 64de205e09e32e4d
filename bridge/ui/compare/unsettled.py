"""The runs that take no rank: their ranges, and the questions that would settle them."""

import streamlit as st

from bridge.core import Question, some
from bridge.core.errors import for_the_page
from bridge.core.questions import OWN_SPLIT, SPLIT
from bridge.ui.compare.answers import Answers
from bridge.ui.compare.chosen import Chosen
from bridge.ui.results.questions import can_click
from bridge.ui.widgets import plain, text_table
from bridge.views.tables.unsettled_runs import next_questions, unsettled_among, unsettled_table


def unsettled_card(chosen: Chosen, split: str, *, with_table: bool = True, can_pick_split: bool = True) -> None:
    """`can_pick_split` says whether the sidebar has a control for the split."""
    if not (runs := unsettled_among(chosen.predictions, split)):
        return
    caption = "These have no one result until their questions are answered, so nothing ranks, tests or averages them."
    with st.card("Unsettled", caption=caption, height="content", key="unsettled_runs"):
        if with_table:
            text_table(unsettled_table(runs))
        # Files share a question only if they share their answers. Saved runs have none, and so come together.
        for i, answers in enumerate(dict.fromkeys(chosen.answers.get(run.name) for run in runs)):
            asking = next_questions([run for run in runs if chosen.answers.get(run.name) is answers])
            for j, (question, names) in enumerate(asking):
                st.markdown(f"**{plain(question.text)}** :gray[{plain(some(names, 3))}]")
                st.caption(plain(for_the_page(question.look_for)))
                if answers:
                    _buttons(question, answers, f"{i}:{j}:{answers.whose}", can_pick_split)
                else:
                    flags = " or ".join(option.flag for option in question.options)
                    st.caption(plain(f"On the command line: {flags}"))
        if not chosen.answers:
            st.write(
                "A saved run cannot change. Choose Files in the sidebar, give the file again, and answer with a click. "
                "To keep the answer, give it on the Evaluate or Score page, and save the run."
            )


def _buttons(question: Question, answers: Answers, key: str, can_pick_split: bool) -> None:
    with st.container(horizontal=True):
        for option in question.options:
            needs_upload = (question.setting, option.value) == (SPLIT, OWN_SPLIT)
            st.button(
                plain(option.label),
                key=f"answer:{key}:{question.setting}:{option.value}",
                on_click=answers.give,
                args=(question, option),
                disabled=not can_click(question, option) or (needs_upload and not can_pick_split),
            )
