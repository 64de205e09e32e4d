"""Follow a script's real training: its curves, and what it evaluated at its best epoch and at its last."""

import io
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bridge.capture.inside.evaluations import Evaluation
from bridge.capture.inside.graphs import input_identities
from bridge.capture.inside.imports import ImportHooks, replace_method
from bridge.capture.inside.items import table_of
from bridge.capture.inside.observer import Observer
from bridge.capture.messages import Moment, Recording
from bridge.core import SPLITS, Scores
from bridge.core.errors import ScriptError
from bridge.core.history import Curves
from bridge.core.splits import main_split
from bridge.core.task import get_metric_type
from bridge.metrics.classification import Metrics
from bridge.metrics.multilabel import MultilabelMetrics


@dataclass(eq=False)
class Epoch:
    number: int | None
    evaluations: dict[str, Evaluation]


@dataclass(eq=False)
class Training:
    metric: str
    n_updates: int = -1
    losses: dict[int, tuple[Tensor, int]] = field(default_factory=dict)  # their sum and their count, by epoch
    values: dict[str, dict[int, float]] = field(default_factory=dict)
    epoch_of_weights: dict[float, int] = field(default_factory=dict)  # by a checksum
    best: Epoch | None = None
    last: Epoch | None = None


class Recorder:
    def __init__(self, hooks: ImportHooks) -> None:
        self._observer = Observer(hooks, self._keep, keeps_tape=False, snapshots=True)
        self._observer.on_update = self._add_loss
        self._current: dict[str, Training] = {}  # by the signature of the model
        self._done: dict[int, Recording] = {}  # by the number of updates at their end
        self._losses: list[tuple[int | None, Tensor]] = []  # since the last evaluation
        self._unscaled: Tensor | None = None  # a loss that is about to be scaled for mixed precision
        replace_method(torch.amp.GradScaler, "scale", self._note_scaling)

    def finish(self, *, has_failed: bool) -> list[Recording]:
        if fault := self._observer.finish(has_failed=has_failed):
            raise ScriptError(f"The script does something that cannot be followed: {fault}.")
        done = self._done | {training.n_updates: self._recording(training) for training in self._current.values()}
        return [done[n_updates] for n_updates in sorted(done)]

    def _add_loss(self, loss: Tensor) -> None:
        self._losses.append((self._observer.epoch, (loss if self._unscaled is None else self._unscaled).detach()))
        self._unscaled = None

    def _note_scaling(self, scale: Any, scaler: Any, loss: Any) -> Any:
        self._unscaled = loss if isinstance(loss, Tensor) else None
        return scale(scaler, loss)

    def _keep(self, evaluations: list[Evaluation]) -> None:
        """A training pass has dropout, so it stands only for what the script itself scores on it."""
        scored: dict[object, dict[str, Evaluation]] = {
            found.model: {} for found in evaluations
        }  # in the script's order
        for found in sorted(evaluations, key=lambda evaluation: evaluation.rank, reverse=True):
            if not (found.is_training and found.is_by_name):
                scored[found.model].setdefault(found.split or "val", found)
        for by_split in scored.values():
            if by_split.keys() - {"train"}:
                train = self._observer.training
                self._add(({"train": train} if train else {}) | by_split)

    def _add(self, evaluations: dict[str, Evaluation]) -> None:
        main = evaluations[main_split(evaluations)]
        training, checksum = self._training_of(main), _checksum(main)
        if (training.last and main.n_updates == training.n_updates) or checksum in training.epoch_of_weights:
            self._add_again(training, training.epoch_of_weights.get(checksum), evaluations)
            return
        count = 0 if training.last is None else (training.last.number or 0) + 1
        number = count if main.epoch is None else main.epoch
        for epoch, loss in self._losses:
            total, n = training.losses.get(number if epoch is None else epoch, (0, 0))
            training.losses[number if epoch is None else epoch] = total + loss, n + 1
        self._losses, training.n_updates, training.epoch_of_weights[checksum] = [], main.n_updates, number
        training.last = Epoch(number, evaluations)
        val = {}
        for split, found in evaluations.items():
            if not (split == "test" and found.is_by_name) and not (split == "train" and found.is_training):
                val[split] = _value(found, training.metric)
        sign, earlier = -1 if training.metric == "rmse" else 1, training.values.get("val", {})
        best = earlier.get(training.best.number or 0, math.nan) if training.best else math.nan
        if not math.isnan(val.get("val", math.nan)) and not sign * val["val"] <= sign * best:
            training.best = training.last
        for split, value in val.items():
            training.values.setdefault(split, {})[number] = value

    def _add_again(self, training: Training, number: int | None, evaluations: dict[str, Evaluation]) -> None:
        """The script has gone back to earlier weights, its own choice of the best, or scores the last again."""
        known = [epoch for epoch in (training.last, training.best) if epoch and epoch.number == number]
        for epoch in known:
            better = {
                s: e for s, e in evaluations.items() if s not in epoch.evaluations or e.rank > epoch.evaluations[s].rank
            }
            epoch.evaluations = epoch.evaluations | better
        if not known:
            training.best = Epoch(number, evaluations)

    def _training_of(self, main: Evaluation) -> Training:
        """An epoch number that falls starts the next run. A check before any training is forgotten."""
        signature = main.model.signature
        training = self._current.get(signature)
        if training and training.last and main.n_updates > training.n_updates:
            earlier, number = next(iter(training.last.evaluations.values())), training.last.number or 0
            has_restarted = (
                (self._observer.training or main).model is not earlier.model
                if main.epoch is None
                else main.epoch < number
            )
            if training.n_updates == 0:
                training = None
            elif has_restarted:
                self._done[training.n_updates] = self._recording(training)
                training = None
        self._current[signature] = training or Training(_metric_of(main, self._observer.naming.dataset_name))
        return self._current[signature]

    def _recording(self, training: Training) -> Recording:
        assert training.last
        best, last = training.best, training.last
        if best and best is not last:
            _share_test(best, last)
            _share_test(last, best)
        epochs = sorted({*training.losses, *(epoch for values in training.values.values() for epoch in values)})
        losses = {epoch: float(total.mean()) / n for epoch, (total, n) in training.losses.items()}
        values = {split: _curve(training.values[split], epochs) for split in SPLITS if split in training.values}
        curves = Curves(epochs, training.metric, _curve(losses, epochs), values, best.number if best else None)
        is_best_shown = best is not None and ("test" in best.evaluations or "test" not in last.evaluations)
        shown, other = (best, last) if best and is_best_shown else (last, best)
        weights = shown.evaluations[main_split(shown.evaluations)].snapshot
        torch.save(
            {"state_dict": {key: t.cpu() for key, t in weights.items()}, "epoch": shown.number}, file := io.BytesIO()
        )
        return Recording(
            curves, self._moment(shown), self._moment(other) if other and other is not shown else None, file.getvalue()
        )

    def _moment(self, epoch: Epoch) -> Moment:
        table = table_of(epoch.evaluations, self._observer.naming)
        splits = [split for split, found in epoch.evaluations.items() if found.is_training and split != "train"]
        notes = (*table.items.notes, *(f"the script scores {split} in training mode" for split in splits))
        return Moment(replace(table.items, notes=notes), table.outputs(), epoch.number)


