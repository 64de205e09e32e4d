"""The choice of the metric by which runs are judged. The address holds its key."""

import streamlit as st

from bridge.core import InputError, Predictions
from bridge.evaluation.headline import with_metric
from bridge.evaluation.results import Results
from bridge.metrics.by_split import check_applies, metric_names
from bridge.metrics.table import METRICS, metric_named
from bridge.ui import links
from bridge.ui.results import address
from bridge.ui.state import cached, forget
from bridge.ui.widgets import controlled, show_warning

_HELP = "Ranks, tests and slices follow it. You can type another cutoff, such as precision@50."


def chosen_metric(run: Predictions) -> str | None:
    """Return the metric that the address names. One that does not suit this run is taken out, and the page says so."""
    if "metric" not in st.query_params:
        return None
    try:
        check_applies(run, name := metric_named(st.query_params["metric"]))
    except InputError as error:
        show_warning(error.diagnostic, "The metric is not applied")
        name = None
    links.update(metric=name)
    return name


def with_chosen_metric(results: Results) -> Results:
    if (name := chosen_metric(results.run)) in (None, results.run.origin.metric):
        forget("metric")
        return results
    return cached("metric", (results, name), lambda: Results(with_metric(results.run, name)), "", 1)


def metric_input(run: Predictions) -> None:
    """Show the headline of a run that has the chosen metric already."""

    def choose(title: str) -> None:
        links.update(metric=title)
        address.clear()

    st.selectbox(
        "Headline metric",
        [METRICS[name].title for name in metric_names(run)],
        accept_new_options=True,
        help=_HELP,
        width=200,
        **controlled("headline", METRICS[run.headline_metric].title, choose),
    )
