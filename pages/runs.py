"""Saved runs: the list, or the one that the address names."""

import streamlit as st

from bridge.io.home import file_stem
from bridge.io.source import Source
from bridge.ui.downloads import download_button
from bridge.ui.results.history import epoch_input
from bridge.ui.results.view import results_view
from bridge.ui.run_editor import draft_reminder, run_editor
from bridge.ui.saved_runs import (
    damaged_rows,
    deleted_rows,
    linked_run,
    open_saved,
    refusals,
    run_rows,
    saved_results,
    search_input,
    undo_offer,
    unsaved_reminder,
)
from bridge.ui.settings import settings
from bridge.ui.widgets import Problems, choice
from bridge.workspace.runs import kept_checkpoint, list_runs
from bridge.workspace.search import matching

wanted, problems = st.query_params.get("run"), Problems()
run = problems.attempt(linked_run, wanted) if wanted else None

if run and (results := problems.attempt(saved_results, run.id, repr(run.record), run.saved_at)):
    path = problems.attempt(kept_checkpoint, run.id)
    checkpoint = problems.attempt(Source.at, path) if path else None
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        st.button("All runs", icon=":material/arrow_back:", type="tertiary", on_click=open_saved, args=(None,))
        if checkpoint:
            download_button("Checkpoint", checkpoint.read, f"{file_stem(results.run.origin.name)}.pt", quiet=True)
    results_view(f"run {run.id}", epoch_input(results), saved=True, checkpoint=checkpoint)
else:
    listing = list_runs()
    st.subheader("Saved runs", anchor=False)
    with st.container():
        refusals()
        undo_offer()
        unsaved_reminder()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        search = search_input()
        is_editing = not settings().read_only and choice("View", ["List", "Edit fields"], "view") != "List"
    found = matching(listing.runs, search)
    if not listing.runs:
        st.write("None yet. Press **Save run** above any result, or add `--save NAME` to a command.")
    else:
        st.caption(f"Showing {len(found):,} of {len(listing.runs):,}, the newest first.")
    if is_editing:
        run_editor(found, search)
    else:
        draft_reminder()
        run_rows(found)
    damaged_rows(listing.damaged)
    deleted_rows()
