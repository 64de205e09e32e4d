"""Open a file that may be a checkpoint or predictions, on the split that it carries or names."""

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from bridge.checkpoints.recipe import Choices
from bridge.core import Dataset, InputError, Predictions, counted
from bridge.core.errors import without_reading_options
from bridge.datasets.splits import AUTOMATIC_SPLIT, SplitChoice
from bridge.evaluation.scoring import has_one_split, score_file
from bridge.evaluation.split_doubts import split_question
from bridge.io.predictions.layout import Layout
from bridge.io.run_names import CHECKPOINT_SUFFIXES, epoch_in_name, model_in_name, natural_key, split_in_name
from bridge.io.source import Source

Factory = Callable[..., Any] | None


def open_run(
    source: Source,
    dataset: Dataset | None,
    split: SplitChoice,
    factory: Factory = None,
    layout: Layout | None = None,
    *,
    choices: Choices | None = None,
    first_split: int = 0,
) -> Predictions:
    """The split is the one given, else the file's own, else the one in its name, counted from `first_split`.

    `choices` apply only to a checkpoint that `takes_recipe`.
    """
    if not holds_weights(source):
        score = partial(score_file, source, dataset, layout=layout) if layout else partial(_as_it_is, source, dataset)
        run = scored_on_named_split(score, source, dataset, split, layout, first_split)
        return run.with_origin(epoch=epoch_in_name(source.name))
    if dataset is None:
        raise InputError(f"{source.name} is a checkpoint, so it needs a dataset.", "Choose one.", options=["--dataset"])
    from bridge.evaluation.inference import evaluate_checkpoint

    chosen = split_for(source, dataset, split, first_split)
    choices = choices if choices and takes_recipe(source) else None
    run = evaluate_checkpoint(source, dataset, chosen.unless_automatic(dataset), choices=choices, factory=factory)
    return _with_name_checked(run, source, dataset, split, chosen, first_split)


def scored_on_named_split(
    score: Callable[..., Predictions],
    source: Source,
    dataset: Dataset | None,
    split: SplitChoice,
    layout: Layout | None,
    first_split: int = 0,
) -> Predictions:
    """Call `score(split=...)` for a predictions file. Its name chooses a split, unless it holds just one."""
    chosen, number = split_for(source, dataset, split, first_split), split_in_name(source.name)
    if dataset is not None and chosen != split and has_one_split(source, dataset, layout):
        chosen = split
    run = score(split=chosen)
    holds_several = dataset is None and run.origin.split_index is not None
    if number and holds_several and split.is_automatic:
        run = score(split=SplitChoice(number - first_split))
    return _with_name_checked(run, source, dataset, split, chosen, first_split)


def _with_name_checked(
    run: Predictions, source: Source, dataset: Dataset | None, split: SplitChoice, chosen: SplitChoice, first_split: int
) -> Predictions:
    if first_split and chosen != split:
        note = f"the names count the splits from {first_split}, so this is split {chosen.index}"
        return run.with_origin(notes=(*run.origin.notes, note))
    return with_named_split_checked(run, source, dataset, split)


def split_for(source: Source, dataset: Dataset | None, split: SplitChoice, first_split: int = 0) -> SplitChoice:
    """Counted on another split, gcn_split3.pt would be tested on nodes that it was trained on."""
    number = split_in_name(source.name)
    if number is None or not split.is_automatic or dataset is None or len(dataset.splits) < 2:
        return split
    return split if checkpoint_has_split(source, dataset) else SplitChoice(number - first_split)


def with_named_split_checked(
    run: Predictions, source: Source, dataset: Dataset | None, split: SplitChoice
) -> Predictions:
    """A file that names a split which its dataset lacks was trained on splits of its script's own."""
    number = split_in_name(source.name)
    if not number or not split.is_automatic or dataset is None or len(dataset.splits) > 1 or run.is_split_in_doubt:
        return run
    if run.origin.split != split.on(dataset).description or checkpoint_has_split(source, dataset):
        return run
    sign = (
        f"The name {source.name} says split {number}, but {dataset.name} has {counted(len(dataset.splits), 'split')}. "
        "Look for where the script makes its masks."
    )
    return run.with_origin(trust="unsettled", questions=(split_question(dataset, sign), *run.origin.questions))


