"""Keep each model and split that a script evaluates, and run them again with a checkpoint's weights."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakSet

import numpy as np
import torch
from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from bridge.capture.inside.evaluations import Evaluation, as_table
from bridge.capture.inside.imports import ImportHooks
from bridge.capture.inside.items import Table, table_of
from bridge.capture.inside.libraries import shorten_lightning
from bridge.capture.inside.observer import Observer
from bridge.capture.inside.rerunning import can_rerun, outputs_on
from bridge.capture.inside.tape import replay
from bridge.capture.messages import Agreement, Ending, Weights, Witness
from bridge.core import Graph, InputError
from bridge.core.arrays import as_array

_HELD_OUT = ("val", "test")
_NO_EVAL_MODE = "the script scores its model in training mode, and eval mode was used here"


@dataclass(eq=False)
class Training:
    """One model on one split."""

    signature: str
    evaluations: dict[str, Evaluation] = field(default_factory=dict)
    unnamed: dict[str, Evaluation] = field(default_factory=dict)  # by their rows
    updates: set[int] = field(default_factory=set)  # how many there had been, each time that it was evaluated

    @property
    def named(self) -> dict[str, Evaluation]:
        """One set of held-out rows that nothing names is the test set. So is the later of two, if it comes last."""
        taken = {evaluation.rows_key for evaluation in self.evaluations.values()}
        unnamed, test = [found for key, found in self.unnamed.items() if key not in taken], self.evaluations.get("test")
        if test and not test.is_by_name:
            return self.evaluations
        if len(unnamed) == 2 and "val" not in self.evaluations and unnamed[0].n_updates < unnamed[1].n_updates:
            return self.evaluations | dict(zip(_HELD_OUT, unnamed, strict=True))
        return self.evaluations | {"test": unnamed[0]} if len(unnamed) == 1 and not test else self.evaluations


class Capture:
    def __init__(self, hooks: ImportHooks, on_call: Callable[[], None], *, is_rehearsal: bool) -> None:
        self._observer = Observer(hooks, self._keep, keeps_tape=True, snapshots=is_rehearsal)
        self._observer.on_call = on_call
        self._trainings: list[Training] = []
        self._seen: set[tuple[Any, ...]] = set()
        self._written: dict[int, set[str]] = {}  # the script's files, by the number of updates until then
        shorten_lightning(hooks, n_batches=3 if is_rehearsal else 2)
        if is_rehearsal:
            disturbed = WeakSet[Optimizer]()
            register_optimizer_step_pre_hook(partial(_hold_still, disturbed))
            register_optimizer_step_post_hook(partial(_disturb, disturbed))

    @property
    def n_updates(self) -> int:
        return self._observer.tracer.n_updates

    def n_findings(self) -> int:
        self._observer.flush()
        return sum(split != "train" for _, split, _, _ in self._seen)

    def note_failure(self) -> None:
        self._observer.abandon()

    def note_file(self, path: str) -> None:
        self._written.setdefault(self.n_updates, set()).add(path)

    def reached_test(self) -> bool:
        tests = [training.named.get("test") for training in self._trainings]
        return any(test and not test.is_by_name for test in tests)

    def _keep(self, evaluations: list[Evaluation]) -> None:
        for evaluation in evaluations:
            signature, split = evaluation.model.signature, evaluation.split
            # What a training pass is given may be drawn anew each time.
            key = signature, split, evaluation.rows_key, "" if evaluation.is_training else evaluation.inputs_key
            is_new, training = key not in self._seen, self._latest(signature)
            self._seen.add(key)
            if split is None:
                training.unnamed.setdefault(evaluation.rows_key, evaluation)
            elif (earlier := training.evaluations.get(split)) is None:
                training.evaluations[split] = evaluation
            elif is_new and _starts_anew(earlier, evaluation):
                self._trainings.append(Training(signature, {split: evaluation}))
            elif evaluation.rank > earlier.rank or (evaluation.is_training and evaluation.rank == earlier.rank):
                training.evaluations[split] = evaluation
            if split != "train":
                self._latest(signature).updates.add(evaluation.n_updates)
                if (train := self._observer.training) and train.kind:
                    self._latest(signature).evaluations.setdefault("train", train)

    def _latest(self, signature: str) -> Training:
        if not any(training.signature == signature for training in self._trainings):
            self._trainings.append(Training(signature))
        return next(training for training in reversed(self._trainings) if training.signature == signature)

    def finish(self, ending: Ending) -> Ending:
        """Add what the script evaluated."""
        self._observer.finish(has_failed=ending.has_failed)
        with (faults := self._observer.tracer.faults):
            if not faults.found:
                mains = [table.main for table in self._tables]
                return ending._replace(
                    problem=self._problem if self._observer.has_called_a_model else ending.problem,
                    trainings=[table.items for table in self._tables],
                    witnesses=[_witness(main) for main in mains if main.snapshot],
                    reached_test=self.reached_test(),
                    is_in_eval_mode=any(not main.is_training for main in mains),
                )
        return ending._replace(problem=f"does something that cannot be followed: {faults.found}")

    @cached_property
    def _tables(self) -> list[Table]:
        """A training that was not taken to its test is left out, if another of the same model was."""
        tested = {training.signature for training in self._trainings if "test" in training.named}
        tables = []
        for training in self._trainings:
            if ("test" if training.signature in tested else "val") in training.named:
                table = table_of(training.named, self._observer.naming)
                files = frozenset(path for count in training.updates for path in self._written.get(count, ()))
                notes = (*table.items.notes, *([_NO_EVAL_MODE] if table.main.is_training else []))
                tables.append(replace(table, items=replace(table.items, files=files, notes=notes)))
        return tables

    @property
    def _problem(self) -> str:
        if any(training.unnamed for training in self._trainings):
            return "evaluates several sets of rows, and no name says which is test"
        return "is never seen to compare its model's outputs with the labels of val or test"

    def fitting(self, weights: Weights) -> list[int]:
        """Return the trainings whose model takes these weights, or raise the first one's reason not to."""
        errors: dict[int, InputError] = {}
        for i, table in enumerate(self._tables):
            try:
                table.main.model.load(weights)
            except InputError as error:
                errors[i] = error
        if len(errors) == len(self._tables):
            raise errors[0]
        return [i for i in range(len(self._tables)) if i not in errors]

    def outputs(self, training: int, weights: Weights) -> np.ndarray:
        table = self._tables[training]
        for source in table.sources:  # the splits may have been scored by different copies of the model
            self._observer.models.behind([source]).load(weights)
        torch.manual_seed(0)
        return table.outputs(replay(table.sources))

    def can_rerun(self, training: int, weights: Weights) -> bool:
        table = self._tables[training]
        has_graph = table.items.graph is not None or table.items.edges is not None
        if not (has_graph and table.main.is_whole_graph and table.items.level == "node"):
            return False
        return can_rerun(table.main.sources[0], table.items, self.outputs(training, weights))

    def outputs_on(self, training: int, weights: Weights, graph: Graph) -> np.ndarray:
        table = self._tables[training]
        self._observer.models.behind(table.main.sources).load(weights)
        return outputs_on(graph, table.main.sources[0], table.items)

    def agreement(self, training: int, witness: Witness) -> Agreement:
        """Say whether a replay gives what another run of the script really got with other weights."""
        main = self._tables[training].main
        if {key: tuple(t.shape) for key, t in main.model.tensors.items()} != {
            k: a.shape for k, a in witness.weights.items()
        }:
            return "different"

        def replayed(as_recorded: bool = True) -> np.ndarray:
            main.model.restore(witness.weights)
            return _shown(main, replay(main.sources, as_recorded=as_recorded))

        if _are_close(first := replayed(), witness.outputs):
            return "same"
        if _are_close(first, replayed()):
            return "different"
        return (
            "random in training mode" if main.is_training and _are_close(replayed(False), replayed(False)) else "random"
        )


