"""bridge-eval train"""

import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from bridge.cli.inputs import required_dataset
from bridge.cli.outputs import check_destinations, checked_floors, deliver, write
from bridge.cli.terminal import printable, show_progress
from bridge.datasets.graph_set import Dataset
from bridge.errors import InputError
from bridge.files.home import file_stem
from bridge.training.curves import TrainingResult
from bridge.training.options import OPTIONS, Plan, flag_of
from bridge.training.plan import applicable, checked, default_name, default_plan, in_play, with_changes


def run(options: Namespace) -> int:
    floors = checked_floors(options)
    check_destinations([options.report, options.out], [options.dataset, options.edges])
    if options.save is not None and not options.save.strip():
        raise InputError("The name is empty. Give the run a name.")
    dataset = required_dataset(options)
    plan = _plan(options, dataset)
    options.save = options.save or default_name(plan, dataset)

    def watch(curves: TrainingResult) -> None:
        epoch = len(curves.val_metric)
        show_progress(f"Epoch {epoch}, val {curves.metric_type} {curves.val_metric[-1]:.4f}", epoch / plan.epochs)

    from bridge.evaluation.trained import train_plan

    with _stopped_by_interrupt() as stop:
        trained = train_plan(dataset, plan, device=options.device, watcher=watch, stop=stop)
    path = options.out or _unused_path(options.save)
    write(path, trained.checkpoint)
    curves = trained.curves
    _tell(f"Kept epoch {curves.best_epoch} (of 0 to {len(curves.val_loss) - 1}).{curves.advice} Wrote {path}.")
    try:
        return deliver(trained.run.with_origin(name=options.save), options, floors)
    except InputError as error:  # a threshold or a limit that does not suit the task
        raise InputError(f"{error} Correct that, and give {path} to bridge-eval evaluate.") from error


def _plan(options: Namespace, dataset: Dataset) -> Plan:
    given = {name: value for name, value in vars(options).items() if name in OPTIONS}
    plan = with_changes(default_plan(dataset, given.get("task")), dataset, given)
    usable = checked(plan, dataset)
    for name in sorted(given.keys() - set(applicable(plan, dataset))):
        # The command that the page shows spells out defaults, whatever the dataset.
        if name not in in_play(plan) or getattr(plan, name) != getattr(Plan, name):
            flag = flag_of(f"no_{name}" if given[name] is False else name)
            _tell(f"{flag} does not apply to this task, model and dataset, and was left out.")
    return usable


@contextmanager
def _stopped_by_interrupt() -> Iterator[threading.Event]:
    """Let a first Ctrl+C end training with its best epoch so far, and a second end the program."""
    stop, usual = threading.Event(), signal.getsignal(signal.SIGINT)

    def interrupt(*_: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, usual)


def _unused_path(name: str) -> str:
    stem = file_stem(name)
    return next(path for i in count(1) if not Path(path := f"{stem}-{i}.pt" if i > 1 else f"{stem}.pt").exists())


def _tell(line: str) -> None:
    print(printable(line), file=sys.stderr)
