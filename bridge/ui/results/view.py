"""The heading, the warnings and the tabs of a result."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Literal

import streamlit as st

from bridge.analysis.projection import sources
from bridge.core import Diagnostic, Predictions, Run
from bridge.core.predictions import TRUST_MEANINGS, Trust
from bridge.evaluation.audit_records import audited_json
from bridge.evaluation.results import Results
from bridge.evaluation.unsettled import at_threshold
from bridge.io.source import Source
from bridge.ui.data_inputs import choose_split, chosen_split
from bridge.ui.downloads import download_button, report_button
from bridge.ui.owned import WHO_SEES_IT, save
from bridge.ui.questions import Answers, given_answers, picked_candidate, question_cards
from bridge.ui.results import address
from bridge.ui.results.audit import audit_cards, possible, requests_for
from bridge.ui.results.certainty import certainty_tab
from bridge.ui.results.failures import failures_tab, map_tab
from bridge.ui.results.headline import metric_input, with_chosen_metric
from bridge.ui.results.history import training_tab
from bridge.ui.results.model import model_tab
from bridge.ui.results.nodes import nodes_tab
from bridge.ui.results.overview import overview_tab
from bridge.ui.settings import settings
from bridge.ui.state import cached, forget
from bridge.ui.widgets import Problems, bring_into_view, choice, plain, show_error, show_warning
from bridge.views.report import report_html
from bridge.views.tables.run_tables import provenance, warning_title

_TRUST_COLOURS: dict[Trust, Literal["blue", "green", "orange", "violet"]] = {
    "scored": "blue",
    "verified": "green",
    "reconstructed": "orange",
    "unsettled": "violet",
}
_PAGES_WITH_A_SPLIT = ("evaluate", "score")
# Nothing under a reading is offered for download, since a file would no longer say which reading it shows.
_CANDIDATE_STYLE = """<style>
.st-key-one_reading{scroll-margin-top:9rem}
.st-key-one_reading [class*=st-key-download_]{display:none}
</style>"""


def results_view(
    page: str,
    results: Results,
    *,
    answers: Answers | None = None,
    saved: bool = False,
    owner: Hashable = None,
    checkpoint: Source | None = None,
) -> None:
    """Show a result, or an unsettled one's questions.

    `answers` are given where the page can run the model again under them. `owner` identifies the file that a threshold
    belongs to. `checkpoint` was trained here, and is offered with the saved run.
    """
    saved_as = (page, results.run.origin.epoch) if page.startswith("run ") else None
    address.follow(page, saved_as or results)
    requests_for(results.run, saved_as)
    if owner is not None:
        address.keep_threshold(owner)
    given, results = results, with_chosen_metric(_at_chosen_threshold(results))
    run, has_split_control = results.run, page in _PAGES_WITH_A_SPLIT
    _heading(results, saved and results is given, checkpoint)
    facts, controls = st.columns([5, 4], vertical_alignment="bottom")
    facts.caption("  \n".join(plain(line) for line in provenance(run) if line))
    with controls.container(horizontal=True, horizontal_alignment="right", vertical_alignment="bottom"):
        metric_input(run)
        split = choice("Shown split", list(run.splits), "split", run.main_split)
    undo_actions = answers.undo_actions() if answers else []
    if has_split_control and (chosen := chosen_split()):
        undo_actions.append((chosen, partial(choose_split, None)))
    threshold = run.origin.threshold_rule or run.scores.threshold
    if run.is_unsettled and run.scores.has_probabilities and threshold != 0.5:
        undo_actions.append((f"Threshold: {threshold}", partial(address.set_threshold, 0.5)))
    given_answers("You chose", undo_actions)
    warnings = _warnings(results)
    if not run.is_unsettled:
        _tabs(results, split, answers)
        return
    question_cards(run, split, answers, has_split_control=has_split_control)
    if picked := picked_candidate(results, (page, owner)):
        description, candidate = picked
        with st.container(key="one_reading"):
            st.info(
                f"Everything below is under one reading: **{plain(description)}**. The result is still unsettled, "
                "and is downloaded and saved as such.",
                icon=":material/visibility:",
            )
            st.html(_CANDIDATE_STYLE)
            _warnings(candidate, but=warnings)
            _tabs(candidate, split, answers)
        bring_into_view("one_reading", description)


def _warnings(results: Results, but: Sequence[Diagnostic] = ()) -> list[Diagnostic]:
    with st.spinner("Checking the results"):
        warnings = [warning for warning in results.warnings if warning not in but]
    for warning in warnings:
        if warning.code == "expect":
            show_error(warning)
        else:
            show_warning(warning, warning_title(warning))
    return warnings


def _tabs(results: Results, split: str, answers: Answers | None) -> None:
    run = results.run
    tabs: dict[str, Callable[[Results, str], None]] = {
        "Overview": overview_tab,
        "How sure": certainty_tab,
        "Where it fails": failures_tab,
        f"{run.task.noun.capitalize()}s": nodes_tab,
    }
    if sources(run) or (run.task.noun == "node" and run.task.has_classes):
        tabs["Map"] = map_tab
    if isinstance(run, Run) and run.curves:
        tabs["Training"] = training_tab
    if run.origin.model:
        tabs["Model"] = lambda results, _: model_tab(results, answers)
    places = st.tabs(list(tabs), key="tab", on_change="rerun", bind="query-params")
    for tab, (title, draw) in zip(places, tabs.items(), strict=True):
        if tab.open:
            with tab:
                draw(results, split)
                if not run.is_unsettled:
                    audit_cards(title, results, split)


def _at_chosen_threshold(results: Results) -> Results:
    run, chosen = results.run, address.threshold(results.run)
    if chosen == run.origin.threshold:
        forget("threshold")
        return results
    return cached("threshold", (results, chosen), lambda: Results(at_threshold(run, chosen)), "", 1)


def _heading(results: Results, saved: bool, checkpoint: Source | None) -> None:
    origin, requests = results.run.origin, partial(possible, requests_for(results.run), results)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(plain(origin.name), anchor=False, width="content")
        st.badge(origin.trust, color=_TRUST_COLOURS[origin.trust], help=TRUST_MEANINGS[origin.trust])
        st.space("stretch")
        download_button("JSON", lambda: audited_json(results, requests()), "results.json")
        report_button(lambda rows: report_html(results, requests(), command="the dashboard", rows=rows))
        if not saved and not settings().read_only:
            with st.popover("Save run", icon=":material/bookmark_add:"):
                _save_form(results, checkpoint)


def _save_form(results: Results, checkpoint: Source | None = None) -> None:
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


def _about_weights(run: Predictions, checkpoint: Source | None) -> str:
    if checkpoint:
        return " The checkpoint is kept with the run."
    has_weights = isinstance(run, Run) and run.predictor
    return " The server keeps the model's weights too, and offers them to nobody." if has_weights else ""
