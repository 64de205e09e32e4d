"""Our own checkpoints: weights, the whole recipe and the split, in a form that weights_only=True loads."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from bridge.checkpoints.recipe import Choices, from_version_1, parsed
from bridge.checkpoints.training_data import (
    Entries,
    Match,
    TrainingData,
    damaged,
    read_row_order,
    read_training_data,
    training_data_record,
)
from bridge.core import Dataset, Split
from bridge.core.errors import newer_version
from bridge.datasets.row_order import RowOrder
from bridge.models.gcn import GCN

FORMAT, VERSION = "bridge-eval checkpoint", 2


@dataclass(frozen=True)
class OwnMetadata:
    settings: dict[str, Any]
    dataset: str
    digest: str  # the graph's content digest; after `matched`, the whole digest of the graph that it was fitted to
    row_order: RowOrder | None  # in version 1
    data: TrainingData | None  # from version 2 on
    scale: np.ndarray | None  # the (2, n_features) means and standard deviations, if the features were standardised
    match: Match | None = None  # set by `matched`


def checkpoint_bytes(model: torch.nn.Module, settings: Choices, dataset: Dataset, split: Split, epoch: int) -> bytes:
    if isinstance(model, GCN):  # square weights alone would not tell a convolution from a Linear
        settings = {**settings, "layer_order": [f"layers.{i}:graphconv" for i in range(len(model.layers))]}
    record = {
        "format": FORMAT,
        "version": VERSION,
        "state_dict": {key: value.detach().cpu() for key, value in model.state_dict().items()},
        "recipe": {name: list(value) if isinstance(value, tuple) else value for name, value in settings.items()},
        "trained_on": {"dataset": dataset.name, "digest": dataset.content_digest},
        "split": {name: torch.tensor(rows) for name, rows in split.parts.items()},
        "epoch": epoch,
        **training_data_record(TrainingData.of(dataset, split.parts)),
    }
    if settings.get("feature_norm") == "standard" and dataset.features is not None:
        record["statistics"] = {"features": torch.tensor(_standard_scale(dataset.features))}
    content = io.BytesIO()
    torch.save(record, content)
    return content.getvalue()


def _standard_scale(features: np.ndarray) -> np.ndarray:
    spread = np.where(np.ptp(features, axis=0) == 0, 1, features.std(axis=0, dtype=np.float64))
    return np.stack([features.mean(axis=0, dtype=np.float64), spread])


def format_version(entries: Entries, wanted: str, newest: int, file_name: str) -> int | None:
    """Return the version of a torch file that is of one of our formats, and refuse one that we do not know."""
    kind, version = entries.get(("format",)), entries.get(("version",))
    if not isinstance(kind, str) or kind != wanted:
        return None
    if not isinstance(version, int) or not 1 <= version <= newest:
        raise newer_version(file_name)
    return version


def read_own_metadata(entries: Entries, file_name: str) -> OwnMetadata | None:
    if (version := format_version(entries, FORMAT, VERSION, file_name)) is None:
        return None
    settings = {path[1]: parsed(path[1], value) for path, value in entries.items() if path[:-1] == ("recipe",)}
    dataset, digest = (str(entries.get(("trained_on", key), "")) for key in ("dataset", "digest"))
    if version == 1:
        return OwnMetadata(from_version_1(settings), dataset, digest, read_row_order(entries), None, None)
    data, scale = read_training_data(entries, file_name), entries.get(("statistics", "features"))
    if scale is None:
        return OwnMetadata(settings, dataset, digest, None, data, None)
    if not (isinstance(scale, torch.Tensor) and scale.shape == (2, len(data.columns)) and (scale[1] > 0).all()):
        raise damaged(file_name, "its statistics are not means and standard deviations")
    return OwnMetadata(settings, dataset, digest, None, data, scale.double().numpy())
