"""Rebuild a node classifier for a typed graph from its weights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from bridge.checkpoints.assembly import assemble
from bridge.checkpoints.layer_types import Layer, Odds, Order
from bridge.checkpoints.opening import Checkpoint
from bridge.checkpoints.ordering import ORDER_OPTION, SavedLayer, best_orders, listed_widths, orders_named, tags_of
from bridge.checkpoints.recipe import SETTINGS, Choices, Recipe
from bridge.checkpoints.recognition import recognise
from bridge.checkpoints.relation_maps import SCRIPT_OPTION, NamedRelations, NumberedRelations, RelationMaps
from bridge.checkpoints.rules import conventional, layer_odds, relevant
from bridge.checkpoints.runners import Output, SpecRunner, check_choices, observed, output_widths
from bridge.checkpoints.typed_flow import INSIDE, Flow, takes_every_node
from bridge.checkpoints.typed_layers import TAKE_SCRIPT, Stage, has_typed_layers, not_rebuilt, recognise_typed
from bridge.checkpoints.typed_rules import TypedPrior
from bridge.core import AmbiguousError, Dataset, InputError, MismatchError, UnsupportedError, counted, some
from bridge.models.inputs import Inputs
from bridge.models.spec import BlockSpec, LayerSpec, ModelSpec, RelationSpec
from bridge.models.typed_inputs import feature_widths, type_sizes

_OF_PLAIN_GRAPHS = ("self_loops", "jk_propagation")
_ADJACENCY_NORMS: Odds = {"row": 0.5, "none": 0.03, "column": 0.01}  # DGL's own examples for heterographs take the mean


class RebuiltTyped(SpecRunner):
    adds_loops = False

    def __init__(self, checkpoint: Checkpoint, dataset: Dataset, fixed: Choices) -> None:
        self.dataset, self._name = dataset, checkpoint.name
        if not has_typed_layers(checkpoint.weights):
            raise _for_plain_graphs(checkpoint, dataset)
        stages, self._tables, counts = recognise_typed(checkpoint.weights, dataset, checkpoint.name)
        self._weights = {key: weight.float() for key, weight in checkpoint.weights.items()}
        layers = [layer for stage in stages if stage.is_on_graph for layer in stage.layers]
        library, self._is_named = layers[0].library, not counts
        maps: RelationMaps
        if self._is_named:
            keys = dict.fromkeys(key for stage in stages for key in stage.convs)
            maps = NamedRelations(dataset, keys, checkpoint.name, fixed.get("relation_map"))
        elif len(counts) == 1:
            maps = NumberedRelations(dataset, counts, library, checkpoint.name, fixed.get("relation_map"))
        else:
            raise not_rebuilt(f"The layers of {checkpoint.name} differ in their number of relations.")
        is_featureless = any(takes_every_node(stage, dataset) for stage in stages)
        numbers_through = is_featureless or any(table.is_for_all for table in self._tables.values())
        self.prior = TypedPrior(dataset, maps, library, numbers_through=numbers_through)
        self._orders: dict[tuple[str, ...], list[Stage]] = {}
        self._flows: dict[Recipe, Flow] = {}
        best, rivals = _orders(stages, dataset, checkpoint.name, fixed.get("layer_order", ()))
        given = {name: fixed[name] for name in ("missing_features",) if name in fixed}
        self.starts, errors = self._fitting(stages, best, given)
        self.rivals = self._fitting(stages, rivals, given)[0]
        if not self.starts:
            raise errors[0]
        if len(self.starts) > 1:
            examples = " or ".join(",".join(start.layer_order) for start in self.starts[:2])
            message = f"The names and shapes in {checkpoint.name} leave its order open: {examples}."
            raise AmbiguousError(message, f"{TAKE_SCRIPT} Or give the order.", options=[SCRIPT_OPTION, ORDER_OPTION])
        check_choices(self._flow(self.starts[0]).layers, fixed)

    def _fitting(
        self, stages: Sequence[Stage], orders: Sequence[Order], given: Choices
    ) -> tuple[list[Recipe], list[InputError]]:
        """Return the conventional recipe of each order that the graph's widths allow, and why the others fail."""
        by_name, starts, errors = {stage.name: stage for stage in stages}, [], []
        for order, entries in product(orders, self.prior.maps.usual):
            if (tags := tags_of(order)) in self._orders:
                continue
            placed = [by_name[layer.name] for layer in order]
            self._orders[tags] = [
                replace(stage, shared=(layer,)) if stage.shared else stage
                for stage, layer in zip(placed, order, strict=True)
            ]
            known: dict[str, Any] = {**self.prior.conventions(entries), **given, "layer_order": tags}
            try:
                flow = self._flow(Recipe(**known))
            except InputError as error:
                errors.append(error)
                del self._orders[tags]
            else:
                known |= {"missing_features": "ones"} if self._constant_types(flow) and not given else {}
                known["keep_sources"] = self.prior.library == "pyg"
                starts.append(replace(conventional(flow.layers, self.prior.plain.dataset), **known))
        return starts, errors

    def _relations(self, recipe: Recipe) -> tuple[RelationSpec, ...]:
        return self.prior.relations(recipe, takes_loops=self._is_named, shares_numbers=not self._is_named)

    def _flow(self, recipe: Recipe) -> Flow:
        if recipe not in self._flows:
            stages, relations = self._orders[recipe.layer_order], self._relations(recipe)
            self._flows[recipe] = Flow(stages, self._tables, relations, recipe, self.dataset, self._name)
        return self._flows[recipe]

    def _made_up(self, flow: Flow) -> dict[str, bool]:
        """For each type that is given features which the graph lacks, whether those are one-hot."""
        sizes, own = type_sizes(self.dataset), feature_widths(self.dataset)
        return {name: width == sizes[name] for name, width in flow.inputs.items() if name not in own}

    def _constant_types(self, flow: Flow) -> list[str]:
        return [name for name, is_one_hot in self._made_up(flow).items() if not is_one_hot]

    def relevant(self, recipe: Recipe) -> list[str]:
        try:
            flow = self._flow(recipe)
        except InputError:  # such a recipe does not run, whatever else it says
            return ["layer_order"]
        heeded = {setting for layer in flow.layers for setting in layer.settings}
        names = {*relevant(flow.layers, recipe, self.prior.plain)} - {*_OF_PLAIN_GRAPHS}
        names |= {*self.prior.relevant(recipe, takes_loops=self._is_named, takes_weights="edge_weights" in heeded)}
        applies = {
            "feature_norm": len(self._made_up(flow)) < len(flow.inputs),
            "missing_features": bool(self._constant_types(flow)),
            "keep_sources": flow.has_idle_sources,
            "node_order": flow.is_featureless or bool(self._tables) or any(self._made_up(flow).values()),
        }
        return [name for name in SETTINGS if applies.get(name, name in names)]

    def odds(self, name: str, recipe: Recipe) -> Odds:
        if (of_the_graph := self.prior.odds(name, recipe)) is not None:
            return of_the_graph
        if name == "keep_sources" and self.prior.library == "pyg":
            return {"activated": 0.5}
        if name == "adjacency_norm":
            return _ADJACENCY_NORMS
        return layer_odds(name, recipe, self._flow(recipe).layers, self.prior.plain)

    def spec(self, recipe: Recipe) -> ModelSpec:
        flow = self._flow(recipe)
        plain = assemble(flow.layers, replace(recipe, self_loops=False))
        encoder = replace(plain.encoder, blocks=tuple(map(_with_inner_steps, plain.encoder.blocks)))
        numbers_nodes = "node_order" in self.relevant(recipe)
        steps = self.prior.preprocessing(recipe, self._relations(recipe), flow.inputs, numbers_nodes=numbers_nodes)
        return replace(plain, encoder=encoder, preprocessing=steps)

    def run(self, recipe: Recipe, inputs: Inputs) -> Output:
        model = self.model(recipe).to(inputs.device)
        output = observed(model, inputs.batch(model.spec.preprocessing), recipe)
        first = next(block for block in model.encoder.blocks if any(weight.ndim > 1 for weight in block.parameters()))
        n_nodes = inputs.dataset.n_nodes
        return replace(
            output,
            logits=output.logits[:n_nodes],
            embeddings=None if output.embeddings is None else output.embeddings[:n_nodes],
            first_weights=tuple(weight for weight in first.parameters() if weight.ndim > 1),
            activated=() if recipe.relation_activation else output.activated,
            is_typed=True,
        )

    def notes(self, recipe: Recipe) -> list[str]:
        one_hot = [name for name, is_one_hot in self._made_up(self._flow(recipe)).items() if is_one_hot]
        notes = [f"the model is given one-hot features for {some(one_hot)}"] if one_hot else []
        return notes + self.prior.notes(self.spec(recipe).preprocessing)


