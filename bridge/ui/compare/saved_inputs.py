"""The choice among saved runs: first of their data, and then of the runs themselves, which are all chosen at first."""

import hashlib
import re
from dataclasses import replace
from functools import partial

import streamlit as st

from bridge.analysis.series import differ_only_in_recipe
from bridge.core.splits import main_split
from bridge.evaluation.results import Results
from bridge.io.run_names import progress_of, without_numbers
from bridge.ui.compare.chosen import ACROSS_SPLITS, OVER_EPOCHS, SIDE_BY_SIDE, Chosen
from bridge.ui.state import cached
from bridge.ui.widgets import Problems, pinned_choice
from bridge.workspace.runs import SavedRun, load_run


def saved_input(mode: str, saved: list[SavedRun], problems: Problems) -> Chosen:
    groups: dict[str, list[SavedRun]] = {}
    oldest_first = saved[::-1]
    for run in oldest_first:
        groups.setdefault(_group(run, mode), []).append(run)
    if mode != SIDE_BY_SIDE:  # where one run is a leaderboard already
        groups = {name: runs for name, runs in groups.items() if _can_compare(runs, mode)}
    if not groups:
        return Chosen()
    # First comes what can be compared, and of that the dataset that was last worked on.
    latest = {run.origin.dataset: run.saved_at for run in oldest_first}
    ordered = sorted(
        groups,
        key=lambda name: (_can_compare(groups[name], mode), latest[groups[name][0].origin.dataset]),
        reverse=True,
    )
    before = st.session_state.get("compared_dataset", "")  # another mode goes on with the same one
    default = next((name for name in ordered if groups[name][0].origin.dataset == before), ordered[0])
    runs = groups[pinned_choice("Data", _titles(ordered), "data", default)]
    st.session_state["compared_dataset"] = runs[0].origin.dataset
    by_label: dict[str, SavedRun] = {}
    for run in runs:
        by_label[f"{run.name} ({run.id[:6]})" if run.name in by_label else run.name] = run
    ids = {label: run.id for label, run in by_label.items()}
    picked = st.multiselect("Runs", list(ids), list(ids), key=f"runs:{mode}:{hash(tuple(ids.items()))}")
    opened = {label: problems.attempt(_opened, run, len(runs)) for label, run in by_label.items() if label in picked}
    missing = _other_epochs(runs, saved) if mode == OVER_EPOCHS else ()
    return Chosen({label: results for label, results in opened.items() if results}, ids, missing_epochs=missing)


def has_a_pair(saved: list[SavedRun]) -> bool:
    groups = [_group(run, SIDE_BY_SIDE) for run in saved]
    return len(set(groups)) < len(groups)


def _other_epochs(runs: list[SavedRun], saved: list[SavedRun]) -> tuple[str, ...]:
    """Name the checkpoints that belong on this curve, but were evaluated with another recipe."""
    first, shown = runs[0], {(run.name, run.origin.epoch) for run in runs}
    return tuple(
        run.name
        for run in saved
        if run.data_key == first.data_key
        and differ_only_in_recipe(run.training_key, first.training_key)
        and without_numbers(run.name) == without_numbers(first.name)
        and (run.name, run.origin.epoch) not in shown
    )


def _opened(run: SavedRun, n_runs: int) -> Results:
    """The name and the time are part of the key, so that a run that was renamed or written anew is read again."""
    key = run.id, run.name, run.saved_at
    return cached("compared_saved", key, partial(_load, run.id), f"Opening {run.name}", n_runs)


def _load(run_id: str) -> Results:
    """No view here needs the embeddings, which can be most of a run's size."""
    return Results(replace(load_run(run_id), embeddings=None))


def _can_compare(runs: list[SavedRun], mode: str) -> bool:
    if mode == OVER_EPOCHS:
        progress = progress_of([run.name for run in runs], [run.origin.epoch for run in runs])
        return progress is not None and len(set(progress.numbers)) > 1
    return len({run.split_index for run in runs} if mode == ACROSS_SPLITS else runs) > 1


def _titles(groups: list[str]) -> dict[str, str]:
    """Show the code of a group's items only where its words alone do not tell it from another."""
    words = [re.sub(r" \(\w{4}\)$", "", group) for group in groups]
    return {group: title if words.count(title) == 1 else group for group, title in zip(groups, words, strict=True)}


def _group(run: SavedRun, mode: str) -> str:
    """Runs share a leaderboard only if they were counted on the same labelled items, and a curve only as one model."""
    dataset, split = run.origin.dataset or "own labels", main_split(run.figures)
    if run.task_title != "node classification":
        dataset += f", {run.task_title}"
    if mode == ACROSS_SPLITS:
        return dataset
    number = "" if run.split_index is None else f", split {run.split_index}"
    code = run.split_keys[split]
    if mode == OVER_EPOCHS:
        has_epoch = progress_of([run.name], [run.origin.epoch]) is not None
        code = hashlib.sha256(f"{code}{run.training_key}{has_epoch}".encode()).hexdigest()
    return f"{dataset}{number} ({code[:4]})"
