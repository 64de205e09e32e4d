"""Pick a dataset and a checkpoint, and see the results."""

from functools import partial

import streamlit as st

from bridge.ui.baseline import baseline_download, baseline_offer
from bridge.ui.checkpoint_inputs import checked, checkpoint_input, checkpoint_results, expectation_input
from bridge.ui.data_inputs import any_dataset_input, ask_split_anew_for, split_input
from bridge.ui.recipe_editor import adopt, recipe_choices, recipe_editor, recipe_upload, ways_back
from bridge.ui.results.view import results_view
from bridge.ui.training.jobs import is_trained_here
from bridge.ui.widgets import Problems

problems, results = Problems(), None
with st.sidebar:
    graph = any_dataset_input(problems)
    checkpoint_place, split_place = st.container(), st.container()
with split_place:
    split = split_input(graph, problems)
with checkpoint_place:
    source = checkpoint_input(graph, split, problems)

if graph and source:
    ask_split_anew_for(source, graph)
    with st.sidebar:
        expectation_place = st.container()
        with st.expander("Recipe"):
            editor_place = st.container()
            choices = problems.attempt(recipe_choices, source, recipe_upload(source, problems))
        baseline_download(source)
    if choices is not None and not problems.found:
        results = problems.attempt(checkpoint_results, source, graph, split, choices)
    with expectation_place:
        expected = expectation_input(source, results)
    if results:
        results = problems.attempt(checked, results, expected) or results
    with editor_place:
        recipe_editor(source, results)

if results and source:
    results_view(
        "evaluate",
        results,
        adopt=partial(adopt, source),
        take_back=ways_back(source),
        owner=source.digest,
        checkpoint=source if is_trained_here(source) else None,
    )
elif graph and not problems.found:
    baseline_offer(graph, split, problems)
elif not problems.found:
    st.subheader("Bring your own graph", anchor=False)
    st.write(
        "Upload an `.npz` or a `.pt` dict with `edge_index`, `y`, `x` and, if you have them, masks such as "
        "`train_mask`. Or upload two tables together: nodes (id, label, features) and edges (source, target)."
    )
