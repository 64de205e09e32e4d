"""Fit a TrainConfig to a dataset: what applies, what works by default, and what is refused. No torch."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.core import AmbiguousError, Dataset, InputError, MismatchError, MissingError, Targets, counted, some
from bridge.core.targets import as_numbers
from bridge.training.options import MODELS, OPTIONS, TrainConfig, flag_of, parsed, spelled
from bridge.training.tasks import PRESETS, TRAINING_TASKS, TYPED, TYPED_LINKS

ROW_SCALINGS = ("row-normalise", "l1-normalise")
SCALING_STEPS = (*ROW_SCALINGS, "standardise")


def tasks_for(dataset: Dataset) -> dict[str, str]:
    """Return the name and title of each task that a dataset allows, the most natural first."""
    return {name: task.title for name, task in TRAINING_TASKS.items() if task.suits(dataset)}


def default_config(dataset: Dataset, task: str | None = None) -> TrainConfig:
    """Return the shipped preset for this dataset and task, or else a config that suits its features."""
    task = _allowed_task(dataset, task or next(iter(tasks_for(dataset))))
    config = _default_model(dataset, task)
    # A random split would let the model learn from the future, or from the very groups that it is tested on.
    return config if has_own_splits(config, dataset) else replace(config, split_by=_ways_to_split(config, dataset)[0])


def _default_model(dataset: Dataset, task: str) -> TrainConfig:
    if dataset.graph.is_typed:
        config = TrainConfig(task=task, **TRAINING_TASKS[task].defaults | (TYPED_LINKS if task == "link" else TYPED))
        return _with_made_features(config) if _lacks_features(config, dataset) else config
    if dataset.published and (dataset.name, task) in PRESETS:
        return TrainConfig(task=task, **PRESETS[dataset.name, task])
    config = TrainConfig(task=task, **TRAINING_TASKS[task].defaults)
    if not config.own_features:
        return config
    if (given := dataset.features) is None:
        return _with_made_features(config)
    if is_bag_of_words(given):
        return TrainConfig(**PRESETS["cora", "node"]) if task == "node" else config
    is_of_order_one = np.isin(given, (0, 1)).all() or 0.5 < np.abs(given).max() <= 5
    return config if is_of_order_one else replace(config, features=("standardise",))


def is_bag_of_words(features: np.ndarray) -> bool:
    return features.shape[1] >= 100 and features.min() >= 0 and (features == 0).mean() > 0.8


def _lacks_features(config: TrainConfig, dataset: Dataset) -> bool:
    return not uses_own_features(config, dataset) and set(config.features) <= set(SCALING_STEPS)


def _with_made_features(config: TrainConfig) -> TrainConfig:
    steps = ("id",) if config.task == "link" else ("constant", "degree", "pagerank", "standardise")
    return replace(config, features=steps)


def with_changes(config: TrainConfig, dataset: Dataset, changes: Mapping[str, Any]) -> TrainConfig:
    """Change some fields. Feature steps that were not named, and that the changes rule out, are replaced."""
    config = replace(config, **changes)
    if "features" not in changes and _lacks_features(config, dataset):
        config = _with_made_features(config)
    allowed = config.features if "features" in changes else choices_for("features", config, dataset)
    return replace(config, features=tuple(step for step in config.features if step in allowed))


def given_targets(config: TrainConfig, dataset: Dataset) -> Targets | None:
    """Return the dataset's own labels for the task, or None where the task makes its own."""
    labels = config.training_task.labels
    targets = labels(dataset) if labels else None
    return as_numbers(targets) if targets and config.as_numbers and _are_numbered(targets) else targets


def has_own_splits(config: TrainConfig, dataset: Dataset) -> bool:
    """Say whether `split_index` chooses among the dataset's splits. Otherwise it seeds a generated one."""
    task = config.training_task
    are_its_items = task.level == "graph" or (task.level == "node" and task.labels is not None)
    return bool(dataset.splits) and are_its_items and config.split_by == "none"


def item_times(config: TrainConfig, dataset: Dataset) -> np.ndarray | None:
    """Return the times of the nodes or edges whose labels, or whose presence, the task predicts."""
    task = config.training_task
    if task.level == "edge" and dataset.graph.is_typed:
        return dataset.graph.edge_tables[dataset.relation].times if dataset.relation else None
    if task.level == "edge":
        return dataset.edges.times
    return dataset.nodes.times if task.level == "node" and task.labels else None


