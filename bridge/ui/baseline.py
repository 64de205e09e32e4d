"""The button that trains a GCN, with its live curve."""

import threading

import streamlit as st

from bridge.core import Dataset, Split
from bridge.datasets.catalogue import CATALOGUE
from bridge.datasets.splits import SplitChoice
from bridge.io.source import Source
from bridge.training.curves import TrainingResult
from bridge.ui.charts import live_lines
from bridge.ui.data_inputs import split_on
from bridge.ui.settings import settings
from bridge.ui.widgets import Problems, plain
from bridge.workspace.cache import store_baseline, stored_baseline

REDRAW_EVERY = 10  # epochs
_TRAINING = threading.Lock()  # torch's seed belongs to the whole process


def baseline_checkpoint(dataset: Dataset, choice: SplitChoice) -> Source | None:
    if not _suits_baseline(dataset):
        return None
    split = split_on(dataset, choice)
    if (key := (dataset.digest, split.digest)) not in _baselines() and (content := stored_baseline(dataset, split)):
        _keep(dataset, split, content)
    return _baselines().get(key)


def is_baseline(source: Source) -> bool:
    return any(source is baseline for baseline in _baselines().values())


def baseline_offer(dataset: Dataset, choice: SplitChoice, problems: Problems) -> None:
    """The empty state of a dataset with no checkpoint. A demo trains at once."""
    if not _suits_baseline(dataset):
        st.subheader(f"No checkpoint for {plain(dataset.name)} yet", anchor=False)
        st.write("Choose or upload one in the sidebar. A GCN baseline needs node features and classes, so train on:")
        st.page_link("pages/train.py", label="The Train page", icon=":material/model_training:")
        return
    split = split_on(dataset, choice)
    is_demo = split.source == "published" and CATALOGUE[dataset.name].is_demo
    if is_demo:
        st.subheader("Training the demo's model", anchor=False)
        st.caption("This happens once. From then on the demo opens at once.")
    else:
        st.subheader(f"No checkpoint for {plain(dataset.name)} yet", anchor=False)
        if settings().read_only:
            st.write("This server is read-only. Choose a demo or another checkpoint in the sidebar.")
            return
        st.write("Upload one in the sidebar, as your script saved it, or train a two-layer GCN to compare against.")
    is_wanted = is_demo or st.button("Train a GCN baseline", type="primary", icon=":material/play_arrow:")
    if is_wanted and (content := problems.attempt(_train, dataset, split)):
        store_baseline(dataset, split, content)
        _keep(dataset, split, content)
        st.rerun()


def _suits_baseline(dataset: Dataset) -> bool:
    return not dataset.is_graph_set and bool(dataset.class_names) and dataset.features is not None


def _train(dataset: Dataset, split: Split) -> bytes:
    bar, place = st.progress(0.0, "Starting"), st.empty()
    from bridge.training.baseline import SCHEDULE, train_baseline

    def show(so_far: TrainingResult) -> None:
        epoch = len(so_far.train_loss)
        bar.progress(epoch / SCHEDULE.epochs, f"Epoch {epoch} of {SCHEDULE.epochs}")
        if epoch % REDRAW_EVERY == 0:
            with place:
                live_lines({"train": so_far.train_loss, "val": so_far.val_loss}, "Loss", so_far.best_epoch)

    with _TRAINING:
        return train_baseline(dataset, split, show)


def _keep(dataset: Dataset, split: Split, content: bytes) -> None:
    _baselines()[dataset.digest, split.digest] = Source(f"{dataset.name}-gcn-baseline.pt", content)


def _baselines() -> dict[tuple[str, ...], Source]:
    baselines: dict[tuple[str, ...], Source] = st.session_state.setdefault("baselines", {})
    return baselines
