"""Where a command writes. It replaces only an earlier output of the same kind, and never what it reads."""

import os
import tempfile
from argparse import Namespace
from pathlib import Path

from bridge.cli.earlier_outputs import OUTPUTS, is_replaceable, note_written
from bridge.cli.inputs import graph_paths
from bridge.core import InputError, UnavailableError
from bridge.core.errors import cure_of
from bridge.io.home import bridge_home, write_atomically

_INPUTS = ("file", "checkpoint", "dataset", "splits", "recipe", "script")
_NEW_FILE = "Choose a new file."
File = tuple[str, str, bytes]  # the flag that names it, its path and its content


def input_paths(options: Namespace) -> list[str]:
    """List the files and folders that a command reads."""
    given = vars(options)
    names = [*given.get("runs", ()), *map(given.get, _INPUTS), *graph_paths(options)]
    if options.command == "evaluate" and options.model:  # for train, --model names an architecture
        names.append(options.model.rpartition(":")[0])
    return [name for name in names if name and isinstance(name, str) and _resolved(name).exists()]


def check_destinations(options: Namespace) -> None:
    """Refuse, before the work starts, any output that cannot be written or that would destroy something."""
    given = vars(options)
    inputs = [_resolved(name) for name in input_paths(options)]
    taken: dict[str, Path] = {}
    for flag in OUTPUTS:
        if not isinstance(name := given.get(flag.removeprefix("--").replace("-", "_")), str):
            continue
        path = _resolved(name)
        if path.is_file() and any(map(path.samefile, inputs)):
            raise InputError(f"{flag} would write over {name}, which is an input of this command.", _NEW_FILE)
        for other_flag, other in taken.items():
            if path.is_relative_to(other) or other.is_relative_to(path):
                raise InputError(f"{flag} would write over another output, that of {other_flag}.", _NEW_FILE)
        check_destination(flag, name)
        taken[flag] = path
    if given.get("save") is not None:
        check_saving(options.save)


def check_destination(flag: str, name: str) -> None:
    path, kind = _resolved(name), OUTPUTS[flag].kind
    if path.is_dir() or name.endswith(os.sep):
        raise InputError(f"{flag} names a folder, {path}.", "Name a file to write.")
    if os.path.lexists(path) and not is_replaceable(flag, path):
        message = f"{flag} would write over {name}, which was edited, or is not {kind} that bridge-eval wrote here."
        raise InputError(message, "Choose a new file, or delete that one first.")
    if path.exists() and not os.access(path, os.W_OK):
        raise UnavailableError(f"{flag} cannot write {name}, which is read-only.", _NEW_FILE)
    _check_folder(path.parent, f"{flag} cannot write {name}", "Choose a file in a folder that you may write to.")


def check_saving(run_name: str) -> None:
    if not run_name.strip():
        raise InputError("The name is empty.", "Give the run a name.", options=["--save"])
    hint = "Set BRIDGE_HOME to a folder that you may write to."
    _check_folder(bridge_home() / "runs", "The run cannot be saved", hint)


def write(flag: str, name: str, content: bytes) -> None:
    """The destination is checked again, since the work may have taken hours."""
    check_destination(flag, name)
    try:
        write_atomically(_resolved(name), content)
    except OSError as error:
        hint = cure_of(error, "Choose another place.")
        raise UnavailableError(f"{flag} could not write {name} ({error.strerror}).", hint) from error
    note_written(flag, _resolved(name), content)


def _resolved(name: str) -> Path:
    return Path(os.path.realpath(Path(name).expanduser()))  # Path.resolve would raise on a loop of links


def _check_folder(folder: Path, failure: str, hint: str) -> None:
    """Try to make a file there, or in the nearest folder above it that exists."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UnavailableError(f"{failure} ({nearest}: {error.strerror}).", cure_of(error, hint)) from error
