"""A model that can be run under any recipe: rebuilt from its weights, or the user's own class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import torch
from torch import Tensor

from bridge.checkpoints.assembly import assemble, describe
from bridge.checkpoints.conventions import conventional, relevant
from bridge.checkpoints.opening import Checkpoint
from bridge.checkpoints.ordering import ORDER_HINT, OTHER_ROUTES, Order, SavedLayer, best_orders, orders_named
from bridge.checkpoints.priors import DataPrior, Odds, layer_odds
from bridge.checkpoints.recipe import Choices, Recipe
from bridge.checkpoints.recognition import recognise
from bridge.core import Dataset, InputError, counted, some
from bridge.models.adjacency import Adjacency
from bridge.models.inputs import Inputs
from bridge.models.layers import Norm
from bridge.models.stack import Block

MAX_READINGS = 16


@dataclass(frozen=True, eq=False)
class Output:
    logits: Tensor
    embeddings: Tensor | None = None
    # The rest is given only where gradients are enabled.
    first_weights: tuple[Tensor, ...] = ()  # the matrices that multiply the features
    weights: tuple[Tensor, ...] = ()
    normalised: Sequence[tuple[Tensor, Tensor]] = ()  # what each BatchNorm is given, and its stored statistics
    activated: Sequence[Tensor] = ()  # what the first activation is given


class Runner(Protocol):
    starts: list[Recipe]  # the conventional recipe; several where the layers can be read in several ways
    rivals: list[Recipe]  # the same for orders that the widths allow, but the names speak against
    needs_cpu: bool
    adds_loops: bool  # its layers add them, whatever the script does to the graph

    def relevant(self, recipe: Recipe) -> list[str]: ...

    def odds(self, name: str, recipe: Recipe) -> Odds:
        """Say which values scripts give a setting, and how often."""

    def run(self, recipe: Recipe, inputs: Inputs) -> Output: ...

    def describe(self, recipe: Recipe) -> list[dict[str, Any]]: ...

    def notes(self, recipe: Recipe) -> list[str]: ...


class Rebuilt:
    needs_cpu = False

    def __init__(self, checkpoint: Checkpoint, dataset: Dataset, fixed: Choices) -> None:
        self.graph, self._prior = dataset, DataPrior(dataset)
        if dataset.features is None:
            raise InputError(f"{dataset.name} has no node features, so no model can run on it.", "Add them as x.")
        try:
            best, rivals = _orders(checkpoint, dataset, fixed.get("layer_order", ()))
        except InputError as error:
            if not checkpoint.joined_entries:
                raise
            raise InputError(
                f"{error} If only one of {some(map(repr, checkpoint.joined_entries))} is the model, choose it.",
                options=["--set weights_key=NAME"],
            ) from error
        self._orders = {tuple(layer.tag for layer in order): order for order in (*best, *rivals)}
        self.starts = [conventional(order, dataset) for order in best]
        self.rivals = [conventional(order, dataset) for order in rivals]
        self.adds_loops = all(layer.adds_loops for layer in best[0] if layer.role == "graph")
        _check_aggregator(best[0], fixed.get("aggregator", "per-layer"))

    def relevant(self, recipe: Recipe) -> list[str]:
        return relevant(self._orders[recipe.layer_order], recipe, self.graph)

    def odds(self, name: str, recipe: Recipe) -> Odds:
        return layer_odds(name, recipe, self._orders[recipe.layer_order], self._prior)

    def run(self, recipe: Recipe, inputs: Inputs) -> Output:
        order = self._orders[recipe.layer_order]
        drop_loops = self.graph.pyg_drops_loops and any(layer.library == "pyg" for layer in order)
        adjacency = adjacency_for(recipe, inputs, drop_loops=drop_loops)
        model = assemble(order, recipe).to(inputs.device)
        features = inputs.features(recipe.feature_norm)
        if not torch.is_grad_enabled():
            return Output(*model.outputs(adjacency, features))
        normalised, activated = [], []
        for norm in (part for part in model.modules() if isinstance(part, Norm) and part.statistics is not None):
            norm.register_forward_pre_hook(lambda norm, given: normalised.append((given[1], norm.statistics)))
        blocks = [part for part in model.modules() if isinstance(part, Block)]
        for block in [block for block in blocks if block.activation != "none" or recipe.activation == "none"][:1]:
            last = block.norm if block.norm and block.norm_first else block.layer
            last.register_forward_hook(lambda _, __, out: activated.append(out))
        logits = model(adjacency, features)
        first = tuple(matrix for matrix in model.first_weights() if features.shape[1] in matrix.shape)
        return Output(logits, None, first, tuple(model.parameters()), normalised, activated)

    def describe(self, recipe: Recipe) -> list[dict[str, Any]]:
        return describe(self._orders[recipe.layer_order], recipe)

    def notes(self, recipe: Recipe) -> list[str]:
        order = self._orders[recipe.layer_order]
        deaf = [layer.name for layer in order if layer.role == "graph" and "edge_weights" not in layer.settings]
        return [f"edge weights are not used by {some(deaf)}, whose type takes none"] * (
            bool(deaf) and self.graph.edges.weights is not None
        )


def adjacency_for(recipe: Recipe, inputs: Inputs, *, drop_loops: bool) -> Adjacency:
    reverse = recipe.reverse_edges and not recipe.mirror_edges
    return inputs.adjacency(
        mirror=recipe.mirror_edges, weighted=recipe.edge_weights, drop_loops=drop_loops, reverse=reverse
    )


def with_choices(recipe: Recipe, choices: Choices) -> Recipe:
    """Apply settings. APPNP's usual number of hops differs from SGC's, and the order is the runner's to settle."""
    changes = {name: value for name, value in choices.items() if name != "layer_order"}
    if "hops" not in changes and changes.get("propagation", recipe.propagation) != recipe.propagation:
        changes["hops"] = 10 if changes["propagation"] == "appnp" else 2
    return replace(recipe, **changes)


