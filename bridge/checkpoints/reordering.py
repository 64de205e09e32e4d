"""Our checkpoints name nodes and edges by their rows. Follow those into the same graph in another order."""

from dataclasses import replace

import numpy as np
import torch

from bridge.checkpoints.opening import Checkpoint
from bridge.checkpoints.trained_format import SavedModel, damaged
from bridge.datasets.graph import Graph
from bridge.datasets.graph_set import Dataset
from bridge.datasets.row_order import RowOrder

_ID_TABLE = "encoder.ids"


def matched(checkpoint: Checkpoint, dataset: Dataset, *, is_split_given: bool = False) -> tuple[Checkpoint, Dataset]:
    """Bring one of our own checkpoints and the dataset into agreement. Any other checkpoint is returned as it is."""
    return in_order_of(dataset, checkpoint), dataset


def in_order_of(dataset: Dataset, checkpoint: Checkpoint) -> Checkpoint:
    """Return the checkpoint as if it had been trained on these files, if they hold the graph that it was trained on."""
    ours = checkpoint.trained or checkpoint.own
    if ours and ours.digest == dataset.content_digest:
        return replace(checkpoint, **{"trained" if checkpoint.trained else "own": replace(ours, digest=dataset.digest)})
    if not (ours and ours.row_order and isinstance(dataset, Graph)):
        return checkpoint
    before, now = ours.row_order, RowOrder.of(dataset)
    if before.key != now.key:
        return checkpoint
    try:
        nodes, edges = _moves(before.nodes, now.nodes), _moves(before.edges, now.edges)
        if isinstance(ours, SavedModel):
            return replace(checkpoint, trained=replace(_moved(ours, nodes, edges), digest=dataset.digest))
        splits = {name: nodes[rows] for name, rows in checkpoint.splits.items()}
        return replace(checkpoint, splits=splits, own=replace(ours, digest=dataset.digest))
    except IndexError as error:
        raise damaged(checkpoint.name, f"its rows are not those of {dataset.name}") from error


def _moves(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Return the row that each of the trained rows has now."""
    if not np.array_equal(np.sort(before), np.arange(len(now))):
        raise IndexError
    return now[np.argsort(before)]


def _moved(saved: SavedModel, nodes: np.ndarray, edges: np.ndarray) -> SavedModel:
    if _ID_TABLE in saved.weights:  # a virtual node's row comes after the real ones, and stays there
        table = saved.weights[_ID_TABLE]
        table = torch.cat([table[np.argsort(nodes)], table[len(nodes) :]])
        saved = replace(saved, weights=saved.weights | {_ID_TABLE: table})
    if saved.pairs is not None:
        return replace(saved, pairs=nodes[saved.pairs])
    items = edges if saved.plan.get("task") == "edge" else nodes
    return replace(saved, parts={name: np.sort(items[rows]) for name, rows in saved.parts.items()})
