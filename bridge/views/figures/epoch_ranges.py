"""The ranges of unsettled checkpoints, on a curve over epochs."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go

from bridge.views.figures.style import BLUE, SPLIT_COLOURS


def add_ranges(figure: go.Figure, epochs: np.ndarray, spans: Mapping[str, np.ndarray]) -> go.Figure:
    """Shade, for each split, from the lowest to the highest value that each epoch may have: (n_epochs, 2)."""
    for split, ends in spans.items():
        known = ~np.isnan(ends).any(axis=1)
        if (ends[known, 0] < ends[known, 1]).any():
            figure.add_scatter(
                x=[*epochs[known].tolist(), *epochs[known][::-1].tolist()],
                y=[*ends[known, 0].tolist(), *ends[known, 1][::-1].tolist()],
                mode="lines",
                fill="toself",
                fillcolor=SPLIT_COLOURS.get(split, BLUE),
                line_width=0,
                opacity=0.25,
                name=f"{split}, range",
                hoverinfo="skip",
            )
    return figure
