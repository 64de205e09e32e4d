"""Fit a plan to a dataset: which tasks and choices apply, what works by default, and what is refused. No torch."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.core.dataset import Dataset, GraphSet, own_targets
from bridge.core.errors import InputError
from bridge.core.graph import Graph
from bridge.core.predictions import Level
from bridge.core.targets import Targets, as_numbers
from bridge.core.text import counted
from bridge.training.options import MODELS, OPTIONS, TASKS, Plan, flag_of, spelled
from bridge.training.options import Option as Option
from bridge.training.presets import PRESETS

LEVELS: dict[str, Level] = {
    **dict.fromkeys(("node", "clustering", "pagerank"), "node"),
    **dict.fromkeys(("edge", "link"), "edge"),
    **dict.fromkeys(("graph", "statistic", "isomorphism"), "graph"),
}
LABELLED_TASKS = ("node", "edge", "graph")
ROW_SCALINGS = ("row-normalise", "l1-normalise")
SCALING_STEPS = (*ROW_SCALINGS, "standardise")
# For a task or a statistic, the feature step that would hand the model its target.
_GIVEAWAYS = {
    "clustering": "clustering",
    "pagerank": "pagerank",
    "mean-degree": "degree",
    "triangles": "cycles",
    "mean-clustering": "clustering",
}
_DEEP: dict[str, Any] = {"model": "sage", "depth": 3, "skips": True, "norm": "layer"}
_SUMMING: dict[str, Any] = {"model": "gin", "depth": 3, "norm": "batch", "dropout": 0.0, "epochs": 100, "lr": 0.003}
_STRUCTURAL: dict[str, Any] = {"own_features": False, "dropout": 0.0}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "node": _DEEP,
    "edge": _DEEP,
    "link": {"head": "dot", "dropout": 0.0},
    "clustering": _DEEP | _STRUCTURAL | {"features": ("degree", "pagerank", "centrality", "standardise")},
    "pagerank": _DEEP | _STRUCTURAL | {"features": ("degree", "standardise"), "norm": "none", "model": "gcn"},
    "graph": _SUMMING | {"pooling": "sum", "best_by": "loss"},
    "statistic": _SUMMING | _STRUCTURAL | {"pooling": "sum", "features": ("constant", "centrality")},
    "isomorphism": _SUMMING | _STRUCTURAL | {"pooling": "sum", "features": ("constant", "cycles"), "epochs": 30},
}


def tasks_for(dataset: Dataset) -> dict[str, str]:
    """Return the name and title of each task that a dataset allows, the most natural first."""
    labelled = own_targets(dataset) is not None
    if isinstance(dataset, GraphSet):
        allowed = ["graph"] * labelled + ["statistic", "isomorphism"]
    else:
        allowed = ["edge"] * bool(dataset.edge_targets) + ["node"] * labelled + ["link", "clustering", "pagerank"]
    return {task: TASKS[task] for task in allowed}


def default_plan(dataset: Dataset, task: str | None = None) -> Plan:
    """Return the shipped preset for this dataset and task, or else a plan that suits its features."""
    task = _allowed_task(dataset, task or next(iter(tasks_for(dataset))))
    if dataset.published and (dataset.name, task) in PRESETS:
        return PRESETS[dataset.name, task]
    plan = Plan(task=task, **_DEFAULTS[task])
    if not plan.own_features:
        return plan
    if (given := dataset.features) is None:
        return _with_made_features(plan)
    if given.shape[1] >= 100 and given.min() >= 0 and (given == 0).mean() > 0.8:  # a bag of words
        return PRESETS["cora", "node"] if task == "node" else plan
    return (
        plan
        if np.isin(given, (0, 1)).all() or 0.5 < np.abs(given).max() <= 5
        else replace(plan, features=("standardise",))
    )


def _lacks_features(plan: Plan, dataset: Dataset) -> bool:
    return not uses_own_features(plan, dataset) and set(plan.features) <= set(SCALING_STEPS)


def _with_made_features(plan: Plan) -> Plan:
    return replace(plan, features=("id",) if plan.task == "link" else ("constant", "degree", "pagerank", "standardise"))


def with_changes(plan: Plan, dataset: Dataset, changes: Mapping[str, Any]) -> Plan:
    """Change some fields. Feature steps that were not named, and that the changes rule out, are replaced."""
    plan = replace(plan, **changes)
    if "features" not in changes and _lacks_features(plan, dataset):
        plan = _with_made_features(plan)
    allowed = plan.features if "features" in changes else choices_for("features", plan, dataset)
    return replace(plan, features=tuple(step for step in plan.features if step in allowed))


def given_targets(plan: Plan, dataset: Dataset) -> Targets | None:
    """Return the dataset's own labels for the task, or None where the task makes its own."""
    if plan.task not in LABELLED_TASKS:
        return None
    targets = dataset.edge_targets if plan.task == "edge" and isinstance(dataset, Graph) else own_targets(dataset)
    if targets and plan.as_numbers and _are_numbered(targets):
        return as_numbers(targets)
    return targets


def has_own_splits(plan: Plan, dataset: Dataset) -> bool:
    """Say whether `split_index` chooses among the dataset's splits. Otherwise it seeds a generated one."""
    return bool(dataset.splits) and (isinstance(dataset, GraphSet) or plan.task == "node")


def applicable(plan: Plan, dataset: Dataset) -> list[str]:
    """List the fields that make a difference to this plan on this dataset, in the order of OPTIONS."""
    targets, classes = given_targets(plan, dataset), given_targets(replace(plan, as_numbers=False), dataset)
    applies = {
        "as_numbers": classes is not None and _are_numbered(classes),
        "split_index": not has_own_splits(plan, dataset) or len(dataset.splits) > 1,
        "own_features": dataset.features is not None,
        "edge_weights": isinstance(dataset, Graph) and dataset.edge_weights is not None,
        "class_weights": targets is not None and targets.task != "regression",
    }
    return [name for name in in_play(plan) if applies.get(name, True)]


