"""The one epoch loop."""

import copy
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from bridge.core import InputError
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
