"""The gate's verdict on a pair of runs, with its report and its summary."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from bridge.analysis.comparison import OF_THE_ANSWER
from bridge.analysis.features import nameable_features
from bridge.analysis.thresholds import takes_threshold
from bridge.core import InputError
from bridge.evaluation.gate.leaks import LEAKS
from bridge.evaluation.gate.limits import parse_limits
from bridge.evaluation.gate.rules import Gate
from bridge.evaluation.results import Results
from bridge.ui.downloads import download_button, report_button
from bridge.ui.state import cached
from bridge.ui.widgets import plain, show_error, text_table, wide_card
from bridge.views.compared import Compared
from bridge.views.verdict import verdict_table

_IN_THE_ADDRESS: dict[str, Any] = {"bind": "query-params"}


def verdict_card(pair: Mapping[str, Results], split: str) -> None:
    """The first of the two runs is the base."""

    def compared() -> Compared:
        gate = replace(Gate.parse(allowed=allowed), limits=parse_limits(limits))
        return Compared.of(pair, split, threshold=threshold or None, by=by, gate=gate, command="the dashboard")

    base, new = next(iter(pair)), next(reversed([*pair]))
    caption = (
        "Run A is the base. B fails if it is significantly worse, overall or on a slice, or if either run has a leak."
    )
    with wide_card(f"May {plain(new)} replace {plain(base)}?", caption, key="verdict"):
        threshold, limits, by, allowed = _rules_input(pair)
        if base == new:  # the controls are drawn even so, or they would forget their values
            st.write("Choose two different runs.")
            return
        key = (*pair.items(), split, threshold, limits, by, allowed)
        try:
            found = cached("verdict", key, compared, "Testing", 1)
        except InputError as error:
            show_error(error.diagnostic, {})
            return
        assert found.verdict is not None
        if found.verdict.passed:
            st.success(found.verdict.sentence, icon=":material/check_circle:")
        else:
            st.error(found.verdict.sentence, icon=":material/cancel:")
        text_table(verdict_table(found.verdict))
        with st.container(horizontal=True):
            download_button("Summary", found.summary_markdown, "summary.md")
            report_button(lambda rows: found.report_html(rows=rows), "comparison")


def _rules_input(pair: Mapping[str, Results]) -> tuple[str, str, tuple[str, ...], tuple[str, ...]]:
    runs, threshold = [own.run for own in pair.values()], ""
    names = dict.fromkeys(name for run in runs for name in nameable_features(run) if name not in OF_THE_ANSWER)
    left, right = st.columns(2)
    help = "As after --min or --max, with a space between. test.recall:region=0.6 holds for every region."
    limits = left.text_input("Limits on B", placeholder="test.accuracy=0.8", help=help, key="limits", **_IN_THE_ADDRESS)
    by = right.multiselect("Slices to test", names, placeholder="all", key="gate_by", **_IN_THE_ADDRESS)
    if all(map(takes_threshold, runs)):
        help = (
            "A number, or a rule by which each run chooses on its own val: f1, recall=0.9, precision=0.5, alerts=100."
        )
        threshold = left.text_input(
            "Threshold for both", placeholder="each run's own", help=help, key="gate_threshold", **_IN_THE_ADDRESS
        )
    help = "Kinds of leak that are as intended, and so do not fail the gate."
    allowed = right.multiselect("Allowed leaks", LEAKS, placeholder="none", help=help, key="allow", **_IN_THE_ADDRESS)
    return threshold.strip(), limits, tuple(by), tuple(allowed)
