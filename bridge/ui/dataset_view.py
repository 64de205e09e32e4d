"""A dataset's sizes, classes, degrees and homophily."""

from functools import partial

import pandas as pd
import streamlit as st

from bridge.analysis.dataset_view import DatasetSummary, summarise
from bridge.core import Dataset, Split, counted
from bridge.datasets.catalogue import CATALOGUE
from bridge.metrics.table import number
from bridge.ui.charts import chart
from bridge.ui.state import cached
from bridge.ui.widgets import card_grid, csv_button, plain, text_table
from bridge.views.figures.bars import balance_figure, histogram_figure

_TARGET_TITLES = {"classification": "Classes", "multilabel": "Labels", "regression": "Numeric targets"}


def dataset_view(dataset: Dataset, split: Split) -> None:
    summary = cached("summary", (dataset.digest, split.digest), lambda: summarise(dataset, split.parts), "Counting")
    st.subheader(plain(dataset.name), anchor=False)
    if dataset.targets:
        st.caption(plain(f"Split: {split.description}."))
    else:
        st.caption("There are no labels. The Train page can still learn from the structure.")
    _tiles(dataset, summary)
    cards = card_grid()
    if dataset.class_names:
        counts, names = summary.class_counts, dataset.class_names
        caption = ", ".join(f"{part.sum():,} in {name}" for name, part in counts.items())
        with (card := cards.card("Class balance", caption=caption)):
            csv_button(card, lambda: pd.DataFrame({"class": names, **counts}), "class-balance")
            chart(balance_figure(counts, names), "balance", "Class shares in each split")
    isolated = counted(summary.n_isolated, "isolated node")
    spread = f"Mean {summary.mean_degree:.1f}, largest {summary.max_degree:,}, {isolated}"
    with cards.card("Degrees", caption=spread):
        degrees = summary.degree_histogram
        chart(histogram_figure(list(degrees), list(degrees.values()), "Degree"), "degrees", "Histogram of degrees")
    if sizes := summary.size_histogram:
        with cards.card("Sizes", caption=f"Mean {dataset.n_nodes / sum(sizes.values()):,.1f} nodes"):
            figure = histogram_figure(list(sizes), list(sizes.values()), "Nodes").update_yaxes(title="Graphs")
            chart(figure, "sizes", "Histogram of the graphs' sizes")


def _tiles(dataset: Dataset, summary: DatasetSummary) -> None:
    tile = partial(st.grid(3, min_column_width=150).metric, border=True)
    is_set, unlabelled = dataset.is_graph_set, f"{summary.n_unlabelled:,} have no label."
    if is_set:
        tile("Graphs", f"{len(dataset.labels):,}", help=unlabelled)
    tile("Nodes", f"{dataset.n_nodes:,}", help=None if is_set else unlabelled)
    tile("Distinct edges", f"{summary.n_edges:,}", help="Undirected, without loops or repeats.")
    tile("Features", f"{dataset.n_features:,}")
    if targets := dataset.targets:
        tile(_TARGET_TITLES[targets.kind], f"{len(targets.names):,}")
    if dataset.class_names and not is_set:
        tile("Edge homophily", number(summary.edge_homophily), help="The share of edges that join one class.")
        help = "The same beyond chance: 0 for random edges."
        tile("Adjusted homophily", number(summary.adjusted_homophily), help=help)


def catalogue_table() -> None:
    rows = [
        (name, "built in" if entry.is_demo else "on disk" if entry.on_disk else "to download", entry.size, entry.credit)
        for name, entry in CATALOGUE.items()
    ]
    text_table(pd.DataFrame(rows, columns=["Name", "Where", "Size", "Credit"]))
