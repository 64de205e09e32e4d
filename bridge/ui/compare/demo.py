"""Two models to compare, for a workspace that has none yet."""

from dataclasses import replace

import streamlit as st

from bridge.core import InputError
from bridge.datasets.catalogue import CATALOGUE
from bridge.training.config import default_config, default_name
from bridge.ui.settings import settings
from bridge.ui.widgets import Problems, plain
from bridge.workspace.jobs import Job

DATASET, MODELS, EPOCHS = "demo-mines", ("gcn", "sage"), 60


def demo_offer(problems: Problems) -> None:
    if settings().read_only:
        return
    is_wanted = st.button("Try it on a demo", type="primary", icon=":material/play_arrow:")
    st.caption(f"This trains a GCN and a GraphSAGE on each split of {DATASET}, and saves them as runs.")
    if is_wanted:
        problems.attempt(_train)
        if not problems.found:
            st.rerun()


def _train() -> None:
    graph, bar = CATALOGUE[DATASET].load(), st.progress(0.0, "Starting")
    for i, model in enumerate(MODELS):
        config = replace(default_config(graph), model=model, epochs=EPOCHS)
        job = Job(graph, config, default_name(config, graph), save=True, n_splits=len(graph.splits))
        job.start()
        while job.running:
            bar.progress((i + len(job.results) / len(job.steps)) / len(MODELS), plain(f"Training {job.name}"))
            job.wait(0.3)
        if failure := job.error or job.why_unsaved:
            raise InputError(failure.message, failure.hint, options=failure.options)
