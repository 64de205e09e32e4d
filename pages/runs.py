"""Saved runs: the list, or the one that the address names."""

import streamlit as st

from bridge.core import Diagnostic
from bridge.io.source import Source
from bridge.ui.results.history import epoch_input
from bridge.ui.results.view import results_view
from bridge.ui.saved_runs import (
    damaged_rows,
    deleted_rows,
    open_saved,
    run_rows,
    saved_results,
    undo_offer,
    unsaved_reminder,
)
from bridge.ui.widgets import Problems, download_button, show_error
from bridge.workspace.runs import kept_checkpoint, list_runs

listing, wanted, problems = list_runs(), st.query_params.get("run"), Problems()
run = next((saved for saved in listing.runs if saved.id == wanted), None)

if run and (results := problems.attempt(saved_results, run.id, run.name, run.saved_at)):
    path = problems.attempt(kept_checkpoint, run.id)
    checkpoint = problems.attempt(Source.at, path) if path else None
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        st.button("All runs", icon=":material/arrow_back:", type="tertiary", on_click=open_saved, args=(None,))
        if checkpoint:
            download_button("Checkpoint", checkpoint.read, checkpoint.name, quiet=True)
    results_view(f"run {run.id}", epoch_input(results), saved=True, checkpoint=checkpoint)
else:
    if wanted and not run:
        show_error(Diagnostic("missing", "The run that this link names is not here.", "It may have been deleted."))
    st.subheader("Saved runs", anchor=False)
    undo_offer()
    unsaved_reminder()
    if not listing.runs:
        st.write("None yet. Press **Save run** above any result, or add `--save NAME` to a command.")
    run_rows(listing.runs)
    damaged_rows(listing.damaged)
    deleted_rows()
