"""Which model is better, and how models do across datasets, splits, seeds or epochs."""

import streamlit as st

from bridge.ui.compare.demo import demo_offer
from bridge.ui.compare.inputs import (
    ACROSS_SPLITS,
    OVER_EPOCHS,
    SIDE_BY_SIDE,
    has_runs_to_compare,
    runs_input,
)
from bridge.ui.compare.series import epochs_view
from bridge.ui.compare.side_by_side import side_by_side
from bridge.ui.compare.table import TABLE_CONTROLS, file_entries, table_view
from bridge.ui.compare.table_inputs import saved_table_input
from bridge.ui.questions import given_answers
from bridge.ui.widgets import Problems, choice
from bridge.ui.wording import COMPARE_CONTROLS
from bridge.workspace.runs import list_runs

HINTS = {
    SIDE_BY_SIDE: "Give two runs on the same data in the sidebar: saved ones, or files.",
    ACROSS_SPLITS: "For a table of models and datasets, save a run for each split or seed, or give files named such as "
    "`gcn_split3.pt` or `gcn_seed1.npz`.",
    OVER_EPOCHS: "Choose Files in the sidebar, and give a file for each epoch: `gcn_epoch40.pt`.",
}

st.subheader("Compare", anchor=False)
mode = choice("What to compare", list(HINTS), "mode")
problems, saved = Problems(COMPARE_CONTROLS), list_runs().runs
with st.sidebar:
    chosen = runs_input(mode, saved, problems)
    takes_saved = mode == ACROSS_SPLITS and st.session_state["from"] != "Files"
    entries = problems.attempt(saved_table_input, saved) if takes_saved else None

given_answers("You answered", [action for answers in chosen.all_answers for action in answers.undo_actions()])
if mode == ACROSS_SPLITS and (entries or chosen.runs):
    Problems(TABLE_CONTROLS).attempt(table_view, entries or file_entries(chosen), chosen)
elif chosen.runs:
    problems.attempt(side_by_side if mode == SIDE_BY_SIDE else epochs_view, chosen)
elif not problems.found:
    st.write(HINTS[mode])
if mode != OVER_EPOCHS and not has_runs_to_compare(saved):
    demo_offer()
