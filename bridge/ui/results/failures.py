"""Where the model fails: by slice, and on a map."""

import streamlit as st

from bridge.analysis.features import features, follows_headline, waits_for_threshold
from bridge.analysis.projection import project, sources
from bridge.analysis.slices import locked, slices
from bridge.analysis.weak_slices import MIN_SLICE, weakest_slices
from bridge.evaluation.results import Results
from bridge.evaluation.selection import lasso_text
from bridge.ui.charts import chart
from bridge.ui.downloads import table_download
from bridge.ui.results import address
from bridge.ui.results.nodes import open_row, selected_nodes
from bridge.ui.results.over_time import over_time_card
from bridge.ui.widgets import choice, header_select, number_table, plain, wide_card
from bridge.views.figures.nodes import MAX_DRAWN_POINTS, map_colourings, map_figure
from bridge.views.figures.of_run import slice_bars
from bridge.views.tables import run_tables
from bridge.views.tables.slice_tables import weak_slice_remarks


def failures_tab(results: Results, split: str) -> None:
    over_time_card(results, split)
    run = results.run
    is_by_class = run.task.is_links and not follows_headline(run)
    noun = "true pair" if is_by_class and run.task.is_recommendation else run.task.noun
    if waits_for_threshold(run) and not features(run):
        st.info(plain(locked(run)[0]))
        return
    if not features(run):
        st.info(plain(f"There is nothing to slice these {noun}s by. {locked(run)[-1]}"))
        return
    with (card := wide_card("Weakest slices")):
        if found := results.analysis(weakest_slices, split):
            rest = "their class" if is_by_class and not run.task.is_recommendation else "the split"
            meaning = f"Worse than the rest of {rest}, by more than chance. Click one to list its {noun}s."
            st.caption(plain(" ".join([meaning, *weak_slice_remarks(found)])))
            table = run_tables.weak_slice_table(results, split)
            table_download(card, lambda: table, "weakest-slices")
            number_table(table, address.key(f"weak_{split}"), lambda i: _select_weak(results, split, i))
        else:
            st.write(f"No slice of {MIN_SLICE} {noun}s or more is worse than the rest by more than chance explains.")
    wanted = st.session_state.get("by") or st.query_params.get("by")  # which may be a column of another file
    title = run_tables.item_title(run, wanted if wanted in features(run) else features(run)[0])
    with (card := wide_card(f"{title} by slice", f"Click a bar to list its {noun}s")):
        feature = header_select(card, "Slice by", features(run), key="by", width=220)
        parts = results.analysis(slices, split, feature)
        table_download(card, lambda: run_tables.slice_table(parts), "slices")
        figure = slice_bars(run, split, parts)
        chart(figure, address.key("slices"), f"{title} of each slice", address.selector("slice", feature))
    selected_nodes(results, split, kinds=("slice",))
    if hints := locked(run):
        st.caption(plain(hints[0]))


def _select_weak(results: Results, split: str, position: int) -> None:
    chosen = results.analysis(weakest_slices, split)[position].slice
    labels = [part.label for part in results.analysis(slices, split, chosen.feature)]
    st.session_state["by"] = chosen.feature
    address.select(f"slice:{labels.index(chosen.label)}:{chosen.feature}")


def map_tab(results: Results, split: str) -> None:
    run, noun = results.run, results.run.task.noun
    if not sources(run):
        st.info("Save embeddings with the scores, or one logit for each class, to see a map.")
        return
    with wide_card("Map", f"Draw a lasso to list the {noun}s inside it"):
        with st.container(horizontal=True):  # which wraps on a phone, as a header does not
            source = choice("Map of", sources(run), "map_source")
            colour_by = choice("Colour by", map_colourings(run), "map_colour")
        projection = results.analysis(project, split, source)
        chart(
            map_figure(run, projection.rows, projection.xy, colour_by),
            address.key("map"),
            f"The {noun}s on two principal components",
            lambda mark: open_row(run, mark[0]),
            lambda xs, ys: address.select(lasso_text(source, xs, ys)),
        )
        caption = f"The two axes hold {projection.explained:.0%} of the variance."
        if (n_rows := len(projection.rows)) > MAX_DRAWN_POINTS:
            caption += f" {MAX_DRAWN_POINTS:,} of {n_rows:,} {noun}s are drawn; a lasso selects among all."
        st.caption(caption)
    selected_nodes(results, split, kinds=("lasso",), lone_node=True)
