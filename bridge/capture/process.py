"""One run of a script, in a process of its own: start it, wait for it, and ask it for things."""

import os
import pickle
import queue
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from bridge.capture.messages import ALIVE, Ending, Job, Script
from bridge.core.errors import InputError, ScriptError
from bridge.io.processes import Child

TOTAL_TIMEOUTS = 10  # a script that keeps showing signs of life is given this many
GRACE_SECONDS = 10  # for an interrupted script to say where it was
LAST_LINES, LAST_BYTES = 8, 4000
# A shortened training must reach no experiment tracker, and open no window.
_ENVIRONMENT = {
    "WANDB_MODE": "disabled",
    "NEPTUNE_MODE": "debug",
    "MPLBACKEND": "Agg",
    "TORCH_COMPILE_DISABLE": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
}


class ScriptProcess:
    """It imports its libraries at once, and then waits for `run`."""

    def __init__(self, script: Script, *, is_rehearsal: bool = False, changes_seed: bool = False) -> None:
        self.script, self.has_hung = script, False
        scratch = Path(tempfile.mkdtemp(prefix="bridge-script-"))
        self._log, self._lock = scratch / "output.txt", threading.Lock()
        environment = os.environ | _ENVIRONMENT | {"TMPDIR": str(scratch)}
        with self._log.open("ab") as log:
            self._child = Child(
                "from bridge.capture.inside.main import capture; capture()",
                [],
                scratch,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment | ({"CUDA_VISIBLE_DEVICES": ""} if script.is_on_cpu else {}),
                start_new_session=True,
            )
        self._answers: queue.Queue[Any] = queue.Queue()
        threading.Thread(target=_forward, args=(self._child.process.stdout, self._answers), daemon=True).start()
        self._send(Job(script, scratch, is_rehearsal, changes_seed))

    def run(self, *, is_patient: bool) -> Ending:
        """A script that stalls is interrupted, so that it says where, and keeps what it had evaluated."""
        self._send(is_patient)
        ending = self._receive(self.script.timeout, TOTAL_TIMEOUTS * self.script.timeout)
        if ending is None and self._child.process.poll() is None:
            self.has_hung = True
            self._child.process.send_signal(signal.SIGINT)
            ending = self._receive(GRACE_SECONDS, GRACE_SECONDS)
        if ending is None:
            raise self.failure()
        return ending

    def ask(self, method: str, *arguments: Any) -> Any:
        with self._lock:
            self._send((method, *arguments))
            answer = self._receive(TOTAL_TIMEOUTS * self.script.timeout, TOTAL_TIMEOUTS * self.script.timeout)
            if answer is None:
                self.has_hung = self._child.process.poll() is None
                raise self.failure()
        if isinstance(answer, InputError):
            raise answer
        return answer

    def close(self) -> None:
        self._child.close()

    def failure(self, problem: str = "") -> ScriptError:
        """End the process, and say what went wrong."""
        name, lines = self.script.name, self._last_lines()
        self.close()
        if problem:
            hint = "Give the script that trains and evaluates the model, or save its outputs with bridge.export."
            error = ScriptError(f"{name} {problem}.", hint)
        elif self.has_hung:
            message = f"{name} seems to hang, and was stopped: the limit is {self.script.timeout:g} s without progress."
            error = ScriptError(message, "If it is only slow, allow more.", options=["--script-timeout SECONDS"])
        else:
            hint = "Run this command from the folder that you run the script from, and give it the same arguments."
            error = ScriptError(f"{name} failed before it had evaluated its model.", hint, options=["-- ARGUMENTS"])
        error.last_lines = lines
        return error

    def _last_lines(self) -> tuple[str, ...]:
        with suppress(OSError), self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - LAST_BYTES))
            # A progress bar draws itself again after each carriage return.
            lines = [line.rstrip("\r").rpartition("\r")[2] for line in log.read().decode(errors="replace").split("\n")]
            return tuple(line if len(line) <= 200 else f"{line[:200]}..." for line in lines if line.strip(" ^~"))[
                -LAST_LINES:
            ]
        return ()

    def _send(self, message: object) -> None:
        assert self._child.process.stdin
        with suppress(OSError):  # it has died, which `_receive` finds
            pickle.dump(message, self._child.process.stdin, pickle.HIGHEST_PROTOCOL)
            self._child.process.stdin.flush()

    def _receive(self, idle_seconds: float, total_seconds: float) -> Any:
        """Return None if the process ends, or takes too long. Printing and calling a model are signs of life."""
        started = last_sign = time.monotonic()
        n_bytes = 0
        while time.monotonic() < min(last_sign + idle_seconds, started + total_seconds):
            has_ended = self._child.process.poll() is not None
            try:
                answer = self._answers.get(timeout=0.2)
            except queue.Empty:
                if has_ended:
                    break
                if n_bytes != (n_bytes := self._log.stat().st_size):
                    last_sign = time.monotonic()
                continue
            if not (isinstance(answer, str) and answer == ALIVE):
                return answer
            last_sign = time.monotonic()
        return None


def _forward(stream: IO[bytes], answers: queue.Queue[Any]) -> None:
    """Only the script that was named on the command line writes to this pipe, and it could run any code anyway."""
    with stream, suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            answers.put(pickle.load(stream))
