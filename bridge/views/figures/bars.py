"""Bar charts. Each bar's customdata is its position, which a click returns."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go

from bridge.analysis.comparison import SliceDifference
from bridge.analysis.intervals import Interval
from bridge.metrics.table import METRICS, amount
from bridge.views.figures import style
from bridge.views.figures.style import BLUE, GREY, blank_figure, clickable, label, legend_on_top, literal
from bridge.views.tables.run_tables import span

MAX_BARS = 60


class Bar(NamedTuple):
    name: str
    value: float
    n: int
    interval: Interval
    colour: str


def metric_figure(bars: Sequence[Bar], name: str, baselines: Sequence[float], baseline_name: str) -> go.Figure:
    """Draw one metric's values with their intervals, each beside a baseline. Of too many, the weakest are drawn."""
    metric, shown = METRICS[name], METRICS[name].shown
    title = f"{metric.title}, lower is better" if metric.lower_is_better else metric.title
    if len(bars) > MAX_BARS:
        title += f" (the weakest {MAX_BARS} of {len(bars):,})"
    drawn = _lowest([metric.oriented(bar.value) for bar in bars])
    bars, places = [bars[i] for i in drawn], np.arange(len(drawn))
    values, ticks = [bar.value for bar in bars], [label(bar.name) for bar in bars]
    height = 100 + len(bars) * (42 if len(bars) <= 8 else 28)
    figure = horizontal_bars(title, ticks, values, [bar.colour for bar in bars], height)
    texts = [
        f"{literal(bar.name)}<br>{metric.in_sentence} {shown(bar.value)} ({span(bar.interval, name)})<br>n = {bar.n:,}"
        for bar in bars
    ]
    figure.update_traces(clickable(drawn, texts), width=0.5, showlegend=False)
    above, below = [bar.interval.high - bar.value for bar in bars], [bar.value - bar.interval.low for bar in bars]
    figure.add_scatter(  # below its bar, an interval shows against any colour and any theme
        y=places + 0.37,
        x=values,
        mode="markers",
        marker={"size": 4, "color": GREY},
        error_x={"array": above, "arrayminus": below, "color": GREY, "thickness": 2, "width": 3},
        hoverinfo="skip",
        showlegend=False,
    )
    figure.add_scatter(
        y=places,
        x=[baselines[i] for i in drawn],
        mode="markers",
        name=baseline_name,
        showlegend=not np.isnan(baselines).all(),
        marker={"symbol": "diamond", "size": 9, "color": "white", "line": {"color": "#333333", "width": 1.5}},
        hoverinfo="skip",
    )
    for place, bar in enumerate(bars):
        text = f"<b>{shown(bar.value)}</b>  n={bar.n:,}"
        figure.add_annotation(text=text, xref="paper", x=1, y=place, xanchor="left", showarrow=False, xshift=4)
    figure.update_yaxes(range=[len(bars) - 0.4, -0.5]).update_xaxes(showgrid=True, exponentformat="e")
    figure.update_xaxes({"range": [0, 1.01]} if metric.is_fraction else {"rangemode": "tozero"})
    longest = max(len(f"{shown(bar.value)}{bar.n:,}") for bar in bars)
    return legend_on_top(figure.update_layout(margin_r=30 + 8 * longest))


def difference_figure(parts: Sequence[SliceDifference]) -> go.Figure:
    """Draw B's gains and losses in a metric, in points if it is a share. Of too many, the largest are drawn."""
    names, changes, counts = zip(*((part.label, part.difference, part.n) for part in parts), strict=True)
    metric, drawn = METRICS[parts[0].metric], _lowest([-abs(change) for change in changes])
    if metric.is_fraction:
        values, meaning, unit = [100 * changes[i] for i in drawn], "in points", " points"
        texts = [f"{value:+.1f}" for value in values]
    else:
        better = "lower" if metric.lower_is_better else "higher"
        values, meaning, unit = [changes[i] for i in drawn], f"so {better} is better", ""
        texts = [f"+{amount(value, 3)}" if value > 0 else amount(value, 3) for value in values]
    texts = ["undefined" if np.isnan(value) else text for value, text in zip(values, texts, strict=True)]
    values = np.nan_to_num(values).tolist()  # a bar of no length, which carries that word
    ticks = [f"{label(names[i])} (n={counts[i]:,})" for i in drawn]
    colours = [BLUE if metric.oriented(value) >= 0 else style.VERMILION for value in values]
    figure = horizontal_bars(f"{metric.title} of B minus A, {meaning}", ticks, values, colours, 90 + 28 * len(drawn))
    hovers = [f"{literal(names[i])}<br>{text}{unit}<br>n = {counts[i]:,}" for i, text in zip(drawn, texts, strict=True)]
    figure.update_traces(clickable(drawn, hovers), text=texts, textposition="outside", cliponaxis=False)
    reach = 1.3 * max([float(metric.is_fraction), *map(abs, values)]) or 1
    return figure.update_xaxes(range=[-reach, reach], zeroline=True, zerolinecolor=GREY, exponentformat="e")


def probability_figure(names: Sequence[str], probabilities: Sequence[float], colours: Sequence[str]) -> go.Figure:
    figure = horizontal_bars("Probability", list(map(label, names)), probabilities, colours, 70 + 28 * len(names))
    texts = [f"{probability:.3f}" for probability in probabilities]
    figure.update_traces(text=texts, textposition="outside", cliponaxis=False, hoverinfo="skip")
    return figure.update_xaxes(range=[0, 1.25], tickvals=[0, 0.5, 1])


def balance_figure(counts: Mapping[str, np.ndarray], class_names: Sequence[str]) -> go.Figure:
    """Draw each class's share of each split. Of too many classes, the largest are drawn."""
    drawn = _lowest(-np.sum(list(counts.values()), axis=0))
    figure, places = blank_figure("Class", "Share of the split"), list(range(len(drawn)))
    for split, per_class in counts.items():
        figure.add_bar(
            x=places,
            y=per_class[drawn] / max(1, per_class.sum()),
            name=split,
            marker_color=style.SPLIT_COLOURS[split],
            hovertext=[f"{literal(class_names[c])}: {per_class[c]:,} in {split}" for c in drawn],
            hoverinfo="text",
        )
    figure.update_xaxes(tickvals=places, ticktext=[label(class_names[c]) for c in drawn])
    return legend_on_top(figure.update_yaxes(tickformat=".0%"))


def histogram_figure(bins: Sequence[str], counts: Sequence[int], x_title: str) -> go.Figure:
    figure = blank_figure(x_title, "Nodes").add_bar(x=list(bins), y=list(counts), marker_color=BLUE, name="")
    return figure.update_xaxes(type="category")


def horizontal_bars(
    title: str, ticks: Sequence[str], values: Sequence[float], colours: Sequence[str], height: int
) -> go.Figure:
    """Draw the first bar at the top."""
    figure, places = blank_figure(title, None, height), list(range(len(ticks)))
    figure.add_bar(y=places, x=list(values), orientation="h", marker_color=list(colours))
    return figure.update_yaxes(tickvals=places, ticktext=ticks, range=[len(ticks) - 0.5, -0.5], showgrid=False)


def _lowest(keys: Sequence[float]) -> list[int]:
    """Return, in order, the positions of as many of the lowest keys as there is room for. NaN comes last."""
    return sorted(np.argsort(keys, kind="stable")[:MAX_BARS].tolist())
