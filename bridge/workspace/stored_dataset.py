"""The user's own graph as one file beside a saved run, so that the run can be explained and given baselines.

It is an .npz of the dataset's arrays. The records that hold them are written as JSON, so nothing is pickled.
"""

import io
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from bridge.core import Dataset, EdgeTable, Graph, NodeTable, Predictions, Run, Targets
from bridge.datasets.catalogue import CATALOGUE

DATASET = "dataset.npz"
MAX_BYTES = 2**28
_RECORDS: dict[str, Any] = {record.__name__: record for record in (Dataset, Graph, NodeTable, EdgeTable, Targets)}


def dataset_to_keep(run: Predictions) -> bytes | None:
    """None for a built-in dataset, for one that is too large, and where neither a model nor a baseline needs it."""
    if not isinstance(run, Run) or (dataset := run.dataset or (run.stored_dataset and run.stored_dataset())) is None:
        return None
    if dataset.published and dataset.name in CATALOGUE:
        return None
    has_features = any(table.features is not None for table in dataset.graph.node_tables.values())
    has_weights = any(table.weights is not None for table in dataset.graph.edge_tables.values())
    if not (run.predictor or has_features or has_weights):
        return None
    return packed_dataset(dataset)


def weights_to_keep(run: Predictions) -> np.ndarray | None:
    """Of a run whose dataset is not kept. Without them, label propagation would give another number."""
    if not (isinstance(run, Run) and run.has_node_graph):
        return None
    from bridge.analysis.baselines.label_propagation import usable_weights

    return usable_weights(run, run.dataset)


def packed_dataset(dataset: Dataset) -> bytes | None:
    arrays: list[np.ndarray] = []
    layout = _layout(replace(dataset, tables=(), warnings=()), arrays)
    if sum(array.nbytes for array in arrays) > MAX_BYTES:
        return None
    named: dict[str, Any] = {f"array_{number}": _plain(array) for number, array in enumerate(arrays)}
    np.savez(stream := io.BytesIO(), layout=_as_json(layout), **named)
    return stream.getvalue()


def unpacked_dataset(archive: Mapping[str, np.ndarray]) -> Dataset:
    def value_of(layout: Any) -> Any:
        match layout:
            case list():
                return tuple(map(value_of, layout))
            case {"record": name, "fields": values}:
                return _RECORDS[name](**{field: value_of(value) for field, value in values.items()})
            case {"items": items}:
                return dict(map(value_of, items))
            case {"array": number}:
                return archive[f"array_{number}"]
            case {"texts": number}:
                return np.array(json.loads(archive[f"array_{number}"].tobytes()), dtype=np.dtypes.StringDType())
        return layout

    dataset: Dataset = value_of(json.loads(archive["layout"].tobytes()))
    return dataset


def _layout(value: Any, arrays: list[np.ndarray]) -> Any:
    """Describe a value in JSON. Its arrays are appended to `arrays`, and named by their places there."""
    if is_dataclass(value):
        values = {field.name: _layout(getattr(value, field.name), arrays) for field in fields(value)}
        return {"record": type(value).__name__, "fields": values}
    if isinstance(value, Mapping):
        return {"items": _layout(list(value.items()), arrays)}
    if isinstance(value, tuple | list):
        return [_layout(item, arrays) for item in value]
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"texts" if value.dtype.kind in "TO" else "array": len(arrays) - 1}
    return value.item() if isinstance(value, np.generic) else value


def _plain(array: np.ndarray) -> np.ndarray:
    return _as_json(array.astype(np.dtypes.StringDType()).tolist()) if array.dtype.kind in "TO" else array


def _as_json(value: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), dtype=np.uint8)
