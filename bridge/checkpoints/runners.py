"""A model that can be run under any recipe: rebuilt from its weights, or the user's own class."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from bridge.checkpoints.assembly import as_read, assemble
from bridge.checkpoints.joins import jumps
from bridge.checkpoints.layer_types import Order
from bridge.checkpoints.opening import Checkpoint
from bridge.checkpoints.ordering import (
    ORDER_OPTION,
    OTHER_ROUTES,
    SavedLayer,
    best_orders,
    listed_widths,
    orders_named,
    tags_of,
)
from bridge.checkpoints.predictors import CodePredictor, SpecPredictor
from bridge.checkpoints.recipe import Choices, Recipe
from bridge.checkpoints.recognition import recognise
from bridge.checkpoints.rules import DataPrior, Odds, conventional, is_shown_undirected, layer_odds, relevant
from bridge.core import (
    AmbiguousError,
    Dataset,
    InputError,
    MismatchError,
    MissingError,
    UnsupportedError,
    counted,
    some,
)
from bridge.core.predictor import LayerRow
from bridge.models.build import Model, build
from bridge.models.heads import Batch
from bridge.models.inputs import Inputs
from bridge.models.layers import Norm
from bridge.models.spec import ModelSpec
from bridge.models.stack import Block

MAX_ORDERS = 16


@dataclass(frozen=True, eq=False)
class Output:
    logits: Tensor
    embeddings: Tensor | None = None
    # The rest is given only where gradients are enabled.
    first_weights: tuple[Tensor, ...] = ()  # the matrices that multiply the features
    weights: tuple[Tensor, ...] = ()
    normalised: Sequence[tuple[Tensor, Tensor]] = ()  # what each BatchNorm is given, and its stored statistics
    activated: Sequence[Tensor] = ()  # what the first activation is given
    is_typed: bool = False  # its weights may be stacks of matrices, and some may have no bearing on the logits


class Runner(Protocol):
    starts: list[Recipe]  # the conventional recipe; several where the layers can be read in several ways
    rivals: list[Recipe]  # the same for orders that the widths allow, but the names speak against
    needs_cpu: bool
    adds_loops: bool  # its layers add them, whatever the script does to the graph

    def relevant(self, recipe: Recipe) -> list[str]: ...

    def odds(self, name: str, recipe: Recipe) -> Odds:
        """Say which values scripts give a setting, and how often."""

    def run(self, recipe: Recipe, inputs: Inputs) -> Output: ...

    def predictor(self, recipe: Recipe, inputs: Inputs) -> SpecPredictor | CodePredictor: ...

    def summary(self, recipe: Recipe) -> list[LayerRow]: ...

    def notes(self, recipe: Recipe) -> list[str]: ...


class SpecRunner(ABC):
    """What the runners share that build their model from a spec."""

    needs_cpu = False
    dataset: Dataset
    _weights: dict[str, Tensor]

    @abstractmethod
    def spec(self, recipe: Recipe) -> ModelSpec: ...

    def model(self, recipe: Recipe) -> Model:
        return build(self.spec(recipe), self._weights)

    def predictor(self, recipe: Recipe, inputs: Inputs) -> SpecPredictor:
        return SpecPredictor(self.dataset.class_names, inputs.train_rows, self.spec(recipe), self._weights)

    def summary(self, recipe: Recipe) -> list[LayerRow]:
        return list(self.spec(recipe).summary)


class Rebuilt(SpecRunner):
    def __init__(self, checkpoint: Checkpoint, dataset: Dataset, fixed: Choices) -> None:
        self.dataset, self._prior = dataset, DataPrior(dataset)
        if dataset.features is None:
            raise MissingError(f"{dataset.name} has no node features, so no model can run on it.", "Add them as x.")
        try:
            best, rivals = _orders(checkpoint, dataset, fixed.get("layer_order", ()))
        except InputError as error:
            if not checkpoint.joined_entries:
                raise
            parts, cause = some(map(repr, checkpoint.joined_entries)), error.diagnostic
            hint = f"{cause.hint} If only one of {parts} is the model, choose it."
            raise type(error)(cause.message, hint, options=[*cause.options, "--set weights_key=NAME"]) from error
        self._weights = {key: weight.float() for key, weight in checkpoint.weights.items()}
        self._orders = {tags_of(order): order for order in (*best, *rivals)}
        self.starts = [conventional(order, dataset) for order in best]
        self.rivals = [conventional(order, dataset) for order in rivals]
        self.adds_loops = all(layer.adds_loops for layer in best[0] if layer.role == "graph")
        self._is_undirected = is_shown_undirected(best[0], dataset)
        check_choices(best[0], fixed)

    def relevant(self, recipe: Recipe) -> list[str]:
        return relevant(self._orders[recipe.layer_order], recipe, self._prior)

    def odds(self, name: str, recipe: Recipe) -> Odds:
        if name == "mirror_edges" and self._is_undirected:
            return {}
        return layer_odds(name, recipe, self._orders[recipe.layer_order], self._prior)

    def spec(self, recipe: Recipe) -> ModelSpec:
        order = self._orders[recipe.layer_order]
        is_pyg = any(layer.library == "pyg" for layer in order)
        return assemble(order, recipe, drop_loops=self.dataset.pyg_drops_loops and is_pyg)

    def run(self, recipe: Recipe, inputs: Inputs) -> Output:
        model = self.model(recipe).to(inputs.device)
        return observed(model, inputs.batch(model.spec.preprocessing), recipe)

    def notes(self, recipe: Recipe) -> list[str]:
        order = as_read(self._orders[recipe.layer_order], recipe)
        deaf = [layer.name for layer in order if layer.role == "graph" and "edge_weights" not in layer.settings]
        notes = ["its weights for each node show that its graph was undirected"] if self._is_undirected else []
        if not deaf or self.dataset.edges.weights is None:
            return notes
        return [*notes, f"edge weights are not used by {some(deaf)}, whose type takes none"]


def observed(model: Model, batch: Batch, recipe: Recipe) -> Output:
    """Run a model. Where gradients are enabled, keep what the signs are measured on."""
    if not torch.is_grad_enabled():
        return Output(*model(batch)[:2])
    # A streamed graph passes a block at a time, and each is kept where the graph is.
    home, inputs, outputs = batch.x.device, defaultdict[Tensor, list[Tensor]](list), list[Tensor]()
    for norm in (part for part in model.modules() if isinstance(part, Norm) and part.statistics is not None):
        norm.register_forward_pre_hook(lambda norm, given: inputs[norm.statistics].append(given[1].detach().to(home)))
    blocks = [part for part in model.modules() if isinstance(part, Block)]
    for block in [block for block in blocks if block.spec.activation != "none" or recipe.activation == "none"][:1]:
        last = block.norm if block.norm and block.spec.norm_first else block.layer
        last.register_forward_hook(lambda _, __, out: outputs.append(out.detach().to(home)))
    matrices = ([weight for weight in block.parameters() if weight.ndim == 2] for block in model.encoder.blocks)
    first = tuple(matrix for matrix in next(filter(None, matrices), ()) if batch.x.shape[1] in matrix.shape)
    logits = model(batch).values
    normalised = [(_joined(rows), statistics.to(home)) for statistics, rows in inputs.items()]
    activated = [_joined(outputs)] if outputs else []
    return Output(logits, None, first, tuple(model.parameters()), normalised, activated)


def _joined(blocks: list[Tensor]) -> Tensor:
    return torch.cat(blocks) if len(blocks) > 1 else blocks[0]


def _orders(checkpoint: Checkpoint, dataset: Dataset, given: tuple[str, ...]) -> tuple[list[Order], list[Order]]:
    """Return the candidates for the one order that the layers run in, and its rivals."""
    modules, n_out = recognise(checkpoint.weights, checkpoint.name), output_widths(dataset)
    if given:
        best, rivals = orders_named(modules, given, dataset.n_features, n_out), list[Order]()
    else:
        best, rivals = best_orders(modules, dataset.n_features, n_out)
    if not best:
        raise _no_order(modules, checkpoint.name, dataset, bool(given))
    if len(names := {tuple(layer.name for layer in order) for order in best}) > 1 or len(best) > MAX_ORDERS:
        examples = " or ".join(",".join(order) for order in sorted(names)[:2])
        raise AmbiguousError(
            f"The names and shapes in {checkpoint.name} leave its order open: {examples}.",
            f"{OTHER_ROUTES} Or give the order.",
            options=[ORDER_OPTION],
        )
    return best, rivals


def check_choices(order: Order, fixed: Choices) -> None:
    """Refuse settings that the keys rule out."""
    aggregators = {layer.aggregator for layer in order if layer.aggregator and "aggregator" not in layer.settings}
    aggregators.discard("per-layer")  # of a typed layer whose relations differ in it
    if any("aggregator" in layer.settings for layer in order):
        aggregators |= {"mean", "sum", "max", "min"}
    lookalikes = {name for layer in order for name in layer.lookalikes}
    for name, words, possible in (
        ("aggregator", "the aggregator ", aggregators and {"per-layer", *aggregators}),
        ("jk", "jk=", set(jumps(order)[1])),
        ("layer_type", "layer_type=", lookalikes and {"usual", *lookalikes}),
    ):
        if possible and name in fixed and fixed[name] not in possible:
            message = f"These weights cannot have {words}{fixed[name]}."
            raise MismatchError(message, f"Choose from {some(sorted(possible))}.")


def output_widths(dataset: Dataset) -> set[int]:
    return {1, 2} if dataset.n_classes == 2 else {dataset.n_classes}


def _no_order(modules: list[SavedLayer], file_name: str, dataset: Dataset, order_is_given: bool) -> InputError:
    widths = listed_widths(modules)
    if order_is_given and best_orders(modules, dataset.n_features, {dataset.n_classes, 1})[0]:
        message = f"In that order the widths do not lead from {dataset.n_features:,} features to the classes: {widths}."
        return MismatchError(message, "Give another order.", options=[ORDER_OPTION])
    if orders := best_orders(modules, dataset.n_features, None)[0]:
        return MismatchError(
            f"{file_name} gives {counted(orders[0][-1].n_out, 'output')} for each node, but {dataset.name} has "
            f"{dataset.n_classes} classes.",
            "Choose the dataset that it was trained on, and save its classifier too.",
        )
    if orders := best_orders(modules, None, {dataset.n_classes, 1})[0] or best_orders(modules, None, None)[0]:
        return MismatchError(
            f"{file_name} takes {counted(orders[0][0].n_in, 'feature')} for each node, but {dataset.name} has "
            f"{dataset.n_features:,}.",
            "Choose the dataset that it was trained on.",
        )
    message = f"The layers of {file_name} do not form one chain, so some run side by side or not at all: {widths}."
    return UnsupportedError(message, OTHER_ROUTES)
