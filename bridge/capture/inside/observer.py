"""Say which split each of a script's comparisons is for, and gather its batches into evaluations."""

import weakref
from collections.abc import Callable
from dataclasses import replace
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bridge.capture.inside import variables as names
from bridge.capture.inside.evaluations import Evaluation
from bridge.capture.inside.graphs import could_be_a_graph, input_identities, inputs_of
from bridge.capture.inside.imports import ImportHooks
from bridge.capture.inside.libraries import watch_metrics
from bridge.capture.inside.models import Model, Models
from bridge.capture.inside.selection import rows_at
from bridge.capture.inside.tape import Pass, Value, ancestors, is_pyg_data
from bridge.capture.inside.tracer import Comparison, Tracer
from bridge.capture.inside.variables import Site, Variable
from bridge.core import Parts

MAX_REMEMBERED = 1000  # selections whose names are known


class Observer:
    """`on_evaluated` is given all the evaluations between two changes of the weights."""

    def __init__(
        self, hooks: ImportHooks, on_evaluated: Callable[[list[Evaluation]], None], *, keeps_tape: bool, snapshots: bool
    ) -> None:
        self.tracer, self.has_called_a_model = Tracer(self, keeps_tape=keeps_tape), False
        self.on_call: Callable[[], None] = lambda: None
        self.on_update: Callable[[Tensor], None] = lambda loss: None
        self.epoch: int | None = None
        self.training: Evaluation | None = None  # the latest that a loss was computed from
        self.named_parts: Parts = {}  # the masks or indices that go with its rows
        self.graphs: list[Any] = []  # among the script's variables
        self.dataset_name: str | None = None
        self._on_evaluated, self._takes_snapshots, self.models = on_evaluated, snapshots, Models()
        self._open: dict[tuple[Site, str | None, Pass | None], Evaluation] = {}
        self._started: list[Evaluation] = []
        self._unscored: Evaluation | None = None
        self._snapshots: dict[Model, dict[str, Tensor]] = {}
        self._training_site: Site = ()
        self._train_key: object = None
        self._by_rows: dict[object, str | None] = {}
        self._by_loader: weakref.WeakKeyDictionary[Any, str | None] = weakref.WeakKeyDictionary()
        self.tracer.install()
        watch_metrics(self.tracer, hooks)

    def called(self, outputs: list[Value]) -> None:
        """Keep an eval-mode output of the kind that is trained, in case the script scores it where we cannot see."""
        self.has_called_a_model = True
        self.on_call()
        if self.training is None or not self.named_parts:
            return
        trained = self.training.sources[0]
        for value in outputs:
            is_alike = value.call.function is trained.call.function and value.tensor.shape == trained.tensor.shape
            if is_alike and value.position == trained.position and not value.call.is_training:
                model, train = self.training.model, self.training
                facts = {"n_updates": self.tracer.n_updates, "epoch": self.epoch, "snapshot": self._snapshot(model)}
                self._unscored = replace(train.for_rows("train", value, train.rows, train.labels), **facts)  # type: ignore[arg-type]

    def updating(self, loss: Tensor) -> None:
        self.flush()
        frames = names.users_frames()
        self._training_site = names.site_of(frames)
        self._read_epoch(frames)
        self.on_update(loss)

    def loading(self) -> None:
        self.flush()

    def compared(self, comparison: Comparison) -> None:
        self.has_called_a_model, frames = True, names.users_frames()
        split = self._split_by_rows(comparison, frames)
        if comparison.narrows:
            if split is None:  # such as the rows of one class
                return
            comparison.narrows.is_withdrawn = True
        split, source = split or self._split_otherwise(comparison, frames), comparison.pieces[0].scores
        key = names.site_of(frames), split, source.call.batch and source.call.batch[0]
        evaluation = self._open.get(key)
        if evaluation is None or not _continues(evaluation, comparison):
            self._read_epoch(frames)
            model = self.models.behind([source])
            is_trained = split == "train" and source.call.is_training
            snapshot = {} if is_trained else self._snapshot(model)
            evaluation = self._open[key] = Evaluation(split, key[0], self.tracer.n_updates, self.epoch, model, snapshot)
            self._started.append(evaluation)
        evaluation.comparisons.append(comparison)
        batches = [item for frame in frames[-2:] for item in frame.f_locals.values() if is_pyg_data(item)]
        evaluation.batches |= {piece.scores: batches for piece in comparison.pieces if source is piece.scores}
        if split == "train" and comparison.is_loss and source.call.is_training:
            self._trained_on(replace(evaluation, comparisons=[comparison]), frames)

    def finish(self) -> str:
        """Stop watching. Return why the script could not be followed, if it could not."""
        self.tracer.stop()
        self.flush()
        return self.tracer.faults.found

    def flush(self) -> None:
        """Close every evaluation that is under way."""
        with self.tracer.faults:
            self.tracer.unwatched(self._close)

    def _close(self) -> None:
        started, unscored = self._started, self._unscored
        self._open, self._started, self._unscored = {}, [], None
        for evaluation in started:
            evaluation.comparisons = [part for part in evaluation.comparisons if not part.is_withdrawn]
        usable = [found for found in started if found.comparisons and found.kind and not self._is_mistaken(found)]
        if usable or unscored:
            self._on_evaluated([*usable, *self._by_name([*usable, *filter(None, [unscored])])])
        self._snapshots = {}

    def _snapshot(self, model: Model) -> dict[str, Tensor]:
        if self._takes_snapshots and model not in self._snapshots:
            self._snapshots[model] = model.snapshot()
        return self._snapshots.get(model, {})

    def _read_epoch(self, frames: list[FrameType]) -> None:
        if (epoch := names.epoch_in(frames)) is not None:
            self.epoch = epoch

    def _variables(self, frames: list[FrameType]) -> list[Variable]:
        variables = names.variables_of(frames)
        graphs = [item.value for item in variables if could_be_a_graph(item.value)]
        self.graphs, self.dataset_name = graphs or self.graphs, self.dataset_name or names.dataset_name(variables)
        return variables

    def _trained_on(self, evaluation: Evaluation, frames: list[FrameType]) -> None:
        self.training, piece = evaluation, evaluation.pieces[0]
        key = (
            (piece.n_all, hash(piece.rows.tobytes()))
            if evaluation.is_selection and not _is_batch(piece.scores)
            else None
        )
        if key != self._train_key:
            self._train_key = key
            self.named_parts = names.parts_beside(self._variables(frames), piece.rows, piece.n_all) if key else {}
            self._by_rows[key] = "train"

    def _split_by_rows(self, comparison: Comparison, frames: list[FrameType]) -> str | None:
        """Look for the mask or the index that chose these rows, of the outputs or else of the labels."""
        piece = comparison.pieces[0]
        rows, n_all = piece.rows if len(comparison.pieces) == 1 else None, piece.n_all
        if (rows is None or len(rows) == n_all) and comparison.taken_from:
            rows, n_all = (
                rows_at(comparison.taken_from[1], len(comparison.taken_from[0])),
                len(comparison.taken_from[0]),
            )
        if rows is None or len(rows) == n_all or not len(rows):
            return None
        key, is_batch = (n_all, hash(rows.tobytes())), _is_batch(piece.scores)
        if is_batch and (rows[-1] == len(rows) - 1 or n_all != piece.n_all):  # the seeds of a sample
            return None
        if is_batch or key not in self._by_rows:
            if len(self._by_rows) > MAX_REMEMBERED:
                self._by_rows.clear()
            self._by_rows[key] = names.outermost_split(names.holding_rows(self._variables(frames), rows, n_all))
        return self._by_rows[key]

    def _split_otherwise(self, comparison: Comparison, frames: list[FrameType]) -> str | None:
        call = comparison.pieces[0].scores.call
        is_trained = comparison.is_loss and call.is_training and torch.is_grad_enabled()
        is_masked = len(comparison.labels) < comparison.pieces[0].n_all and not _is_batch(comparison.pieces[0].scores)
        if call.batch and not is_masked:  # one loader of the whole graph serves every split
            loader = call.batch[0].loader
            if loader not in self._by_loader:
                variables = self._variables(frames)
                holders = ([item for item in variables if item.value is part] for part in (loader, loader.dataset))
                by_name = next(filter(None, map(names.outermost_split, holders)), None)
                self._by_loader[loader] = by_name or ("train" if is_trained else None)
            if split := self._by_loader[loader]:
                return split
        if is_trained:
            return "train"
        if call.batch:
            return names.split_by_statement(frames, self._training_site)
        variables = self._variables(frames)
        return (
            names.split_by_memory(variables, [comparison.given_labels])
            or names.split_by_statement(frames, self._training_site)
            or names.split_by_memory(variables, inputs_of(ancestors([comparison.pieces[-1].scores]))[::-1])
        )

    def _is_mistaken(self, evaluation: Evaluation) -> bool:
        """Rows that take in all that is trained are no held-out split: the script masks them where we cannot see."""
        train = self.training
        if evaluation.split == "train" or train is None or len(evaluation.sources) > 1 or _is_batch(train.sources[0]):
            return False
        if evaluation.pieces[0].n_all != train.pieces[0].n_all or len(evaluation.rows) < len(train.rows):
            return False
        places = np.full(train.pieces[0].n_all, -1)
        places[evaluation.rows] = np.arange(len(evaluation.rows))
        is_same_data = train.is_selection or train.level == "node"
        places = places[train.rows]
        return bool(is_same_data and (places >= 0).all() and np.array_equal(evaluation.labels[places], train.labels))

    def _by_name(self, evaluations: list[Evaluation]) -> list[Evaluation]:
        """Evaluate each split that the script has a mask for and did not score, on an output for the whole graph."""
        train = self.training
        if train is None or not self.named_parts or train.all_labels is None:
            return []
        shape = train.sources[0].tensor.shape
        whole = [found for found in evaluations if len(found.sources) == 1 and found.sources[0].tensor.shape == shape]
        if not whole:
            return []
        best = max(whole, key=lambda found: found.rank)
        scored = {
            found.split for found in evaluations if not found.is_by_name and found.is_training <= best.is_training
        }
        return [
            replace(best, split=split, comparisons=made.comparisons, is_by_name=True)
            for split, rows in self.named_parts.items()
            if split not in scored
            and (made := train.for_rows(split, best.sources[0], rows, train.all_labels[rows])).kind
        ]


def _is_batch(source: Value) -> bool:
    """A loader with one batch may hold the whole graph, as Lightning's often do."""
    if source.call.batch is None:
        return False
    loader = source.call.batch[0].loader
    return not hasattr(loader.dataset, "__len__") or len(loader.dataset) != 1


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