def _starts_anew(earlier: Evaluation, later: Evaluation) -> bool:
    """The same line has come to other rows or other inputs, after more training: this is the script's next run."""
    is_real = not (earlier.is_by_name or later.is_by_name)
    is_alike = earlier.site == later.site and earlier.is_training == later.is_training
    return is_real and is_alike and 0 < earlier.n_updates < later.n_updates


def _witness(main: Evaluation) -> Witness:
    return Witness(
        {key: as_array(tensor) for key, tensor in main.snapshot.items()},
        _shown(main, [source.tensor for source in main.sources]),
    )


def _shown(main: Evaluation, tensors: list[torch.Tensor]) -> np.ndarray:
    """On a whole graph, every node is compared, since the two runs may have other splits."""
    return as_table(tensors[0]) if main.is_whole_graph else main.outputs(tensors)


def _are_close(a: np.ndarray, b: np.ndarray) -> bool:
    """In any order of the rows, since a loader may shuffle them."""
    if a.shape != b.shape:
        return False
    spread = np.nan_to_num(b, posinf=0, neginf=0).std(axis=0).max()
    return bool(np.allclose(np.sort(a, axis=0), np.sort(b, axis=0), 1e-4, 1e-3 * spread + 1e-6, equal_nan=True))


def _hold_still(disturbed: WeakSet[Optimizer], optimiser: Optimizer, *_: Any) -> None:
    """A script may test on outputs from before its last step, and those must belong to the weights that are kept."""
    if optimiser in disturbed:
        optimiser.zero_grad()


def _disturb(disturbed: WeakSet[Optimizer], optimiser: Optimizer, *_: Any) -> None:
    """Give a rehearsal other weights than the real run has, so that a replay cannot pass by remembering."""
    if optimiser in disturbed:
        return
    disturbed.add(optimiser)
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for weight in (weight for group in optimiser.param_groups for weight in group["params"]):
            if not torch.nn.parameter.is_lazy(weight):
                weight.mul_((1 + 0.2 * torch.randn(weight.shape, generator=generator)).to(weight))