def choices_for(name: str, plan: Plan, dataset: Dataset) -> dict[str, str]:
    """Return the values of a field that can work here, with their titles. For `split_index`, the dataset's splits."""
    if name == "task":
        return tasks_for(dataset)
    if name == "split_index":
        return {str(i): f"Split {i}" for i in range(len(dataset.splits) * has_own_splits(plan, dataset))}
    choices = OPTIONS[name].choices
    return {value: title for value, title in choices.items() if not _objection(name, value, plan, dataset)}


def checked(plan: Plan, dataset: Dataset) -> Plan:
    """Refuse a plan that cannot work here. Return it with the fields that do not apply at their defaults."""
    _allowed_task(dataset, plan.task)
    if has_own_splits(plan, dataset) and plan.split_index >= len(dataset.splits):
        raise InputError(
            f"{dataset.name} has {counted(len(dataset.splits), 'split')}, so there is no split {plan.split_index}. "
            "Choose one that it has, counting from 0."
        )
    names = applicable(plan, dataset)
    plan = Plan(**{name: getattr(plan, name) for name in names})
    for name, value in [("features", step) for step in plan.features] + [("head", plan.head)] * ("head" in names):
        if objection := _objection(name, value, plan, dataset):
            raise InputError(objection)
    if set(ROW_SCALINGS) <= set(plan.features):
        raise InputError("row-normalise and l1-normalise are two ways to scale the same rows. Choose one.")
    if _lacks_features(plan, dataset):
        raise InputError("The model would have no features. Add a feature step, such as constant, degree or id.")
    if plan.model == "gat" and plan.width % plan.attention_heads:
        raise InputError(
            f"{plan.attention_heads} attention heads cannot share a width of {plan.width}. Choose a multiple of them."
        )
    if len(plan.fanouts) not in (1, plan.depth):
        raise InputError(
            f"There are {len(plan.fanouts)} fan-outs for {counted(plan.depth, 'layer')}. Give one, or one for each."
        )
    return plan


def uses_own_features(plan: Plan, dataset: Dataset) -> bool:
    return plan.own_features and dataset.features is not None and plan.task != "isomorphism"


def plan_record(plan: Plan, dataset: Dataset) -> dict[str, Any]:
    values = {name: getattr(plan, name) for name in applicable(plan, dataset)}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}


def default_name(plan: Plan, dataset: Dataset) -> str:
    task = {"link": " links", "edge": " edges", "node": "", "graph": "", "statistic": f" {plan.statistic}"}
    return f"{MODELS[plan.model]} on {dataset.name}{task.get(plan.task, f' {plan.task}')}"


def command_line(plan: Plan, dataset_reference: str, edges: str | None = None) -> str:
    """Write the command that repeats a training. It spells out every value, so a change of defaults cannot alter it."""
    words = ["bridge-eval", "train", "--dataset", dataset_reference, *(["--edges", edges] if edges else [])]
    for name in in_play(plan):
        value = getattr(plan, name)
        words += (
            [flag_of(name if value else f"no_{name}")] if isinstance(value, bool) else [flag_of(name), spelled(value)]
        )
    return shlex.join(words)


def in_play(plan: Plan) -> list[str]:
    """List the fields that the plan's other values leave a use for, whatever the dataset."""
    level, passes_messages = LEVELS[plan.task], plan.model != "mlp"
    sampling = plan.sampling if level != "graph" and passes_messages else "none"
    applies = {
        "statistic": plan.task == "statistic",
        "as_numbers": plan.task in LABELLED_TASKS,
        "class_weights": plan.task in LABELLED_TASKS,
        "own_features": plan.task != "isomorphism",
        "edge_weights": passes_messages and level != "graph",
        "structure": passes_messages,
        "sampling": passes_messages and level != "graph",
        "fanouts": sampling == "neighbours",
        "walk_length": sampling == "subgraphs",
        "attention_heads": plan.model == "gat",
        "head": level == "edge",
        "pooling": level == "graph",
        "clusters": level == "graph" and plan.pooling == "diffpool",
        "batch_size": level == "graph" or sampling != "none",
    }
    return [name for name in OPTIONS if applies.get(name, True)]


def _objection(name: str, value: str, plan: Plan, dataset: Dataset) -> str | None:
    if name == "features":
        if value == _GIVEAWAYS.get(plan.statistic if plan.task == "statistic" else plan.task):
            return f"The feature step {value} gives away the very target of this task. Leave it out."
        if value == "id" and isinstance(dataset, GraphSet):
            return "One-hot ids mean nothing from one graph of a set to the next. Choose another feature step."
        if value in ROW_SCALINGS and not uses_own_features(plan, dataset):
            return f"{value} scales the dataset's own features, and none are in use. Leave it out."
    targets = given_targets(plan, dataset) if (name, value) == ("head", "dot") else None
    if targets and len(targets.names) > (2 if targets.task == "classification" else 1):
        return f"A dot product is one number, but the edges have {targets.summary}. Choose the head bilinear."
    return None


def _allowed_task(dataset: Dataset, task: str) -> str:
    if (task := Plan(task=task).task) not in (tasks := tasks_for(dataset)):
        raise InputError(
            f"{dataset.name} does not allow the task {task} ({TASKS[task]}). Choose from {', '.join(tasks)}."
        )
    return task


def _are_numbered(targets: Targets) -> bool:
    return targets.are_numbered and len(targets.names) > 2
