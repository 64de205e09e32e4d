"""Run the plausible readings of a checkpoint on one split, and say what the result rests on."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import torch

from bridge.checkpoints.hyperparameters import saved_settings
from bridge.checkpoints.opening import Checkpoint, open_checkpoint
from bridge.checkpoints.recipe import Choices, Recipe, spelled
from bridge.checkpoints.runners import Runner
from bridge.checkpoints.typed_user_code import UsersTypedModel
from bridge.checkpoints.user_code import UsersModel
from bridge.core import Dataset, InputError, Origin, Run, Split
from bridge.evaluation.candidates import Inferred, infer_candidates
from bridge.evaluation.fields import described_checkpoint
from bridge.evaluation.numbering import TypedRunner, with_numbering_checked
from bridge.evaluation.on_graph import predictions_on
from bridge.evaluation.recipe_questions import with_loader_question, with_recipe_questions
from bridge.io.source import Source
from bridge.models.devices import on_device
from bridge.models.inputs import Inputs


class Request(NamedTuple):
    """A checkpoint to run, with the settings and the device that the user chose."""

    source: Source
    checkpoint: Checkpoint
    choices: Choices
    device: torch.device


def run_readings(
    request: Request,
    dataset: Dataset,
    split: Split,
    *,
    runner_of: Callable[[Checkpoint], Runner],
    inputs_of: Callable[[torch.device], Inputs] | None = None,
    as_items: Callable[[Run], Run] = lambda run: run,
    fitted_on: Split | None = None,
) -> tuple[Run, bool]:
    """Return the run, and whether the model has learnt its labels under any reading.

    `inputs_of` and `as_items` are for graphs and pairs. The latter makes the run one of those, before its readings are
    compared in its headline. The recipe is inferred on the split `fitted_on`, if that is another.
    """
    source, checkpoint, choices, device = request
    own_recipe = checkpoint.own.metadata.recipe if checkpoint.own else None
    runner = runner_of(checkpoint)
    others = {entry: runner_of(open_checkpoint(source, entry)) for entry in checkpoint.other_entries}
    saved = own_recipe or saved_settings(checkpoint.hyperparameters, layers_add_loops=runner.adds_loops)
    if dataset.graph.is_typed:  # there, such names may as well mean the aggregator across relations, or a root weight
        saved = {name: value for name, value in saved.items() if name not in ("aggregator", "self_loops")}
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
        train = split.parts.get("train")
        inputs = inputs_of(where) if inputs_of else Inputs(dataset, where, streamed=streamed, train_rows=train)
        return infer_candidates(
            checkpoint, runner, others, inputs, fitted_on or split, choices, saved, direction_is_open=direction_is_open
        )

    is_users_class = isinstance(runner, UsersModel | UsersTypedModel)
    streamed = None if is_users_class or inputs_of or dataset.graph.is_typed else partial(infer, streamed=True)
    (fitted, candidates, embeddings), device_words = on_device(
        infer, torch.device("cpu") if runner.needs_cpu else device, streamed
    )
    # A class of the user's own may return the logarithm of 0. In a rebuilt model, that is an overflow.
    if not is_users_class and not np.isfinite(candidates[0].scores.values).all():
        raise InputError(
            f"The outputs of {source.name} on {dataset.name} are NaN or infinite in some rows.",
            "Its training may have diverged, or the file may be damaged. Choose an earlier epoch, or save it again.",
        )
    if own_recipe:
        given = [name for name in fitted.sources if name in choices]
        is_known = not any(_alters(name, fitted.fit.recipe, saved, runner.starts[0]) for name in given)
    else:
        is_known = is_users_class and not fitted.is_guessed and len(candidates) == 1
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
    run = as_items(predictions_on(dataset, split, candidates[0].scores, origin, embeddings))
    run = replace(run, predictor=candidates[0].predictor, candidates=candidates if len(candidates) > 1 else ())
    run = with_recipe_questions(described_checkpoint(run, source, checkpoint))
    if isinstance(runner, TypedRunner):
        run = with_numbering_checked(run, runner, fitted, choices)
    return with_loader_question(run, dataset) if direction_is_open else run, fitted.has_learned


def _alters(name: str, recipe: Recipe, saved: Choices, convention: Recipe) -> bool:
    """Say whether a setting departs from our own metadata."""
    used, stored = getattr(recipe, name), saved.get(name, getattr(convention, name))
    if name != "layer_order":
        return bool(used != stored)
    # A layer's tag names its variant only where it has several.
    return not all(
        a in (b, b.rpartition(":")[0]) or a.startswith(f"{b}:") for a, b in zip_longest(used, stored, fillvalue="")
    )
