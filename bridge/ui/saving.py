"""Save a result as a run. Until then, nobody but its owner can see it."""

import streamlit as st

from bridge.core import Predictions, Run
from bridge.evaluation.results import Results
from bridge.io.source import Source
from bridge.ui.browsers import browser_state
from bridge.ui.widgets import Problems
from bridge.workspace.runs import save_run

WHO_SEES_IT = "Everyone who can open this dashboard sees saved runs, with their graph and labels."


def save_form(results: Results, checkpoint: Source | None = None) -> None:
    """`checkpoint` is a model that was trained here. It may exist nowhere else, so its run offers it."""
    with st.form("save_run", border=False):
        name = st.text_input("Name of the run", results.run.origin.name, max_chars=200)
        st.caption(WHO_SEES_IT + _about_weights(results.run, checkpoint))
        is_pressed = st.form_submit_button("Save", type="primary")
        if is_pressed and (run_id := Problems().attempt(save, results.run, name, checkpoint)):
            st.session_state["saved_as"] = results, run_id
    saved_results, run_id = st.session_state.get("saved_as", (None, ""))
    if saved_results is results:
        st.page_link("pages/runs.py", label="Saved. Open it", icon=":material/check:", query_params={"run": run_id})


def save(run: Predictions, name: str, checkpoint: Source | None) -> str:
    run_id = save_run(run, name, checkpoint.read() if checkpoint else None)
    saved_here()[run_id] = checkpoint.digest if checkpoint else None
    return run_id


def saved_here() -> dict[str, str | None]:
    """The ids of the runs that this browser saved, each with the digest of any checkpoint that it keeps."""
    saved: dict[str, str | None] = browser_state().setdefault("saved_here", {})
    return saved


def _about_weights(run: Predictions, checkpoint: Source | None) -> str:
    if checkpoint:
        return " The checkpoint is kept with the run."
    has_weights = isinstance(run, Run) and run.predictor
    return " The server keeps the model's weights too, and offers them to nobody." if has_weights else ""
