"""Run a trained plan's checkpoint again, replaying its augmentation with the statistics that it stored."""

from dataclasses import replace

import numpy as np

from bridge.checkpoints.trained_format import SavedModel, damaged
from bridge.datasets.graph import Graph
from bridge.datasets.graph_set import Dataset
from bridge.datasets.links import pair_keys
from bridge.datasets.splits import Split
from bridge.errors import InputError, counted, some
from bridge.evaluation.trained import run_of
from bridge.models.devices import choose_device, on_device
from bridge.predictions.labels import number_names
from bridge.predictions.record import Doubt, Origin, Predictions
from bridge.predictions.splits import agrees
from bridge.training.options import OPTIONS, TASKS, Plan
from bridge.training.plan import LEVELS, checked, has_own_splits, tasks_for, uses_own_features
from bridge.training.prepared import Prepared
from bridge.training.problems import Problem, posed


def evaluate_saved(
    saved: SavedModel, file_name: str, dataset: Dataset, split: Split | None = None, device: str = "auto"
) -> Predictions:
    """With no `split`, use the saved one on the dataset that the model was trained on, and the first on any other."""
    wanted_device, is_same = choose_device(device), saved.digest == dataset.digest
    plan = _plan(saved, file_name, dataset, is_same)
    if split is not None and LEVELS[plan.task] == "edge":
        raise InputError(
            f"{file_name} predicts edges, and carries its own split of them. Leave the split on automatic."
        )
    if is_same:
        problem = posed(dataset, plan, split or _saved_split(saved, file_name, dataset, plan), saved.pairs)
    else:
        first = replace(plan, split_index=0) if has_own_splits(plan, dataset) else plan
        problem = posed(dataset, first, split)
    _check_targets(saved, file_name, problem, dataset)
    prepared = Prepared(problem, plan, saved.statistics)
    if {name: one.shape[1] for name, one in saved.statistics.items()} != prepared.statistic_widths:
        raise damaged(file_name, "its statistics do not fit its plan")
    if {key: one.shape for key, one in saved.weights.items()} != prepared.weight_shapes():
        raise damaged(file_name, "its weights do not fit its plan")
    network = prepared.network()
    network.load_state_dict(saved.weights)
    doubts = _split_doubts(saved, problem, dataset, is_same)
    origin = Origin(file_name, "verified", doubts=doubts, epoch=saved.epoch)
    run, device_words = on_device(lambda where: run_of(network, prepared, dataset, origin, where), wanted_device)
    return run.with_origin(device=device_words)


def _plan(saved: SavedModel, file_name: str, dataset: Dataset, is_same: bool) -> Plan:
    if saved.plan.keys() != OPTIONS.keys():
        raise damaged(file_name, f"its plan lacks or adds {some(sorted(saved.plan.keys() ^ OPTIONS.keys()))}")
    try:
        plan = Plan(**saved.plan)
    except InputError as error:
        raise damaged(file_name, str(error).partition(". ")[0]) from error
    trained_on = f"{file_name} was trained on {saved.dataset[:80]}"
    if plan.task not in tasks_for(dataset):
        raise InputError(
            f"{trained_on} for the task {TASKS[plan.task]!r}, which {dataset.name} does not allow. Choose that dataset."
        )
    if "id" in plan.features and not is_same:
        raise InputError(
            f"{trained_on} with one-hot ids, which mean nothing on another graph, and {dataset.name} differs "
            "from it in its nodes, edges or labels. Give the same graph, in any order of rows, or train without ids."
        )
    if saved.n_features and saved.n_features != dataset.n_features:
        raise InputError(
            f"{trained_on} with {counted(saved.n_features, 'feature')}, but {dataset.name} has "
            f"{dataset.n_features:,}. Choose a dataset with the same features."
        )
    if not saved.n_features and uses_own_features(plan, dataset):
        plan = replace(plan, own_features=False)
    fitted = checked(replace(plan, split_index=0), dataset)
    return replace(fitted, split_index=plan.split_index)


def _saved_split(saved: SavedModel, file_name: str, dataset: Dataset, plan: Plan) -> Split:
    n_items = len(dataset.labels)
    if plan.task == "edge" and isinstance(dataset, Graph):
        n_items = dataset.stored_edges.shape[1]
    elif plan.task == "link":
        if saved.pairs is None or not _are_rows(saved.pairs, dataset.n_nodes):
            raise damaged(file_name, f"its pairs are not nodes of {dataset.name}")
        n_items = saved.pairs.shape[1]
        if len(np.unique(pair_keys(saved.pairs, dataset.n_nodes))) < n_items:
            raise damaged(file_name, "it lists a pair twice")
    rows = np.concatenate(list(saved.parts.values()))
    if not _are_rows(rows, n_items) or len(np.unique(rows)) < len(rows):
        raise damaged(file_name, f"its split is not one of {dataset.name}")
    return Split(saved.parts, saved.split_description[:200], "own", saved.split_index)


def _are_rows(rows: np.ndarray, n_rows: int) -> bool:
    return bool(rows.size and rows.min() >= 0 and rows.max() < n_rows)


def _check_targets(saved: SavedModel, file_name: str, problem: Problem, dataset: Dataset) -> None:
    """Names that are only positions say nothing, so for those the count decides."""
    theirs, ours = tuple(map(str, saved.target_names)), problem.targets.names
    unnamed = len(theirs) == len(ours) and number_names(len(ours)) in (theirs, ours)
    if saved.target_kind != problem.targets.task or not (theirs == ours or unnamed):
        raise InputError(
            f"{file_name} predicts {some(theirs)} ({saved.target_kind[:20]}), but {dataset.name} has {some(ours)} "
            f"({problem.targets.task}). Choose a dataset with the same targets, in the same order."
        )
    if not problem.parts:
        raise InputError(
            f"{dataset.name} has no labelled {problem.level} in any split. Check the labels and the split."
        )


def _split_doubts(saved: SavedModel, problem: Problem, dataset: Dataset, is_same: bool) -> tuple[Doubt, ...]:
    parts = problem.split.parts
    if not is_same:
        message = (
            f"The model was trained on other data ({saved.dataset[:80]}), so its split does not carry over. If "
            f"{dataset.name} shares {problem.level}s with that data, some that are counted here may have been in train."
        )
    elif not agrees(saved.parts, parts):
        counted_here = parts.get("test", parts.get("all", np.zeros(0)))
        n_seen = len(np.intersect1d(saved.parts["train"], counted_here))
        message = (
            f"The model was trained on a split other than {problem.split.description}: {n_seen:,} of the "
            f"{len(counted_here):,} {problem.level}s counted here were in its training set. Leave the split on "
            "automatic (no --split-index or --splits, or Split on the page) to use the saved one."
        )
    else:
        return ()
    return (Doubt("split", message),)
