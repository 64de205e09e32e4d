"""The charts of an audit: gains by slice, robustness, and accuracy against the share answered."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from bridge.analysis.baselines.gains import SliceGain, gain
from bridge.analysis.hand_over import MIN_ANSWERED, HandOver
from bridge.core.splits import on_split
from bridge.evaluation.audit_findings import cut_text, sureness_name
from bridge.evaluation.robustness import SHARES, Robustness
from bridge.metrics.table import METRICS
from bridge.views.figures import style
from bridge.views.figures.bars import horizontal_bars
from bridge.views.figures.style import GREY, GUIDE, SPLIT_COLOURS, blank_figure, label, legend_on_top, literal
from bridge.views.tables.audit_tables import CHANGE_TITLES, gain_text

MAX_POINTS = 300  # of a curve
MAX_BARS = 30


def gain_figure(parts: Sequence[SliceGain], rival: str) -> go.Figure:
    """Draw one feature's slices, of too many the largest. A gain that could be chance is grey."""
    parts = [parts[i] for i in sorted(np.argsort([-part.n for part in parts], kind="stable")[:MAX_BARS])]
    metric = METRICS[parts[0].difference.metric]
    gains = np.array([gain(part.difference) for part in parts]) * (100 if metric.is_fraction else 1)
    colours = np.where(
        [part.difference.significant for part in parts], np.where(gains > 0, style.BLUE, style.VERMILION), GREY
    )
    title = (
        f"Gain over {rival.lower()} in {metric.in_sentence}<br>by {literal(parts[0].feature, 60)}; grey could be chance"
    )
    ticks, reach = [f"{label(part.label)} (n={part.n:,})" for part in parts], 1.3 * np.abs(gains).max() or 1
    figure = horizontal_bars(title, ticks, gains.tolist(), colours.tolist(), 130 + 34 * len(parts))
    texts = [gain_text(part.difference).removesuffix(" points") for part in parts]
    figure.update_traces(text=texts, textposition="outside", cliponaxis=False, hoverinfo="skip")
    return figure.update_xaxes(range=[-reach, reach], zeroline=True, zerolinecolor=GREY)


def robustness_figure(found: Robustness) -> go.Figure:
    """Draw the mean of the draws, with whiskers to the lowest and the highest."""
    figure = blank_figure("Share changed", f"{METRICS[found.metric].title}{on_split(found.split)}")
    for i, (name, draws) in enumerate(found.curves.items()):
        mean, colour = draws.mean(axis=0), style.class_colour(i)
        figure.add_scatter(
            x=SHARES,
            y=mean,
            name=CHANGE_TITLES[name],
            mode="lines+markers",
            line={"color": colour},
            marker={"symbol": ("circle", "square", "diamond")[i], "size": 7},
            error_y={"array": draws.max(axis=0) - mean, "arrayminus": mean - draws.min(axis=0), "color": colour},
            hovertemplate="%{x:.0%}: %{y:.4g}",
        )
    if not np.isnan(found.without_edges):
        figure.add_hline(found.without_edges, line=GUIDE, annotation_text="no edges", annotation_position="bottom left")
    return legend_on_top(figure.update_xaxes(tickvals=SHARES, tickformat=".0%"))


def hand_over_figure(found: HandOver, wanted: float | None = None) -> go.Figure:
    """Draw val and the main split. With a wanted accuracy, mark where its cut falls on each."""
    run, figure = found.run, blank_figure("Share answered, the surest first", "Accuracy of the answers", 340)
    for split in (name for name in run.splits if name in ("val", run.main_split)):
        cuts, counts, accuracy = found.curve(split)
        drawn = np.unique(np.searchsorted(counts, np.linspace(min(MIN_ANSWERED, counts[-1]), counts[-1], MAX_POINTS)))
        figure.add_scatter(
            x=counts[drawn] / counts[-1],
            y=accuracy[drawn],
            name=split,
            mode="lines" if len(drawn) > 20 else "lines+markers",
            line={"color": SPLIT_COLOURS[split]},
            text=list(map(cut_text, cuts[drawn].tolist())),
            hovertemplate=f"%{{x:.1%}} answered, accuracy %{{y:.3f}}<br>{sureness_name(found)} from %{{text}}",
        )
        if wanted is not None and (answered := found.at(found.cut_for_accuracy(wanted), split)).share:
            marker = {"color": SPLIT_COLOURS[split], "size": 11}
            figure.add_scatter(
                x=[answered.share], y=[answered.accuracy], marker=marker, showlegend=False, hoverinfo="skip"
            )
    if wanted is not None:
        figure.add_hline(wanted, line=GUIDE)
    return legend_on_top(figure.update_xaxes(range=[0, 1.02], tickformat=".0%"))
