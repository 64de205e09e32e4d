"""Curves that grow while a model trains."""

import pandas as pd
import streamlit as st

from bridge.views.figures.style import SPLIT_COLOURS

MAX_DRAWN_EPOCHS = 1000


def live_lines(values: dict[str, list[float]], title: str, best: int) -> None:
    """Streamlit builds a plotly chart anew when its data change, so it would blink. Vega-Lite's is updated in place."""
    table = pd.DataFrame(values).rename_axis("epoch").reset_index()
    table["best"] = table["epoch"] == best
    table = table[table["best"] | (table["epoch"] % -(-len(table) // MAX_DRAWN_EPOCHS) == 0)]
    colours = {"domain": list(values), "range": [SPLIT_COLOURS[split] for split in values]}
    encoding = {
        "x": {"field": "epoch", "type": "quantitative", "title": "Epoch", "axis": {"tickMinStep": 1}},
        "y": {"field": "value", "type": "quantitative", "title": title, "scale": {"zero": False}},
        "color": {"field": "split", "scale": colours, "legend": {"orient": "top", "title": None}},
        "tooltip": [{"field": "epoch"}, {"field": "value", "format": ".4g"}],
    }
    dot = {
        "mark": {"type": "circle", "size": 90, "opacity": 1},
        "transform": [{"filter": {"field": "best", "equal": True}}],
    }
    spec = {"encoding": encoding, "layer": [{"mark": "line"}, dot]}
    st.vega_lite_chart(table.melt(["epoch", "best"], var_name="split"), spec, height=320, alt=f"{title} at each epoch")
