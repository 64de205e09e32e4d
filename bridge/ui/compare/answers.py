"""The visitor's answers about unsettled files. An answer belongs to its files and their dataset, and goes with them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from bridge.checkpoints.recipe import parsed
from bridge.core import Option, Question
from bridge.core.questions import OWN_SPLIT, SPLIT
from bridge.datasets.splits import SplitChoice
from bridge.ui.data_inputs import choose_dataset, choose_split
from bridge.ui.widgets import plain


@dataclass(eq=False)
class Answers:
    """What was said of some files that came from one script."""

    whose: str
    given: dict[str, tuple[str, Option]] = field(default_factory=dict)  # by setting, with the question's text

    @property
    def choices(self) -> dict[str, Any]:
        return {name: parsed(name, option.value) for name, (_, option) in self.given.items() if name != SPLIT}

    def split(self, chosen: SplitChoice) -> SplitChoice:
        return SplitChoice(int(self.given[SPLIT][1].value)) if SPLIT in self.given else chosen

    def give(self, question: Question, option: Option) -> None:
        if (question.setting, option.value) == (SPLIT, OWN_SPLIT):
            choose_split(OWN_SPLIT)
        elif option.dataset:
            choose_dataset(option.dataset, optional=True)
        else:
            self.given[question.setting] = question.text, option

    def take_back(self, setting: str) -> None:
        self.given.pop(setting, None)


def answers_for(owners: dict[Hashable, str], split: SplitChoice) -> dict[Hashable, Answers]:
    """Return the answers of each owner, which has a name to show, and forget those of any other.

    A split that is chosen in the sidebar takes the place of any answer about the split.
    """
    before = st.session_state.get("compared_answers", {})
    answers = {owner: before.get(owner) or Answers(name) for owner, name in owners.items()}
    if not split.is_automatic:
        for said in answers.values():
            said.take_back(SPLIT)
    st.session_state["compared_answers"] = answers
    return answers


def given_answers(answers: Iterable[Answers]) -> None:
    """Show each answer as a button that takes it back."""
    given = [(said, setting) for said in answers for setting in said.given]
    if not given:
        return
    with st.container(horizontal=True, vertical_alignment="center", key="given_answers"):
        st.caption("You answered", width="content")
        for i, (said, setting) in enumerate(given):
            text, option = said.given[setting]
            st.button(
                plain(f"{said.whose}: {text} {option.label}"),
                key=f"take_back:{i}:{said.whose}:{setting}",
                on_click=said.take_back,
                args=(setting,),
                icon=":material/close:",
                icon_position="right",
                help="Take it back",
            )
