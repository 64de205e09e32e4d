"""Gather a script's comparisons, batch by batch, into evaluations of its splits."""

from collections.abc import Callable
from dataclasses import replace
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from bridge.capture.inside.evaluations import Evaluation, as_targets
from bridge.capture.inside.graphs import input_identities
from bridge.capture.inside.imports import ImportHooks
from bridge.capture.inside.libraries import watch_metrics
from bridge.capture.inside.models import Model, Models
from bridge.capture.inside.naming import Naming
from bridge.capture.inside.tape import Pass, Value, is_pyg_data
from bridge.capture.inside.tracer import Comparison, Tracer
from bridge.capture.inside.variables import Site, epoch_in, site_of, users_frames

WATCHED_UPDATES = 3  # of each training that is recorded. Its later training passes run at full speed.


class Observer:
    """`on_evaluated` is given all the evaluations between two changes of the weights, but not the training passes."""

    def __init__(
        self, hooks: ImportHooks, on_evaluated: Callable[[list[Evaluation]], None], *, keeps_tape: bool, snapshots: bool
    ) -> None:
        self.tracer, self.naming, self.models = Tracer(self, keeps_tape=keeps_tape), Naming(), Models()
        self.on_call: Callable[[], None] = lambda: None
        self.on_update: Callable[[Tensor], None] = lambda loss: None
        self.has_called_a_model = False
        self.epoch: int | None = None
        self.training: Evaluation | None = None  # the latest training pass
        self._on_evaluated, self._takes_snapshots = on_evaluated, snapshots
        self._anchor: Evaluation | None = None  # whose rows gave the named parts, and which has every node's label
        self._scoring_modes: set[bool] = set()  # whether it was in training mode, each time that it scored val or test
        self._first_updates: WeakKeyDictionary[nn.Module, int] = WeakKeyDictionary()  # when each began to train
        self._open: dict[tuple[Site, str | None, Pass | None], Evaluation] = {}
        self._started: list[Evaluation] = []
        self._unscored: Evaluation | None = None
        self._snapshots: dict[Model, dict[str, Tensor]] = {}
        self.tracer.install()
        watch_metrics(self.tracer, hooks)

    def called(self, outputs: list[Value]) -> None:
        """Keep an eval-mode output of the kind that is trained, in case the script scores it where we cannot see."""
        self.has_called_a_model = True
        self.on_call()
        if outputs and not (outputs[0].call.is_training and torch.is_grad_enabled()):
            outputs[0].call.site = site_of(users_frames())
        if (train := self.training) is None or not self.naming.parts or False in self._scoring_modes:
            return
        trained = train.sources[0]
        for value in outputs:
            is_alike = value.call.function is trained.call.function and value.tensor.shape == trained.tensor.shape
            if is_alike and value.position == trained.position and not value.call.is_training:
                made = train.for_rows("train", value, train.rows, train.labels)
                snapshot, n_updates = self._snapshot(train.model), self.tracer.n_updates
                self._unscored = replace(made, n_updates=n_updates, epoch=self.epoch, snapshot=snapshot)

    def is_routine(self, module: nn.Module, loader: Any) -> bool:
        """A script that has shown no other way to score val may do so on any training pass."""
        if self.tracer.n_updates < self._first_updates.setdefault(module, self.tracer.n_updates) + WATCHED_UPDATES:
            return False
        trained = self.training and self.training.pieces[0].is_batch and self.training.sources[0].call.batch
        return loader is trained[0].loader if trained else self._scoring_modes == {False}

    def compared(self, comparison: Comparison) -> None:
        self.has_called_a_model, frames, piece = True, users_frames(), comparison.pieces[0]
        split, source = self.naming.by_rows(comparison, frames), piece.scores
        if comparison.narrows:
            if split is None:  # such as the rows of one class
                return
            comparison.narrows.is_withdrawn = True
        split = split or self.naming.otherwise(comparison, frames)
        is_trained = split == "train" and source.call.is_training
        earlier = (found for found in self._started if found.comparisons[0].pieces[0].scores is not source)
        if is_trained and (self._unscored or any(earlier)):
            self.flush()  # before anything is learnt of the next training
        key = site_of(frames), split, source.call.batch and source.call.batch[0]
        evaluation = self._open.get(key)
        if is_first := evaluation is None or not _continues(evaluation, comparison):
            self._read_epoch(frames)
            model = self._whole(self.models.behind([source]))
            snapshot = {} if is_trained else self._snapshot(model)
            evaluation = self._open[key] = Evaluation(split, key[0], self.tracer.n_updates, self.epoch, model, snapshot)
            self._started.append(evaluation)
        assert evaluation
        evaluation.comparisons.append(comparison)
        evaluation.graphs = self.naming.graphs
        evaluation.batches[source] = [
            item for frame in frames[-2:] for item in frame.f_locals.values() if is_pyg_data(item)
        ]
        if is_trained and comparison.is_loss:
            self.training = replace(evaluation, comparisons=[comparison])
        elif self.naming.parts or not is_first:
            return
        if split and len(comparison.pieces) == 1 and len(piece.rows) < piece.n_all and not piece.is_batch:
            self._anchor = replace(evaluation, comparisons=[comparison])
            self.naming.find_parts(split, comparison, frames)

    def updating(self, loss: Tensor) -> None:
        self.flush()
        frames = users_frames()
        self.naming.training_site = site_of(frames)
        self._read_epoch(frames)
        self.on_update(loss)

    def flush(self) -> None:
        """Close every evaluation that is under way."""
        if self._started or self._unscored:
            with self.tracer.faults:
                self.tracer.unwatched(self._close)

    def abandon(self) -> None:
        """The script has failed, so an evaluation whose loader has batches left would count only some of its rows."""
        unfinished = [
            found for (_, _, own), found in self._open.items() if own and own.has_batches_left and not own.is_one_item
        ]
        self._started = [found for found in self._started if found not in unfinished]
        self.flush()

    def finish(self, *, has_failed: bool) -> str:
        """Stop watching. Return why the script could not be followed, if it could not."""
        self.tracer.stop()
        if has_failed:
            self.abandon()
        self.flush()
        return self.tracer.faults.found

    def _close(self) -> None:
        started, unscored = self._started, self._unscored
        self._open, self._started, self._unscored, self._snapshots = {}, [], None, {}
        for evaluation in started:
            evaluation.comparisons = [part for part in evaluation.comparisons if not part.is_withdrawn]
        usable = [found for found in started if found.comparisons and found.kind and not self._is_mistaken(found)]
        scored = [found for found in usable if _is_scored(found)]
        self._scoring_modes |= {found.is_training for found in scored if found.split != "train"}
        if evaluations := [*scored, *self._by_name([*usable, *filter(None, [unscored])])]:
            self._on_evaluated(evaluations)

    def _whole(self, model: Model) -> Model:
        """A script may test on embeddings from a training pass, which a recording has not followed."""
        trained = self.training.model if self.training and not self.tracer.keeps_tape else model
        return trained if trained is model or set(map(id, model.needed)) < set(map(id, trained.needed)) else model

    def _snapshot(self, model: Model) -> dict[str, Tensor]:
        if self._takes_snapshots and model not in self._snapshots:
            self._snapshots[model] = model.snapshot()
        return self._snapshots.get(model, {})

    def _read_epoch(self, frames: list[FrameType]) -> None:
        epoch = epoch_in(frames)
        if epoch is not None and self.epoch is not None and epoch < self.epoch:  # the script's next run
            self.naming.forget()
            self.training, self._first_updates = None, WeakKeyDictionary()
        self.epoch = self.epoch if epoch is None else epoch

    def _is_mistaken(self, evaluation: Evaluation) -> bool:
        """Rows that take in all that is trained are no held-out split: the script masks them where we cannot see."""
        train = self.training
        if evaluation.split == "train" or train is None or len(evaluation.sources) > 1 or train.pieces[0].is_batch:
            return False
        if evaluation.pieces[0].n_all != train.pieces[0].n_all or train.rows[0] not in evaluation.rows:
            return False
        places = np.full(train.pieces[0].n_all, -1)
        places[evaluation.rows] = np.arange(len(evaluation.rows))
        if (places := places[train.rows]).min() < 0 or not (train.is_selection or train.level == "node"):
            return False
        kind = evaluation.kind or "regression"
        return bool(np.array_equal(as_targets(evaluation.labels[places], kind), as_targets(train.labels, kind), True))

    def _by_name(self, evaluations: list[Evaluation]) -> list[Evaluation]:
        """Evaluate each split that the script has a mask for and did not score, on an output for the whole graph."""
        anchor = self._anchor
        in_eval_mode = {found.split for found in evaluations if not (found.is_training or found.is_by_name)}
        if anchor is None or in_eval_mode >= self.naming.parts.keys():
            return []
        if (labels := self.naming.labels if anchor.all_labels is None else anchor.all_labels) is None:
            return []
        shape = anchor.sources[0].tensor.shape
        whole = [found for found in evaluations if len(found.sources) == 1 and found.sources[0].tensor.shape == shape]
        if not whole:
            return []
        best = max(whole, key=lambda found: found.rank)
        scored = {
            found.split for found in evaluations if not found.is_by_name and found.is_training <= best.is_training
        }
        lacking = {split: rows for split, rows in self.naming.parts.items() if split not in scored}
        made = [anchor.for_rows(split, best.sources[0], rows, labels[rows]) for split, rows in lacking.items()]
        own = [replace(best, split=found.split, comparisons=found.comparisons, is_by_name=True) for found in made]
        return [found for found in own if found.kind and (found.labels != found.labels[0]).any()]  # else hidden


