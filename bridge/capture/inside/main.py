"""Run a script as Python would, to capture its model or to record its training."""

import argparse
import os
import pickle
import signal
import sys
import time
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Any

from bridge.capture.inside.imports import ImportHooks, is_users_file, replace_method
from bridge.capture.inside.loops import Shortener
from bridge.capture.inside.overlay import Overlay
from bridge.capture.inside.trackers import keep_mlflow_local
from bridge.capture.messages import ALIVE, Ending, Job, Script, is_seed
from bridge.core import InputError

if TYPE_CHECKING:
    from bridge.capture.inside.capturing import Capture
    from bridge.capture.inside.recording import Recorder

_NO_MODEL = "never calls a torch model"


class Channel:
    """Takes over standard input and output. What the script prints goes to standard error."""

    def __init__(self) -> None:
        self._requests, self._answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._process, self._last_sign = os.getpid(), 0.0

    def receive(self) -> Any:
        return pickle.load(self._requests)

    def send(self, message: object) -> None:
        self._answers.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
        self._answers.flush()

    def show_life(self) -> None:
        if time.monotonic() > self._last_sign + 0.2 and os.getpid() == self._process:
            self._last_sign = time.monotonic()
            self.send(ALIVE)


def capture() -> None:
    channel = Channel()
    job: Job = channel.receive()
    captures: list[Capture] = []

    @cache
    def wait_for_turn() -> None:
        if channel.receive():
            shortener.be_patient()

    def start(_: ModuleType) -> None:
        from bridge.capture.inside.capturing import Capture

        captures.append(Capture(hooks, channel.show_life, is_rehearsal=job.is_rehearsal))
        shortener.progress, overlay.on_write = captures[0], captures[0].note_file

    shortener = Shortener(3 if job.is_rehearsal else 2, wait_for_turn)
    hooks, (options, namespaces) = ImportHooks(shortener.compile), _watch_options(changes_seed=job.changes_seed)
    overlay = Overlay(str(job.scratch))
    overlay.install(hooks)
    keep_mlflow_local(hooks, job.scratch)
    hooks.after("torch", start)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    has_failed = _run(job.script, lambda path: shortener.compile(path, is_main=True)) != 0
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    wait_for_turn()  # if it failed before
    final = {name: value for namespace in namespaces for name, value in _plain_values(namespace).items()}
    ending = Ending(has_failed, shortener.n_cuts > 0, options, final, shortener.sources.hexdigest(), _NO_MODEL)
    channel.send(captures[0].finish(ending) if captures else ending)
    while True:
        method, *arguments = channel.receive()
        try:
            channel.send(getattr(captures[0], method)(*arguments))
        except InputError as error:
            channel.send(error)
        except Exception as error:
            hint = "Save its outputs with bridge.export, and score those."
            channel.send(InputError(f"The model failed when it was run again: {type(error).__name__}: {error}.", hint))


def record() -> None:
    """The arguments are the file to write the recordings to, the script, and its own."""
    destination, path, *arguments = sys.argv[1:]
    recorders: list[Recorder] = []

    def start(_: ModuleType) -> None:
        from bridge.capture.inside.recording import Recorder

        recorders.append(Recorder(hooks))

    hooks, process = ImportHooks(), os.getpid()
    hooks.after("torch", start)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that what it has done is kept
    status = _run(Script(Path(path), tuple(arguments)), lambda name: compile(Path(name).read_bytes(), name, "exec"))
    if os.getpid() == process:
        try:
            Path(destination).write_bytes(
                pickle.dumps(recorders[0].finish(has_failed=status != 0) if recorders else [])
            )
        except Exception as error:  # the script's own status must stand
            print(f"bridge-eval: {error}", file=sys.stderr)
    sys.exit(status)


def _run(script: Script, compiled: Callable[[str], CodeType]) -> int:
    """Return its exit status. Its variables outlive it, since its model may use them."""
    path = str(script.path.absolute())
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__, sys.argv = path, [str(script.path), *script.arguments]
    sys.path.insert(0, str(script.path.resolve().parent))
    try:
        exec(compiled(path), vars(module))
    except SystemExit as stop:
        if not isinstance(stop.code, int | None):
            print(stop.code, file=sys.stderr)
        return stop.code or 0 if isinstance(stop.code, int | None) else 1
    except BaseException as error:
        shown = traceback.TracebackException.from_exception(error)
        own = [
            frame for frame in shown.stack if "/bridge/capture/" not in frame.filename or is_users_file(frame.filename)
        ]
        shown.stack = traceback.StackSummary.from_list(own)
        print("".join(shown.format()), end="", file=sys.stderr)
        return 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _watch_options(*, changes_seed: bool) -> tuple[dict[str, Any], list[object]]:
    """Return what will hold the values that the script parses from its command line, and its own objects for them."""
    options, namespaces = dict[str, Any](), list[object]()

    def parse_known_args(parse: Any, *args: Any, **kwargs: Any) -> Any:
        parsed, rest = parse(*args, **kwargs)
        namespaces.append(parsed)
        for name, value in _plain_values(parsed).items():
            options[name] = value
            if changes_seed and is_seed(name, value):
                setattr(parsed, name, value + 1)
        return parsed, rest

    replace_method(argparse.ArgumentParser, "parse_known_args", parse_known_args)
    return options, namespaces


def _plain_values(namespace: object) -> dict[str, Any]:
    kinds = bool, int, float, str, type(None)
    return {name: value for name, value in vars(namespace).items() if type(value) in kinds}
