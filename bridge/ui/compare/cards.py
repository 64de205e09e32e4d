"""What every view of several runs shows: the split, the metric, the open questions and the warnings."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from bridge.core import Question, counted, some
from bridge.evaluation.headline import with_shared_metric
from bridge.evaluation.results import Results
from bridge.ui.compare.inputs import Chosen
from bridge.ui.questions import Answers, answer_action
from bridge.ui.results.headline import chosen_metric, metric_input
from bridge.ui.state import cached
from bridge.ui.widgets import choice, plain, text_table, wide_card
from bridge.ui.wording import on_the_page
from bridge.views.tables import comparison_tables
from bridge.views.tables.question_tables import next_questions, unsettled_among, unsettled_table


def compared_split_input(card: Any, chosen: Chosen) -> str:
    splits = comparison_tables.shared_splits(list(chosen.predictions.values()))
    with card.header_extras:
        return choice("Compared on", splits[::-1], "split", splits[0])


def compared_metric_input(chosen: Chosen) -> Chosen:
    """Draw the control, and return the same runs with one headline."""

    def judged() -> dict[str, Results]:
        runs = with_shared_metric(given, metric)
        return {name: chosen.runs[name] if run is given[name] else Results(run) for name, run in runs.items()}

    given = chosen.predictions
    metric = chosen_metric(next(iter(given.values())))
    runs = cached("compared_metric", (*chosen.runs.items(), metric), judged, "Choosing the metric", 1)
    metric_input(next(iter(runs.values())).run)
    return replace(chosen, runs=runs)


def unsettled_card(chosen: Chosen, split: str, *, with_table: bool = True, can_pick_split: bool = True) -> None:
    """`can_pick_split` says whether the sidebar has a control for the split."""
    if not (runs := unsettled_among(chosen.predictions, split)):
        return
    caption = "These have no one result until their questions are answered, so nothing ranks, tests or averages them."
    with wide_card("Unsettled", caption, key="unsettled_runs"):
        if with_table:
            text_table(unsettled_table(runs))
        # Files share a question only if they share their answers. Saved runs have none, and so come together.
        for i, answers in enumerate(dict.fromkeys(chosen.answers.get(run.name) for run in runs)):
            asking = next_questions([run for run in runs if chosen.answers.get(run.name) is answers])
            for j, (question, names) in enumerate(asking):
                st.markdown(f"**{plain(question.text)}** :gray[{plain(some(names, 3))}]")
                st.caption(plain(question.look_for))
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
            label = f"{answers.whose}: {question.text} {option.label}"
            keep = partial(answers.give, question.setting, option.value, label)
            click = answer_action(question, option, keep, has_split_control=can_pick_split)
            its_key = f"answer:{key}:{question.setting}:{option.value}"
            st.button(plain(option.label), key=its_key, on_click=click, disabled=click is None)


def warnings_list(runs: Mapping[str, Results]) -> None:
    if found := [(name, warning) for name, results in runs.items() for warning in results.warnings]:
        with st.expander(counted(len(found), "warning"), icon=":material/warning:"):
            for name, warning in found:
                st.markdown(f"**{plain(name)}.** {plain(on_the_page(warning))}")