def _ways_to_split(config: TrainConfig, dataset: Dataset) -> list[str]:
    """List the values of `split_by` that can work here, the safest first."""
    targets = given_targets(config, dataset)
    columns = {"time": item_times(config, dataset), "group": dataset.nodes.groups if config.task == "node" else None}
    usable = {
        way: values[targets.labelled] if targets else values for way, values in columns.items() if values is not None
    }
    return [*(way for way, values in usable.items() if _has_three_values(values)), "none"]


def _has_three_values(values: np.ndarray) -> bool:
    others = values[values == values]
    for _ in range(2):
        others = others[others != others[0]] if len(others) else others
    return len(others) > 0


def applicable(config: TrainConfig, dataset: Dataset) -> list[str]:
    """List the fields that make a difference to this config on this dataset, in the order of OPTIONS."""
    targets, classes = given_targets(config, dataset), given_targets(replace(config, as_numbers=False), dataset)
    edge_tables = dataset.graph.edge_tables.values()
    applies = {
        "as_numbers": classes is not None and _are_numbered(classes),
        "split_by": config.split_by != "none" or len(_ways_to_split(config, dataset)) > 1,
        "split_index": not has_own_splits(config, dataset) or len(dataset.splits) > 1,
        "own_features": _has_features(dataset),
        "edge_weights": not dataset.is_graph_set and any(table.weights is not None for table in edge_tables),
        "structure": not dataset.graph.is_typed,
        "class_weights": targets is not None and targets.kind != "regression",
    }
    return [name for name in in_play(config) if applies.get(name, True)]


def choices_for(name: str, config: TrainConfig, dataset: Dataset) -> dict[str, str]:
    """Return the values of a field that can work here, with their titles. For `split_index`, the dataset's splits."""
    if name == "task":
        return tasks_for(dataset)
    if name == "split_index":
        return {str(i): f"Split {i}" for i in range(len(dataset.splits))} if has_own_splits(config, dataset) else {}
    choices = OPTIONS[name].choices
    return {value: title for value, title in choices.items() if not _objection(name, value, config, dataset)}


def checked(config: TrainConfig, dataset: Dataset) -> TrainConfig:
    """Refuse a config that cannot work here. Return it with the fields that do not apply at their defaults."""
    _allowed_task(dataset, config.task)
    if has_own_splits(config, dataset) and config.split_index >= (n_splits := len(dataset.splits)):
        message = f"{dataset.name} has {counted(n_splits, 'split')}, so there is no split {config.split_index}."
        raise MissingError(message, "Choose one that it has, counting from 0.", options=["--split-index"])
    config = TrainConfig(**{name: getattr(config, name) for name in applicable(config, dataset)})
    if config.task == "link" and dataset.graph.is_typed and dataset.relation is None:
        relations = some(dict.fromkeys(relation for _, relation, _ in dataset.graph.edge_tables))
        message = f"{dataset.name} has several relations: {relations}."
        raise AmbiguousError(message, "Choose the one whose links are to be predicted.", options=["--relation"])
    chosen = [(name, getattr(config, name)) for name in ("split_by", "model", "head")]
    for name, value in [*(("features", step) for step in config.features), *chosen]:
        if objection := _objection(name, value, config, dataset):
            raise MismatchError(*objection, options=[flag_of(name)])
    if set(ROW_SCALINGS) <= set(config.features):
        message = "row-normalise and l1-normalise are two ways to scale the same rows."
        raise InputError(message, "Choose one.", options=["--features"])
    if _lacks_features(config, dataset):
        hint = "Add a feature step, such as constant, degree or id."
        raise MissingError("The model would have no features.", hint, options=["--features"])
    if config.model == "gat" and config.width % config.attention_heads:
        message = f"{config.attention_heads} attention heads cannot share a width of {config.width}."
        raise MismatchError(message, "Choose a multiple of them.", options=["--width"])
    if len(config.fanouts) not in (1, config.depth):
        message = f"There are {len(config.fanouts)} fan-outs for {counted(config.depth, 'layer')}."
        raise MismatchError(message, "Give one, or one for each.", options=["--fanouts"])
    return config


def uses_own_features(config: TrainConfig, dataset: Dataset) -> bool:
    return config.own_features and _has_features(dataset) and "own_features" in in_play(config)


