"""One metric in each period, with its interval."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from bridge.analysis.over_time import OverTime, Period, over_time
from bridge.evaluation.results import Results
from bridge.metrics.table import METRICS
from bridge.views.figures.style import GUIDE, SPLIT_COLOURS, VERMILION, blank_figure, legend_on_top
from bridge.views.tables.over_time import leading_metric, period_table, verdict
from bridge.views.tables.run_tables import with_span

MAX_TICKS = 12


def over_time_figure(found: OverTime, name: str) -> go.Figure:
    """Draw a line for each split, which breaks where the metric is undefined, and ring the periods that are worse."""
    metric, labels = METRICS[name], [label.removeprefix("week of ") for label in found.periods.labels]
    title = f"{metric.title}, lower is better" if metric.lower_is_better else metric.title
    figure = blank_figure(found.periods.unit.capitalize(), title)
    splits = list(dict.fromkeys(point.split for point in found.points))
    offsets = dict(zip(splits, 0.1 * (np.arange(len(splits)) - (len(splits) - 1) / 2), strict=True))  # splits may meet
    for split in splits:
        points = [point for point in found.points if point.split == split]
        values = np.array([point.values[name] for point in points])
        lows, highs = np.array([(point.intervals[name].low, point.intervals[name].high) for point in points]).T
        figure.add_scatter(
            x=[point.place + offsets[split] for point in points],
            y=values.tolist(),
            name=split,
            mode="lines+markers",
            line={"color": SPLIT_COLOURS[split]},
            error_y={
                "array": (highs - values).tolist(),
                "arrayminus": (values - lows).tolist(),
                "thickness": 1,
                "width": 3,
            },
            hovertext=[_hover(point, name) for point in points],
            hoverinfo="text",
            showlegend=split != "all",
        )
    if worse := [point for point in found.points if name in point.worse]:
        figure.add_scatter(
            x=[point.place + offsets[point.split] for point in worse],
            y=[point.values[name] for point in worse],
            name="worse than chance explains",
            mode="markers",
            marker={"symbol": "circle-open", "size": 18, "color": VERMILION, "line": {"width": 3}},
            hoverinfo="skip",
        )
    if not np.isnan(overall := found.overall[name]):
        ends, whole = [-0.5, len(labels) - 0.5], "all rows" if splits == ["all"] else f"all {found.reference} rows"
        figure.add_scatter(x=ends, y=[overall] * 2, name=whole, mode="lines", line=GUIDE, hoverinfo="skip")
    ticks = list(range(0, len(labels), -(-len(labels) // MAX_TICKS)))
    figure.update_xaxes(tickvals=ticks, ticktext=[labels[i] for i in ticks], range=[-0.5, len(labels) - 0.5])
    figure.update_xaxes(showgrid=False).update_yaxes({"range": [-0.05, 1.05]} if metric.is_fraction else {})
    return legend_on_top(figure)


def _hover(point: Period, name: str) -> str:
    value = f"{METRICS[name].in_sentence} {with_span(point.values[name], point.intervals[name], name)}"
    has_count = name == "recall" and point.n_found is not None
    count = f"<br>{point.n_found:,} of {point.n_positives:,} positives found" if has_count else ""
    return f"{point.label}, {point.split}<br>{value}{count}<br>n = {point.n:,}"


def over_time_sections(results: Results, split: str) -> Iterator[tuple[str, list[str | pd.DataFrame | go.Figure]]]:
    """The title and the parts of the report's section, if the run has times."""
    if (found := results.analysis(over_time, None)) and found.metrics:
        name, points = leading_metric(found), [point for point in found.points if point.split == split]
        table = [period_table(found, points, found.metrics)] if points else []
        yield f"{METRICS[name].title} over time", [verdict(found, results.run), over_time_figure(found, name), *table]
