"""The runs to compare: saved ones, or files that are opened here."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import partial

import streamlit as st

from bridge.datasets.graph_set import Dataset
from bridge.datasets.splits import AUTOMATIC_SPLIT, SplitChoice
from bridge.errors import some
from bridge.evaluation.opening import CHECKPOINT_SUFFIXES, in_natural_order, open_epoch_runs, open_run, open_split_run
from bridge.evaluation.results import Results
from bridge.files.formats import SUFFIXES
from bridge.files.source import Source
from bridge.predictions.record import main_split
from bridge.ui.checkpoint_inputs import folder_checkpoints, listed_source, users_factory
from bridge.ui.data_inputs import any_dataset_input, split_input
from bridge.ui.saved_runs import saved_results
from bridge.ui.settings import settings
from bridge.ui.state import identity, remembered, uploads
from bridge.ui.widgets import Problems, pinned_choice
from bridge.workspace.runs import SavedRun

SIDE_BY_SIDE, ACROSS_SPLITS, OVER_EPOCHS = "Side by side", "Across splits", "Over epochs"
MAX_RUNS = 30


@dataclass(frozen=True)
class Chosen:
    runs: dict[str, Results]  # each under a name of its own
    ids: dict[str, str] = field(default_factory=dict)  # of the saved ones, by that name. Links hold these.


def runs_input(mode: str, saved: list[SavedRun], problems: Problems) -> Chosen:
    has_files = not settings().read_only or bool(settings().checkpoints)
    source = st.radio(
        "Runs from", ["Saved runs", *["Files"] * has_files], horizontal=True, key="from", bind="query-params"
    )
    return _saved(mode, saved, problems) if source == "Saved runs" else Chosen(_files(mode, problems))


def has_runs_to_compare(saved: list[SavedRun]) -> bool:
    """Say whether the visitor brings files, or two saved runs share their items."""
    groups = [_group(run, SIDE_BY_SIDE) for run in saved]
    return st.session_state["from"] == "Files" or len(set(groups)) < len(groups)


def _saved(mode: str, saved: list[SavedRun], problems: Problems) -> Chosen:
    groups: dict[str, list[SavedRun]] = {}
    oldest_first = saved[::-1]
    for run in oldest_first:
        groups.setdefault(_group(run, mode), []).append(run)
    if mode != SIDE_BY_SIDE:  # where one run is a leaderboard already
        groups = {name: runs for name, runs in groups.items() if _can_compare(runs, mode)}
    if not groups:
        return Chosen({})
    # First comes what can be compared, and of that the dataset that was last worked on.
    latest = {run.dataset: run.saved_at for run in oldest_first}
    ordered = sorted(
        groups, key=lambda name: (_can_compare(groups[name], mode), latest[groups[name][0].dataset]), reverse=True
    )
    before = st.session_state.get("compared_dataset", "")  # another mode goes on with the same one
    default = next((name for name in ordered if groups[name][0].dataset == before), ordered[0])
    runs = groups[pinned_choice("Data", _titles(ordered), "data", default)]
    st.session_state["compared_dataset"] = runs[0].dataset
    by_label: dict[str, SavedRun] = {}
    for run in runs:
        by_label[f"{run.name} ({run.id[:6]})" if run.name in by_label else run.name] = run
    linked = [
        label for label, run in by_label.items() if run.id in (st.query_params.get("a"), st.query_params.get("b"))
    ]
    newest = list(by_label) if len(by_label) <= MAX_RUNS else list(dict.fromkeys(linked + [*by_label][2 - MAX_RUNS :]))
    chosen = st.multiselect("Runs", list(by_label), newest, max_selections=MAX_RUNS, key=f"runs:{hash((*by_label,))}")
    opened = {label: problems.attempt(saved_results, by_label[label]) for label in chosen}
    ids = {label: run.id for label, run in by_label.items()}
    return Chosen({label: results for label, results in opened.items() if results}, ids)


def _can_compare(runs: list[SavedRun], mode: str) -> bool:
    if mode == OVER_EPOCHS:
        return len({run.epoch for run in runs} - {None}) > 1
    return len({run.split_index for run in runs} if mode == ACROSS_SPLITS else runs) > 1


def _titles(groups: list[str]) -> dict[str, str]:
    """Show the code of a group's items only where its words alone do not tell it from another."""
    words = [re.sub(r" \(\w{4}\)$", "", group) for group in groups]
    return {group: one if words.count(one) == 1 else group for group, one in zip(groups, words, strict=True)}


def _group(run: SavedRun, mode: str) -> str:
    """Runs share a leaderboard only if they were counted on the same labelled items, and a curve only as one model."""
    dataset, split = run.dataset or "own labels", main_split(run.figures)
    dataset += f", {run.task_title}" * (run.task_title != "node classification")
    if mode == ACROSS_SPLITS:
        return dataset
    number = "" if run.split_index is None else f", split {run.split_index}"
    code = run.split_keys[split]
    if mode == OVER_EPOCHS:
        code = hashlib.sha256(f"{code}{run.training_key}{run.epoch is None}".encode()).hexdigest()
    return f"{dataset}{number} ({code[:4]})"


def _files(mode: str, problems: Problems) -> dict[str, Results]:
    graph = any_dataset_input(problems, optional=True)
    suffixes = dict.fromkeys([*CHECKPOINT_SUFFIXES, *SUFFIXES])
    files = list(uploads("Checkpoints or predictions", "compared_files", suffixes, problems, several=True))
    if folder := folder_checkpoints():
        listed = [problems.attempt(listed_source, folder[name]) for name in st.multiselect("From the folder", folder)]
        files += filter(None, listed)
    split = AUTOMATIC_SPLIT if mode == ACROSS_SPLITS else split_input(graph, problems)
    files, runs = in_natural_order(files), dict[str, Results]()
    # The checkpoints of one training run share a recipe. Other files are opened, and can fail, one by one.
    for group in [files] if mode == OVER_EPOCHS and files else [[source] for source in files]:
        key = (identity(*group), graph and (graph.name, graph.digest), split.key, mode)
        open_them, doing = partial(_open, group, graph, split, mode), f"Opening {some(one.name for one in group)}"
        for results in (
            problems.attempt(remembered, "compared", key, open_them, doing, len(files) // len(group) + 2) or ()
        ):
            name = results.run.origin.name
            runs[name if name not in runs else f"{name} ({len(runs) + 1})"] = results
    return runs


def _open(sources: list[Source], graph: Dataset | None, split: SplitChoice, mode: str) -> list[Results]:
    factory = users_factory() if settings().model else None
    if mode == OVER_EPOCHS:
        return [*map(Results, open_epoch_runs(sources, graph, split, factory))]
    if mode == ACROSS_SPLITS and graph:
        return [Results(open_split_run(source, graph, factory)) for source in sources]
    return [Results(open_run(source, graph, split, factory)) for source in sources]
