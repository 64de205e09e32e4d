"""The spec of the model that layers in order and a recipe describe."""

from dataclasses import replace
from typing import cast

from bridge.checkpoints.hand_written import GCN_PROPAGATIONS, with_convolutions
from bridge.checkpoints.joins import BEFORE, Wiring, jumps, wirings, without_norms
from bridge.checkpoints.layer_types import Layer, Order, norm_of
from bridge.checkpoints.recipe import Recipe
from bridge.core import MismatchError
from bridge.core.predictor import LayerRow
from bridge.models.spec import (
    STACK_INPUT,
    BlockSpec,
    Join,
    LayerSpec,
    ModelSpec,
    Preprocessing,
    StackSpec,
    hop_spec,
    layer_row,
)

_LIBRARIES = {"dgl": "DGL ", "pyg": "PyG ", "torch": ""}


def as_read(order: Order, recipe: Recipe) -> Order:
    """Where several layers have the same keys, take those that the recipe names."""
    order = with_convolutions(order, recipe.propagation) if recipe.propagation in GCN_PROPAGATIONS else order
    return tuple(layer.read_as(recipe.layer_type) for layer in order)


def assemble(order: Order, recipe: Recipe, *, drop_loops: bool = False) -> ModelSpec:
    order = as_read(order, recipe)
    weighted = without_norms(order)
    blocks = [BlockSpec(order[0].spec(recipe))] if order[0].role == "norm" else []
    if recipe.propagation == "sgc" and not any(layer.type == "SGConv" for layer in order):
        blocks.insert(0, _propagation(recipe, alpha=0.0))
    outputs = {-1: len(blocks) - 1 if blocks else STACK_INPUT}  # the block that gives each layer's output
    (head, joins), activations, embeddings_before = jumps(order), activations_after(weighted, recipe), 0
    initial = next((place - 1 for place, layer in enumerate(weighted) if layer.takes_initial), None)
    # The widths outrank a saved hyperparameter that does not fit them.
    jk = recipe.jk if recipe.jk in joins else next(iter(joins), "none")
    wiring = wirings(order, jk).get(recipe.parallel_layers) if recipe.parallel_layers else Wiring()
    if wiring is None:
        raise MismatchError(f"These weights cannot have parallel_layers={recipe.parallel_layers}.", "Leave it out.")
    is_output_normalised = recipe.l2_norm == "layers" and weighted[-1].n_out > 1  # one logit would keep only its sign
    for place, layer in enumerate(weighted):
        following = order[order.index(layer) + 1 :]
        fork = next((fork for fork in wiring.forks if fork[0][0] <= place <= fork[-1][-1]), ())
        starts, ends = [branch[0] for branch in fork], [branch[-1] for branch in fork]
        is_plain, is_hidden = layer.role == "graph" and not layer.stands_alone, layer is not weighted[-1]
        block = BlockSpec(
            _spec_in_place(layer, weighted, recipe),
            self_loops=layer.role == "graph" and _loops(recipe, layer.adds_loops),
            norm=following[0].spec(recipe) if following and following[0].role == "norm" else None,
            norm_first=recipe.norm_position == "before-activation",
            activation=activations[ends[-1] if place in ends else place],
            residual=is_plain and is_hidden and layer.n_in == layer.n_out and recipe.residual,
            l2_norm=recipe.l2_norm if is_plain and (is_hidden or is_output_normalised) else "none",
            inputs=(outputs[starts[0] - 1],) if place in starts[1:] else (),
            initial=outputs[initial] if layer.takes_initial and initial is not None else None,
        )
        if place == head and jk != "none":
            inputs, join = tuple(outputs[source] for source in joins[jk]), cast(Join, jk.partition("-")[0])
            if recipe.jk_propagation:
                loops = _loops(recipe, per_layer=False)
                blocks.append(BlockSpec(hop_spec("none"), self_loops=loops, inputs=inputs, join=join))
            else:
                block = replace(block, inputs=inputs, join=join)
        embeddings_before = len(blocks) if place and not layer.is_usually_last else embeddings_before
        blocks.append(block)
        if place in ends[-1:] and wiring.is_added:
            blocks = _with_sum(blocks, [outputs[end] for end in ends[:-1]], recipe)
        outputs[place] = len(blocks) - 1
    if recipe.propagation == "appnp":
        blocks.append(_propagation(recipe, recipe.alpha))
    encoder = StackSpec(tuple(blocks), embeddings_before=embeddings_before)
    return ModelSpec(encoder, _summary(order, recipe), preprocessing=preprocessing_of(recipe, drop_loops=drop_loops))