def _orders(checkpoint: Checkpoint, dataset: Dataset, given: tuple[str, ...]) -> tuple[list[Order], list[Order]]:
    """Return the readings of the one order that the layers run in, and its rivals."""
    units, n_out = recognise(checkpoint.weights, checkpoint.name), {dataset.n_classes, *[1] * (dataset.n_classes == 2)}
    if given:
        best, rivals = orders_named(units, given, dataset.n_features, n_out), list[Order]()
    else:
        best, rivals = best_orders(units, dataset.n_features, n_out)
    if not best:
        raise InputError(_why_no_order(units, checkpoint.name, dataset, bool(given)))
    if len(names := {tuple(layer.name for layer in order) for order in best}) > 1 or len(best) > MAX_READINGS:
        examples = " or ".join(",".join(one) for one in sorted(names)[:2])
        raise InputError(f"The names and shapes in {checkpoint.name} leave its order open: {examples}.", ORDER_HINT)
    return best, rivals


def _check_aggregator(order: Order, wanted: str) -> None:
    fixed_by_keys = {layer.aggregator for layer in order if layer.aggregator and "aggregator" not in layer.settings}
    is_open = any("aggregator" in layer.settings for layer in order)
    possible = {"per-layer", *fixed_by_keys, *(("mean", "sum", "max", "min") if is_open else ())}
    if wanted not in possible and len(possible) > 1:
        raise InputError(
            f"These weights cannot have the aggregator {wanted}.", f"Choose from {some(sorted(possible))}."
        )


def _why_no_order(units: list[SavedLayer], file_name: str, dataset: Dataset, order_is_given: bool) -> str:
    widths = some((f"{unit.name} ({unit.candidates[0].n_in} to {unit.candidates[0].n_out})" for unit in units), 12)
    if order_is_given and best_orders(units, dataset.n_features, {dataset.n_classes, 1})[0]:
        return f"In that order the widths do not lead from {dataset.n_features:,} features to the classes: {widths}."
    if orders := best_orders(units, dataset.n_features, None)[0]:
        return (
            f"{file_name} gives {counted(orders[0][-1].n_out, 'output')} for each node, but {dataset.name} has "
            f"{dataset.n_classes} classes. Choose the dataset that it was trained on, and save its classifier too."
        )
    if orders := best_orders(units, None, {dataset.n_classes, 1})[0] or best_orders(units, None, None)[0]:
        return (
            f"{file_name} takes {counted(orders[0][0].n_in, 'feature')} for each node, but {dataset.name} has "
            f"{dataset.n_features:,}. Choose the dataset that it was trained on."
        )
    return (
        f"The layers of {file_name} do not form one chain, so some run side by side or not at all: {widths}. "
        f"{OTHER_ROUTES}"
    )
