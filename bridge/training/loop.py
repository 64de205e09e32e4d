"""The one epoch loop, and full-batch training of a user's own node classifier with it."""

import copy
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bridge.core import Dataset, InputError
from bridge.core.scores import logit_scores
from bridge.core.validation import as_array
from bridge.metrics.classification import Metrics
from bridge.models.devices import choose_device, on_device
from bridge.models.inputs import library_of
from bridge.training.binding import as_graph, forward_call, labelled_rows, modes_kept
from bridge.training.curves import TrainingResult, Watcher


@dataclass(frozen=True)
class Schedule:
    epochs: int = 200
    lr: float = 0.01
    weight_decay: float = 5e-4
    seed: int = 0
    device: str = "auto"
    patience: int = 0  # epochs with no better val before stopping; 0 never stops early
    best_by: str = "metric"  # or "loss"; the other breaks ties


class Objective(Protocol):
    metric_type: str

    def losses(self) -> Iterator[tuple[Tensor, int]]:
        """Yield the loss and the number of items of each step of one epoch."""

    def validate(self) -> tuple[float, float]:
        """Return the loss and the metric on val."""


def train(
    model: nn.Module,
    graph: Any,
    *,
    epochs: int = 200,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
    seed: int = 0,
    device: str = "auto",
) -> TrainingResult:
    """Train with Adam on the train mask, and leave the model at its best validation epoch, on the device it was on.

    `graph` is a DGLGraph, a PyG Data or a graph from `load_dataset`, and is used as it is. `seed` fixes dropout;
    call torch.manual_seed before building the model to fix its first weights too.
    """
    return run_schedule(model, graph, Schedule(epochs, lr, weight_decay, seed, device))


def run_schedule(model: nn.Module, graph: Any, schedule: Schedule, watcher: Watcher | None = None) -> TrainingResult:
    if schedule.epochs < 1:
        raise InputError(f"epochs is {schedule.epochs}.", "Give 1 or more.")
    record, home, first = as_graph(graph), next(model.parameters()).device, copy.deepcopy(model.state_dict())
    cpu_only = schedule.device == "auto" and library_of(model) == "dgl"  # PyPI's DGL has no CUDA build

    def attempt(device: torch.device) -> TrainingResult:
        model.zero_grad()
        model.to(device).load_state_dict(first)  # an attempt that filled the GPU may have taken some steps
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            torch.manual_seed(schedule.seed)
            return run_epochs(model, _WholeGraph(forward_call(model, record, graph), record), schedule, watcher)

    try:
        with modes_kept(model):
            result, device_words = on_device(attempt, choose_device("cpu" if cpu_only else schedule.device))
    finally:
        model.to(home)
    result.device = device_words
    return result


def run_epochs(
    model: nn.Module,
    objective: Objective,
    schedule: Schedule,
    watcher: Watcher | None = None,
    stop: threading.Event | None = None,
) -> TrainingResult:
    """Leave the model at its best epoch on val. Once `stop` is set, the step under way is the last.

    An unfinished epoch is dropped, so that fewer epochs repeat the result, unless it is all that there is.
    """
    result, stop = TrainingResult(objective.metric_type), stop or threading.Event()
    optimizer = torch.optim.Adam(model.parameters(), lr=schedule.lr, weight_decay=schedule.weight_decay)
    best: tuple[float, ...] = ()
    for epoch in range(schedule.epochs):
        model.train()
        total, n_items, unfinished = 0.0, 0, False
        for loss, n in objective.losses():
            if unfinished := n_items > 0 and stop.is_set():
                break
            if not loss.isfinite():
                raise InputError(f"The loss became {loss.item()} in epoch {epoch}.", "Lower lr, or scale the features.")
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total, n_items = total + loss.item() * n, n_items + n
        model.eval()
        if unfinished and epoch:
            break
        result.cut_short = unfinished
        with torch.no_grad():
            val_loss, val_metric = objective.validate()
        result.train_loss.append(total / n_items)
        result.val_loss.append(val_loss)
        result.val_metric.append(val_metric)
        if (merit := _merit(val_loss, val_metric, result.metric_type, schedule.best_by)) > best:
            best, best_state, result.best_epoch = merit, copy.deepcopy(model.state_dict()), epoch
        if watcher:
            watcher(result)
        if stop.is_set() or 0 < schedule.patience <= epoch - result.best_epoch:
            break
    model.load_state_dict(best_state)
    return result


def _merit(loss: float, metric: float, metric_type: str, best_by: str) -> tuple[float, ...]:
    """Higher is better, and undefined is worst."""
    scores = np.nan_to_num([-metric if metric_type == "rmse" else metric, -loss], nan=-np.inf).tolist()
    return tuple(scores if best_by == "metric" else scores[::-1])


def followed_metric(n_classes: int, val_labels: np.ndarray) -> str:
    return "roc_auc" if n_classes == len(np.unique(val_labels)) == 2 else "accuracy"


def cross_entropy(logits: Tensor, labels: Tensor, n_classes: int, class_weights: Tensor | None = None) -> Tensor:
    logits, labels = logits.reshape(len(logits), -1), labels.to(logits.device)
    if logits.shape[1] == 1 and n_classes == 2:
        logits = F.pad(logits, (1, 0))
    if logits.shape[1] < n_classes:
        raise InputError(
            f"The model has {logits.shape[1]} outputs, but there are {n_classes} classes.", "Give it one each."
        )
    return F.cross_entropy(logits, labels, class_weights)


class _WholeGraph:
    def __init__(self, forward: Callable[[], Tensor], dataset: Dataset) -> None:
        self.forward, self.dataset = forward, dataset
        self.train, self.val = (labelled_rows(dataset, split) for split in ("train", "val"))
        if not len(self.train) or not len(self.val):
            raise InputError("Training needs labelled nodes in both train and val.", "Check the masks.")
        self.metric_type = followed_metric(dataset.n_classes, dataset.labels[self.val])

    def losses(self) -> Iterator[tuple[Tensor, int]]:
        labels = torch.tensor(self.dataset.labels[self.train])
        yield cross_entropy(self.forward()[self.train], labels, self.dataset.n_classes), len(labels)

    def validate(self) -> tuple[float, float]:
        val = Metrics(logit_scores(as_array(self.forward()[self.val])), self.dataset.labels[self.val])
        return val.log_loss, val.value(self.metric_type)
