"""The table of a paper: models in rows, datasets in columns."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from bridge.analysis.table.cells import Across
from bridge.analysis.table.entries import Entry
from bridge.analysis.table.grouping import grouped
from bridge.core import MissingError, counted, some
from bridge.core.splits import BY_INTEREST
from bridge.evaluation.table_baselines import TableBaselines
from bridge.metrics.table import METRICS
from bridge.ui import jobs, links
from bridge.ui.compare.cards import unsettled_card
from bridge.ui.compare.inputs import Chosen
from bridge.ui.downloads import card_table, download_button, table_download
from bridge.ui.state import cached
from bridge.ui.widgets import controlled, number_table, plain, wide_card
from bridge.ui.wording import CONTROLS, on_the_page
from bridge.views.tables.model_table import DIGITS, MAX_DIGITS, ModelTable
from bridge.views.tables.table_formats import Style
from bridge.views.tables.table_wording import difference_text
from bridge.workspace.jobs import Job

OVER: dict[str, Across] = {"Splits and seeds": "both", "Splits": "splits", "Seeds": "seeds"}
TABLE_CONTROLS = {
    **CONTROLS,
    "--across": "Deviation over",
    "--metric": "Metric",
    "--on": "Rows",
    "--all-splits": "Keep unshared splits",
}
_ON_THE_PAGE = Style(plain, ":blue-background[**{}**]", ":blue-background[{}]", "Bold", "shading")
_MAX_DETAILED = 12  # models
_OWN_METRIC, _USUAL_ROWS = "Each dataset's own", "test"


def file_entries(chosen: Chosen) -> list[Entry]:
    def entries() -> list[Entry]:
        return [Entry.of(name, run) for name, run in chosen.predictions.items()]

    return cached("table_entries", tuple(chosen.runs.items()), entries, "Reading the runs", 1)


def table_view(entries: list[Entry], chosen: Chosen) -> None:
    """`chosen` holds the files, if the runs are not saved ones."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        over = st.selectbox("Deviation over", list(OVER), key="over", bind="query-params", width=170)
        metric = _metric_input(entries)
        parts = [part for part in BY_INTEREST if part != "all" and any(part in one.abstract.sizes for one in entries)]
        on = st.selectbox("Rows", parts, key="table_rows", bind="query-params", width=100) if parts[1:] else None
        digits = st.number_input("Decimals", 0, MAX_DIGITS, DIGITS, key="digits", bind="query-params", width=90)
        with_baselines = st.toggle("Baselines", key="baselines", bind="query-params")
        help = (
            "Some splits are easier than others, so models are otherwise counted on the splits that all of them have."
        )
        all_splits = st.toggle("Keep unshared splits", key="all_splits", bind="query-params", help=help)
    on = None if on == _USUAL_ROWS else on
    build = partial(ModelTable.of, entries, OVER[over], on=on, metric=metric, all_splits=all_splits)
    choices = over, metric, on, all_splits
    try:
        table = cached("table", (tuple(entries), choices), build, "Building the table")
    except MissingError as error:  # as in any workspace that has no second split or seed yet
        st.info(plain(on_the_page(error.diagnostic, TABLE_CONTROLS)))
        return
    if with_baselines:
        table = _with_baselines(entries, choices, build) or table
    table = replace(table, digits=digits)
    _table_card(table)
    if chosen.runs:
        unsettled_card(chosen, table.ranking.columns[0].on, can_pick_split=False)
    elif unsettled := [entry.name for entry in table.unsettled_entries]:
        st.caption(plain(f"The Runs page shows what is open about {some(unsettled)}."))
    if any(column.cells for column in table.ranking.columns):
        _details_card(table)
        if st.toggle("Show each test and each run", key="each_run", bind="query-params"):
            _tests_card(table)
            _runs_card(table)


