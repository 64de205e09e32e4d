"""Run a checkpoint through the script that trained it."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bridge.capture.captured import CapturedScript
from bridge.capture.messages import Weights
from bridge.checkpoints.opening import Checkpoint, open_checkpoint
from bridge.checkpoints.recipe import SETTINGS, Choices
from bridge.core import UNLABELLED, AmbiguousError, Candidate, InputError, Origin, Run, UnsupportedError
from bridge.core.splits import main_split
from bridge.core.validation import as_array
from bridge.datasets.splits import AUTOMATIC_SPLIT, SplitChoice
from bridge.evaluation.fields import described_checkpoint
from bridge.evaluation.recipe_questions import with_recipe_questions
from bridge.evaluation.script_options import check_options, check_saved_scores
from bridge.evaluation.script_predictor import predictor_for
from bridge.evaluation.script_runs import SAVE_OUTPUTS, has_learnt, run_of_items, scores_of
from bridge.evaluation.script_splits import ScriptSplit
from bridge.io.predictions.fit import best_order
from bridge.io.source import Source


def evaluate_with_script(
    source: Source, script: CapturedScript, split: SplitChoice = AUTOMATIC_SPLIT, *, choices: Choices | None = None
) -> Run:
    """Of a recipe's settings only weights_key applies. A split's index counts those that the script trains on."""
    checkpoint = open_checkpoint(source, (choices or {}).get("weights_key", ""))
    check_options(checkpoint, script, source.folder_name)
    weights, fitting = _fitted(checkpoint, script)
    chosen = ScriptSplit(script, fitting, checkpoint, split)
    outputs, used = _one_result(script, chosen.trainings, weights, source.name), chosen.split
    of_chance = [] if chosen.question else _check_repeats(script, chosen)
    notes = (*checkpoint.notes, *of_chance)
    origin = Origin(source.name, "verified", None, used.description, used.index, notes, epoch=checkpoint.epoch)
    run = described_checkpoint(run_of_items(chosen.items, outputs, origin, used.parts), source, checkpoint, script)
    if chosen.question:
        return run.with_origin(trust="unsettled", questions=(chosen.question,))
    run = _in_trained_order(run, chosen)
    if not (of_chance or checkpoint.other_entries or split.file):  # which could each explain another score
        check_saved_scores(run, checkpoint, script)
    run = replace(run, predictor=predictor_for(run, script, chosen.trainings[0], weights))
    if checkpoint.other_entries and weights.keys() == checkpoint.stored.keys():
        run = _with_other_weights(run, source, checkpoint, script, chosen)
    return chosen.with_seed_checked(run)


def _arrays(checkpoint: Checkpoint, *, with_copies: bool = False) -> Weights:
    tensors = checkpoint.stored | (checkpoint.inner_copies if with_copies else {})
    return {key: as_array(tensor) for key, tensor in tensors.items()}


def _fitted(checkpoint: Checkpoint, script: CapturedScript) -> tuple[Weights, list[int]]:
    """A model may hold its own average as a module."""
    errors = []
    for with_copies in (True, False) if checkpoint.inner_copies else (False,):
        try:
            return (weights := _arrays(checkpoint, with_copies=with_copies)), script.fitting(weights)
        except InputError as error:
            errors.append(error)
    raise errors[-1].reworded(f"{checkpoint.name}: {errors[-1].diagnostic.message}")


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
            "Give it arguments with which it trains only one, or record its next training with bridge-eval run.",
            options=["-- ARGUMENTS"],
        )
    return first


def _check_repeats(script: CapturedScript, chosen: ScriptSplit) -> list[str]:
    """Refuse a model whose outputs hang on something besides the checkpoint. Return the notes on any other."""
    if chosen.rehearsed is None or (chosen.items.level == "graph" and chosen.is_redrawn):
        return []  # the user's split stands in for one that is drawn, and the two runs scored other graphs
    agreement = script.agreement(chosen.trainings[0])
    if chosen.items.is_sampled:
        return [] if agreement == "same" else ["the script samples neighbours, and this is one draw"]
    if agreement == "different":
        raise UnsupportedError(
            f"With the same weights, two runs of {script.script.name} give different outputs. Its model depends on "
            "something that no checkpoint holds, such as features that are drawn without a seed, or state that builds "
            "up in training.",
            SAVE_OUTPUTS,
        )
    return ["the model is random even in eval mode, and this is one draw"] if agreement == "random" else []


def _in_trained_order(run: Run, chosen: ScriptSplit) -> Run:
    """Classes that are numbered through a set come in another order in each process. Train shows the checkpoint's."""
    if not run.task.has_classes or run.level == "edge" or os.environ.get("PYTHONHASHSEED", "random") != "random":
        return run
    items, rehearsed = chosen.items, chosen.rehearsed
    is_known_to_vary = rehearsed and run.dataset and not np.array_equal(items.labels, rehearsed.labels)
    if outside := [rows for name, rows in run.splits.items() if name != run.main_split]:
        rows = outside[0]
        labels = np.r_[best_order(run.scores.take(rows), run.labels[rows]), UNLABELLED][run.labels]
        if has_learnt(run.scores.predicted[rows], labels[rows]):
            if not is_known_to_vary and np.array_equal(labels[rows], run.labels[rows]):
                return run
            note = "the script does not fix the order of its classes, so that was inferred outside test"
            run = replace(run, labels=labels, dataset=run.dataset and run.dataset.with_classes(labels))
            return run.with_origin(trust="reconstructed").with_notes(note)
    if is_known_to_vary:
        raise AmbiguousError(
            f"The script numbers its classes differently in each run, and {run.origin.name} has not learnt enough to "
            "show their order.",
            "Sort the classes in the script before they are numbered, and train again.",
        )
    return run


def _with_other_weights(
    run: Run, source: Source, checkpoint: Checkpoint, script: CapturedScript, chosen: ScriptSplit
) -> Run:
    """A file with plain and averaged weights is a question, if they give different results."""
    scores = {checkpoint.entry: run.scores}
    for entry in checkpoint.other_entries:
        outputs = script.outputs(chosen.trainings[0], _arrays(open_checkpoint(source, entry)))
        scores[entry] = scores_of(chosen.items, outputs)
    candidates = tuple(
        Candidate({"weights_key": entry}, SETTINGS["weights_key"].answer(entry), own, run.origin.model or {})
        for entry, own in scores.items()
    )
    return with_recipe_questions(replace(run, candidates=candidates).with_origin(trust="reconstructed"))
