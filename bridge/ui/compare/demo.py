"""The offer to train two models on a demo, for a workspace that has nothing to compare yet."""

from dataclasses import replace

import streamlit as st

from bridge.core.progress import report_progress
from bridge.datasets.catalogue import CATALOGUE
from bridge.training.config import default_config, default_name
from bridge.ui import jobs, links
from bridge.ui.settings import settings
from bridge.workspace.jobs import Job
from bridge.workspace.runs import save_run
from bridge.workspace.training_job import split_steps

DEMO_DATASET, DEMO_MODELS, DEMO_EPOCHS = "demo-mines", ("gcn", "sage"), 60
_KEY = "compare demo"


def awaits_demo() -> bool:
    """Say whether this browser has started the demo, and has not yet seen how it ended."""
    entry = jobs.entries().get(_KEY)
    return entry is not None and not entry.is_seen


def demo_offer() -> None:
    if settings().read_only:
        return
    place = st.empty()
    st.caption(f"This trains a GCN and a GraphSAGE on each split of {DEMO_DATASET}, and saves them as runs.")
    if _KEY in jobs.entries() or place.button("Try it on a demo", type="primary", icon=":material/play_arrow:"):
        with place.container():
            is_done = jobs.finished(_KEY, lambda: Job("The Compare demo", _train_demo), shared=True)
        if is_done:
            links.update(data=None, runs=None, a=None, b=None)
            st.rerun()


def _train_demo() -> None:
    """Nothing is saved until all is trained, so a stop leaves no half of a comparison."""
    from bridge.evaluation.trained import train_with_config

    dataset = CATALOGUE[DEMO_DATASET].load()
    configs = [replace(default_config(dataset), model=model, epochs=DEMO_EPOCHS) for model in DEMO_MODELS]
    steps = [
        step for config in configs for step in split_steps(config, default_name(config, dataset), len(dataset.splits))
    ]
    trained = {}
    for i, (config, name) in enumerate(steps):
        report_progress(f"Training {name}", i / len(steps))
        trained[name] = train_with_config(dataset, config, watcher=lambda _: report_progress())
    for name, model in trained.items():
        save_run(model.run, name, model.checkpoint)
