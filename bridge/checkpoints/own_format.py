"""Our own checkpoints: weights, the whole recipe and the split, in a form that weights_only=True loads."""

import io
from dataclasses import dataclass
from typing import Any

import torch

from bridge.checkpoints.recipe import Choices, parsed
from bridge.datasets.graph import Graph
from bridge.datasets.row_order import RowOrder
from bridge.datasets.splits import Split
from bridge.errors import newer_version
from bridge.models.gcn import GCN

FORMAT, VERSION = "bridge-eval checkpoint", 1


@dataclass(frozen=True)
class OwnMetadata:
    settings: dict[str, Any]
    dataset: str
    digest: str  # of the graph
    row_order: RowOrder | None


def checkpoint_bytes(model: torch.nn.Module, settings: Choices, graph: Graph, split: Split, epoch: int) -> bytes:
    if isinstance(model, GCN):  # square weights alone would not tell a convolution from a Linear
        settings = {**settings, "layer_order": [f"layers.{i}:graphconv" for i in range(len(model.layers))]}
    record = {
        "format": FORMAT,
        "version": VERSION,
        "state_dict": {key: value.detach().cpu() for key, value in model.state_dict().items()},
        "recipe": {name: list(value) if isinstance(value, tuple) else value for name, value in settings.items()},
        "trained_on": {"dataset": graph.name, "digest": graph.content_digest},
        "split": {name: torch.tensor(rows) for name, rows in split.parts.items()},
        "row_order": row_order_record(RowOrder.of(graph)),
        "epoch": epoch,
    }
    content = io.BytesIO()
    torch.save(record, content)
    return content.getvalue()


def row_order_record(order: RowOrder | None) -> dict[str, Any] | None:
    if order is None:
        return None
    return {"key": order.key, "nodes": torch.tensor(order.nodes), "edges": torch.tensor(order.edges)}


def read_row_order(entries: dict[tuple[str, ...], Any]) -> RowOrder | None:
    """It is optional. Without it, only the very same files count as the graph that a model was trained on."""
    key, *found = (entries.get(("row_order", name)) for name in ("key", "nodes", "edges"))
    rows = [one.numpy() for one in found if isinstance(one, torch.Tensor) and (one.dtype, one.ndim) == (torch.int64, 1)]
    return RowOrder(key, *rows) if isinstance(key, str) and len(rows) == 2 else None


def has_format(entries: dict[tuple[str, ...], Any], wanted: str, known_version: int, file_name: str) -> bool:
    """Say whether a torch file is of one of our formats, and refuse a version of it that we do not know."""
    kind, version = entries.get(("format",)), entries.get(("version",))
    if not isinstance(kind, str) or kind != wanted:
        return False
    if not isinstance(version, int) or version != known_version:
        raise newer_version(file_name)
    return True


def read_own_metadata(entries: dict[tuple[str, ...], Any], file_name: str) -> OwnMetadata | None:
    if not has_format(entries, FORMAT, VERSION, file_name):
        return None
    settings = {path[1]: parsed(path[1], value) for path, value in entries.items() if path[:-1] == ("recipe",)}
    dataset, digest = (str(entries.get(("trained_on", key), "")) for key in ("dataset", "digest"))
    return OwnMetadata(settings, dataset, digest, read_row_order(entries))
