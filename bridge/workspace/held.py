"""The results of trainings that have ended, within a bound on the memory that all of them take together.

Past it, those unused for longest move to a file that has no name, and so ends with the server, as swap would.
"""

import logging
import pickle
import tempfile
import threading
import time
import weakref
from functools import cached_property
from typing import IO

from bridge.evaluation.results import Results
from bridge.io.home import bridge_home

MAX_BYTES = 2**30
_all: "weakref.WeakSet[HeldResults]" = weakref.WeakSet()
_all_lock = threading.Lock()


class HeldResults:
    """The runs of one training, which share a dataset."""

    def __init__(self, results: list[Results]) -> None:
        self._results: list[Results] | None = results
        self._file: IO[bytes] | None = None
        self._lock, self._used_at = threading.Lock(), time.monotonic()
        with _all_lock:
            _all.add(self)
        _make_room()

    @cached_property
    def n_bytes(self) -> int:
        arrays: list[pickle.PickleBuffer] = []  # these are not copied
        rest = pickle.dumps([results.run for results in self._results or ()], protocol=5, buffer_callback=arrays.append)
        return len(rest) + sum(memoryview(array).nbytes for array in arrays)

    @property
    def is_in_memory(self) -> bool:
        return self._results is not None

    def get(self) -> list[Results]:
        with self._lock:
            self._used_at = time.monotonic()
            if self._results is not None:
                return self._results
            assert self._file
            self._file.seek(0)
            results = self._results = [Results(run) for run in pickle.load(self._file)]  # only we could write it
        _make_room()
        return results

    def _move_out(self) -> None:
        with self._lock:
            if self._file is None and self._results is not None:
                bridge_home().mkdir(parents=True, exist_ok=True)
                file = tempfile.TemporaryFile(dir=bridge_home())  # noqa: SIM115
                weakref.finalize(self, file.close)
                try:
                    pickle.dump([results.run for results in self._results], file, protocol=5)
                    file.flush()
                except Exception:
                    file.close()
                    raise
                self._file = file
            self._results = None


def _make_room() -> None:
    """The one that was used last stays, whatever its size."""
    with _all_lock:
        latest_first = sorted((held for held in _all if held.is_in_memory), key=lambda held: -held._used_at)
    total = 0
    for held in latest_first:
        try:
            total += held.n_bytes
            if total > MAX_BYTES and held is not latest_first[0]:
                held._move_out()
        except Exception:  # such as a full disk, which must not cost anyone a model
            logging.getLogger(__name__).exception("A training stays in memory, past the bound")
