"""Each metric over time."""

import streamlit as st

from bridge.analysis.over_time import over_time
from bridge.evaluation.results import Results
from bridge.metrics.table import METRICS
from bridge.ui.charts import chart
from bridge.ui.downloads import table_download
from bridge.ui.results import address
from bridge.ui.widgets import header_select, plain, text_table, wide_card
from bridge.views.figures.over_time import over_time_figure
from bridge.views.tables.over_time import leading_metric, period_table, period_values, verdict


def over_time_card(results: Results, split: str) -> None:
    """Draw nothing for a run with no times."""
    if not (usual := results.analysis(over_time, None)) or not usual.metrics:
        return
    with (card := wide_card("Over time", "Each period with its 95% interval")):
        names, units = usual.metrics, usual.units
        name = header_select(
            card,
            "Metric over time",
            names,
            index=names.index(leading_metric(usual)),
            format_func=lambda name: METRICS[name].title,
            key="time_metric",
            width=190,
        )
        unit = usual.periods.unit
        if len(units) > 1:
            unit = header_select(
                card,
                "Period",
                units,
                index=units.index(unit),
                format_func="By {}".format,
                key="period",
                width=130,
            )
        found = usual if unit == usual.periods.unit else results.analysis(over_time, unit)
        table_download(card, lambda: period_values(found), "over-time")
        (st.warning if found.worse else st.caption)(plain(verdict(found, results.run)))
        chart(over_time_figure(found, name), address.key("over_time"), f"{METRICS[name].title} in each {unit}")
        if points := [point for point in found.points if point.split == split]:
            with st.expander(f"The numbers of each {unit}"):
                text_table(period_table(found, points, names))
