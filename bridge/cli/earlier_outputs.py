"""Tell an earlier output, which may be replaced, from a file of the user's. One that they have edited is theirs."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bridge.checkpoints import recipe
from bridge.core import InputError
from bridge.io.home import bridge_home, write_atomically
from bridge.io.source import Source
from bridge.io.wrong_files import is_report
from bridge.views.tables.table_formats import is_table

_MAX_TEXT_BYTES = 2**20
# An .npy has no place for a maker's name, but its header may be padded to any length. NumPy's own is 118 bytes long,
# so this length tells our logits from a user's matrix.
_LOGITS_HEADER_BYTES = 438
_LOGITS_START = np.lib.format.magic(1, 0) + _LOGITS_HEADER_BYTES.to_bytes(2, "little")


def logits_file(logits: np.ndarray) -> bytes:
    """Write a plain .npy.

    >>> import io; np.load(io.BytesIO(logits_file(np.eye(2)))).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    header = repr({"descr": logits.dtype.str, "fortran_order": False, "shape": logits.shape})
    return _LOGITS_START + f"{header:<{_LOGITS_HEADER_BYTES - 1}}\n".encode() + logits.tobytes()


def _is_logits(source: Source) -> bool:
    return source.read(len(_LOGITS_START)) == _LOGITS_START


def _is_summary(source: Source) -> bool:
    """One to which something was added is the user's."""
    from bridge.views.comparison_summary import SUMMARY_END

    return source.size < _MAX_TEXT_BYTES and source.read().endswith(SUMMARY_END.encode())


def _is_recipe(source: Source) -> bool:
    try:
        return bool(json.loads(source.read(_MAX_TEXT_BYTES))["format"] == recipe.FORMAT)
    except (ValueError, TypeError, KeyError, RecursionError):
        return False


def _is_trained_model(source: Source) -> bool:
    from bridge.checkpoints.opening import open_checkpoint

    try:
        return open_checkpoint(source).trained is not None
    except InputError:
        return False


class Output(NamedTuple):
    kind: str
    is_of_kind: Callable[[Source], bool] | None = None  # recognises one that another BRIDGE_HOME wrote


OUTPUTS = {
    "--report": Output("a report", is_report),
    "--summary": Output("a summary", _is_summary),
    "--table": Output("a table"),
    "--out": Output("a trained model", _is_trained_model),
    "--save-logits": Output("a file of logits", _is_logits),
    "--save-recipe": Output("a recipe", _is_recipe),
    "--save-sets": Output("a list of prediction sets"),
    "--save-label-errors": Output("a list of doubtful labels"),
}


def is_replaceable(flag: str, path: Path) -> bool:
    """LaTeX and Markdown tables hold their own checksum. For the other files, `note_written` keeps one.

    A CSV whose cells were corrected looks as it did before, so only that note can vouch for it.
    """
    if not path.is_file():
        return False
    if not path.stat().st_size:
        return True
    source, note = Source.at(path), _note_of(flag, path)
    if flag == "--table" and source.suffix != ".csv":
        return is_table(source)
    with suppress(OSError):
        return note.read_text() == source.digest
    is_of_kind = OUTPUTS[flag].is_of_kind
    return is_of_kind is not None and is_of_kind(source)


def note_written(flag: str, path: Path, content: bytes) -> None:
    with suppress(OSError):  # an output does not need a BRIDGE_HOME that can be written to
        write_atomically(_note_of(flag, path), hashlib.sha256(content).hexdigest().encode())


def _note_of(flag: str, path: Path) -> Path:
    return bridge_home() / "written" / hashlib.sha256(os.fsencode(f"{flag} {path}")).hexdigest()
