"""The runs to compare: saved ones, or files that are opened here."""

from dataclasses import replace

import streamlit as st

from bridge.ui.compare.chosen import SIDE_BY_SIDE, Chosen
from bridge.ui.compare.file_inputs import files_input
from bridge.ui.compare.saved_inputs import has_a_pair, saved_input
from bridge.ui.settings import settings
from bridge.ui.widgets import Problems
from bridge.workspace.runs import SavedRun


def runs_input(mode: str, saved: list[SavedRun], problems: Problems) -> Chosen:
    """A leaderboard is right without a run that failed to open. A mean or a best epoch is not, so those get no runs."""
    sources = ["Saved runs", "Files"] if not settings().read_only or settings().checkpoints else ["Saved runs"]
    source = st.radio("Runs from", sources, horizontal=True, key="from", bind="query-params")
    chosen = saved_input(mode, saved, problems) if source == "Saved runs" else files_input(mode, problems)
    return replace(chosen, runs={}) if problems.found and mode != SIDE_BY_SIDE else chosen


def has_runs_to_compare(saved: list[SavedRun]) -> bool:
    """Say whether the visitor brings files, or two saved runs share their items."""
    return st.session_state["from"] == "Files" or has_a_pair(saved)
