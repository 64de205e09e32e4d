"""The one format of our own checkpoints, which weights_only=True loads. It holds one of three kinds of model.

A baseline has a `recipe`, and a model that was trained from a config has that `config`. Both record their data.
The model that a saved run keeps of someone else's checkpoint has its `spec`, and knows nothing of its training.
"""

import io
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor

from bridge.checkpoints.recipe import Choices, parsed
from bridge.core import SPLITS, UNLABELLED, DamagedError, Dataset, EdgeType, InputError, Parts, Split
from bridge.core.errors import newer_version
from bridge.datasets.fingerprints import Fingerprints, column_hashes
from bridge.datasets.homogeneous import to_homogeneous
from bridge.io.migrations import TRAINED_FORMAT, Entries, checkpoint_from_version_1
from bridge.models.gcn import GCN
from bridge.models.spec import ModelSpec

FORMAT, VERSION = "bridge-eval checkpoint", 2


class TrainedTypes(BaseModel, frozen=True):
    node_types: tuple[str, ...]
    edge_types: tuple[EdgeType, ...]
    node_type: str  # whose labels were learnt, unless those of a relation were, or its links
    relation: EdgeType | None


class Metadata(BaseModel, frozen=True, protected_namespaces=()):
    recipe: dict[str, Any] | None = None
    config: dict[str, Any] | None = None
    spec: ModelSpec | None = None
    description: dict[str, Any] = {}
    target_names: tuple[str, ...]  # of the outputs
    target_kind: str = "classification"
    n_features: int = 0  # of the dataset's own that the model takes
    dataset: str = ""
    digest: str = ""  # its content digest
    feature_names: tuple[str, ...] = ()
    class_names: tuple[str, ...] = ()  # of its nodes or graphs
    row_order_key: str | None = None  # in version 1
    split_description: str = ""
    split_index: int | None = None
    epoch: int | None = None
    stopped_by_hand: bool = False
    types: TrainedTypes | None = None
    group_column: str | None = None  # of its nodes, if they had groups
    time_column: str | None = None
    label_columns: dict[str, tuple[str, ...]] = {}  # of a user's tables, for the roles "labels" and "edge labels"

    @property
    def task(self) -> str:
        return "node" if self.config is None else str(self.config.get("task"))


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Hashes of the ids, features and neighbours of each node or graph, and of each feature column."""

    ids: np.ndarray
    features: np.ndarray
    neighbours: np.ndarray
    labels: np.ndarray  # of the train and val items, and -1 for all others
    columns: np.ndarray


@dataclass(frozen=True, eq=False)
class OwnCheckpoint:
    metadata: Metadata
    weights: dict[str, Tensor]
    parts: Parts
    statistics: dict[str, np.ndarray] = field(default_factory=dict)  # (2, k) means and standard deviations
    pairs: np.ndarray | None = None  # for links and edges, the (2, n) pairs whose rows `parts` holds
    data: TrainingData | None = None  # from version 2 on
    row_order: dict[str, np.ndarray] = field(default_factory=dict)  # in version 1

    def as_bytes(self) -> bytes:
        arrays = {
            "split": self.parts,
            "statistics": self.statistics,
            "training_data": vars(self.data) if self.data else {},
        }
        record = {
            "format": FORMAT,
            "version": VERSION,
            "metadata": self.metadata.model_dump_json(exclude_defaults=True),
            "state_dict": {key: weight.detach().cpu() for key, weight in self.weights.items()},
            "pairs": None if self.pairs is None else torch.tensor(self.pairs),
            **{group: {name: torch.tensor(array) for name, array in named.items()} for group, named in arrays.items()},
        }
        torch.save(record, content := io.BytesIO())
        return content.getvalue()


def record_of_training(dataset: Dataset, parts: Parts) -> tuple[dict[str, Any], TrainingData]:
    """Return metadata and hashes. `parts` splits the nodes or graphs, or is empty if their classes were not learnt."""
    if (graph := dataset.graph).is_typed:
        facts, data = record_of_training(to_homogeneous(dataset), parts)
        types = TrainedTypes(
            node_types=tuple(sorted(graph.node_tables)),
            edge_types=tuple(sorted(graph.edge_tables)),
            node_type=dataset.node_type,
            relation=None if parts else dataset.relation,
        )
        return facts | {"types": types, **_cluster_columns(dataset)}, data
    labels, items = np.full(len(dataset.labels), UNLABELLED), Fingerprints.of(dataset)
    for name in parts.keys() & {"train", "val"}:
        labels[parts[name]] = dataset.labels[parts[name]]
    names = {"feature_names": dataset.nodes.feature_names, "class_names": dataset.class_names}
    data = TrainingData(items.ids, items.features, items.neighbours, labels, column_hashes(dataset))
    facts = {"dataset": dataset.name, "digest": dataset.content_digest, **_cluster_columns(dataset)}
    return {**facts, **names, "label_columns": label_columns(dataset)}, data


def label_columns(dataset: Dataset) -> dict[str, tuple[str, ...]]:
    uses = [use for table in dataset.tables for use in table.columns.items()]
    return {role: tuple(name for name, used in uses if used == role) for role in ("labels", "edge labels")}


def _cluster_columns(dataset: Dataset) -> dict[str, str | None]:
    nodes = dataset.nodes
    return {
        "group_column": None if nodes.groups is None else _column_of(dataset, "groups", nodes.groups),
        "time_column": None if nodes.times is None else _column_of(dataset, "times", nodes.times),
    }


def _column_of(dataset: Dataset, role: str, values: np.ndarray) -> str | None:
    uses = (use for table in dataset.tables if table.role != "edges" for use in table.columns.items())
    chosen = [name for name, column in dataset.nodes.columns.items() if np.array_equal(column, values)]
    return next(iter([name for name, roles in uses if role in roles.split()] + chosen), None)


def checkpoint_bytes(model: GCN, settings: Choices, dataset: Dataset, split: Split, epoch: int) -> bytes:
    """Write a baseline. Its order names each layer's type, since square weights could also be a Linear's."""
    recipe = {**settings, "layer_order": [f"layers.{i}:graphconv" for i in range(len(model.layers))]}
    facts, data = record_of_training(dataset, split.parts)
    metadata = Metadata(
        recipe=recipe, target_names=dataset.class_names, n_features=dataset.n_features, epoch=epoch, **facts
    )
    statistics = {}
    if recipe.get("feature_norm") == "standard" and (features := dataset.features) is not None:
        spread = np.where(np.ptp(features, axis=0) == 0, 1, features.std(axis=0, dtype=np.float64))
        statistics["features"] = np.stack([features.mean(axis=0, dtype=np.float64), spread])
    return OwnCheckpoint(metadata, model.state_dict(), split.parts, statistics, data=data).as_bytes()


def damaged(file_name: str, cause: str) -> InputError:
    return DamagedError(f"{file_name} is damaged or was altered: {cause}.", "Download it again, or train it again.")


def read_own_checkpoint(entries: Entries, file_name: str) -> OwnCheckpoint | None:
    """Check the form of what a file holds, or return None for another format. Its fit to a dataset is checked later."""
    kind, version = entries.get(("format",)), entries.get(("version",))
    if not isinstance(kind, str) or kind not in (FORMAT, TRAINED_FORMAT):
        return None
    if not isinstance(version, int) or not 1 <= version <= VERSION:
        raise newer_version(file_name)

    def tensors(group: str, dtype: torch.dtype) -> dict[str, Tensor]:
        found = {".".join(path[1:]): value for path, value in entries.items() if path[:1] == (group,)}
        if not all(
            isinstance(value, Tensor) and value.dtype == dtype and value.isfinite().all() for value in found.values()
        ):
            raise damaged(file_name, f"its {group} is not all finite {dtype}")
        return found

    def rows(group: str) -> dict[str, np.ndarray]:
        found = {name: tensor.numpy() for name, tensor in tensors(group, torch.int64).items()}
        if any(array.ndim != 1 for array in found.values()):
            raise damaged(file_name, f"its {group} is not lists of numbers")
        return found

    try:
        entries = checkpoint_from_version_1(entries) if version == 1 else entries
        metadata = Metadata.model_validate_json(entries["metadata",])
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise damaged(file_name, "its metadata cannot be read") from error
    if metadata.recipe is not None:
        metadata.recipe.update({name: parsed(name, value) for name, value in metadata.recipe.items()})
    statistics = {name: tensor.numpy() for name, tensor in tensors("statistics", torch.float64).items()}
    if not all(scale.ndim == 2 and len(scale) == 2 and (scale[1] > 0).all() for scale in statistics.values()):
        raise damaged(file_name, "its statistics are not means and standard deviations")
    parts, pairs = rows("split"), tensors("pairs", torch.int64).get("")
    if metadata.config is not None and not {"train", "val"} <= parts.keys() <= set(SPLITS):
        raise damaged(file_name, "its split is not lists of train, val and test rows")
    if pairs is not None and (pairs.ndim != 2 or len(pairs) != 2):
        raise damaged(file_name, "its pairs are not (2, n) nodes")
    data = None if version == 1 or metadata.spec else _training_data(rows("training_data"), metadata, file_name)
    weights = tensors("state_dict", torch.float32)
    return OwnCheckpoint(
        metadata, weights, parts, statistics, None if pairs is None else pairs.numpy(), data, rows("row_order")
    )


def _training_data(arrays: dict[str, np.ndarray], metadata: Metadata, file_name: str) -> TrainingData:
    if arrays.keys() == {field.name for field in fields(TrainingData)}:
        data = TrainingData(**arrays)
        if (
            0 < len(data.ids) == len(data.features) == len(data.neighbours) == len(data.labels)
            and len(metadata.feature_names) in (0, len(data.columns))
            and UNLABELLED <= data.labels.min() <= data.labels.max() < len(metadata.class_names)
        ):
            return data
    raise damaged(file_name, "its record of the training data cannot be read")
