"""Choose data, a task and a model, train it, and see the results."""

import streamlit as st

from bridge.training.config import checked, command_line
from bridge.ui.data_inputs import dataset_arguments, dataset_input
from bridge.ui.settings import settings
from bridge.ui.training.jobs import trainings
from bridge.ui.training.plan_editor import plan_input
from bridge.ui.training.view import start_controls, training_input, training_view
from bridge.ui.widgets import Problems

if settings().read_only:
    st.info("This server is read-only, so it trains nothing. The other pages show its demos and saved runs.")
    st.stop()

st.subheader("Train a model", anchor=False)
problems = Problems()
with st.sidebar:
    dataset = dataset_input(problems)
    config = plan_input(dataset, problems) if dataset else None

if dataset and config:
    problems.attempt(checked, config, dataset)
    start_controls(dataset, config, problems, busy=any(training.job.running for training in trainings()))
elif not problems.found:
    st.info("Upload a graph in the sidebar. An edge table alone will do: it needs no labels and no features.")

if shown := training_input(dataset):
    training_view(shown, dataset, config)
elif dataset and config:
    st.write("Choose the data, the task and the model in the sidebar; the defaults work. Or run it in a terminal:")
    st.code(command_line(config, *dataset_arguments()), language="bash", wrap_lines=True)
