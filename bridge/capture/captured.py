"""A script whose model and evaluation are held, to be run with any checkpoint of it.

The script runs twice. What differs between a rehearsal and the real run was drawn without a seed, so it also differed
when the checkpoint was trained. The rehearsal has other weights too, and the real run must reproduce its outputs.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bridge.capture.messages import Agreement, Ending, Items, Script, Weights, is_seed
from bridge.capture.process import ScriptProcess
from bridge.core import Graph, MissingError, UnavailableError, UnsupportedError


class CapturedScript:
    def __init__(self, script: Script) -> None:
        if not script.path.is_file():
            raise MissingError(f"There is no script at {script.path}.", "Check the path.", options=["--script"])
        if script.path.suffix == ".ipynb":
            hint = "In the notebook, call bridge.report.report(model, graph), or export it as a .py file."
            raise UnsupportedError(f"{script.name} is a notebook.", hint)
        self.script, self._agreements = script, dict[int, Agreement]()
        self._rerunnable, self._is_closed = dict[int, bool](), False
        self._process = ScriptProcess(script)  # it imports its libraries meanwhile, but reads no data
        try:
            self._rehearsal, is_patient = _rehearse(script, changes_seed=True)
            self._ending = _checked(self._process, self._process.run(is_patient=is_patient))
            self.depends_on_seed = self._has_seed_option and not self._is_repeated
            if self.depends_on_seed:
                self._rehearsal, self._agreements = _rehearse(script, is_patient=is_patient)[0], {}
        except BaseException:
            self.close()
            raise

    @property
    def trainings(self) -> list[Items]:
        """One for each model and split that the script evaluates."""
        return list(self._ending.trainings)

    @property
    def options(self) -> Mapping[str, Any]:
        return self._ending.options

    @property
    def final_options(self) -> Mapping[str, Any]:
        return self._ending.final_options

    @property
    def key(self) -> tuple[object, ...]:
        """Identify the code, its arguments and its data."""
        data = [(items.model_key, items.fingerprints) for items in self.trainings]
        return self._ending.source_digest, self.script.arguments, data

    def rehearsed(self, training: int) -> Items | None:
        """The same training in the script's other run."""
        return self._rehearsal.trainings[training] if training < len(self._rehearsal.trainings) else None

    def agreement(self, training: int) -> Agreement:
        if training not in self._agreements:
            self._agreements[training] = self._process.ask("agreement", training, self._rehearsal.witnesses[training])
        return self._agreements[training]

    def fitting(self, weights: Weights) -> list[int]:
        """Return the trainings whose model takes these weights. There is at least one, or an InputError."""
        return list(self._process.ask("fitting", weights))

    def outputs(self, training: int, weights: Weights) -> np.ndarray:
        return np.asarray(self._process.ask("outputs", training, weights))

    def can_rerun(self, training: int, weights: Weights) -> bool:
        """Whether `outputs_on` can be trusted. That depends on the script, so the first weights speak for all."""
        if training not in self._rerunnable:
            self._rerunnable[training] = self._process.ask("can_rerun", training, weights)
        return self._rerunnable[training]

    def outputs_on(self, training: int, weights: Weights, graph: Graph) -> np.ndarray:
        if self._is_closed:
            raise UnavailableError(f"{self.script.name} has been closed, so its model cannot be run again.")
        return np.asarray(self._process.ask("outputs_on", training, weights, graph))

    def close(self) -> None:
        self._is_closed = True
        self._process.close()

    @property
    def _has_seed_option(self) -> bool:
        return any(is_seed(name, value) for name, value in self.options.items())

    @property
    def _is_repeated(self) -> bool:
        own, other = ([items.fingerprints for items in run.trainings] for run in (self._ending, self._rehearsal))
        return own == other and (self.trainings[0].is_sampled or self.agreement(0) != "different")


def _rehearse(script: Script, *, changes_seed: bool = False, is_patient: bool = False) -> tuple[Ending, bool]:
    """Also return whether the script had to be left to train for a while."""
    process = ScriptProcess(script, is_rehearsal=True, changes_seed=changes_seed)
    try:
        ending = process.run(is_patient=is_patient)
        is_enough = ending.reached_test or (ending.is_in_eval_mode and not ending.has_failed)
        has_seed = changes_seed and any(is_seed(name, value) for name, value in ending.options.items())
        if (
            is_enough
            or process.has_hung
            or not ((ending.was_shortened and not is_patient) or (ending.has_failed and has_seed))
        ):
            return _checked(process, ending), is_patient
    finally:
        process.close()
    # Skipping epochs, or the other seed, may be what kept it from its evaluation.
    return _rehearse(script, changes_seed=changes_seed and not ending.has_failed, is_patient=ending.was_shortened)


def _checked(process: ScriptProcess, ending: Ending) -> Ending:
    """What a script does after its test is of no concern."""
    if ending.has_failed and not ending.reached_test:
        raise process.failure()
    if not ending.trainings:
        raise process.failure(ending.problem)
    return ending
