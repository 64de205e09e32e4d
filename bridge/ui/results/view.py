"""The heading, the warnings and the tabs of a result."""

from collections.abc import Callable
from typing import Any, Literal

import streamlit as st

from bridge.analysis.projection import sources
from bridge.analysis.thresholds import with_threshold
from bridge.errors import for_the_page
from bridge.evaluation.results import Results
from bridge.predictions.record import TRUST_MEANINGS, Trust
from bridge.report.page import report_html
from bridge.tables.run_tables import provenance
from bridge.ui.results import address
from bridge.ui.results.certainty import certainty_tab
from bridge.ui.results.failures import failures_tab, map_tab
from bridge.ui.results.model import model_tab
from bridge.ui.results.nodes import nodes_tab
from bridge.ui.results.overview import overview_tab
from bridge.ui.settings import settings
from bridge.ui.state import forget, remembered
from bridge.ui.widgets import Problems, choice, download_button, plain, show_error
from bridge.workspace.runs import save_run

_TRUST_COLOURS: dict[Trust, Literal["blue", "green", "orange"]] = {
    "scored": "blue",
    "verified": "green",
    "reconstructed": "orange",
    "unsettled": "orange",
}


def results_view(
    page: str, results: Results, *, adopt: Callable[[str, Any], None] | None = None, saved: bool = False
) -> None:
    """`adopt` changes one setting of the recipe, where the page can run the model again."""
    address.follow(page, results)
    if not saved:
        address.keep_threshold(results)
    given, results = results, _at_chosen_threshold(results)
    run = results.run
    _heading(results, saved and results is given)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("  \n".join(plain(line) for line in provenance(run) if line), width="stretch")
        split = choice("Shown split", list(run.splits), "split", run.main_split, in_url=True)
    with st.spinner("Checking the results"):
        warnings = results.warnings
    for doubt in warnings:
        if doubt.kind == "expect":
            show_error(doubt.message)
        else:
            st.warning(f"**{plain(doubt.title)}.** {plain(for_the_page(doubt.message))}", icon=":material/warning:")

    tabs: dict[str, Callable[[Results, str], None]] = {
        "Overview": overview_tab,
        "How sure": certainty_tab,
        "Where it fails": failures_tab,
        f"{run.noun.capitalize()}s": nodes_tab,
    }
    if sources(run) or (run.noun, run.task) == ("node", "classification"):
        tabs["Map"] = map_tab
    if run.origin.model:
        tabs["Model"] = lambda results, _: model_tab(results, adopt)
    for tab, draw in zip(
        st.tabs(list(tabs), key="tab", on_change="rerun", bind="query-params"), tabs.values(), strict=True
    ):
        if tab.open:
            with tab:
                draw(results, split)


def _at_chosen_threshold(results: Results) -> Results:
    run, chosen = results.run, address.threshold(results.run)
    if chosen == run.origin.threshold:
        forget("threshold")
        return results
    return remembered("threshold", (results, chosen), lambda: Results(with_threshold(run, chosen)), "", 1)


def _heading(results: Results, saved: bool) -> None:
    origin = results.run.origin
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(plain(origin.name), anchor=False, width="content")
        st.badge(origin.trust, color=_TRUST_COLOURS[origin.trust], help=TRUST_MEANINGS[origin.trust])
        st.space("stretch")
        download_button("JSON", results.as_json, "results.json", "application/json")
        download_button("Report", lambda: report_html(results), "report.html", "text/html")
        if not saved and not settings().read_only:
            with st.popover("Save run", icon=":material/bookmark_add:"):
                _save_form(results)


def _save_form(results: Results) -> None:
    with st.form("save_run", border=False):
        name = st.text_input("Name of the run", results.run.origin.name, max_chars=200)
        st.caption("Everyone who can open this dashboard sees saved runs.")
        is_pressed = st.form_submit_button("Save", type="primary")
        if is_pressed and (run := Problems().attempt(save_run, results.run, name)):
            st.session_state["saved_as"] = results, run
    saved_results, run_id = st.session_state.get("saved_as", (None, ""))
    if saved_results is results:
        st.page_link("pages/runs.py", label="Saved. Open it", icon=":material/check:", query_params={"run": run_id})
