"""The bridge-eval command. Each subcommand imports its heavy libraries only when it runs."""

import errno
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from bridge.cli.arguments import parse
from bridge.cli.command_line import public_command
from bridge.cli.mlflow import fetch_inputs
from bridge.cli.terminal import tell
from bridge.core import InputError
from bridge.core.errors import cure_of
from bridge.core.threads import let_idle_threads_sleep

_OF_A_PATH = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG)
_OF_PERMISSIONS = (errno.EACCES, errno.EPERM, errno.EROFS)


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 0, 1 where a gate fails or --expect is not met, or 2 for refused input. run returns its script's."""
    try:
        try:
            return _run(sys.argv[1:] if arguments is None else arguments)
        finally:
            sys.stdout.flush()  # a failure shows here, and not as Python ends
    except InputError as error:
        tell(f"bridge-eval: {error}")
        if error.last_lines:
            for line in ("Its last lines:", *(f"  {line}" for line in error.last_lines)):
                tell(line)
    except BrokenPipeError:  # the reader, such as head, has seen enough
        _drop_unwritten()
        return 141
    except KeyboardInterrupt:  # it must end Python by its signal, or a shell's loop would go on to the next command
        sys.excepthook = lambda *_: None
        raise
    except OSError as error:
        _drop_unwritten()
        tell(f"bridge-eval: {_failure(error)}")
    return 2


def _run(arguments: Sequence[str]) -> int:
    options = parse(arguments)
    options.command_line = public_command(arguments, rows=vars(options).get("rows", True))
    if options.command != "run":  # whose script gets the environment as it is
        let_idle_threads_sleep()
    fetch_inputs(options)
    return int(import_module(f"bridge.cli.{options.command}").run(options))


def _drop_unwritten() -> None:
    """Python would try to write it once more as it ends, and print that error."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _failure(error: OSError) -> str:
    what = f"{error.filename} cannot be used" if error.filename else "A file or the output cannot be read or written"
    cures = dict.fromkeys(_OF_A_PATH, "Check the path.") | dict.fromkeys(_OF_PERMISSIONS, "Check its permissions.")
    return f"{what}: {error.strerror or error}. {cure_of(error, cures.get(error.errno or 0, ''))}".strip()
