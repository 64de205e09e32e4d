"""Build the model that layers in order and a recipe describe."""

from typing import Any

from bridge.checkpoints.layer_types import Layer, norm_of
from bridge.checkpoints.ordering import Order
from bridge.checkpoints.recipe import Recipe
from bridge.models.layers import Appnp
from bridge.models.stack import Block, Stack


def assemble(order: Order, recipe: Recipe) -> Stack:
    weighted = [layer for layer in order if layer.role != "norm"]
    loops = True if recipe.self_loops == "per-layer" else recipe.self_loops
    blocks = [Block(order[0].build(recipe))] if order[0].role == "norm" else []
    if recipe.propagation == "sgc" and not any(layer.type == "SGConv" for layer in order):
        blocks.insert(0, Block(Appnp(recipe.hops, 0.0, norm_of(recipe, "sym-in")), self_loops=loops))
    jumping = []
    for layer, following in zip(order, [*order[1:], None], strict=True):
        if layer.role == "norm":
            continue
        is_graph, is_hidden = layer.role == "graph", layer is not weighted[-1]
        block = Block(
            layer.build(recipe),
            self_loops=is_graph and (layer.adds_loops if recipe.self_loops == "per-layer" else recipe.self_loops),
            norm=following.build(recipe) if following and following.role == "norm" else None,
            norm_first=recipe.norm_position == "before-activation",
            activation=_activation_after(layer, weighted, recipe),
            residual=is_graph and is_hidden and layer.n_in == layer.n_out and recipe.residual,
            l2_norm=recipe.l2_norm if is_graph and (is_hidden or recipe.l2_norm == "layers") else "none",
        )
        if is_graph:
            jumping.append(len(blocks))
        blocks.append(block)
    embeddings_before = len(blocks) - 1 if len(weighted) > 1 else 0
    if recipe.propagation == "appnp":
        blocks.append(Block(Appnp(recipe.hops, recipe.alpha, norm_of(recipe, "sym-in")), self_loops=loops))
    return Stack(blocks, embeddings_before, recipe.jk if can_jump(order) else "none", jumping)


def can_jump(order: Order) -> bool:
    """Jumping knowledge needs several graph layers of one width, and a head after them."""
    weighted = [layer for layer in order if layer.role != "norm"]
    widths = [layer.n_out for layer in weighted if layer.role == "graph"]
    return len(widths) > 1 and len(set(widths)) == 1 and weighted[-1].role == "linear"


def _activation_after(layer: Layer, weighted: list[Layer], recipe: Recipe) -> str:
    roles = [one.role for one in weighted]
    i = weighted.index(layer)
    is_encoder = roles[i + 1 : i + 2] == ["graph"] and "graph" not in roles[: i + 1]
    is_last_graph_layer = layer.role == "graph" and "graph" not in roles[i + 1 :]
    if layer is weighted[-1]:
        return recipe.activation if recipe.output_activation else "none"
    if is_encoder and not recipe.input_activation:
        return "none"
    return "none" if is_last_graph_layer and not recipe.head_activation else recipe.activation


def describe(order: Order, recipe: Recipe) -> list[dict[str, Any]]:
    """List the layers for people and for JSON."""
    weighted = [layer for layer in order if layer.role != "norm"]
    libraries = {"dgl": "DGL ", "pyg": "PyG ", "torch": ""}
    then = ["none" if layer.role == "norm" else _activation_after(layer, weighted, recipe) for layer in order]
    for i in range(1, len(order)):
        if order[i].role == "norm" and recipe.norm_position == "before-activation":
            then[i - 1], then[i] = "none", then[i - 1]
    return [
        {
            "name": layer.name,
            "type": libraries[layer.library] + layer.type + (f" ({layer.detail})" if layer.detail else ""),
            "in": layer.n_in,
            "out": layer.n_out,
            "activation": activation,
        }
        for layer, activation in zip(order, then, strict=True)
    ]
