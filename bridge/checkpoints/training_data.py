"""What our own checkpoints record of the data that they were trained on."""

import json
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch

from bridge.core import UNLABELLED, Dataset, InputError, Parts
from bridge.datasets.fingerprints import Fingerprints, column_hashes
from bridge.datasets.row_order import RowOrder

Entries = dict[tuple[str, ...], Any]
_GROUP = "training_data"


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Recorded from version 2 on. It holds no id and no feature, only their hashes."""

    feature_names: tuple[str, ...]
    class_names: tuple[str, ...]  # of the nodes or graphs
    is_graph_set: bool
    items: Fingerprints
    labels: np.ndarray  # of the train and val items, and -1 for all others
    columns: np.ndarray  # a hash of each feature column

    @classmethod
    def of(cls, dataset: Dataset, parts: Parts) -> "TrainingData":
        """`parts` is the split of the nodes or graphs, or empty if their classes were not trained on."""
        labels = np.full(len(dataset.labels), UNLABELLED)
        for name in parts.keys() & {"train", "val"}:
            labels[parts[name]] = dataset.labels[parts[name]]
        is_graph = not dataset.is_graph_set
        feature_names = dataset.nodes.feature_names if not dataset.is_graph_set else ()
        return cls(
            feature_names, dataset.class_names, not is_graph, Fingerprints.of(dataset), labels, column_hashes(dataset)
        )


@dataclass(frozen=True, eq=False)
class Match:
    """What was found when one of our checkpoints met a dataset."""

    seen: Parts  # its split, as far as the dataset still holds those items
    keeps_split: bool  # the dataset is, in the main, the one that it was trained on
    doubt: str = ""  # why it is not known which items it was trained on
    output_order: np.ndarray | None = None  # puts its classes or targets into the dataset's order
    notes: tuple[str, ...] = ()


def damaged(file_name: str, cause: str) -> InputError:
    return InputError(f"{file_name} is damaged or was altered: {cause}.", "Download it again, or train it again.")


def training_data_record(data: TrainingData) -> dict[str, Any]:
    arrays = {field.name: getattr(data.items, field.name) for field in fields(Fingerprints)}
    arrays |= {"labels": data.labels, "columns": data.columns}
    facts = json.dumps([data.feature_names, data.class_names, data.is_graph_set])
    return {_GROUP: {"names": facts} | {name: torch.tensor(values) for name, values in arrays.items()}}


def read_training_data(entries: Entries, file_name: str) -> TrainingData:
    error = damaged(file_name, "its record of the training data cannot be read")
    arrays = [_whole_numbers(entries, _GROUP, name) for name in ("ids", "features", "neighbours", "labels", "columns")]
    try:
        feature_names, class_names, is_graph_set = json.loads(entries[_GROUP, "names"])
        feature_names, class_names = tuple(map(str, feature_names)), tuple(map(str, class_names))
        ids, features, neighbours, labels, columns = (array for array in arrays if array is not None)
    except (ValueError, TypeError, KeyError, RecursionError) as cause:
        raise error from cause
    if not (0 < len(ids) == len(features) == len(neighbours) == len(labels)):
        raise error
    if len(feature_names) not in (0, len(columns)) or labels.min() < UNLABELLED or labels.max() >= len(class_names):
        raise error
    items = Fingerprints(ids, features, neighbours)
    return TrainingData(feature_names, class_names, bool(is_graph_set), items, labels, columns)


def read_row_order(entries: Entries) -> RowOrder | None:
    """Version 1 may hold it. Without it, only the very same files count as the graph that a model was trained on."""
    key = entries.get(("row_order", "key"))
    nodes, edges = (_whole_numbers(entries, "row_order", name) for name in ("nodes", "edges"))
    return RowOrder(key, nodes, edges) if isinstance(key, str) and nodes is not None and edges is not None else None


def _whole_numbers(entries: Entries, *path: str) -> np.ndarray | None:
    value = entries.get(path)
    return value.numpy() if isinstance(value, torch.Tensor) and (value.dtype, value.ndim) == (torch.int64, 1) else None
