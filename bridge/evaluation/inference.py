"""Run a checkpoint on a graph: open it, find its plausible readings, and say what the result rests on."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import zip_longest

import numpy as np
import torch
from torch import nn

from bridge.checkpoints.hyperparameters import saved_settings, saved_split_index
from bridge.checkpoints.matching import Match, matched
from bridge.checkpoints.opening import Checkpoint, open_checkpoint
from bridge.checkpoints.recipe import Choices, Recipe, spelled
from bridge.checkpoints.runners import Rebuilt, Runner
from bridge.checkpoints.user_code import UsersModel
from bridge.core import Dataset, InputError, Origin, Run, Split, UnsupportedError
from bridge.datasets.class_count import with_classes_for
from bridge.datasets.splits import SplitChoice, checkpoint_splits, choose_split, resolve_split, saved_parts
from bridge.evaluation.as_trained import with_match
from bridge.evaluation.candidates import Inferred, infer_candidates
from bridge.evaluation.class_order import in_models_order
from bridge.evaluation.clues import with_saved_scores
from bridge.evaluation.on_graph import predictions_on
from bridge.evaluation.recipe_questions import with_loader_question, with_recipe_questions
from bridge.evaluation.reloading import evaluate_trained
from bridge.evaluation.split_checks import split_question, with_split_checked
from bridge.io.source import Source
from bridge.models.devices import choose_device, on_device
from bridge.models.inputs import Inputs

Factory = Callable[..., nn.Module]


def evaluate_checkpoint(
    source: Source,
    dataset: Dataset,
    split: Split | None = None,
    *,
    choices: Choices | None = None,
    factory: Factory | None = None,
    device: str = "auto",
    first_split: int = 0,
) -> Run:
    """Return a checkpoint's predictions for every node, or for the items of the task that it was trained for here.

    With no `split`, the one that the checkpoint holds or names is used, or else the graph's first. `choices` are recipe
    settings as `recipe.parsed` returns them. `factory` builds the user's own model, in place of a rebuilt one.
    """
    wanted_device, choices, given = choose_device(device), dict(choices or {}), split.parts if split else None
    checkpoint = open_checkpoint(source, choices.get("weights_key", ""))
    if checkpoint.trained:
        if choices or factory:
            message = f"{source.name} holds its whole plan, so no recipe and no other model apply to it."
            raise InputError(message, "Leave them out.")
        return evaluate_trained(checkpoint.trained, source, dataset, split, device)
    if dataset.is_graph_set:
        raise UnsupportedError(
            f"{dataset.name} is a set of graphs, and only checkpoints that were trained here run on one.",
            "Score the model's outputs instead.",
            options=["bridge-eval score"],
        )
    dataset.check_has_classes()
    run_on = partial(_run, source, choices=choices, factory=factory, device=wanted_device)
    choice = SplitChoice(ready=split, first_number=first_split)
    if checkpoint.own:
        match = _with_trained_scale(matched(checkpoint.own, source.name, dataset, given))
        saved = checkpoint_splits(match.own.parts if match.keeps_split else None, match.dataset, source.name)
        split = resolve_split(match.dataset, source.name, choice, saved or [choose_split(match.dataset)]).split
        run = run_on(replace(checkpoint, own=match.own), match.dataset, split)
        return with_match(run, match, split_question(dataset, match.why_unknown), is_split_given=given is not None)
    dataset = with_classes_for(dataset, _output_widths(checkpoint), given)
    saved_split, saved_index = saved_parts(checkpoint.splits, dataset), saved_split_index(checkpoint.hyperparameters)
    saved = checkpoint_splits(saved_split, dataset, source.name)
    resolved = resolve_split(dataset, source.name, choice, saved, saved_index)
    run = in_models_order(partial(run_on, checkpoint, split=resolved.split), dataset)
    run = run.with_origin(notes=(*run.origin.notes, *resolved.notes))
    run, is_split_confirmed = with_saved_scores(run, checkpoint.scores)
    if is_split_confirmed and saved_split is None:
        return run
    return with_split_checked(
        run,
        dataset,
        resolved.split,
        is_given=resolved.is_given,
        saved=saved_split,
        named_index=saved_index,
        has_other_masks=saved_split is None and _has_masks_of_its_own(checkpoint, dataset),
    )


def _output_widths(checkpoint: Checkpoint) -> set[int]:
    shapes = [weight.shape for weight in checkpoint.weights.values()]
    return {shape[0] for shape in shapes if len(shape) == 1} or {size for shape in shapes for size in shape}


def _with_trained_scale(match: Match) -> Match:
    """On changed data, a baseline standardises by the means and standard deviations of its training."""
    metadata, scale, features = match.own.metadata, match.own.statistics.get("features"), match.dataset.features
    if scale is None or features is None or metadata.digest == match.dataset.content_digest:
        return match
    metadata = metadata.model_copy(update={"recipe": {**(metadata.recipe or {}), "feature_norm": "none"}})
    return replace(
        match,
        own=replace(match.own, metadata=metadata),
        dataset=match.dataset.with_nodes(features=((features - scale[0]) / scale[1]).astype(np.float32)),
        notes=(*match.notes, "the features were standardised first, by the means and standard deviations of training"),
    )


def _has_masks_of_its_own(checkpoint: Checkpoint, dataset: Dataset) -> bool:
    """A copy of all the dataset's splits, side by side, says nothing of which was used."""
    side_by_side = sorted((dataset.n_nodes, len(dataset.splits)))
    return any(sorted(rows.shape) != side_by_side for rows in checkpoint.splits.values())


