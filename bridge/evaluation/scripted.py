"""Run a checkpoint through the script that trained it, and say what that script leaves open."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.capture.captured import CapturedScript
from bridge.capture.messages import Items, Weights, is_seed
from bridge.checkpoints.opening import Checkpoint, open_checkpoint
from bridge.checkpoints.recipe import SETTINGS, Choices
from bridge.core import (
    UNLABELLED,
    AmbiguousError,
    Candidate,
    InputError,
    MismatchError,
    Option,
    Origin,
    Parts,
    Question,
    Run,
    Split,
    UnsupportedError,
)
from bridge.core.questions import OWN_SPLIT, SPLIT
from bridge.core.splits import main_split, pick_version
from bridge.core.validation import as_array
from bridge.datasets.splits import AUTOMATIC_SPLIT, SplitChoice, read_split, saved_parts
from bridge.evaluation.recipe_questions import with_recipe_questions
from bridge.evaluation.script_runs import dataset_of, run_of_items, scores_of
from bridge.evaluation.split_checks import with_split_checked
from bridge.io.predictions.fit import best_order
from bridge.io.run_names import seed_in_name
from bridge.io.source import Source

# Options that change how a model is trained or where it is kept, and not what it computes.
_HARMLESS = re.compile(
    r"(^|_)(lr|learning_rate|wd|weight_decay|l2|momentum|optimi[sz]er|sched\w*|warm\w*|epochs?|steps?|iters?|runs?|"
    r"patience|early\w*|drop\w*|batch\w*|workers|gpus?|cuda|device|path|dir|root|folder|file|name|log\w*|save\w*|"
    r"resume|load|ckpt|checkpoint|verbose|wandb|eval\w*|test|mode|debug|print\w*|seed)(_|$)"
)
_EXPORT = "Save the outputs from the script with bridge.export, or record its next training with bridge-eval run."


def evaluate_with_script(
    source: Source,
    script: CapturedScript,
    split: SplitChoice = AUTOMATIC_SPLIT,
    *,
    choices: Choices | None = None,
) -> Run:
    """Of a recipe's settings only weights_key applies. A split's index counts those that the script trains on."""
    checkpoint = open_checkpoint(source, (choices or {}).get("weights_key", ""))
    _check_options(checkpoint, script)
    weights, fitting = _fitted(checkpoint, script)
    by_split: dict[str, list[int]] = {}
    for training in fitting:
        by_split.setdefault(_main_key(script.trainings[training]), []).append(training)
    index = _index(source.name, split, script, list(by_split.values()))
    trainings = list(by_split.values())[index or 0]
    items, outputs = script.trainings[trainings[0]], _one_result(script, trainings, weights, source.name)
    given = _given_split(items, checkpoint, split)
    question = (
        None if given else _split_question(script, fitting, trainings[0], checkpoint, is_chosen=index is not None)
    )
    notes = [*checkpoint.notes, *([] if question else _check_repeats(script, trainings[0]))]
    used = given or _own_split(script, trainings, index if len(by_split) > 1 else None)
    origin = Origin(source.name, "verified", None, used.description, used.index, tuple(notes), epoch=checkpoint.epoch)
    run = run_of_items(items, outputs, origin, used.parts)
    if question:
        return run.with_origin(trust="unsettled", questions=(question,))
    run = _with_other_weights(
        _in_trained_order(run, items, script.rehearsed(trainings[0])), source, checkpoint, script, trainings[0]
    )
    return run if given else _with_seed_checked(run, script, checkpoint, used)


def _arrays(checkpoint: Checkpoint, *, with_copies: bool = False) -> Weights:
    return {
        key: as_array(t) for key, t in (checkpoint.stored | (checkpoint.inner_copies if with_copies else {})).items()
    }


def _fitted(checkpoint: Checkpoint, script: CapturedScript) -> tuple[Weights, list[int]]:
    """A model may hold its own average as a module."""
    errors = []
    for with_copies in (True, False) if checkpoint.inner_copies else (False,):
        try:
            return (weights := _arrays(checkpoint, with_copies=with_copies)), script.fitting(weights)
        except InputError as error:
            errors.append(error)
    raise errors[-1].reworded(re.sub(r"^It\b", lambda _: checkpoint.name, errors[-1].diagnostic.message))


def _check_options(checkpoint: Checkpoint, script: CapturedScript) -> None:
    """An option such as alpha leaves no mark on the keys, so only the saved arguments can show that it differs."""
    saved = checkpoint.hyperparameters
    differing = [
        f"{name}={saved[name]}, and not {value}"
        for name, value in script.options.items()
        if isinstance(saved.get(name), type(value)) and saved[name] != value and not _HARMLESS.search(name.lower())
    ]
    if differing:
        message = f"{checkpoint.name} was trained with {'; '.join(differing[:4])}."
        raise MismatchError(message, f"Give {script.script.name} the same arguments.", options=["-- ARGUMENTS"])


def _main_key(items: Items) -> str:
    return items.fingerprints[main_split(items.parts)]


def _index(file_name: str, split: SplitChoice, script: CapturedScript, splits: Sequence[list[int]]) -> int | None:
    """The split that the user chose, or else the only one on which the script saves a file of this name.

    A name with no number, such as best.pt, may be saved again whenever a later split does better.
    """
    if split.index is not None and not split.file:
        pick_version([{}] * len(splits), split.index, script.script.name)
        return split.index
    savers = [
        index
        for index, trainings in enumerate(splits)
        if any(path.endswith(f"/{file_name}") for training in trainings for path in script.trainings[training].files)
    ]
    return savers[0] if len(savers) == 1 and re.search(r"\d", file_name) and _all_save(script, splits) else None


def _all_save(script: CapturedScript, splits: Sequence[list[int]]) -> bool:
    return all(any(script.trainings[training].files for training in trainings) for trainings in splits)


def _one_result(script: CapturedScript, trainings: Sequence[int], weights: Weights, file_name: str) -> np.ndarray:
    """A script that tries several settings may build several models with the same keys."""
    distinct = {script.trainings[training].model_key: training for training in reversed(trainings)}
    first, *others = (script.outputs(training, weights) for training in sorted(distinct.values()))
    items = script.trainings[trainings[0]]
    rows = items.parts[main_split(items.parts)]
    if any(other.shape != first.shape or not np.allclose(other[rows], first[rows], 1e-3, 1e-4) for other in others):
        raise AmbiguousError(
            f"{script.script.name} evaluates {len(distinct)} models or inputs that {file_name} fits, with different "
            "results.",
            f"Give it arguments with which it trains only one. Or: {_EXPORT}",
            options=["-- ARGUMENTS"],
        )
    return first


def _given_split(items: Items, checkpoint: Checkpoint, split: SplitChoice) -> Split | None:
    if split.file:
        if not items.are_numbered:
            message = "The script does not score every node or graph, so no other split can be counted."
            raise UnsupportedError(message, _EXPORT)
        return read_split(split.file, items.ids, "the script's data", split.index or 0)
    dataset = dataset_of(items, items.parts) if items.are_numbered else None
    parts = saved_parts(checkpoint.splits, dataset) if dataset else None
    has_main = parts is not None and main_split(items.parts) in parts
    return Split(parts, f"the split in {checkpoint.name}", "own") if parts and has_main else None


def _own_split(script: CapturedScript, trainings: Sequence[int], index: int | None) -> Split:
    """Keep the parts that are the same whenever the script comes to this test set."""
    items, rehearsed = script.trainings[trainings[0]], script.rehearsed(trainings[0])
    versions = [*(script.trainings[training] for training in trainings), *filter(None, [rehearsed])]
    is_drawn = rehearsed is None or _main_key(rehearsed) != _main_key(items)
    parts: Parts = {
        name: rows
        for name, rows in items.parts.items()
        if is_drawn
        or all(version.fingerprints.get(name, key) == key for key in [items.fingerprints[name]] for version in versions)
    }
    which = "that" if index is None else f"split {index}"
    return Split(parts, f"{which} of {script.script.name}", "own", index)


def _split_question(
    script: CapturedScript, fitting: Sequence[int], training: int, checkpoint: Checkpoint, *, is_chosen: bool
) -> Question | None:
    items, rehearsed, name = script.trainings[training], script.rehearsed(training), script.script.name
    keys = list(dict.fromkeys(_main_key(script.trainings[i]) for i in fitting))
    own = [Option(OWN_SPLIT, "The split is in a file", "--splits FILE")] if items.are_numbered else []
    if rehearsed is None or _differs(script, training, rehearsed) or _redraws_negatives(script.trainings, fitting):
        command = shlex.join(["bridge-eval", "run", str(script.script.path), *script.script.arguments])
        look_for = (
            f"{name} draws other {'pairs' if items.level == 'edge' else 'rows'} to test on each time that it runs, so "
            "those of this checkpoint are unknown. Set a seed before it draws them, or record the next training."
        )
        options = (*own, Option("record", "Train again, and record it", command))
        return Question(SPLIT, "Which split was this checkpoint trained on?", look_for, options, is_open_ended=True)
    if script.depends_on_seed and (seeds := _other_seeds(checkpoint, script)):
        look_for = f"The split of {name} depends on its seed, and the checkpoint names another."
        options = (*(Option(flag.split()[-1], f"That of {flag}", f"-- {flag}") for flag in seeds), *own)
        return Question(SPLIT, "Which split was this checkpoint trained on?", look_for, options, is_open_ended=True)
    if len(keys) == 1 or is_chosen:
        return None
    look_for = f"{name} trains on {len(keys)} splits in turn. Look for the run or the fold in which it saved this file."
    options = (*(Option(str(i), f"Split {i}", f"--split-index {i}") for i in range(len(keys))), *own)
    return Question(SPLIT, "Which split was this checkpoint trained on?", look_for, options)


def _differs(script: CapturedScript, training: int, rehearsed: Items) -> bool:
    """Rows that the script does not number are known only by their outputs."""
    items = script.trainings[training]
    if _main_key(items) != _main_key(rehearsed):
        return True
    if (items.level == "node" and items.edges is not None) or (items.are_numbered and items.level != "graph"):
        return not _is_renaming(*(run.labels[run.parts[main_split(run.parts)]] for run in (items, rehearsed)))
    return items.level != "edge" and script.agreement(training) == "different"


def _is_renaming(labels: np.ndarray, other: np.ndarray) -> bool:
    if labels.ndim > 1 or labels.shape != other.shape:
        return bool(np.array_equal(labels, other, equal_nan=True))
    return len(np.unique(labels)) == len(np.unique(other)) == np.unique(np.stack([labels, other]), axis=1).shape[1]


def _redraws_negatives(trainings: Sequence[Items], fitting: Sequence[int]) -> bool:
    tests = {_main_key(trainings[i]): trainings[i] for i in fitting if trainings[i].level == "edge"}
    rows = [(items, items.parts[main_split(items.parts)]) for items in tests.values() if items.labels.ndim == 1]
    true_pairs = [np.unique(items.ids[own[items.labels[own] == 1]], axis=0).tobytes() for items, own in rows]
    return len(set(true_pairs)) < len(true_pairs)


def _other_seeds(checkpoint: Checkpoint, script: CapturedScript) -> list[str]:
    """The arguments that would give the script the seeds that the checkpoint holds or is named for."""
    seeds = {name: value for name, value in script.options.items() if is_seed(name, value)}
    named: Mapping[str, Any] = dict.fromkeys(seeds, seed_in_name(checkpoint.name)) if len(seeds) == 1 else {}
    saved = {name: checkpoint.hyperparameters.get(name, named.get(name)) for name in seeds}
    return [f"--{name} {value}" for name, value in saved.items() if value not in (None, seeds[name])]


def _check_repeats(script: CapturedScript, training: int) -> list[str]:
    """Refuse a model whose outputs hang on something besides the checkpoint. Return the notes on any other."""
    items, rehearsed = script.trainings[training], script.rehearsed(training)
    if rehearsed is None or (items.level == "graph" and _main_key(items) != _main_key(rehearsed)):
        return []  # the user's split stands in for one that is drawn, and the two runs scored other graphs
    if items.is_sampled:
        return [] if script.agreement(training) == "same" else ["the script samples neighbours, and this is one draw"]
    if script.agreement(training) == "different":
        raise UnsupportedError(
            f"With the same weights, two runs of {script.script.name} give different outputs. Its model depends on "
            "something that no checkpoint holds, such as features that are drawn without a seed, or state that builds "
            "up in training.",
            _EXPORT,
        )
    is_random = script.agreement(training) == "random"
    return ["the model is random even in eval mode, and this is one draw"] if is_random else []


def _has_learnt(right: np.ndarray, labels: np.ndarray) -> bool:
    """At least halfway from always guessing the largest class to being always right."""
    return bool(len(labels) and right.mean() >= (1 + np.bincount(labels).max() / len(labels)) / 2)


def _in_trained_order(run: Run, items: Items, rehearsed: Items | None) -> Run:
    """Classes that are numbered through a set come in another order in each process. Train shows the checkpoint's."""
    if not run.task.has_classes or items.level == "edge" or os.environ.get("PYTHONHASHSEED", "random") != "random":
        return run
    rows = run.splits.get("train", run.splits.get("val", np.zeros(0, np.int64)))
    rows = rows if run.main_split == "test" else run.splits.get("train", rows[:0])
    is_known_to_vary = rehearsed and items.are_numbered and not np.array_equal(items.labels, rehearsed.labels)
    order = best_order(run.scores.take(rows), run.labels[rows]) if len(rows) else np.arange(run.n_classes)
    labels = np.r_[order, UNLABELLED][run.labels]
    if _has_learnt(run.scores.predicted[rows] == labels[rows], labels[rows]):
        if not is_known_to_vary and np.array_equal(labels[rows], run.labels[rows]):
            return run
        note = "the script numbers its classes differently in each run, so their order was inferred from train"
        run = replace(run, labels=labels, dataset=run.dataset and run.dataset.with_classes(labels))
        return run.with_origin(trust="reconstructed", notes=(*run.origin.notes, note))
    if is_known_to_vary:
        raise AmbiguousError(
            f"The script numbers its classes differently in each run, and {run.origin.name} has not learnt enough to "
            "show their order.",
            "Sort the classes in the script before they are numbered, and train again.",
        )
    return run