def first_split_number(names: Iterable[str], dataset: Dataset | None) -> int:
    """Files named up to split10, with no split0, count the ten splits of their dataset from 1."""
    numbers = {split_in_name(name) for name in names} - {None}
    return int(dataset is not None and len(numbers) > 1 and len(dataset.splits) in numbers and 0 not in numbers)


def open_split_run(
    source: Source, dataset: Dataset, factory: Factory = None, *, choices: Choices | None = None, first_split: int = 0
) -> Predictions:
    """Open a file on the split that it was trained on, which it must carry or name."""
    run = open_run(source, dataset, AUTOMATIC_SPLIT, factory, choices=choices, first_split=first_split)
    if split_in_name(source.name) is not None or checkpoint_has_split(source, dataset):
        return run
    # Predictions that carry one split keep it, whichever is asked for.
    if run.origin.model is None and (
        len(dataset.splits) < 2 or all(_split_taken(source, dataset, index) == run.origin.split for index in (0, 1))
    ):
        return run
    raise InputError(
        f"{source.name} does not say which split it was trained on.",
        "Put the number in its name, counting from 0, as in gcn_split3.pt, or save the masks in the file.",
    )


def _split_taken(source: Source, dataset: Dataset, index: int) -> str:
    return _as_it_is(source, dataset, SplitChoice(index)).origin.split


def _as_it_is(source: Source, dataset: Dataset | None, split: SplitChoice) -> Predictions:
    """The refusal of one of several files must say which."""
    hint = "To choose, score it alone (bridge-eval score, or the Score page), and save the run."
    try:
        with without_reading_options(source.name, hint):
            return score_file(source, dataset, split=split)
    except InputError as error:
        message = error.diagnostic.message
        raise error.reworded(message if source.name in str(error) else f"{source.name}: {message}") from error


def holds_weights(source: Source) -> bool:
    if source.suffix not in CHECKPOINT_SUFFIXES:
        return False
    from bridge.checkpoints.detection import has_weights
    from bridge.io.torch_files import load_entries

    return has_weights(load_entries(source))


def takes_recipe(source: Source) -> bool:
    """Predictions have no recipe, and a checkpoint that was trained here holds its own."""
    if not holds_weights(source):
        return False
    from bridge.checkpoints.opening import open_checkpoint

    checkpoint = open_checkpoint(source)
    return not (checkpoint.own or checkpoint.trained)


def check_recipe_is_taken(sources: Iterable[Source], choices: Choices) -> None:
    if not choices:
        return
    for source in sources:
        with contextlib.suppress(InputError):  # a bad file is reported when its turn comes
            if takes_recipe(source):
                return
    raise InputError(
        "--recipe and --set apply to checkpoints that are rebuilt from their weights, and none is given. Predictions, "
        "saved runs and models that were trained here take neither.",
        "Leave them out.",
    )


def checkpoint_has_split(source: Source, dataset: Dataset) -> bool:
    if not holds_weights(source):
        return False
    from bridge.checkpoints.opening import open_checkpoint
    from bridge.evaluation.saved_split import saved_parts

    checkpoint = open_checkpoint(source)
    if checkpoint.own or checkpoint.trained:
        return True
    return not dataset.is_graph_set and saved_parts(checkpoint, dataset) is not None


def absolute(path: str) -> Path:
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100  resolve() would lose the names of links


def short_names(files: Iterable[Path]) -> dict[Path, str]:
    """Name each file by its path below the folder that holds them all, since a folder may name the model or split.

    If that folder, or one above it, is the only place that names their split, the names begin there.
    """
    if not (files := list(files)):
        return {}
    top = Path(os.path.commonpath([file.parent for file in files]))
    if any(split_in_name(file.relative_to(top).as_posix()) is None for file in files):
        top = next((folder.parent for folder in (top, *top.parents) if _names_a_split(folder)), top)
    return {file: file.relative_to(top).as_posix() for file in files}


def _names_a_split(folder: Path) -> bool:
    """A folder that the user is working in, and did not type, counts only if it is called nothing but a split."""
    is_typed = not Path.cwd().is_relative_to(folder)
    return split_in_name(folder.name) is not None and (is_typed or not model_in_name(folder.name))


def in_natural_order(sources: Sequence[Source]) -> list[Source]:
    return sorted(sources, key=lambda source: (natural_key(source.name), source.name, source.digest))
