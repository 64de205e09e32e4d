"""The cards that end a tab. Each is closed, or has a button, so that it costs nothing until it is asked for."""

import hashlib
import weakref
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from bridge.analysis.baselines.fitting import baseline_title
from bridge.analysis.baselines.gains import gain_features, lead_features
from bridge.analysis.hand_over import why_no_hand_over
from bridge.analysis.label_errors import why_no_label_errors
from bridge.analysis.nodes import row_name
from bridge.analysis.prediction_sets import USUAL_COVERAGE, why_no_sets
from bridge.core import Diagnostic, InputError, Predictions, Run, UnsupportedError
from bridge.evaluation import audit_findings as findings
from bridge.evaluation.audit import Audit, Requests, baselines_of
from bridge.evaluation.rerunning import why_unrunnable
from bridge.evaluation.results import Results
from bridge.evaluation.robustness import max_passes, robustness
from bridge.ui import jobs, links
from bridge.ui.charts import chart
from bridge.ui.downloads import card_table, download_button, table_download
from bridge.ui.results import address
from bridge.ui.widgets import number_table, plain, text_table, wide_card
from bridge.ui.wording import on_the_page
from bridge.views.audit import BASELINES, HAND_OVER, LABEL_ERRORS, ROBUSTNESS, SETS
from bridge.views.figures.audit import gain_figure, hand_over_figure, robustness_figure
from bridge.views.tables import audit_tables as tables
from bridge.views.tables.spreadsheets import csv_bytes
from bridge.workspace.jobs import Job

MAX_LISTED = 1000
USUAL_ACCURACY = 0.95
_SLOW: dict[str, Callable[[Predictions], object]] = {"baselines": baselines_of, "robustness": robustness}  # by request
_ANALYSES = {"coverage": "sets"} | {name: name for name in (*_SLOW, "hand_over", "label_errors")}  # of an `Audit`


def requests_for(run: Predictions, saved_as: Hashable = None) -> Requests:
    """What this visitor has asked of these scores, at any threshold. The report and the JSON hold the same.

    `saved_as` identifies a saved run, whose scores are read again when someone renames it.
    """
    kept = [entry for entry in st.session_state.get("audit_requests", []) if entry[0]() is not None]
    if not any(scores() is run.scores.values for scores, _ in kept):
        of_saved = st.session_state.setdefault("saved_requests", {})
        requests = of_saved.setdefault(saved_as, Requests()) if saved_as else Requests()
        kept.append((weakref.ref(run.scores.values), requests))
    st.session_state["audit_requests"] = kept
    return next(requests for scores, requests in kept if scores() is run.scores.values)


def possible(requests: Requests, results: Results) -> Requests:
    """Leave out what a later choice has ruled out, such as a metric that is undefined, so that downloads work."""
    if results.run.is_unsettled:
        return requests
    audit, refused = Audit(results, requests), dict[str, Any]()
    for name, analysis in _ANALYSES.items():
        try:
            if getattr(requests, name):
                getattr(audit, analysis)
        except InputError:
            refused[name] = getattr(Requests(), name)
    return replace(requests, **refused)


def audit_cards(tab: str, results: Results, split: str) -> None:
    audit = Audit(results, requests_for(results.run))
    for name in _SLOW.keys() & set((links.arrived("audit") or "").split(",")):
        setattr(audit.requests, name, True)
    _put_in_address(audit.requests)
    if tab == "Overview":
        _baselines_card(audit, split)
    elif tab == "Where it fails":
        _robustness_card(audit)
    elif tab == "How sure":
        _closed_card(SETS, "sets", why_no_sets(audit.run), partial(_sets, audit))
        _closed_card(HAND_OVER, "hand_over", why_no_hand_over(audit.run), partial(_hand_over, audit))
    elif tab == f"{audit.run.task.noun.capitalize()}s":
        _closed_card(LABEL_ERRORS, "doubtful", why_no_label_errors(audit.run), partial(_label_errors, audit))


def _put_in_address(requests: Requests) -> None:
    links.put("audit", ",".join(name for name in _SLOW if getattr(requests, name)))


def _closed_card(title: str, key: str, refusal: InputError | None, draw: Callable[[], None]) -> None:
    """What does not suit the task is left out. What only lacks an input says so."""
    if isinstance(refusal, UnsupportedError):
        return
    with (card := st.expander(title, key=key, on_change="rerun", bind="query-params")):
        if refusal:
            _say_locked(refusal.diagnostic)
        elif card.open:
            draw()


def _say_locked(why: Diagnostic, start: str = "") -> None:
    st.caption(plain(f"{start}{on_the_page(why)}"))


def _is_computed(audit: Audit, name: str, label: str, title: str) -> bool:
    """Offer a button until it has been pressed, and then show the job. A request that fails or is stopped lapses."""
    results, analysis, place = audit.results, _SLOW[name], st.empty()
    has_job = jobs.entries() and (name, results.analysis(_content)) in jobs.entries()
    if not (getattr(audit.requests, name) or has_job or place.button(label, icon=":material/play_arrow:")):
        return False
    place.empty()
    key = name, results.analysis(_content)
    if key in jobs.entries() or not results.has(analysis):
        with place.container():
            job = jobs.finished(key, lambda: Job(f"{title} of {audit.run.origin.name}", partial(analysis, audit.run)))
        if job:
            results.keep(analysis, job.outcome)
    is_done, entry = results.has(analysis), jobs.entries().get(key)
    setattr(audit.requests, name, is_done or (entry is not None and entry.running))
    _put_in_address(audit.requests)
    return is_done and entry is None


