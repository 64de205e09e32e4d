"""Open a file that may be a checkpoint or predictions, alone or as one of a series."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from bridge.datasets.graph_set import Dataset
from bridge.datasets.splits import SplitChoice
from bridge.errors import InputError, without_reading_controls
from bridge.evaluation.scoring import score_file
from bridge.files.source import Source
from bridge.predictions.layout import Layout
from bridge.predictions.record import Predictions

CHECKPOINT_SUFFIXES = (".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".tar")

Factory = Callable[..., Any] | None


def open_run(
    source: Source, dataset: Dataset | None, split: SplitChoice, factory: Factory = None, layout: Layout | None = None
) -> Predictions:
    if not holds_weights(source):
        return score_file(source, dataset, layout=layout, split=split) if layout else _as_it_is(source, dataset, split)
    if dataset is None:
        raise InputError(
            f"{source.name} is a checkpoint, so it needs a dataset. Choose one (--dataset, or Dataset on the page)."
        )
    from bridge.evaluation.inference import evaluate_checkpoint

    return evaluate_checkpoint(source, dataset, split.unless_automatic(dataset), factory=factory)


def _as_it_is(source: Source, dataset: Dataset | None, split: SplitChoice) -> Predictions:
    """The refusal of one of several files must say which."""
    cure = "To choose, score it alone (bridge-eval score, or the Score page), and save the run."
    try:
        with without_reading_controls(source.name, cure):
            return score_file(source, dataset, split=split)
    except InputError as error:
        raise InputError(str(error) if source.name in str(error) else f"{source.name}: {error}") from error


def open_split_run(source: Source, dataset: Dataset, factory: Factory = None) -> Predictions:
    """Open a file on the split that it was trained on, which it must carry or name."""
    index = split_in_name(source.name)
    run = open_run(source, dataset, SplitChoice(index), factory)
    if index is not None or _carries_split(source, dataset, run):
        return run
    raise InputError(
        f"{source.name} does not say which split it was trained on. Put the number in its name, counting from 0, "
        "as in gcn_split3.pt, or save the masks in the file."
    )


def open_epoch_runs(
    sources: Sequence[Source], dataset: Dataset | None, split: SplitChoice, factory: Factory = None
) -> list[Predictions]:
    """Open the files of one training run. Early weights say little of their recipe, so all take the last one's."""
    if dataset is None or not sources or not all(map(holds_weights, sources)):
        return [open_run(source, dataset, split, factory) for source in sources]
    from bridge.checkpoints.opening import open_checkpoint
    from bridge.checkpoints.recipe import parsed
    from bridge.evaluation.inference import evaluate_checkpoint

    last, chosen = max(sources, key=lambda source: open_checkpoint(source).epoch or 0), split.unless_automatic(dataset)
    latest = evaluate_checkpoint(last, dataset, chosen, factory=factory)
    recipe = {name: parsed(name, value) for name, value in (latest.origin.model or {}).get("recipe", {}).items()}

    def earlier(source: Source) -> Predictions:
        run = evaluate_checkpoint(source, dataset, chosen, choices=recipe, factory=factory)
        # Being near chance, or no better on train, is no sign of another split so early.
        return run.with_origin(doubts=tuple(doubt for doubt in run.origin.doubts if doubt.kind != "split"))

    return [latest if source is last else earlier(source) for source in sources]


def absolute(path: str) -> Path:
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100  resolve() would lose the names of links


def short_names(files: Iterable[Path]) -> dict[Path, str]:
    """Name each file by its path below the folder that holds them all, since a folder may name the model or split."""
    files = list(files)
    common = os.path.commonpath([file.parent for file in files]) if files else ""
    return {file: file.relative_to(common).as_posix() for file in files}


def split_in_name(file_name: str) -> int | None:
    """A bare number could be a seed or a depth, so only one that is called a split counts.

    >>> split_in_name("gcn_l2_split-03.pt"), split_in_name("gcn_7.pt")
    (3, None)
    """
    found = re.findall(r"(?:split|fold)[\W_]?(\d{1,4})", file_name, re.I)
    return int(found[-1]) if found else None


def in_natural_order(sources: Sequence[Source]) -> list[Source]:
    return sorted(sources, key=lambda one: natural_key(one.name))


def natural_key(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _carries_split(source: Source, dataset: Dataset, run: Predictions) -> bool:
    """Predictions that carry a split keep it whichever is asked for. A checkpoint is asked what it stored."""
    if run.origin.model is None:
        return len(dataset.splits) < 2 or open_run(source, dataset, SplitChoice(1)).origin.split == run.origin.split
    from bridge.checkpoints.opening import open_checkpoint

    checkpoint = open_checkpoint(source)
    return bool(checkpoint.splits or checkpoint.trained)


def holds_weights(source: Source) -> bool:
    if source.suffix not in CHECKPOINT_SUFFIXES:
        return False
    from bridge.files.torch_files import load_entries

    return any(path and re.search(r"(^|\.)weight$", path[-1]) for path in load_entries(source))
