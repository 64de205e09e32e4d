"""The list of saved runs, with their controls."""

import secrets
from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

import streamlit as st

from bridge.core import Diagnostic, InputError, MissingError, Origin, counted
from bridge.evaluation.results import Results
from bridge.ui import links
from bridge.ui.owned import is_own_run, trainings
from bridge.ui.results import address
from bridge.ui.settings import settings
from bridge.ui.widgets import bring_into_view, plain, show_error, show_warning
from bridge.views.tables.saved_run_tables import facts
from bridge.workspace.runs import (
    DAYS_TO_RESTORE,
    SavedRun,
    delete_run,
    deleted_runs,
    erase_expired_runs,
    erase_run,
    is_saved,
    load_run,
    rename_run,
    restore_run,
    saved_run,
)

RUNS_PER_PAGE = 25
_MAX_REFUSALS = 10  # that are spelled out
T = TypeVar("T")


@st.cache_resource(max_entries=32, show_spinner="Opening the run")
def saved_results(run_id: str, fields: str, saved_at: datetime) -> Results:
    """The fields and the time are part of the key, so that a run that was edited or written anew is read again."""
    return Results(load_run(run_id))


def linked_run(run_id: str) -> SavedRun:
    if not is_saved(run_id):
        raise MissingError("The run that this link names is not here.", "It may have been deleted.")
    return saved_run(run_id)


def search_input() -> str:
    hint = "Words, or fields such as model=gcn seed=1 tag=paper"
    return st.text_input("Search", key="search", placeholder=hint, icon=":material/search:", bind="query-params")


def report(refusal: Diagnostic) -> None:
    """Keep the refusal of a change until the list is next drawn."""
    st.session_state.setdefault("refusals", []).append(refusal)


def refusals() -> None:
    found = st.session_state.pop("refusals", [])
    if found:
        with st.container(key="refusals_shown"):
            for refusal in found[:_MAX_REFUSALS]:
                show_error(refusal)
            if len(found) > _MAX_REFUSALS:
                st.error(f"The changes to {counted(len(found) - _MAX_REFUSALS, 'more run')} were not saved either.")
        bring_into_view("refusals_shown", secrets.token_hex())


def open_saved(run_id: str | None) -> None:
    links.update(run=run_id, threshold=None, threshold_of=None, metric=None)
    address.clear()


def run_rows(runs: list[SavedRun]) -> None:
    place = st.container()
    for run in _one_page(runs, "runs_page"):
        with place.container(border=True, horizontal=True, vertical_alignment="center", key=f"run_{run.id}"):
            about = plain(" · ".join(facts(run)))
            st.markdown(f"**{plain(run.name)}**  \n:small[{about}]", width="stretch")
            st.button("Open", key=f"open_{run.id}", type="primary", on_click=open_saved, args=(run.id,))
            if not settings().read_only:
                _rename_control(run)
                _delete_control(run.id, run.origin)


def damaged_rows(damaged: dict[str, Diagnostic]) -> None:
    for run_id, reason in damaged.items():
        with st.container(horizontal=True, vertical_alignment="center"):
            show_warning(reason)
            if not settings().read_only:
                _delete_control(run_id)


def undo_offer() -> None:
    """Offer to restore the run that this visitor has just deleted."""
    for run in deleted_runs() if "just_deleted" in st.session_state else []:
        if run.id == st.session_state["just_deleted"]:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"Deleted **{plain(run.name)}**.", width="content")
                st.button("Undo", icon=":material/undo:", on_click=_change, args=(restore_run, run.id))


def unsaved_reminder() -> None:
    if n_unsaved := sum(bool(training.unsaved_models()) for training in trainings()):
        st.info(f"Not saved, so not listed here: {counted(n_unsaved, 'training')} of yours, on the Train page.")


def deleted_rows() -> None:
    if settings().read_only:
        return
    erase_expired_runs()
    if not (runs := deleted_runs()):
        return
    with st.expander("Recently deleted"):
        st.caption(f"Anyone here can restore a run for {DAYS_TO_RESTORE} days. Then it is erased.")
        place = st.container()
        for run in _one_page(runs, "deleted_page"):
            with place.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"{plain(run.name)} :small[deleted {run.deleted_at:%Y-%m-%d %H:%M} UTC]", width="stretch")
                st.button("Restore", key=f"restore_{run.folder.name}", on_click=_change, args=(restore_run, run.id))
                help = "You saved this run, so you can erase it. That cannot be undone."
                if is_own_run(run.id):
                    key = f"erase_{run.folder.name}"
                    st.button("Erase for good", key=key, help=help, on_click=_change, args=(erase_run, run.id))


def _one_page(runs: list[T], key: str) -> list[T]:
    n_pages = -(-len(runs) // RUNS_PER_PAGE)
    page = st.pagination(n_pages, key=key, bind="query-params") if n_pages > 1 else 1
    return runs[(page - 1) * RUNS_PER_PAGE : page * RUNS_PER_PAGE]


def _change(action: Callable[..., None], *arguments: object) -> None:
    """Call this from a callback, which runs even where someone else's change leaves its button undrawn."""
    try:
        action(*arguments)
    except InputError as error:
        report(error.diagnostic)


def _rename_control(run: SavedRun) -> None:
    def rename() -> None:
        _change(rename_run, run.id, st.session_state[key], run.origin)

    key = f"new_name:{run.id}:{run.name}"
    with st.popover("Rename"), st.form(f"rename_{run.id}", border=False):
        st.text_input("New name", run.name, max_chars=200, key=key)
        st.form_submit_button("Save the name", on_click=rename)


def _delete_control(run_id: str, seen: Origin | None = None) -> None:
    def delete() -> None:
        delete_run(run_id, seen)
        st.session_state["just_deleted"] = run_id

    with st.popover("Delete"):
        st.caption(f"It can be restored for {DAYS_TO_RESTORE} days.")
        st.button("Delete for everyone", key=f"delete_{run_id}", type="primary", on_click=_change, args=(delete,))
