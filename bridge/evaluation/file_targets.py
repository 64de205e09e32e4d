"""Name the targets of a regression or multi-label file, and bring them together with a dataset's."""

from dataclasses import replace

import numpy as np

from bridge.analysis.pairing import relabelled
from bridge.core import Dataset, MismatchError, MissingError, Targets, counted, some
from bridge.core.task import TASKS
from bridge.core.text import is_integer
from bridge.io.labels import filled_in_order, matched_places
from bridge.io.predictions.reader import Outputs
from bridge.io.predictions.target_columns import subject_of


def target_names(outputs: Outputs) -> tuple[str, ...]:
    k, listed = outputs.values.shape[1], outputs.class_names
    word = TASKS[outputs.task].target_noun
    if listed and not len(listed) == len(set(listed)) == k:
        raise MismatchError(
            f"The names {some(listed)} do not fit the {counted(k, word)}.", "Give each a name of its own."
        )
    return listed or ((word,) if k == 1 else tuple(f"{word} {j}" for j in range(k)))


def target_order(outputs: Outputs, targets: Targets) -> np.ndarray:
    """Return the file's column for each of the dataset's targets: by name, and those that are left in order."""
    if len(outputs.class_names) != len(targets.names):
        return np.arange(len(targets.names))
    places = matched_places(targets.names, outputs.class_names)
    if (places < 0).any():  # a graph keeps the whole name of a column such as label_toxic
        ours, theirs = (tuple(map(subject_of, names)) for names in (targets.names, outputs.class_names))
        places = matched_places(ours, theirs)
        if (places < 0).any() and all(map(is_integer, theirs)):  # one counts from 0, and the other from 1
            return np.arange(len(places))
    return filled_in_order(places)


def with_file_targets(dataset: Dataset, outputs: Outputs, rows: np.ndarray, name: str) -> Dataset:
    """Return the graph with the targets to score against: its own if it has any, and otherwise the file's."""
    targets, k = dataset.numeric_targets, outputs.values.shape[1]
    if targets is None:
        if outputs.labels is None:
            raise MissingError(
                f"Neither {name} nor {dataset.name} has {outputs.task} targets.", "Save them beside the scores."
            )
        values = np.full((dataset.n_nodes, k), np.nan)
        values[rows] = outputs.labels
        targets = Targets(outputs.task, values, target_names(outputs))
    elif (targets.kind, len(targets.names)) != (outputs.task, k):
        raise MismatchError(
            f"{name} has {counted(k, f'{outputs.task} score')} for each node, but {dataset.name} has "
            f"{targets.summary}.",
            "Check the dataset, and save one score for each target.",
        )
    elif outputs.labels is not None:
        own, theirs = outputs.labels[:, target_order(outputs, targets)], targets.values[rows]
        if n := int(relabelled(np.where(np.isnan(own + theirs), theirs, own), theirs).sum()):
            raise MismatchError(
                f"The true values in {name} differ from those of {dataset.name} on {counted(n, 'node')}.",
                "Check the ids, the order of the targets and their units, or use the dataset's.",
                options=["--labels none"],
            )
    if dataset.numeric_targets and outputs.fillers is not None:
        # The dataset may hold the very fillers that the file marks as missing.
        fillers, values = outputs.fillers[:, target_order(outputs, targets)], targets.values.copy()
        values[rows] = np.where(np.isinf(fillers) | np.isclose(fillers, values[rows]), np.nan, values[rows])
        targets = replace(targets, values=values)
    return replace(dataset, targets=targets)
