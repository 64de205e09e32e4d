"""Refuse a checkpoint that was trained with other arguments than the script has now.

An option such as alpha leaves no mark on the keys. It shows in saved arguments, the file's name, or a saved score.
"""

import math
import re
from collections.abc import Iterator
from numbers import Real
from pathlib import Path, PurePath

from bridge.capture.captured import CapturedScript
from bridge.checkpoints.opening import Checkpoint
from bridge.core import MismatchError, Run
from bridge.core.questions import TOLERANCE
from bridge.metrics.by_split import metric_value

# Options that change how a model is trained or where it is kept, and not what it computes. Seeds are checked apart.
_HARMLESS = re.compile(
    r"(^|_)(lr|learning_rate|wd|weight_decay|momentum|optimi[sz]er|sched\w*|warm\w*|n?epochs?|runs|patience|early\w*|"
    r"dropout\d*|drop_?(rate|ratio|prob|p|edge|node|feat\w*|path)|label_smoothing|batch_size|bs|workers|gpus?|cuda|"
    r"device|(run|exp\w*)_name|(out|output|results?|model|log)_?(path|file)|log_?(steps?|every|interval|freq\w*|level)|"
    r"logg\w+|save\w*|resume|load|ckpt|checkpoint|verbose|wandb|eval\w*|debug|print\w*|seed)(_|$)|"
    r"(^|_)(drop|log)$|^(name|tag|comment|out|output)$"
)
_PLACE = re.compile(r"(^|_|data|out|log|model)(path|dir|root|folder|file)$")
_NUMBER = r"\d+(?:[.p]\d+)?(?:e-?\d+)?"
_ARGUMENTS = ["-- ARGUMENTS"]


def check_options(checkpoint: Checkpoint, script: CapturedScript, folder_name: str) -> None:
    """Saved arguments outrank a name. That of the folder in which the user works says nothing."""
    folder_name = "" if folder_name == Path.cwd().name else folder_name
    saved, options, hint = checkpoint.hyperparameters, _telling(script), f"Give {script.script.name} the same arguments"
    differing = [
        f"{name}={saved[name]}, and not {value}"
        for name, value in options.items()
        if name in saved
        and _is_other_value(saved[name], value)
        and _is_other_value(saved[name], script.final_options.get(name, value))
    ]
    if differing:
        message = f"{checkpoint.name} was trained with {'; '.join(differing[:4])}."
        raise MismatchError(message, f"{hint}.", options=_ARGUMENTS)

    path, written = f"{folder_name}/{checkpoint.name}", {file for items in script.trainings for file in items.files}
    for name, value in options.items():
        if name in saved or not isinstance(value, int | float) or isinstance(value, bool):
            continue
        # A script that counts its folds by --fold writes fold0.pt, fold1.pt and so on with one value of it.
        own_values = {float(value), *(number for file in written for number in _stated(name, file)[:1])}
        stated = _stated(name, path) or [*_in_place_of(value, PurePath(path).name, written)]
        if stated and own_values.isdisjoint(stated):
            message = f"By its name, {checkpoint.name} was trained with {name}={stated[0]:g}, and not {value}."
            raise MismatchError(message, f"{hint}, unless the name misleads: then change that.", options=_ARGUMENTS)


def check_saved_scores(run: Run, checkpoint: Checkpoint, script: CapturedScript) -> None:
    """With no arguments, the defaults are only assumed. A saved test score is often another epoch's, unlike val's."""
    if script.script.arguments or not _telling(script) or "val" not in run.splits or not run.task.has_classes:
        return
    saved = [score for score in checkpoint.scores if (score.split, score.metric) == ("val", "accuracy")]
    found = metric_value(run, "val", "accuracy")
    missed = [score for score in saved if abs(score.value - found) > TOLERANCE + score.tolerance]
    if missed == saved and (certain := [score for score in missed if not score.may_be_older]):
        raise MismatchError(
            f"{checkpoint.name} holds {certain[0].name} = {certain[0].value:.4f}, but with its default arguments "
            f"{script.script.name} gives {found:.4f}.",
            "Give the arguments that it was trained with. If those were the defaults, give any one of them.",
            options=_ARGUMENTS,
        )


def _telling(script: CapturedScript) -> dict[str, object]:
    """A folder differs between machines, while the name of a file tells which data was read."""
    return {
        name: value
        for name, value in script.options.items()
        if not _HARMLESS.search(name.lower()) and not (_PLACE.search(name.lower()) and not PurePath(str(value)).suffix)
    }


def _is_other_value(saved: object, value: object) -> bool:
    """A script may turn an option into something else before it saves it, such as a text into a function."""
    if isinstance(saved, str) and isinstance(value, str):
        return PurePath(saved.lower()).name != PurePath(value.lower()).name
    if isinstance(saved, Real) and isinstance(value, Real):
        return not math.isclose(saved, value, rel_tol=1e-6)
    return value is None or (not isinstance(saved, str) and not isinstance(value, str) and saved != value)


def _stated(option: str, path: str) -> list[float]:
    """Read the last number that follows an option's name. Names often lack a decimal point, so it may read two ways.

    >>> [_stated("alpha", name) for name in ("alpha=0.2/m.pt", "alpha0p2.pt", "alpha_0_2.pt", "alpha02.pt")]
    [[0.2], [0.2], [0.0, 0.2], [2.0, 0.2]]
    >>> [_stated("k", name) for name in ("appnp_K10.pt", "week3.pt", "top_k.pt", "k2gnn.pt")]
    [[10.0], [], [], []]
    """
    words = "[_-]?".join(map(re.escape, option.split("_")))
    found = re.findall(rf"(?i)(?<![a-z]){words}[ _=-]?((?>{_NUMBER}))(?![a-z])(?:[_-](\d+))?", path)
    if not found:
        return []
    number, decimals = found[-1]
    readings = [number.lower().replace("p", ".")]
    if number.isdigit() and decimals:
        readings.append(f"{number}.{decimals}")
    elif re.fullmatch(r"0\d+", number):
        readings.append(f"0.{number[1:]}")
    return [*map(float, readings)]


def _in_place_of(value: float, file_name: str, written: set[str]) -> Iterator[float]:
    """A script that writes appnp_0.1.pt with --alpha 0.1 wrote appnp_0.2.pt with 0.2. A whole number may be an epoch.

    >>> [*_in_place_of(0.1, "appnp_0.2.pt", {"/out/appnp_0.1.pt", "/out/log.txt"})]
    [0.2]
    """
    for own_name in (PurePath(file).name for file in written if isinstance(value, float)):
        before, *after = re.split(rf"(?<![\d.]){re.escape(str(value))}(?!\d)", own_name)
        if len(after) == 1 and (
            found := re.fullmatch(rf"{re.escape(before)}(\d+\.\d+){re.escape(after[0])}", file_name)
        ):
            yield float(found[1])
