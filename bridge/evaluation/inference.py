"""Run a checkpoint on a graph: open it, find its plausible readings, and say what the result rests on."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bridge.checkpoints.conventions import hinted_settings, saved_settings, saved_split_index
from bridge.checkpoints.fitting import Alternative, Fitted, fit_recipe
from bridge.checkpoints.opening import Checkpoint, open_checkpoint
from bridge.checkpoints.recipe import Choices, Recipe, spelled
from bridge.checkpoints.reordering import matched
from bridge.checkpoints.runners import Rebuilt, Runner
from bridge.checkpoints.trials import Fit, Labelled, Trials
from bridge.checkpoints.user_code import UsersModel
from bridge.checkpoints.wording import answer
from bridge.core import Candidate, Dataset, InputError, Origin, Predictions, Scores, Split
from bridge.core.questions import JUDGED_METRICS
from bridge.core.splits import BY_INTEREST
from bridge.datasets.splits import choose_split
from bridge.evaluation.candidates import with_loader_question, with_recipe_questions
from bridge.evaluation.class_order import in_models_order
from bridge.evaluation.on_graph import predictions_on
from bridge.evaluation.reloading import evaluate_saved
from bridge.evaluation.saved_split import as_trained, automatic_split, saved_parts
from bridge.evaluation.split_doubts import with_split_checked
from bridge.io.run_names import split_in_name
from bridge.io.source import Source
from bridge.metrics.classification import Metrics
from bridge.models.devices import choose_device, on_device
from bridge.models.inputs import Inputs

Factory = Callable[..., nn.Module]


@dataclass(frozen=True, eq=False)
class _Inferred:
    fitted: Fitted
    outputs: list[tuple[Fit, np.ndarray]]  # the logits of each plausible reading, the likeliest first
    embeddings: np.ndarray | None
    results: dict[Recipe, dict[str, float]]  # of every recipe that was tried, on the main split
    has_labels: bool


def evaluate_checkpoint(
    source: Source,
    dataset: Dataset,
    split: Split | None = None,
    *,
    choices: Choices | None = None,
    factory: Factory | None = None,
    device: str = "auto",
) -> Predictions:
    """Return a checkpoint's predictions for every node, or for the items of the task that it was trained for here.

    With no `split`, the one that the checkpoint holds or names is used, or else the graph's first. `choices` are recipe
    settings as `recipe.parsed` returns them. `factory` builds the user's own model, in place of a rebuilt one.
    """
    wanted_device, choices, is_given = choose_device(device), dict(choices or {}), split is not None
    checkpoint = open_checkpoint(source, choices.get("weights_key", ""))
    checkpoint, dataset = matched(checkpoint, dataset, is_split_given=is_given, given=split.parts if split else None)
    if checkpoint.trained:
        if choices or factory:
            raise InputError(
                f"{source.name} holds its whole plan, so no recipe and no other model apply to it.", "Leave them out."
            )
        return evaluate_saved(checkpoint.trained, source.name, dataset, split, device)
    if dataset.is_graph_set:
        raise InputError(
            f"{dataset.name} is a set of graphs, and only checkpoints that were trained here run on one.",
            "Score the model's outputs instead.",
            options=["bridge-eval score"],
        )
    dataset.check_has_classes()
    saved_split, named_index = saved_parts(checkpoint, dataset), _named_index(checkpoint)
    if split is None and saved_split is None and 0 < (named_index or 0) < len(dataset.splits) and not checkpoint.own:
        split = choose_split(dataset, named_index or 0)
    split = split or automatic_split(saved_split, dataset, source.name)
    run_on = partial(_run, source, checkpoint, split=split, choices=choices, factory=factory, device=wanted_device)
    if checkpoint.own:
        return as_trained(run_on(dataset), checkpoint, dataset, split, is_given=is_given)
    return with_split_checked(
        in_models_order(run_on, dataset),
        dataset,
        split,
        is_given=is_given,
        saved=saved_split,
        named_index=named_index,
        has_other_masks=saved_split is None and _has_masks_of_its_own(checkpoint, dataset),
    )


def _named_index(checkpoint: Checkpoint) -> int | None:
    saved = saved_split_index(checkpoint.hyperparameters)
    return split_in_name(checkpoint.name) if saved is None else saved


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
) -> Predictions:
    own = checkpoint.own

    def runner_of(entry: Checkpoint) -> Runner:
        if factory:
            return UsersModel(factory, entry, dataset)
        return Rebuilt(entry, dataset, {**(own.settings if own else {}), **choices})

    runner = runner_of(checkpoint)
    saved = own.settings if own else saved_settings(checkpoint.hyperparameters, layers_add_loops=runner.adds_loops)
    direction_is_open = dataset.directed_in_libraries and not own and "mirror_edges" not in {**saved, **choices}
    if dataset.directed_in_libraries and saved.get("mirror_edges") is False and "mirror_edges" not in choices:
        saved, direction_is_open = {name: saved[name] for name in saved.keys() - {"mirror_edges"}}, True

    def infer(where: torch.device, streamed: bool = False) -> _Inferred:
        inputs = Inputs(dataset, where, streamed=streamed, train_rows=split.parts.get("train"))
        inferred = _infer(runner, inputs, split, checkpoint, choices, saved, direction_is_open=direction_is_open)
        likeliest = inferred.fitted.fit.recipe
        for entry in checkpoint.other_entries:
            with torch.no_grad():
                logits = runner_of(open_checkpoint(source, entry)).run(likeliest, inputs).logits
            inferred.outputs.append((Fit(replace(likeliest, weights_key=entry)), logits.cpu().numpy()))
        return inferred

    inferred, device_words = on_device(
        infer, torch.device("cpu") if runner.needs_cpu else device, None if factory else partial(infer, streamed=True)
    )
    fitted, candidates = inferred.fitted, _readings(runner, checkpoint, dataset, inferred, choices)
    if own:
        given = [name for name in fitted.sources if name in choices]
        is_known = not any(_alters(name, fitted.fit.recipe, saved, runner.starts[0]) for name in given)
    else:
        is_known = factory is not None and not fitted.is_guessed and len(candidates) == 1
    idle = [name for name in choices if name not in fitted.sources and name != "weights_key"]
    origin = Origin(
        name=source.name,
        trust="verified" if is_known else "reconstructed",
        notes=(
            *checkpoint.notes,
            *(
                f"{name}={spelled(choices[name])} makes no difference here"
                for name in idle
                if not _is_default(name, choices)
            ),
            *runner.notes(fitted.fit.recipe),
        ),
        device=device_words,
        model=candidates[0].model,
        epoch=checkpoint.epoch,
    )
    run = predictions_on(dataset, split, candidates[0].scores, origin, inferred.embeddings)
    run = with_recipe_questions(replace(run, candidates=candidates) if len(candidates) > 1 else run)
    return with_loader_question(run, dataset) if direction_is_open else run


def _infer(
    runner: Runner,
    inputs: Inputs,
    split: Split,
    checkpoint: Checkpoint,
    user: Choices,
    saved: Choices,
    *,
    direction_is_open: bool,
) -> _Inferred:
    graph, results = inputs.graph, {}

    def labelled(name: str) -> Labelled:
        rows = split.parts.get(name, np.zeros(0, dtype=np.int64))
        rows = rows[graph.labels[rows] >= 0]
        return rows, graph.labels[rows]

    parts = [labelled(name) for name in BY_INTEREST]
    main_rows, main_labels = next((part for part in parts if len(part[0])), parts[0])

    def observe(recipe: Recipe, logits: Tensor) -> None:
        metrics = Metrics(Scores(logits.numpy()[main_rows], "logits", graph.n_classes), main_labels)
        results[recipe] = {metric: metrics.value(metric) for metric in JUDGED_METRICS}

    trials = Trials(runner, inputs, labelled("train"), labelled("val"), observe)
    hints = hinted_settings(checkpoint.hyperparameters)
    fitted = fit_recipe(trials, user, saved, hints, complete=checkpoint.own is not None)
    likeliest = trials.output(fitted.fit.recipe)
    outputs = [(fitted.fit, likeliest.logits.cpu().numpy())]
    for rival in fitted.alternatives:
        # The directed graph that the libraries load cannot be tried, so no evidence rules it out.
        if rival.plausible or (direction_is_open and rival.setting == "mirror_edges"):
            outputs.append((rival.fit, trials.output(rival.fit.recipe).logits.cpu().numpy()))
    embeddings = None if likeliest.embeddings is None else likeliest.embeddings.cpu().numpy()
    return _Inferred(fitted, outputs, embeddings, results, trials.has_labels)


def _is_default(name: str, choices: Choices) -> bool:
    return bool(choices[name] == getattr(Recipe, name))


def _alters(name: str, recipe: Recipe, saved: Choices, convention: Recipe) -> bool:
    """Say whether a setting departs from our own metadata."""
    used, stored = getattr(recipe, name), saved.get(name, getattr(convention, name))
    if name != "layer_order":
        return bool(used != stored)
    # A layer's tag names its reading only where it has several.
    return not all(
        a in (b, b.rpartition(":")[0]) or a.startswith(f"{b}:") for a, b in zip_longest(used, stored, fillvalue="")
    )


def _readings(
    runner: Runner, checkpoint: Checkpoint, dataset: Dataset, inferred: _Inferred, choices: Choices
) -> tuple[Candidate, ...]:
    def settings(recipe: Recipe) -> dict[str, Any]:
        values = {name: getattr(recipe, name) for name in runner.relevant(recipe)}
        if checkpoint.other_entries or choices.get("weights_key"):
            values["weights_key"] = recipe.weights_key or checkpoint.entry
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    def losses(fit: Fit) -> dict[str, float | None]:
        found = {"train_loss": fit.train, "val_loss": fit.val}
        return {name: _rounded(loss) if inferred.has_labels else None for name, loss in found.items()}

    def record(fit: Fit) -> dict[str, Any]:
        recipe, likeliest = settings(fit.recipe), settings(inferred.fitted.fit.recipe)
        known = {"weights_key": "user" if choices.get("weights_key") else "convention", **inferred.fitted.sources}
        return {
            "layers": runner.describe(fit.recipe),
            "recipe": recipe,
            "sources": {name: known[name] if likeliest.get(name) == recipe[name] else "inferred" for name in recipe},
            **losses(fit),
            "alternatives": [described(rival) for rival in inferred.fitted.alternatives if fit is inferred.fitted.fit],
        }

    def described(rival: Alternative) -> dict[str, Any]:
        recipe = settings(rival.fit.recipe)
        return {
            "setting": rival.setting,
            "value": recipe.get(rival.setting, getattr(rival.fit.recipe, rival.setting)),
            "plausible": any(rival.fit is fit for fit, _ in inferred.outputs),
            **losses(rival.fit),
            **{metric: _rounded(value) for metric, value in inferred.results[rival.fit.recipe].items()},
            "recipe": recipe,
        }

    models = [record(fit) for fit, _ in inferred.outputs]
    names = _differing([model["recipe"] for model in models])
    candidates = []
    for (fit, logits), model in zip(inferred.outputs, models, strict=True):
        typed = {name: spelled(model["recipe"].get(name, getattr(fit.recipe, name))) for name in names}
        description = "; ".join(answer(name, value) for name, value in typed.items() if name in model["recipe"])
        candidates.append(Candidate(typed, description, Scores(logits, "logits", dataset.n_classes), model))
    return tuple(candidates)


def _differing(recipes: Sequence[Mapping[str, Any]]) -> list[str]:
    names = dict.fromkeys(name for recipe in recipes for name in recipe)
    return [name for name in names if len({spelled(recipe[name]) for recipe in recipes if name in recipe}) > 1]


def _rounded(value: float) -> float | None:
    return round(value, 6) if math.isfinite(value) else None
