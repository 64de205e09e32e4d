"""Say whether a training is saved, and save or discard it. Until it is saved, only its owner's tab holds it."""

import json

import streamlit as st

from bridge.errors import counted
from bridge.ui.compare.inputs import ACROSS_SPLITS
from bridge.ui.saving import WHO_SEES_IT, save
from bridge.ui.training.jobs import TrainedModel, Training, discard, trainings
from bridge.ui.widgets import Problems, plain

UNTIL_THE_TAB_CLOSES = "Only this tab has it, and closing or reloading the tab loses it."


def saving_status(training: Training, shown: TrainedModel) -> None:
    problems, saved, unsaved = Problems(), training.saved_ids(), training.unsaved_models()
    n_models = len(training.models)
    if unsaved and training.job.why_unsaved:
        st.warning(plain(training.job.why_unsaved), icon=":material/warning:")
    with st.container(border=bool(unsaved), horizontal=True, vertical_alignment="center"):
        if unsaved and n_models == 1:
            hint = "**Save run** keeps it with its checkpoint, and shares it."
            st.markdown(f":orange[**Not saved.**] {UNTIL_THE_TAB_CLOSES} {hint}", width="stretch")
        elif unsaved:
            state = f":orange[**Not saved: {len(unsaved)} of the {n_models} splits of this training.**]"
            st.markdown(f"{state} {UNTIL_THE_TAB_CLOSES} Save them to compare them.", width="stretch")
            if st.button(f"Save {counted(len(unsaved), 'run')}", type="primary", help=WHO_SEES_IT):
                problems.attempt(_save_all, unsaved)
                if not problems.found:
                    st.rerun()
        if shown in saved:
            query = {"run": saved[shown]}
            st.page_link("pages/runs.py", label="Saved as a run", icon=":material/check:", query_params=query)
        if len(saved) > 1:
            label, query = f"Compare the {len(saved)} splits", {"mode": ACROSS_SPLITS}
            st.page_link("pages/compare.py", label=label, icon=":material/compare_arrows:", query_params=query)
        if unsaved:
            with st.popover("Discard", type="tertiary", key=f"discard:{training.number}"):
                st.button("Discard for good", on_click=discard, args=(training,))


def unsaved_reminder() -> None:
    if n_unsaved := sum(bool(training.unsaved_models()) for training in trainings()):
        st.info(f"Not saved, so not listed here: {counted(n_unsaved, 'training')} on this tab's Train page.")


def ask_before_leaving() -> None:
    """Have the browser ask before it closes or reloads a tab that holds the only copy of a model."""
    if "n_trainings" not in st.session_state:
        return
    is_at_risk = json.dumps(any(training.is_at_risk() for training in trainings()))
    script = f"<script>window.onbeforeunload = event => {{ if ({is_at_risk}) event.preventDefault() }}</script>"
    with st.container(key="unseen_leaving"):
        st.html(script, unsafe_allow_javascript=True)


def _save_all(models: list[TrainedModel]) -> None:
    for model in models:
        save(model.results.run, model.name, model.checkpoint)