def _content(run: Predictions) -> str:
    """Identify a run by what it holds, since a reload or a rename makes another object of it."""
    dataset = run.dataset.digest if isinstance(run, Run) and run.dataset else None
    digest = hashlib.sha256(repr((replace(run.origin, name=""), dataset)).encode())
    for array in (run.scores.values, run.labels, *run.splits.values()):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _baselines_card(audit: Audit, split: str) -> None:
    run = audit.run
    caption = "Beside simple baselines, which are fitted on train and tuned on val"
    with (card := wide_card(BASELINES, caption, key="baselines")):
        if not _is_computed(audit, "baselines", "Compare with baselines", "Baselines"):
            return
        st.write(plain(findings.gain_summary(audit, split)))
        card_table(card, tables.baseline_table(audit, split), "baselines")
        for name, why in audit.baselines.locked.items():
            _say_locked(why, f"{baseline_title(run, name)} is left out. ")
        if not (audit.rival and (features := list(dict.fromkeys([*lead_features(run), *gain_features(run)])))):
            return
        names, title = list(dict.fromkeys([audit.rival, *audit.baselines.fitted])), partial(baseline_title, run)
        with st.container(horizontal=True):
            rival = st.selectbox("Gain over", names, format_func=title, width=220, key="gain_over", bind="query-params")
            feature = st.selectbox("In slices by", features, width=320, key="gain_by", bind="query-params")
        if parts := audit.slice_gains(split, rival, feature):
            chart(gain_figure(parts, title(rival)), "gains", "The model's gain in each slice")
        else:
            st.caption("The metric is undefined in each of these slices.")


def _robustness_card(audit: Audit) -> None:
    refusal = why_unrunnable(audit.run)
    caption = None if refusal else f"Runs the model up to {max_passes(audit.run)} times, on damaged copies of the graph"
    with (card := wide_card(ROBUSTNESS, caption, key="robustness")):
        if refusal:
            _say_locked(refusal.diagnostic)
        elif _is_computed(audit, "robustness", "Test robustness", "Robustness"):
            found = audit.robustness
            st.write(plain(findings.robustness_summary(found)))
            if found.curves:
                table_download(card, lambda: tables.robustness_values(found), "robustness")
                chart(robustness_figure(found), "robustness_curves", "The metric as edges and features are changed")
                st.caption("Whiskers span the random draws. The model is not trained again.")


def _share_input(label: str, value: float, highest: float, key: str) -> float:
    options: dict[str, Any] = {
        "format": "%g",
        "width": 180,
        "key": key,
        "bind": "query-params",
        "persist_state": "session",
    }
    return float(st.number_input(label, 0.01, highest, value, 0.01, **options))


def _sets(audit: Audit) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        audit.requests.coverage = _share_input("Coverage", USUAL_COVERAGE, 0.999, "coverage")
        if audit.run.task.has_classes:
            toggle = st.toggle("For each class", key="coverage_by_class", bind="query-params", persist_state="session")
            audit.requests.coverage_by_class = toggle
        st.space("stretch")
        download_button("Each row's set", lambda: csv_bytes(tables.set_rows(audit.sets)), "prediction-sets.csv")
    st.write(plain(" ".join(findings.set_findings(audit.sets))))
    text_table(tables.coverage_table(audit.sets))


def _hand_over(audit: Audit) -> None:
    found, wanted, has_val = audit.hand_over, None, "val" in audit.run.splits
    if has_val:
        audit.requests.hand_over = wanted = _share_input("Accuracy needed", USUAL_ACCURACY, 1.0, "accuracy_needed")
        st.write(plain(findings.hand_over_summary(found, wanted)))
    chart(hand_over_figure(found, wanted), "hand_over_curve", "Accuracy against the share answered")
    if has_val:
        text_table(tables.hand_over_table(found))
    else:
        st.caption("Choosing a cut needs a val split.")


def _label_errors(audit: Audit) -> None:
    with st.spinner("Weighing each label"):
        run, found = audit.run, audit.label_errors
    audit.requests.label_errors = True
    st.write(plain(" ".join(findings.label_findings(run, found))))
    if found.n_listed:
        table = tables.listed_label_errors(run, found, MAX_LISTED)
        height = min(300, 37 + 33 * len(table))
        key = address.key("label_errors")
        number_table(table, key, lambda i: address.open_node(row_name(run, table.index[i])), height=height)
        thinned = f" The first {MAX_LISTED:,} are listed." if found.n_listed > MAX_LISTED else ""
        st.caption(f"Support is the probability of the label. Click a row to open it.{thinned}")
    download_button("All labels, ranked", lambda: csv_bytes(tables.label_error_rows(run, found)), "label-errors.csv")