def _with_sum(blocks: list[BlockSpec], others: list[int], recipe: Recipe) -> list[BlockSpec]:
    """Add other blocks to the last. Where that comes before their activation, it comes before a shared norm too."""
    total = BlockSpec(hop_spec("none", hops=0), inputs=(*others, len(blocks) - 1))
    if not str(recipe.parallel_layers).endswith(BEFORE):
        return [*blocks, total]
    *earlier, last = (
        replace(block, activation="none") if i in total.inputs else block for i, block in enumerate(blocks)
    )
    if not any(blocks[i].norm for i in others):
        total, last = replace(total, norm=last.norm, norm_first=last.norm_first), replace(last, norm=None)
    return [*earlier, last, replace(total, activation=blocks[-1].activation)]


def preprocessing_of(recipe: Recipe, *, drop_loops: bool) -> Preprocessing:
    reverse = recipe.reverse_edges and not recipe.mirror_edges
    return Preprocessing(recipe.feature_norm, recipe.mirror_edges, reverse, recipe.edge_weights, drop_loops)


def _loops(recipe: Recipe, per_layer: bool) -> bool | str:
    return per_layer if recipe.self_loops == "per-layer" else recipe.self_loops


def _propagation(recipe: Recipe, alpha: float) -> BlockSpec:
    return BlockSpec(hop_spec(norm_of(recipe, "sym-in"), recipe.hops, alpha), self_loops=_loops(recipe, per_layer=True))


def _spec_in_place(layer: Layer, weighted: list[Layer], recipe: Recipe) -> LayerSpec:
    """A recipe describes the hidden layers. The last has one head, and only the output's activation."""
    place = weighted.index(layer)
    is_last_graph_layer = all(other.role != "graph" for other in weighted[place + 1 :])
    if layer is weighted[-1] or (is_last_graph_layer and layer.n_in == recipe.heads * layer.n_out):
        recipe = replace(recipe, heads=1)
    if layer is weighted[-1] and not recipe.output_activation:
        recipe = replace(recipe, arma_activation="none")
    spec, depth = layer.spec(recipe), sum(other.takes_initial for other in weighted[: place + 1])
    return replace(spec, options=spec.options | {"depth": depth}) if layer.takes_initial else spec


def activations_after(weighted: list[Layer], recipe: Recipe) -> list[str]:
    """Name the activation after each layer that is not a norm."""
    graph = [place for place, layer in enumerate(weighted) if layer.role == "graph"]
    last = len(weighted) - 1 - bool(len(weighted) > 1 and weighted[-1].is_usually_last)  # which gives the logits

    def setting_at(place: int) -> bool | str:
        if place == len(weighted) - 1:
            return recipe.output_activation
        if place == last or weighted[place].stands_alone:
            return False
        if graph and place < graph[0] <= last:  # "no" speaks of the last of these alone, and a name of all
            return recipe.input_activation or place + 1 < graph[0]
        if graph and place == graph[-1]:
            return recipe.head_activation if place + 1 == last else bool(recipe.head_activation)
        return (recipe.head_activation or True) if graph and place > graph[-1] else True

    settings = map(setting_at, range(len(weighted)))
    return [value if isinstance(value, str) else recipe.activation if value else "none" for value in settings]


def _summary(order: Order, recipe: Recipe) -> tuple[LayerRow, ...]:
    activations = iter(activations_after(without_norms(order), recipe))
    then = ["none" if layer.role == "norm" else next(activations) for layer in order]
    for i in range(1, len(order)):
        if order[i].role == "norm" and recipe.norm_position == "before-activation":
            then[i - 1], then[i] = "none", then[i - 1]
    titles = [
        _LIBRARIES[layer.library] + layer.type + (f" ({layer.detail})" if layer.detail else "") for layer in order
    ]
    return tuple(
        layer_row(layer.name, title, layer.n_in, layer.n_out, activation)
        for layer, title, activation in zip(order, titles, then, strict=True)
    )