def _with_other_weights(run: Run, source: Source, checkpoint: Checkpoint, script: CapturedScript, training: int) -> Run:
    """A file with plain and averaged weights is a question, if they give different results."""
    if not checkpoint.other_entries or (
        checkpoint.inner_copies and _fitted(checkpoint, script)[0].keys() != checkpoint.stored.keys()
    ):
        return run
    scores, items = {checkpoint.entry: run.scores}, script.trainings[training]
    for entry in checkpoint.other_entries:
        scores[entry] = scores_of(items, script.outputs(training, _arrays(open_checkpoint(source, entry))))
    candidates = tuple(
        Candidate({"weights_key": entry}, SETTINGS["weights_key"].answer(entry), own, run.origin.model or {})
        for entry, own in scores.items()
    )
    return with_recipe_questions(replace(run, candidates=candidates).with_origin(trust="reconstructed"))


def _with_seed_checked(run: Run, script: CapturedScript, checkpoint: Checkpoint, split: Split) -> Run:
    """Where nothing says which seed the split was drawn with, a model that has learnt must look trained on it."""
    is_said = any("seed" in text for text in (*script.script.arguments, *checkpoint.hyperparameters))
    rows = run.splits[run.main_split]
    if is_said or not script.depends_on_seed or run.dataset is None or not run.task.has_classes:
        return run
    if not _has_learnt(run.scores.predicted[rows] == run.labels[rows], run.labels[rows]):
        return run
    checked = with_split_checked(run, run.dataset, replace(split, index=None), is_given=False)
    asked = next((question for question in checked.origin.questions if question.setting == SPLIT), None)
    if asked is None:
        return run
    name, value = next((name, value) for name, value in script.options.items() if is_seed(name, value))
    options = (
        Option(str(value), f"That of --{name} {value}", f"-- --{name} {value}"),
        Option("seed", "That of another seed", f"-- --{name} N"),
        asked.options[-1],
    )
    look_for = f"The split depends on --{name}, and the model does not look trained on that of its default."
    return run.with_origin(
        trust="unsettled", questions=(replace(asked, look_for=look_for, options=options), *run.origin.questions)
    )
