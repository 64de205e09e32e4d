"""The list of saved runs, with their controls."""

from collections.abc import Callable

import streamlit as st

from bridge.errors import InputError
from bridge.evaluation.results import Results
from bridge.metrics.table import METRICS
from bridge.predictions.record import main_split
from bridge.tables.run_tables import figure_title
from bridge.ui.results import address
from bridge.ui.settings import settings
from bridge.ui.widgets import plain, show_error
from bridge.workspace.runs import Damaged, SavedRun, delete_run, load_run, rename_run

RUNS_PER_PAGE = 25


def saved_results(run: SavedRun) -> Results:
    return _loaded(run.id, run.name)


@st.cache_resource(max_entries=32, show_spinner="Opening the run")
def _loaded(run_id: str, name: str) -> Results:
    """The name is part of the key, so that a renamed run is read again."""
    return Results(load_run(run_id))


def open_saved(run_id: str | None) -> None:
    address.reset()
    if run_id:
        st.query_params["run"] = run_id
    else:
        st.query_params.pop("run", None)


def run_rows(runs: list[SavedRun]) -> None:
    n_pages = -(-len(runs) // RUNS_PER_PAGE)
    place, page = st.container(), st.pagination(n_pages) if n_pages > 1 else 1
    for run in runs[(page - 1) * RUNS_PER_PAGE : page * RUNS_PER_PAGE]:
        with place.container(border=True, horizontal=True, vertical_alignment="center", key=f"run_{run.id}"):
            split, metric = main_split(run.figures), run.headline_metric
            figure = f"{figure_title(split, metric)} {METRICS[metric].shown(run.figures[split][metric])}"
            task = run.task_title * (run.task_title != "node classification")
            threshold = f"threshold {run.threshold}" * (run.threshold is not None)
            described = "no split" if split == "all" else run.split
            facts = [figure, threshold, task, run.dataset, described, run.trust, f"{run.saved_at:%Y-%m-%d %H:%M} UTC"]
            st.markdown(f"**{plain(run.name)}**  \n:small[{plain(' · '.join(filter(None, facts)))}]", width="stretch")
            st.button("Open", key=f"open_{run.id}", type="primary", on_click=open_saved, args=(run.id,))
            if not settings().read_only:
                _rename_control(run)
                _delete_control(run.id)


def damaged_rows(damaged: list[Damaged]) -> None:
    for run in damaged:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(plain(run.reason), icon=":material/warning:")
            if not settings().read_only:
                _delete_control(run.id)


def _rename_control(run: SavedRun) -> None:
    with st.popover("Rename"), st.form(f"rename_{run.id}", border=False):
        name = st.text_input("New name", run.name, max_chars=200)
        if st.form_submit_button("Save the name"):
            _change(lambda: rename_run(run.id, name))


def _delete_control(run_id: str) -> None:
    with st.popover("Delete"):
        if st.button("Delete for everyone", key=f"delete_{run_id}", type="primary"):
            _change(lambda: delete_run(run_id))


def _change(action: Callable[[], None]) -> None:
    try:
        action()
    except InputError as error:
        show_error(error)
    else:
        st.rerun()