def _has_features(dataset: Dataset) -> bool:
    return any(table.features is not None for table in dataset.graph.node_tables.values())


def config_record(config: TrainConfig, dataset: Dataset) -> dict[str, Any]:
    values = {name: getattr(config, name) for name in applicable(config, dataset)}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}


def default_name(config: TrainConfig, dataset: Dataset) -> str:
    suffix = config.training_task.name_suffix.format(task=config.task, statistic=config.statistic)
    return f"{MODELS[config.model]} on {dataset.name} {suffix}".rstrip()


def command_line(config: TrainConfig, dataset_reference: str, *graph_flags: str) -> str:
    """Write the command that repeats a training. It spells out every value, so a change of defaults cannot alter it."""
    words = ["bridge-eval", "train", "--dataset", dataset_reference, *graph_flags]
    for name in in_play(config):
        value = getattr(config, name)
        if isinstance(value, bool):
            words.append(flag_of(name if value else f"no_{name}"))
        else:
            words += [flag_of(name), spelled(value)]
    return shlex.join(words)


def in_play(config: TrainConfig) -> list[str]:
    """List the fields that the config's other values leave a use for, whatever the dataset."""
    task = config.training_task
    level, passes_messages = task.level, config.model != "mlp"
    sampling = config.sampling if level != "graph" and passes_messages else "none"
    applies = {
        "statistic": isinstance(task.measure, Mapping),
        "as_numbers": task.labels is not None,
        "class_weights": task.labels is not None,
        "split_by": level != "graph" and task.measure is None,
        "split_index": config.split_by != "time" or config.task == "link",
        "own_features": config.task != "isomorphism",
        "edge_weights": passes_messages and level != "graph",
        "structure": passes_messages,
        "sampling": passes_messages and level != "graph",
        "fanouts": sampling == "neighbours",
        "walk_length": sampling == "subgraphs",
        "attention_heads": config.model == "gat",
        "head": level == "edge",
        "pooling": level == "graph",
        "clusters": level == "graph" and config.pooling == "diffpool",
        "batch_size": level == "graph" or sampling != "none",
    }
    return [name for name in OPTIONS if applies.get(name, True)]


def _objection(name: str, value: str, config: TrainConfig, dataset: Dataset) -> tuple[str, str] | None:
    """Return the message and the hint, if this value cannot work."""
    if name == "split_by" and value not in _ways_to_split(config, dataset):
        message = f"The items of {dataset.name} do not have the three {value}s or more that a split by {value} needs."
        return message, "Name the column that holds them, or choose another split."
    if name == "model" and dataset.graph.is_typed and value not in ("rgcn", "mlp"):
        return f"A {MODELS[value]} cannot tell the types of {dataset.name} apart.", "Choose rgcn, or ignore the types."
    if (name, value) == ("model", "rgcn") and not dataset.graph.is_typed:
        return f"{dataset.name} has no types for an R-GCN to tell apart.", "Choose another model."
    if name == "features":
        if value in ROW_SCALINGS and dataset.graph.is_typed:
            return f"{value} is not made for nodes of several types.", "Choose standardise."
        if config.measure and value == config.measure.giveaway:
            return f"The feature step {value} gives away the very target of this task.", "Leave it out."
        if value == "id" and dataset.is_graph_set:
            return "One-hot ids mean nothing from one graph of a set to the next.", "Choose another feature step."
        if value in ROW_SCALINGS and not uses_own_features(config, dataset):
            return f"{value} scales the dataset's own features, and none are in use.", "Leave it out."
    targets = given_targets(config, dataset) if (name, value) == ("head", "dot") else None
    if targets and len(targets.names) > (2 if targets.kind == "classification" else 1):
        return f"A dot product is one number, but the edges have {targets.summary}.", "Choose the head bilinear."
    return None


def _allowed_task(dataset: Dataset, task: str) -> str:
    if (task := parsed("task", task)) not in (tasks := tasks_for(dataset)):
        message = f"{dataset.name} does not allow the task {task} ({TRAINING_TASKS[task].title})."
        raise MismatchError(message, f"Choose from {', '.join(tasks)}.", options=["--task"])
    return task


def _are_numbered(targets: Targets) -> bool:
    return targets.are_numbered and len(targets.names) > 2
