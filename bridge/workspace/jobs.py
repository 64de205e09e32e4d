"""A training that goes on in the background, whatever page its owner is on."""

import atexit
import copy
import logging
import threading
from dataclasses import dataclass, replace

from bridge.core import Dataset, Diagnostic, InputError, UnavailableError
from bridge.evaluation.results import Results
from bridge.io.home import file_stem
from bridge.io.source import Source
from bridge.training.config import TrainConfig, checked
from bridge.training.curves import TrainingResult
from bridge.workspace.runs import save_run

MAX_JOBS = 2
_places = threading.BoundedSemaphore(MAX_JOBS)


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """What a job gave on one split."""

    name: str
    config: TrainConfig
    results: Results
    checkpoint: Source
    curves: TrainingResult


class Job:
    """Train a config on its split, and on the following ones up to `n_splits`. Each is a run of its own.

    `config`, `name` and `curves` are those of the latest, and `models` has each one that ended. Once `running` is
    false again, there are `models`, or an `error`, or both. Nothing is written to disk unless `save` is set.
    """

    def __init__(
        self, dataset: Dataset, config: TrainConfig, name: str, *, save: bool = False, n_splits: int = 1
    ) -> None:
        configs = [replace(config, split_index=config.split_index + i) for i in range(n_splits)]
        self.steps = [(step, f"{name}, split {step.split_index}" if n_splits > 1 else name) for step in configs]
        self.title = f"{name}, {n_splits} splits" if n_splits > 1 else name
        self.dataset, self.save = dataset, save
        self.config, self.name = self.steps[0]
        self.run_ids: dict[int, str] = {}  # by position in `models`; saved here, so that the owner need not stay
        self.why_unsaved: Diagnostic | None = None
        self.models: list[TrainedModel] = []
        self.error: Diagnostic | None = None
        self.curves = TrainingResult("")  # a snapshot, which training does not change; empty before the first epoch
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._work, name="training", daemon=True)

    def start(self) -> None:
        """Raise InputError at once if the config cannot work, or if the server is training all that it may."""
        checked(self.steps[-1][0], self.dataset)
        if not _places.acquire(blocking=False):
            raise UnavailableError(
                f"This server is already training {MAX_JOBS} models.", "Start again when one has ended."
            )
        atexit.register(self._end)
        self._thread.start()

    def stop(self) -> None:
        """End after the step under way, keep the best epoch so far, and begin no further split."""
        self._stop.set()

    def wait(self, seconds: float | None = None) -> None:
        self._thread.join(seconds)

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    @property
    def was_stopped(self) -> bool:
        return self._stop.is_set()

    def _end(self) -> None:
        """A thread that is inside torch when Python exits aborts the process."""
        self.stop()
        self.wait(10)

    def _watch(self, curves: TrainingResult) -> None:
        self.curves = TrainingResult(**{name: copy.copy(value) for name, value in vars(curves).items()})

    def _work(self) -> None:
        try:
            for step in self.steps:
                self.config, self.name = step
                self._train()
                if self._stop.is_set():
                    break
        except InputError as error:
            self.error = error.diagnostic
        except Exception as error:  # nobody else would ever hear of it
            logging.getLogger(__name__).exception("Training failed")
            cause = f"Training failed with an unexpected {type(error).__name__}."
            self.error = Diagnostic("unexpected", cause, "The server's log has the details.")
        finally:
            atexit.unregister(self._end)
            _places.release()

    def _train(self) -> None:
        from bridge.evaluation.trained import train_with_config  # torch takes seconds, which no page should wait

        self.curves = TrainingResult("")
        trained = train_with_config(self.dataset, self.config, watcher=self._watch, stop=self._stop)
        self._watch(trained.curves)
        run = trained.run.with_origin(name=self.name)
        if self.save:
            try:
                self.run_ids[len(self.models)] = save_run(run, self.name, trained.checkpoint)
            except InputError as error:
                self.why_unsaved = error.diagnostic
        checkpoint = Source(f"{file_stem(self.name)}.pt", trained.checkpoint)
        self.models.append(TrainedModel(self.name, self.config, Results(run), checkpoint, trained.curves))
