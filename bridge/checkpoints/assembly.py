"""The spec of the model that layers in order and a recipe describe."""

from dataclasses import replace
from typing import cast

from bridge.checkpoints.layer_types import Layer, norm_of
from bridge.checkpoints.ordering import Order
from bridge.checkpoints.recipe import Recipe
from bridge.core.predictor import LayerRow
from bridge.models.spec import BlockSpec, Join, LayerSpec, ModelSpec, Preprocessing, StackSpec, layer_row

_LIBRARIES = {"dgl": "DGL ", "pyg": "PyG ", "torch": ""}


def assemble(order: Order, recipe: Recipe, *, drop_loops: bool = False) -> ModelSpec:
    weighted = [layer for layer in order if layer.role != "norm"]
    blocks, graph_blocks = [BlockSpec(order[0].spec(recipe))] if order[0].role == "norm" else [], []
    if recipe.propagation == "sgc" and not any(layer.type == "SGConv" for layer in order):
        blocks.insert(0, _propagation(recipe, alpha=0.0))
    for layer, following in zip(order, [*order[1:], None], strict=True):
        if layer.role == "norm":
            continue
        is_graph, is_hidden = layer.role == "graph", layer is not weighted[-1]
        block = BlockSpec(
            layer.spec(recipe),
            self_loops=is_graph and (layer.adds_loops if recipe.self_loops == "per-layer" else recipe.self_loops),
            norm=following.spec(recipe) if following and following.role == "norm" else None,
            norm_first=recipe.norm_position == "before-activation",
            activation=_activation_after(layer, weighted, recipe),
            residual=is_graph and is_hidden and layer.n_in == layer.n_out and recipe.residual,
            l2_norm=recipe.l2_norm if is_graph and (is_hidden or recipe.l2_norm == "layers") else "none",
        )
        if is_graph:
            graph_blocks.append(len(blocks))
        blocks.append(block)
    if recipe.jk != "none" and can_jump(order):
        head = graph_blocks[-1] + 1
        blocks[head] = replace(blocks[head], inputs=tuple(graph_blocks), join=cast(Join, recipe.jk))
    embeddings_before = len(blocks) - 1 if len(weighted) > 1 else 0
    if recipe.propagation == "appnp":
        blocks.append(_propagation(recipe, recipe.alpha))
    encoder = StackSpec(tuple(blocks), embeddings_before=embeddings_before)
    return ModelSpec(encoder, _summary(order, recipe), preprocessing=preprocessing_of(recipe, drop_loops=drop_loops))


def preprocessing_of(recipe: Recipe, *, drop_loops: bool) -> Preprocessing:
    reverse = recipe.reverse_edges and not recipe.mirror_edges
    return Preprocessing(recipe.feature_norm, recipe.mirror_edges, reverse, recipe.edge_weights, drop_loops)


def _propagation(recipe: Recipe, alpha: float) -> BlockSpec:
    layer = LayerSpec("appnp", options={"hops": recipe.hops, "alpha": alpha, "norm": norm_of(recipe, "sym-in")})
    return BlockSpec(layer, self_loops=True if recipe.self_loops == "per-layer" else recipe.self_loops)


def can_jump(order: Order) -> bool:
    """Jumping knowledge needs several graph layers of one width, and a head after them."""
    weighted = [layer for layer in order if layer.role != "norm"]
    widths = [layer.n_out for layer in weighted if layer.role == "graph"]
    return len(widths) > 1 and len(set(widths)) == 1 and weighted[-1].role == "linear"


def _activation_after(layer: Layer, weighted: list[Layer], recipe: Recipe) -> str:
    roles = [other.role for other in weighted]
    i = weighted.index(layer)
    is_encoder = roles[i + 1 : i + 2] == ["graph"] and "graph" not in roles[: i + 1]
    is_last_graph_layer = layer.role == "graph" and "graph" not in roles[i + 1 :]
    if layer is weighted[-1]:
        return recipe.activation if recipe.output_activation else "none"
    if is_encoder and not recipe.input_activation:
        return "none"
    return "none" if is_last_graph_layer and not recipe.head_activation else recipe.activation


def _summary(order: Order, recipe: Recipe) -> tuple[LayerRow, ...]:
    weighted = [layer for layer in order if layer.role != "norm"]
    then = ["none" if layer.role == "norm" else _activation_after(layer, weighted, recipe) for layer in order]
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