def _with_inner_steps(block: BlockSpec) -> BlockSpec:
    """Move into a layer what it does to each of its parts, or to some node types only."""
    layer = block.layer
    if any(isinstance(part, LayerSpec) and part.options.get("normalises") for part in layer.parts.values()):
        block = replace(block, l2_norm="none")
    if layer.options.get("activation") != INSIDE:
        return block
    inner, outer = ("none", block.activation) if block.norm and block.norm_first else (block.activation, "none")
    return replace(block, layer=replace(layer, options=layer.options | {"activation": inner}), activation=outer)


def _orders(
    stages: Sequence[Stage], dataset: Dataset, file_name: str, given: tuple[str, ...]
) -> tuple[list[Order], list[Order]]:
    """Order the stages as the layers of a plain model, in which each may have any of the widths that its types have."""
    modules, n_out = [SavedLayer(tuple(_candidates(stage))) for stage in stages], output_widths(dataset)
    if len({stage.name for stage in stages}) < len(stages):
        raise not_rebuilt(f"The layers of {file_name} do not form one chain.")
    best, rivals = (orders_named(modules, given, None, n_out), []) if given else best_orders(modules, None, n_out)
    if best:
        return best, rivals
    if (orders := best_orders(modules, None, None)[0]) and orders[0][-1].n_out not in n_out:
        raise MismatchError(
            f"{file_name} gives {counted(orders[0][-1].n_out, 'output')} for each node, but {dataset.node_type} of "
            f"{dataset.name} has {dataset.n_classes} classes.",
            "Choose the dataset and the type that it was trained on. A link predictor needs its script.",
            options=["--node-type", SCRIPT_OPTION],
        )
    widths = listed_widths(modules)
    raise not_rebuilt(f"The layers of {file_name} do not form one chain{' in that order' if given else ''}: {widths}.")