def _with_baselines(entries: list[Entry], choices: Hashable, build: Callable[..., ModelTable]) -> ModelTable | None:
    """Return None while the baselines are being fitted. A reload makes new entries, so their content names the job."""
    content = repr([(entry.name, entry.origin, entry.saved_at, entry.abstract) for entry in entries])
    key = "table", hashlib.sha256(content.encode()).hexdigest(), choices
    kept_for, table = st.session_state.get("table_with_baselines", (None, None))
    if kept_for == key:
        return table
    fit = partial(build, baselines=cached("table_baselines", tuple(entries), TableBaselines, "Preparing", 1))
    if not (job := jobs.finished(key, lambda: Job("The table's baselines", fit))):
        return None
    st.session_state["table_with_baselines"] = key, job.outcome
    return job.outcome


def _metric_input(entries: Sequence[Entry]) -> str | None:
    """The address holds the metric's key, as it does in the other views."""
    listed = {tuple(values): None for entry in entries for values in entry.abstract.values.values()}
    names = list(dict.fromkeys(name for metrics in listed for name in metrics))
    wanted = st.query_params.get("metric")
    if wanted and wanted not in names and METRICS.knows(wanted) and any(entry.has_metric(wanted) for entry in entries):
        names.append(wanted)
    if wanted and wanted not in names:
        links.say_missing(f"The metric {wanted[:60]}", "Each dataset's own is shown.")
    titles = {"": _OWN_METRIC} | {name: METRICS[name].title for name in names}
    state = controlled("table_metric", wanted if wanted in names else "", lambda to: links.update(metric=to or None))
    return st.selectbox("Metric", titles, format_func=titles.__getitem__, width=190, **state) or None


def _table_card(table: ModelTable) -> None:
    with wide_card("Models and datasets", key="model_table"):
        has_numbers = any(column.cells for column in table.ranking.columns)
        if has_numbers:
            st.table(table.texts(_ON_THE_PAGE), hide_index=True, border="horizontal")
            st.caption(plain(table.caption(_ON_THE_PAGE)))
        for note in table.notes:
            st.write(plain(on_the_page(note, TABLE_CONTROLS)))
        if not has_numbers:
            return
        with st.container(horizontal=True):
            for label, suffix in (("LaTeX", ".tex"), ("Markdown", ".md"), ("CSV", ".csv")):
                download_button(label, partial(table.file, suffix), f"table{suffix}")
        with st.expander("Copy as Markdown or LaTeX"):
            st.code(table.markdown(), language=None)
            st.code(table.latex(), language=None)  # colouring it would hold up a large table
        _warnings(table)


def _warnings(table: ModelTable) -> None:
    """Many runs of one model mostly share their warnings, so each kind is worded once."""
    if found := [(entry.name, warning) for entry in table.entries for warning in entry.warnings]:
        with st.expander(counted(len(found), "warning"), icon=":material/warning:"):
            for (name, warning), *others in grouped(found, lambda pair: pair[1].code).values():
                alike = f" Also warned of this: {some(other for other, _ in others)}." if others else ""
                st.markdown(f"**{plain(name)}.** {plain(on_the_page(warning) + alike)}")


def _details_card(table: ModelTable) -> None:
    column, *others = table.ranking.columns
    if not others and len(column.cells) <= _MAX_DETAILED:
        with (card := wide_card("Train, val and test", "Shares are in percent.")):
            card_table(card, table.details(column), "train-val-test")


def _tests_card(table: ModelTable) -> None:
    rows = [
        (column.dataset, column.best, model, difference_text(cell), test.method)
        for column in table.ranking.columns
        for model, cell in column.cells.items()
        if (test := cell.against_best)
    ]
    if rows:
        with (card := wide_card("The best against each other model", "Each p is after Holm's correction.")):
            tests = pd.DataFrame(rows, columns=["dataset", "best", "against", "difference", "test"])
            table_download(card, lambda: tests, "tests")
            number_table(tests)


def _runs_card(table: ModelTable) -> None:
    with (card := wide_card("Each run")):
        runs = table.runs_frame()
        table_download(card, lambda: runs, "runs")
        number_table(runs.drop(columns=[name for name in ("split", "seed") if runs[name].isna().all()]))
        if len(left_out := table.left_out_frame()):
            with st.expander(f"{counted(len(left_out), 'run')} left out"):
                number_table(left_out)
