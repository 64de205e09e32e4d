"""Checkpoints of version 1 record no names and no ids. They know their data only by a digest of its content."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bridge.checkpoints.training_data import damaged
from bridge.core import UNLABELLED, Dataset, Targets
from bridge.core.targets import as_numbers, as_positions
from bridge.datasets.row_order import RowOrder


@dataclass(frozen=True, eq=False)
class Recognised:
    dataset: Dataset  # with its labels as they were read for training
    nodes: np.ndarray  # the row that each trained node or graph has now
    edges: np.ndarray | None  # the same for the edges, if they have labels and have moved


def recognised(
    dataset: Dataset, digest: str, row_order: RowOrder | None, n_outputs: int, file_name: str
) -> Recognised | None:
    """Return None unless this is the very data that the model was trained on, in any order of rows."""
    for reading in _earlier_readings(dataset, n_outputs):
        if reading.content_digest == digest:
            return Recognised(reading, np.arange(len(dataset.labels)), None)
        if row_order and not reading.is_graph_set and (now := RowOrder.of(reading)).key == row_order.key:
            moves = [
                _moves(before, rows) for before, rows in ((row_order.nodes, now.nodes), (row_order.edges, now.edges))
            ]
            if moves[0] is None or moves[1] is None:
                raise damaged(file_name, f"its rows are not those of {dataset.name}")
            return Recognised(reading, moves[0], moves[1])
    return None


def _moves(before: np.ndarray, now: np.ndarray) -> np.ndarray | None:
    return now[np.argsort(before)] if np.array_equal(np.sort(before), np.arange(len(now))) else None


def _earlier_readings(dataset: Dataset, n_outputs: int) -> Iterator[Dataset]:
    """Version 1 took the labels 10, 20 and 30 for 31 classes, years for numbers, and `unknown` for a class."""
    yield dataset
    if dataset.is_graph_set:
        return
    targets, edge_targets = dataset.targets, dataset.edge_targets
    earlier = replace(dataset.with_targets(_as_then(targets)), edge_targets=_as_then(edge_targets))
    if _as_then(targets) is not targets or _as_then(edge_targets) is not edge_targets:
        yield earlier
    if targets and dataset.n_classes + 1 == n_outputs and not targets.labelled.all():
        for place in reversed(range(n_outputs)):
            labels = np.where(dataset.labels == UNLABELLED, place, dataset.labels + (dataset.labels >= place))
            class_names = (*dataset.class_names[:place], "unknown", *dataset.class_names[place:])
            yield earlier.with_targets(Targets("classification", labels, class_names))


def _as_then(targets: Targets | None) -> Targets | None:
    if not (targets and targets.are_numbered):
        return targets
    return as_positions(targets) if targets.could_be_positions else as_numbers(targets)
