"""Run a checkpoint on a graph: open it, find its plausible readings, and say what the result rests on."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from torch import nn

from bridge.checkpoints.hyperparameters import saved_split_index
from bridge.checkpoints.link_predictors import LinkPredictor
from bridge.checkpoints.matching import Match, matched
from bridge.checkpoints.opening import Checkpoint, open_checkpoint
from bridge.checkpoints.recipe import Choices
from bridge.checkpoints.runners import Rebuilt, Runner
from bridge.checkpoints.typed_layers import not_rebuilt
from bridge.checkpoints.typed_runner import RebuiltTyped, check_is_plain
from bridge.checkpoints.typed_user_code import UsersTypedModel
from bridge.checkpoints.user_code import UsersModel
from bridge.core import Dataset, InputError, MismatchError, Run, Split, UnsupportedError
from bridge.datasets.class_count import with_classes_for
from bridge.datasets.link_splits import LinkSplit, find_links
from bridge.datasets.splits import SplitChoice, checkpoint_splits, choose_split, resolve_split, saved_parts
from bridge.evaluation.as_trained import with_match
from bridge.evaluation.class_order import in_models_order
from bridge.evaluation.clues import with_saved_scores
from bridge.evaluation.graphs_and_links import evaluate_graph_classifier, evaluate_link_predictor, scores_links
from bridge.evaluation.readings import Request, run_readings
from bridge.evaluation.reloading import evaluate_trained
from bridge.evaluation.split_checks import split_question, with_split_checked
from bridge.io.source import Source
from bridge.models.devices import choose_device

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
    """Return a checkpoint's predictions for every node, graph or pair of nodes.

    With no `split`, the one that the checkpoint holds or names is used, or else the graph's first. `choices` are recipe
    settings as `recipe.parsed` returns them. `factory` builds the user's own model, in place of a rebuilt one.
    """
    wanted_device, choices = choose_device(device), dict(choices or {})
    checkpoint = open_checkpoint(source, choices.get("weights_key", ""))
    if checkpoint.trained:
        if choices or factory:
            message = f"{source.name} holds its whole plan, so no recipe and no other model apply to it."
            raise InputError(message, "Leave them out.")
        return evaluate_trained(checkpoint.trained, source, dataset, split, device)
    request = Request(source, checkpoint, choices, wanted_device)
    is_rebuilt = not (factory or checkpoint.own)
    if is_rebuilt and dataset.is_graph_set:
        return evaluate_graph_classifier(request, dataset, split)
    if is_rebuilt and dataset.graph.is_typed:
        if not dataset.class_names:
            message = (
                f"The nodes of {dataset.name} have no classes, and on a typed graph only node classifiers are rebuilt."
            )
            raise not_rebuilt(message)
    elif is_rebuilt:
        check_is_plain(checkpoint, dataset)
        if _predicts_links(request, dataset, split):
            return evaluate_link_predictor(request, dataset, split)
    if dataset.is_graph_set:
        model = "a model of your own class" if factory else source.name
        raise UnsupportedError(
            f"{dataset.name} is a set of graphs, and {model} is run only as a node classifier.",
            "Take the model from its script, or score its outputs.",
            options=["--script", "bridge-eval score"],
        )
    given = split.parts if split else None
    dataset.check_has_classes()
    choice = SplitChoice(ready=split, first_number=first_split)
    if checkpoint.own:
        match = _with_trained_scale(matched(checkpoint.own, source.name, dataset, given))
        saved = checkpoint_splits(match.own.parts if match.keeps_split else None, match.dataset, source.name)
        split = resolve_split(match.dataset, source.name, choice, saved or [choose_split(match.dataset)]).split
        request = request._replace(checkpoint=replace(checkpoint, own=match.own))
        run = _classify_nodes(request, factory, split, match.dataset)
        return with_match(run, match, split_question(dataset, match.why_unknown), is_split_given=given is not None)
    dataset = with_classes_for(dataset, _output_widths(checkpoint), given)
    saved_split, saved_index = saved_parts(checkpoint.splits, dataset), saved_split_index(checkpoint.hyperparameters)
    saved = checkpoint_splits(saved_split, dataset, source.name)
    resolved = resolve_split(dataset, source.name, choice, saved, saved_index)
    run = in_models_order(partial(_classify_nodes, request, factory, resolved.split), dataset)
    run = run.with_notes(*resolved.notes)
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


def _classify_nodes(request: Request, factory: Factory | None, split: Split, dataset: Dataset) -> Run:
    choices = request.choices

    def runner_of(entry: Checkpoint) -> Runner:
        if dataset.graph.is_typed:
            return (
                UsersTypedModel(factory, entry, dataset, choices) if factory else RebuiltTyped(entry, dataset, choices)
            )
        if factory:
            return UsersModel(factory, entry, dataset)
        return Rebuilt(entry, dataset, {**((entry.own and entry.own.metadata.recipe) or {}), **choices})

    return run_readings(request, dataset, split, runner_of=runner_of)[0]


def _predicts_links(request: Request, dataset: Dataset, split: Split | None) -> bool:
    """An encoder alone, or a head with one output, may as well be a node classifier's. So it takes a sign of links."""
    checkpoint, choices = request.checkpoint, request.choices
    if "link_decoder" in choices:
        return bool(choices["link_decoder"] != "none")
    is_split_of_links = isinstance(split, LinkSplit)
    try:
        runner = LinkPredictor(checkpoint, dataset, choices)
    except InputError:
        return is_split_of_links
    refusal = _refusal_as_node_classifier(request, dataset, None if is_split_of_links else split)
    if (refusal or runner.has_one_output) and (
        is_split_of_links or runner.is_named_for_links or find_links(checkpoint.pairs, dataset, checkpoint.name)
    ):
        return True
    # No such test tells a dot product, since the logits of some node classifiers pass it too. And the recipe of a link
    # predictor, which has the order of the layers, would have named its decoder.
    if runner.mlp and "layer_order" not in choices and scores_links(runner, dataset, request.device):
        return True
    if is_split_of_links:
        message = f"{checkpoint.name} fits {dataset.name} as a node classifier, but the split holds pairs of nodes."
        refusal = MismatchError(message, "Give a split of the nodes.")
    if refusal:
        cause = refusal.diagnostic
        hint = f"{cause.hint} If it predicts links, say how."
        raise type(refusal)(cause.message, hint, options=[*cause.options, f"--link-decoder {runner.decoder}"])
    return False


def _refusal_as_node_classifier(request: Request, dataset: Dataset, split: Split | None) -> InputError | None:
    try:
        dataset.check_has_classes()
        dataset = with_classes_for(dataset, _output_widths(request.checkpoint), split.parts if split else None)
        Rebuilt(request.checkpoint, dataset, request.choices)
    except InputError as error:
        return error
    return None
