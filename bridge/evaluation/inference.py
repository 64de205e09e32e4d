"""Run a checkpoint on a graph: open it, settle its recipe, and say what the result rests on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bridge.checkpoints.conventions import saved_settings
from bridge.checkpoints.fitting import Settled, settle
from bridge.checkpoints.opening import Checkpoint, open_checkpoint
from bridge.checkpoints.recipe import Choices, Recipe, spelled
from bridge.checkpoints.reordering import matched
from bridge.checkpoints.runners import Rebuilt, Runner
from bridge.checkpoints.trials import Fit, Labelled, Trials
from bridge.checkpoints.user_code import UsersModel
from bridge.datasets.graph import Graph
from bridge.datasets.graph_set import Dataset, GraphSet
from bridge.datasets.splits import Split
from bridge.errors import InputError
from bridge.evaluation.on_graph import predictions_on
from bridge.evaluation.recipe_doubts import Outcome
from bridge.evaluation.reloading import evaluate_saved
from bridge.evaluation.saved_split import as_trained, automatic_split, saved_parts
from bridge.evaluation.split_doubts import with_split_checked
from bridge.files.source import Source
from bridge.metrics.classification import Metrics
from bridge.metrics.scores import Scores
from bridge.models.devices import choose_device, on_device
from bridge.models.inputs import Inputs
from bridge.predictions.questions import JUDGED_METRICS, Option, Question, Reading
from bridge.predictions.record import BY_INTEREST, Origin, Predictions


@dataclass(frozen=True, eq=False)
class _Inferred:
    settled: Settled
    outcomes: dict[Recipe, Outcome]
    has_labels: bool
    logits: np.ndarray
    embeddings: np.ndarray | None


def evaluate_checkpoint(
    source: Source,
    graph: Dataset,
    split: Split | None = None,
    *,
    choices: Choices | None = None,
    factory: Callable[..., nn.Module] | None = None,
    device: str = "auto",
) -> Predictions:
    """Return a checkpoint's predictions for every node, or for the items of the task that it was trained for here.

    With no `split`, the one saved in the checkpoint is used, or else the graph's first. `choices` are recipe
    settings as `recipe.parsed` returns them. `factory` builds the user's own model, in place of a rebuilt one.
    """
    wanted_device, choices = choose_device(device), dict(choices or {})
    checkpoint, graph = matched(
        open_checkpoint(source, choices.get("weights_key", "")), graph, is_split_given=split is not None
    )
    if checkpoint.trained:
        if choices or factory:
            raise InputError(
                f"{source.name} holds its whole plan, so no recipe and no other model apply to it. Leave them out."
            )
        return evaluate_saved(checkpoint.trained, source.name, graph, split, device)
    if isinstance(graph, GraphSet):
        raise InputError(
            f"{graph.name} is a set of graphs, and only checkpoints that were trained here run on one. "
            "Score the model's outputs instead (bridge-eval score, or the Score page)."
        )
    graph.check_has_classes()
    own, saved_split = checkpoint.own, saved_parts(checkpoint, graph)
    counted_split = split or automatic_split(saved_split, graph, source.name)
    saved = own.settings if own else saved_settings(checkpoint.hyperparameters)
    runner: Runner
    if factory:
        runner = UsersModel(factory, checkpoint, graph)
    else:
        runner = Rebuilt(checkpoint, graph, {**(saved if own else {}), **choices})

    def infer(where: torch.device, streamed: bool = False) -> _Inferred:
        inputs = Inputs(graph, where, streamed=streamed)
        return _infer(runner, inputs, counted_split, choices, saved, complete=own is not None)

    inferred, device_words = on_device(
        infer,
        torch.device("cpu") if runner.needs_cpu else wanted_device,
        None if factory else partial(infer, streamed=True),
    )
    settled = inferred.settled
    altered = any(
        _alters(name, settled.fit.recipe, saved, runner.starts[0]) for name in settled.sources if name in choices
    )
    verified = factory is not None or (own is not None and own.digest == graph.digest and not altered)
    origin = Origin(
        name=source.name,
        trust="verified" if verified else "reconstructed",
        notes=(
            *_notes(checkpoint, graph, settled, choices, saved_split is not None),
            *runner.notes(settled.fit.recipe),
        ),
        device=device_words,
        model=_model_record(runner, checkpoint, inferred, choices),
        epoch=checkpoint.epoch,
    )
    scores = Scores(inferred.logits, "logits", graph.n_classes)
    run = predictions_on(graph, counted_split, scores, origin, inferred.embeddings)
    rivals = {one.setting: one.fit.recipe for one in settled.alternatives if one.plausible}
    if rivals:
        inputs, recipes = Inputs(graph, torch.device("cpu")), [settled.fit.recipe, *rivals.values()]
        with torch.no_grad():
            outputs = [runner.run(recipe, inputs).logits.numpy() for recipe in recipes]
        answers = [{name: spelled(getattr(recipe, name)) for name in rivals} for recipe in recipes]
        readings = tuple(
            Reading(given, str(given), Scores(logits, "logits", graph.n_classes), origin.model or {})
            for given, logits in zip(answers, outputs, strict=True)
        )
        questions = tuple(
            Question(
                name,
                f"Which {name} did your script use?",
                "Look in the script.",
                tuple(Option(v, v, f"--set {name}={v}") for v in dict.fromkeys(given[name] for given in answers)),
            )
            for name in rivals
        )
        run = replace(run, readings=readings)
        asked = run.with_origin(trust="unsettled", questions=questions)
        run = asked if any(math.isnan(asked.value(run.main_split, metric)) for metric in JUDGED_METRICS) else run
    if own:
        return as_trained(run, checkpoint, graph, counted_split, is_given=split is not None)
    return with_split_checked(run, graph, counted_split, is_given=split is not None, saved=saved_split)


def _infer(runner: Runner, inputs: Inputs, split: Split, user: Choices, saved: Choices, *, complete: bool) -> _Inferred:
    graph, outcomes = inputs.graph, {}

    def labelled(name: str) -> Labelled:
        rows = split.parts.get(name, np.zeros(0, dtype=np.int64))
        rows = rows[graph.labels[rows] >= 0]
        return rows, graph.labels[rows]

    parts = [labelled(name) for name in BY_INTEREST]
    main_rows, main_labels = next((part for part in parts if len(part[0])), parts[0])

    def observe(recipe: Recipe, logits: Tensor) -> None:
        metrics = Metrics(Scores(logits.numpy()[main_rows], "logits", graph.n_classes), main_labels)
        outcomes[recipe] = Outcome(metrics.accuracy, metrics.roc_auc)

    trials = Trials(runner, inputs, labelled("train"), labelled("val"), observe)
    settled = settle(trials, user, saved, complete=complete)
    with torch.no_grad():
        output = runner.run(settled.fit.recipe, inputs)
    embeddings = None if output.embeddings is None else output.embeddings.cpu().numpy()
    return _Inferred(settled, outcomes, trials.has_labels, output.logits.cpu().numpy(), embeddings)


def _alters(name: str, recipe: Recipe, saved: Choices, convention: Recipe) -> bool:
    """Say whether a setting departs from our own metadata."""
    used, stored = getattr(recipe, name), saved.get(name, getattr(convention, name))
    if name != "layer_order":
        return bool(used != stored)
    # A layer's tag names its reading only where it has several.
    return not all(
        a in (b, b.rpartition(":")[0]) or a.startswith(f"{b}:") for a, b in zip_longest(used, stored, fillvalue="")
    )


def _notes(checkpoint: Checkpoint, graph: Graph, settled: Settled, choices: Choices, split_is_saved: bool) -> list[str]:
    notes = list(checkpoint.notes)
    if checkpoint.own and checkpoint.own.digest != graph.digest:
        notes.append(f"the model was trained on another graph ({checkpoint.own.dataset[:80]})")
    elif checkpoint.splits and not split_is_saved:
        notes.append(f"the saved masks are not one split of {graph.name}, and were not used")
    idle = [name for name in choices if name not in settled.sources and name != "weights_key"]
    return notes + [f"{name}={spelled(choices[name])} does not apply to this model and graph" for name in idle]


def _model_record(runner: Runner, checkpoint: Checkpoint, inferred: _Inferred, choices: Choices) -> dict[str, Any]:
    settled = inferred.settled
    chose_entry = bool(choices.get("weights_key"))
    entry = {"weights_key": checkpoint.entry} if checkpoint.other_entries or chose_entry else {}

    def settings(recipe: Recipe) -> dict[str, Any]:
        values = {name: getattr(recipe, name) for name in runner.relevant(recipe)}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()} | entry

    def losses(fit: Fit) -> dict[str, float | None]:
        found = {"train_loss": fit.train, "val_loss": fit.val}
        return {name: _figure(loss) if inferred.has_labels else None for name, loss in found.items()}

    alternatives = [
        {
            "setting": one.setting,
            "value": settings(one.fit.recipe).get(one.setting, getattr(one.fit.recipe, one.setting)),
            "plausible": one.plausible,
            **losses(one.fit),
            "accuracy": _figure(inferred.outcomes[one.fit.recipe].accuracy),
            "roc_auc": _figure(inferred.outcomes[one.fit.recipe].roc_auc),
            "recipe": settings(one.fit.recipe),
        }
        for one in sorted(settled.alternatives, key=lambda one: (not one.plausible, round(one.fit.loss, 5)))
    ]
    return {
        "layers": runner.describe(settled.fit.recipe),
        "recipe": settings(settled.fit.recipe),
        "sources": {**settled.sources, **dict.fromkeys(entry, "user" if chose_entry else "convention")},
        **losses(settled.fit),
        "alternatives": alternatives,
    }


def _figure(value: float) -> float | None:
    return round(value, 6) if math.isfinite(value) else None
