"""Say whether a training is saved, and save or discard it. Until it is saved, only its owner's browser shows it."""

import streamlit as st

from bridge.core import counted
from bridge.ui.browsers import DAYS_KEPT
from bridge.ui.compare.chosen import ACROSS_SPLITS
from bridge.ui.saving import WHO_SEES_IT, save
from bridge.ui.training.jobs import TrainedModel, Training, discard, trainings
from bridge.ui.widgets import Problems, plain

WHILE_UNSAVED = f"Only this browser sees it. It is lost if the server stops, or after {DAYS_KEPT} days without a visit."


def saving_status(training: Training, shown: TrainedModel) -> None:
    problems, saved, unsaved = Problems(), training.saved_ids(), training.unsaved_models()
    n_models = len(training.models)
    if unsaved and training.job.why_unsaved:
        st.warning(plain(training.job.why_unsaved), icon=":material/warning:")
    with st.container(border=bool(unsaved), horizontal=True, vertical_alignment="center"):
        if unsaved and n_models == 1:
            hint = "**Save run** keeps it with its checkpoint, and shares it."
            st.markdown(f":orange[**Not saved.**] {WHILE_UNSAVED} {hint}", width="stretch")
        elif unsaved:
            state = f":orange[**Not saved: {len(unsaved)} of the {n_models} splits of this training.**]"
            st.markdown(f"{state} {WHILE_UNSAVED} Save them to compare them.", width="stretch")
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
        st.info(f"Not saved, so not listed here: {counted(n_unsaved, 'training')} of yours, on the Train page.")


def _save_all(models: list[TrainedModel]) -> None:
    for model in models:
        save(model.results.run, model.name, model.checkpoint)
