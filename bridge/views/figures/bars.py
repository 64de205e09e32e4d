"""Bar charts. Each bar's customdata is its position, which a click returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go

from bridge.analysis.intervals import Interval
from bridge.metrics.table import METRICS, amount
from bridge.views.figures.style import BLUE, GREY, SPLIT_COLOURS, VERMILION, blank_figure, label, legend_on_top, literal
from bridge.views.tables.run_tables import span

MAX_BARS = 60


@dataclass(frozen=True)
class Bar:
    name: str
    value: float
    n: int
    interval: Interval
    colour: str


def metric_figure(bars: Sequence[Bar], name: str, baselines: Sequence[float], baseline_name: str) -> go.Figure:
    """Draw one metric's values with their intervals, each beside a baseline. Of too many, the weakest are drawn."""
    metric, shown = METRICS[name], METRICS[name].shown
    drawn = sorted(sorted(range(len(bars)), key=lambda i: metric.oriented(bars[i].value))[:MAX_BARS])
    some, places = [bars[i] for i in drawn], list(range(len(drawn)))
    title = metric.title + ", lower is better" * metric.lower_is_better
    title += f" (the weakest {len(some)} of {len(bars):,})" * (len(some) < len(bars))
    figure = blank_figure(title, None, height=100 + len(some) * (42 if len(some) <= 8 else 28))
    figure.add_bar(
        y=places,
        x=[bar.value for bar in some],
        orientation="h",
        width=0.5,
        marker_color=[bar.colour for bar in some],
        customdata=[[i] for i in drawn],
        hovertext=[
            f"{literal(bar.name)}<br>{metric.in_sentence} {shown(bar.value)} ({span(bar.interval, name)})"
            f"<br>n = {bar.n:,}"
            for bar in some
        ],
        hoverinfo="text",
        showlegend=False,
    )
    figure.add_scatter(  # below its bar, an interval shows against any colour and any theme
        y=[place + 0.37 for place in places],
        x=[bar.value for bar in some],
        mode="markers",
        marker={"size": 4, "color": GREY},
        error_x={
            "array": [bar.interval.high - bar.value for bar in some],
            "arrayminus": [bar.value - bar.interval.low for bar in some],
            "color": GREY,
            "thickness": 2,
            "width": 3,
        },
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
    for place, bar in enumerate(some):
        text = f"<b>{shown(bar.value)}</b>  n={bar.n:,}"
        figure.add_annotation(text=text, xref="paper", x=1, y=place, xanchor="left", showarrow=False, xshift=4)
    figure.update_yaxes(tickvals=places, ticktext=[label(bar.name) for bar in some], showgrid=False)
    figure.update_yaxes(range=[len(some) - 0.4, -0.5]).update_xaxes(showgrid=True, exponentformat="e")
    figure.update_xaxes({"range": [0, 1.01]} if metric.is_share else {"rangemode": "tozero"})
    longest = max(len(f"{shown(bar.value)}{bar.n:,}") for bar in some)
    return legend_on_top(figure.update_layout(margin_r=30 + 8 * longest))


def difference_figure(names: Sequence[str], changes: Sequence[float], counts: Sequence[int], name: str) -> go.Figure:
    """Draw B's gains and losses in a metric, in points if it is a share. Of too many, the largest are drawn."""
    metric = METRICS[name]
    points = [100 * change if metric.is_share else change for change in changes]
    texts = [f"{one:+.1f}" if metric.is_share else "+" * (one > 0) + amount(one, 3) for one in points]
    unit = " points" * metric.is_share
    title = f"{metric.title} of B minus A, {'in points' if metric.is_share else 'so lower is better'}"
    drawn = sorted(sorted(range(len(names)), key=lambda i: -abs(points[i]))[:MAX_BARS])
    places, values = list(range(len(drawn))), [points[i] for i in drawn]
    figure = blank_figure(title, None, height=90 + 28 * len(drawn))
    figure.add_bar(
        y=places,
        x=values,
        orientation="h",
        marker_color=[BLUE if metric.oriented(value) >= 0 else VERMILION for value in values],
        text=[texts[i] for i in drawn],
        textposition="outside",
        cliponaxis=False,
        customdata=[[i] for i in drawn],
        hovertext=[f"{literal(names[i])}<br>{texts[i]}{unit}<br>n = {counts[i]:,}" for i in drawn],
        hoverinfo="text",
    )
    reach = 1.3 * max([float(metric.is_share), *map(abs, values)]) or 1
    ticks = [f"{label(names[i])} (n={counts[i]:,})" for i in drawn]
    figure.update_yaxes(tickvals=places, ticktext=ticks, range=[len(drawn) - 0.5, -0.5], showgrid=False)
    return figure.update_xaxes(range=[-reach, reach], zeroline=True, zerolinecolor=GREY, exponentformat="e")


def probability_figure(names: Sequence[str], probabilities: Sequence[float], colours: Sequence[str]) -> go.Figure:
    places = list(range(len(names)))
    figure = blank_figure("Probability", None, height=70 + 28 * len(names))
    figure.add_bar(
        y=places,
        x=list(probabilities),
        orientation="h",
        marker_color=list(colours),
        text=[f"{one:.3f}" for one in probabilities],
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
    )
    figure.update_yaxes(tickvals=places, ticktext=[label(name) for name in names], range=[len(names) - 0.5, -0.5])
    return figure.update_xaxes(range=[0, 1.25], tickvals=[0, 0.5, 1])


def balance_figure(counts: Mapping[str, np.ndarray], class_names: Sequence[str]) -> go.Figure:
    """Draw each class's share of each split. Of too many classes, the largest are drawn."""
    drawn = np.sort(np.argsort(-np.sum(list(counts.values()), axis=0), kind="stable")[:MAX_BARS])
    figure, places = blank_figure("Class", "Share of the split"), list(range(len(drawn)))
    for split, per_class in counts.items():
        figure.add_bar(
            x=places,
            y=per_class[drawn] / max(1, per_class.sum()),
            name=split,
            marker_color=SPLIT_COLOURS[split],
            hovertext=[f"{literal(class_names[c])}: {per_class[c]:,} in {split}" for c in drawn],
            hoverinfo="text",
        )
    figure.update_xaxes(tickvals=places, ticktext=[label(class_names[c]) for c in drawn])
    return legend_on_top(figure.update_yaxes(tickformat=".0%"))


def histogram_figure(bins: Sequence[str], counts: Sequence[int], x_title: str) -> go.Figure:
    figure = blank_figure(x_title, "Nodes").add_bar(x=list(bins), y=list(counts), marker_color=BLUE, name="")
    return figure.update_xaxes(type="category")
