"""A training that goes on in the background, whatever page its owner is on."""

import atexit
import copy
import logging
import threading
from dataclasses import replace
from typing import TYPE_CHECKING

from bridge.core import Dataset, InputError
from bridge.training.config import TrainConfig, checked
from bridge.training.curves import TrainingResult
from bridge.workspace.runs import save_run

if TYPE_CHECKING:
    from bridge.evaluation.trained import Trained

MAX_JOBS = 2
_places = threading.BoundedSemaphore(MAX_JOBS)


class Job:
    """Train a plan on its split, and on the following ones up to `n_splits`. Each is a run of its own.

    `plan`, `name` and `curves` are those of the latest, and `results` has each one that ended. Once `running` is
    false again, there are `results`, or an `error`, or both. Nothing is written to disk unless `save` is set.
    """

    def __init__(
        self,
        dataset: Dataset,
        config: TrainConfig,
        name: str,
        device: str = "auto",
        *,
        save: bool = False,
        n_splits: int = 1,
    ) -> None:
        configs = [replace(config, split_index=config.split_index + i) for i in range(n_splits)]
        self.steps = [(step, f"{name}, split {step.split_index}" if n_splits > 1 else name) for step in configs]
        self.title = f"{name}, {n_splits} splits" if n_splits > 1 else name
        self.dataset, self.device, self.save = dataset, device, save
        self.config, self.name = self.steps[0]
        self.run_ids: dict[int, str] = {}  # by position in `results`; saved here, so that the owner need not stay
        self.why_unsaved: str | None = None
        self.results: list[Trained] = []
        self.error: str | None = None
        self._curves, self._stop = TrainingResult(""), threading.Event()
        self._thread = threading.Thread(target=self._work, name="training", daemon=True)

    def start(self) -> None:
        """Raise InputError at once if the plan cannot work, or if the server is training all that it may."""
        if self._thread.ident is not None:
            return
        checked(self.steps[-1][0], self.dataset)
        if not _places.acquire(blocking=False):
            raise InputError(f"This server is already training {MAX_JOBS} models.", "Start again when one has ended.")
        atexit.register(self._end)
        self._thread.start()

    def stop(self) -> None:
        """End after the step under way, keep the best epoch so far, and begin no further split."""
        self._stop.set()

    def wait(self, seconds: float | None = None) -> None:
        self._thread.join(seconds)

    @property
    def n_done(self) -> int:
        return len(self.results)

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    @property
    def was_stopped(self) -> bool:
        return self._stop.is_set()

    @property
    def stopping(self) -> bool:
        return self.running and self._stop.is_set()

    @property
    def curves(self) -> TrainingResult:
        """A snapshot, which training does not change. It is empty until the first epoch has ended."""
        return self._curves

    def _end(self) -> None:
        """A thread that is inside torch when Python exits aborts the process."""
        self.stop()
        self.wait(10)

    def _watch(self, curves: TrainingResult) -> None:
        self._curves = TrainingResult(**{name: copy.copy(value) for name, value in vars(curves).items()})

    def _work(self) -> None:
        try:
            for step in self.steps:
                self.config, self.name = step
                self._train()
                if self._stop.is_set():
                    break
        except InputError as error:
            self.error = str(error)
        except Exception as error:  # nobody else would ever hear of it
            logging.getLogger(__name__).exception("Training failed")
            self.error = f"Training failed with an unexpected {type(error).__name__}. The server's log has the details."
        finally:
            atexit.unregister(self._end)
            _places.release()

    def _train(self) -> None:
        from bridge.evaluation.trained import train_with_config  # torch takes seconds, which no page should wait

        self._curves = TrainingResult("")
        trained = train_with_config(self.dataset, self.config, device=self.device, watcher=self._watch, stop=self._stop)
        self._watch(trained.curves)
        trained = replace(trained, run=trained.run.with_origin(name=self.name))
        if self.save:
            self._save(trained)
        self.results.append(trained)

    def _save(self, trained: "Trained") -> None:
        try:
            self.run_ids[self.n_done] = save_run(trained.run, self.name, trained.checkpoint)
        except InputError as error:
            self.why_unsaved = str(error)
