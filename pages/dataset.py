"""What a dataset looks like, before any model."""

import streamlit as st

from bridge.ui.data_inputs import dataset_input, split_input, split_on
from bridge.ui.dataset_view import catalogue_table, dataset_view
from bridge.ui.widgets import Problems

problems = Problems()
with st.sidebar:
    dataset = dataset_input(problems)
    choice = split_input(dataset, problems)

if dataset and (split := problems.attempt(split_on, dataset, choice)):
    dataset_view(dataset, split)
elif not problems.found:
    st.info("Upload the graph in the sidebar.")
with st.expander("All datasets"):
    catalogue_table()