def _candidates(stage: Stage) -> Iterator[Layer]:
    sizes = {(layer.n_in, layer.n_out): layer for layer in stage.layers}
    sizes |= {(conv.n_own, conv.layer.n_out): conv.layer for conv in stage.convs.values() if conv.n_own}
    return (replace(layer, name=stage.name, variant="", n_in=n_in) for (n_in, _), layer in sizes.items())


def check_is_plain(checkpoint: Checkpoint, dataset: Dataset) -> None:
    """For a dataset with no types. Some plain layers have a stack of matrices too, and are recognised as such."""
    if has_typed_layers(checkpoint.weights):
        try:
            recognise(checkpoint.weights, checkpoint.name)
        except UnsupportedError as error:
            hint = (
                f"If it tells relations apart, choose its typed graph, since {dataset.name} has no types. {TAKE_SCRIPT}"
            )
            raise UnsupportedError(error.diagnostic.message, hint, options=["--dataset", SCRIPT_OPTION]) from error


def _for_plain_graphs(checkpoint: Checkpoint, dataset: Dataset) -> InputError:
    try:
        recognise(checkpoint.weights, checkpoint.name)
    except InputError as error:
        return not_rebuilt(error.diagnostic.message)
    return MismatchError(
        f"No layer of {checkpoint.name} tells relations apart, but {dataset.name} has types.",
        "If the model never told them apart, read the graph as a plain one.",
        options=["--ignore-types", SCRIPT_OPTION],
    )