def _run(
    source: Source,
    checkpoint: Checkpoint,
    dataset: Dataset,
    split: Split,
    choices: Choices,
    factory: Factory | None,
    device: torch.device,
) -> Run:
    own_recipe = checkpoint.own.metadata.recipe if checkpoint.own else None

    def runner_of(entry: Checkpoint) -> Runner:
        return (
            UsersModel(factory, entry, dataset)
            if factory
            else Rebuilt(entry, dataset, {**(own_recipe or {}), **choices})
        )

    runner = runner_of(checkpoint)
    others = {entry: runner_of(open_checkpoint(source, entry)) for entry in checkpoint.other_entries}
    saved = own_recipe or saved_settings(checkpoint.hyperparameters, layers_add_loops=runner.adds_loops)
    # Here such a dataset is undirected, so a script that did not mirror the edges used a loader's other graph.
    direction_is_open = (
        dataset.directed_in_libraries
        and not own_recipe
        and "mirror_edges" not in choices
        and not saved.get("mirror_edges")
    )
    if direction_is_open:
        saved = {name: value for name, value in saved.items() if name != "mirror_edges"}

    def infer(where: torch.device, streamed: bool = False) -> Inferred:
        inputs = Inputs(dataset, where, streamed=streamed, train_rows=split.parts.get("train"))
        return infer_candidates(
            checkpoint, runner, others, inputs, split, choices, saved, direction_is_open=direction_is_open
        )

    streamed = None if factory else partial(infer, streamed=True)
    (fitted, candidates, embeddings), device_words = on_device(
        infer, torch.device("cpu") if runner.needs_cpu else device, streamed
    )
    if own_recipe:
        given = [name for name in fitted.sources if name in choices]
        is_known = not any(_alters(name, fitted.fit.recipe, saved, runner.starts[0]) for name in given)
    else:
        is_known = factory is not None and not fitted.is_guessed and len(candidates) == 1
    idle = [
        f"{name}={spelled(value)} makes no difference here"
        for name, value in choices.items()
        if name not in (*fitted.sources, "weights_key") and value != getattr(Recipe, name)
    ]
    origin = Origin(
        name=source.name,
        trust="verified" if is_known else "reconstructed",
        notes=(*checkpoint.notes, *idle, *runner.notes(fitted.fit.recipe)),
        device=device_words,
        model=candidates[0].model,
        epoch=checkpoint.epoch,
    )
    run = predictions_on(dataset, split, candidates[0].scores, origin, embeddings)
    run = replace(run, predictor=candidates[0].predictor, candidates=candidates if len(candidates) > 1 else ())
    run = with_recipe_questions(run)
    return with_loader_question(run, dataset) if direction_is_open else run


def _alters(name: str, recipe: Recipe, saved: Choices, convention: Recipe) -> bool:
    """Say whether a setting departs from our own metadata."""
    used, stored = getattr(recipe, name), saved.get(name, getattr(convention, name))
    if name != "layer_order":
        return bool(used != stored)
    # A layer's tag names its variant only where it has several.
    return not all(
        a in (b, b.rpartition(":")[0]) or a.startswith(f"{b}:") for a, b in zip_longest(used, stored, fillvalue="")
    )
