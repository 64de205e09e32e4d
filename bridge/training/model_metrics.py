"""The metrics of a model that is in memory."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from bridge.core.task import TASKS
from bridge.metrics.evaluate import evaluate_metrics
from bridge.training.binding import as_graph, forward_call, labelled_rows, modes_kept


def evaluate_model(
    model: nn.Module, graph: Any, splits: Sequence[str] = ("train", "val", "test")
) -> dict[str, dict[str, float]]:
    """Return {split: {"accuracy": ..., "roc_auc": ...}}, from one pass in evaluation mode on the model's device.

    `graph` is a DGLGraph, a PyG Data or a graph from `load_dataset`. It is used as it is: add self-loops and scale
    the features first, if the model was trained that way.
    """
    record = as_graph(graph)
    rows = {split: labelled_rows(record, split) for split in ([splits] if isinstance(splits, str) else splits)}
    with modes_kept(model), torch.no_grad():
        logits = forward_call(model.eval(), record, graph)()
    masks = {
        split: torch.zeros(record.n_nodes, dtype=torch.bool).index_fill(0, torch.tensor(members), True)
        for split, members in rows.items()
    }
    return {
        split: {
            metric: evaluate_metrics(logits, record.labels, mask, metric) for metric in TASKS["classification"].metrics
        }
        for split, mask in masks.items()
    }
