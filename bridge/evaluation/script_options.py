"""Refuse a checkpoint that was trained with other arguments than the script has now.

An option such as alpha leaves no mark on the keys. It shows in saved arguments, the file's name, or a saved score.
"""

import math
import re
from numbers import Real
from pathlib import Path, PurePath

from bridge.capture.captured import CapturedScript
from bridge.checkpoints.opening import Checkpoint
from bridge.core import MismatchError, Run
from bridge.core.questions import TOLERANCE
from bridge.evaluation.script_names import in_place_of, other_number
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
    named = [([name], f"{n:g}") for name in options if (n := other_number(name, options, path, written)) is not None]
    for names, text in (*named, *in_place_of(script.options, path, written)):
        # A value that a harmless option has too may be that one's.
        if options.keys() >= {*names} and (unsaved := [name for name in names if name not in saved]):
            said = f"{' or '.join(unsaved)}={text}, and not {options[unsaved[0]]}"
            message = f"By its name, {checkpoint.name} was trained with {said}."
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