def _is_scored(evaluation: Evaluation) -> bool:
    """Rows with no name count only if they cannot be the training's own: those of another mask or another loader."""
    if evaluation.split is None:
        has_loader = evaluation.sources[0].call.batch is not None
        return not evaluation.is_training and (evaluation.is_selection or has_loader)
    return not (evaluation.is_training and evaluation.split == "train")


def _continues(evaluation: Evaluation, comparison: Comparison) -> bool:
    """Tell the next batch of an evaluation from a repeat of it, or from the rows of another split."""
    piece, latest = comparison.pieces[0], evaluation.comparisons[-1].pieces[0]
    if piece.scores is latest.scores:
        earlier = [part.pieces[0].rows for part in evaluation.comparisons if part.pieces[0].scores is piece.scores]
        return evaluation.split is not None and not np.isin(piece.rows, np.concatenate(earlier)).any()
    if piece.scores.call.batch:
        return True
    if len(comparison.pieces) > 1:
        return False
    first = evaluation.comparisons[0].pieces[0]
    is_same_selection = len(piece.rows) < piece.n_all == first.n_all and np.array_equal(piece.rows, first.rows)
    if is_same_selection and np.array_equal(comparison.labels, evaluation.comparisons[0].labels):
        return False
    return input_identities(piece.scores) != input_identities(first.scores)