def _share_test(epoch: Epoch, other: Epoch) -> None:
    """A script may test only once. On a whole graph, the outputs that it scored val on hold the test nodes too."""
    test, val, own = other.evaluations.get("test"), epoch.evaluations.get("val"), epoch.evaluations.get("test")
    if test is None or test.is_by_name or val is None or (own and not own.is_by_name):
        return
    epoch.evaluations = {split: found for split, found in epoch.evaluations.items() if split != "test"}
    are_alike = test.is_whole_graph and val.is_whole_graph and not val.is_training
    if are_alike and input_identities(test.sources[0]) == input_identities(val.sources[0]):
        made = test.for_rows("test", val.sources[0], test.rows, test.labels)
        made.model, made.snapshot, made.is_by_name = val.model, val.snapshot, False
        epoch.evaluations["test"] = made


def _metric_of(evaluation: Evaluation, dataset_name: str | None) -> str:
    if evaluation.kind == "regression":
        return "rmse"
    if evaluation.kind == "multilabel" or evaluation.n_outputs == 1:
        return "roc_auc"
    return get_metric_type(dataset_name or "") if evaluation.n_outputs == 2 else "accuracy"


def _value(evaluation: Evaluation, metric: str) -> float:
    outputs, labels = evaluation.outputs(), evaluation.targets
    if metric == "rmse":
        return float(np.sqrt(np.nanmean((outputs - labels) ** 2)))
    if labels.ndim == 2:
        return MultilabelMetrics(Scores(outputs, "logits", labels.shape[1]), labels).value(metric)
    if metric == "accuracy":
        return float((outputs.argmax(axis=1) == labels).sum() / max((labels >= 0).sum(), 1))
    return Metrics(Scores(outputs[labels >= 0], "logits", 2), labels[labels >= 0]).value(metric)


def _checksum(evaluation: Evaluation) -> float:
    weights = [tensor for tensor in evaluation.snapshot.values() if tensor.is_floating_point() and not tensor.is_sparse]
    return sum(float(tensor.sum(dtype=torch.float64)) for tensor in (*weights[:2], *weights[-2:]))


def _curve(values: dict[int, float], epochs: list[int]) -> list[float | None]:
    return [value if math.isfinite(value := values.get(epoch, math.nan)) else None for epoch in epochs]
