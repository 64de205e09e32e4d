"""The checkpoint of a plan's training: weights, plan, fitted statistics and split, which weights_only=True loads."""

import io
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bridge.checkpoints.own_format import format_version
from bridge.checkpoints.training_data import (
    Entries,
    Match,
    TrainingData,
    damaged,
    read_row_order,
    read_training_data,
    training_data_record,
)
from bridge.core import SPLITS, Parts, some
from bridge.datasets.row_order import RowOrder

FORMAT, VERSION = "bridge-eval trained model", 2
_FACTS = {
    "plan": dict,
    "dataset": str,
    "digest": str,
    "n_features": int,
    "target_kind": str,
    "target_names": list,
    "split_description": str,
    "split_index": int | None,
    "epoch": int,
    "stopped_by_hand": bool,
}


@dataclass(frozen=True, eq=False)
class SavedModel:
    weights: dict[str, Tensor]
    statistics: dict[str, np.ndarray]
    parts: Parts
    pairs: np.ndarray | None  # for links and edges, the (2, n) pairs whose rows `parts` holds
    plan: dict[str, Any]
    dataset: str
    digest: str
    n_features: int  # of the dataset's own that the model takes
    target_kind: str
    target_names: list[str]
    split_description: str
    split_index: int | None
    epoch: int
    stopped_by_hand: bool
    data: TrainingData | None  # from version 2 on
    row_order: RowOrder | None = None  # in version 1
    version: int = VERSION
    match: Match | None = None  # set by `matched`

    def as_bytes(self) -> bytes:
        record = {
            "format": FORMAT,
            "version": VERSION,
            "facts": json.dumps({name: getattr(self, name) for name in _FACTS}),
            "state_dict": {key: value.detach().cpu() for key, value in self.weights.items()},
            "statistics": {name: torch.tensor(values) for name, values in self.statistics.items()},
            "split": {name: torch.tensor(rows) for name, rows in self.parts.items()},
            "pairs": None if self.pairs is None else torch.tensor(self.pairs),
            **(training_data_record(self.data) if self.data else {}),
        }
        torch.save(record, content := io.BytesIO())
        return content.getvalue()


def read_saved_model(entries: Entries, file_name: str) -> SavedModel | None:
    """Check the form of what a file holds, or return None for another format. Its fit to a dataset is checked later."""
    if (version := format_version(entries, FORMAT, VERSION, file_name)) is None:
        return None

    def tensors(group: str, dtype: torch.dtype) -> dict[str, Tensor]:
        found = {".".join(path[1:]): value for path, value in entries.items() if path[:1] == (group,)}
        if not all(isinstance(one, Tensor) and one.dtype == dtype and one.isfinite().all() for one in found.values()):
            raise damaged(file_name, f"its {group} is not all finite {dtype}")
        return found

    statistics = {name: one.numpy() for name, one in tensors("statistics", torch.float64).items()}
    if not all(one.ndim == 2 and len(one) == 2 and (one[1] > 0).all() for one in statistics.values()):
        raise damaged(file_name, "its statistics are not means and standard deviations")
    parts = {name: one.numpy() for name, one in tensors("split", torch.int64).items()}
    if not {"train", "val"} <= parts.keys() <= set(SPLITS) or any(rows.ndim != 1 for rows in parts.values()):
        raise damaged(file_name, "its split is not lists of train, val and test rows")
    pairs = tensors("pairs", torch.int64).get("")
    if pairs is not None and (pairs.ndim != 2 or len(pairs) != 2):
        raise damaged(file_name, "its pairs are not (2, n) nodes")
    weights, facts = tensors("state_dict", torch.float32), _facts(entries.get(("facts",)), file_name)
    return SavedModel(
        weights,
        statistics,
        parts,
        None if pairs is None else pairs.numpy(),
        **facts,
        data=None if version == 1 else read_training_data(entries, file_name),
        row_order=read_row_order(entries),
        version=version,
    )


def _facts(text: Any, file_name: str) -> dict[str, Any]:
    try:
        record = {"stopped_by_hand": False} | json.loads(text)  # version 1 did not record it
        facts = {name: record[name] for name in _FACTS}
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise damaged(file_name, "its plan cannot be read") from error
    if wrong := [name for name, kind in _FACTS.items() if not isinstance(facts[name], kind)]:
        raise damaged(file_name, f"its {some(wrong)} cannot be read")
    return facts
