"""Which settings matter for a model, what its library does by default, and how often scripts do otherwise."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bridge.checkpoints.assembly import can_jump
from bridge.checkpoints.layer_types import PROJECTED_RESIDUAL, Layer
from bridge.checkpoints.ordering import Order
from bridge.checkpoints.recipe import SETTINGS, Recipe, parsed
from bridge.core import Dataset

Odds = dict[Any, float]
USUAL = 0.1  # scripts differ on values with these odds all the time

# These see a node's own features only through a loop. PyG's add one, and DGL's examples add it to the graph.
USUALLY_WITH_LOOPS = {"GraphConv", "GCNConv", "GATConv", "GATv2Conv", "SGConv"}
_ODDS = {
    name: {parsed(name, value): odds for value, odds in setting.odds.items()} for name, setting in SETTINGS.items()
}


def conventional(order: Order, dataset: Dataset) -> Recipe:
    graph_layers = [layer for layer in order if layer.role == "graph"]
    loops = {layer.type in USUALLY_WITH_LOOPS for layer in graph_layers} or {True}
    aggregators = {layer.aggregator for layer in graph_layers if layer.aggregator}
    return Recipe(
        self_loops=loops.pop()
        if len(loops) == 1
        else "per-layer"
        if any(layer.adds_loops for layer in order)
        else True,
        activation="elu" if any("GAT" in layer.type for layer in order) else "relu",
        aggregator=aggregators.pop() if len(aggregators) == 1 else "per-layer",
        attention_residual=any(layer.library == "dgl" and PROJECTED_RESIDUAL in layer.detail for layer in order),
        propagation="sgc" if any(layer.type == "SGConv" for layer in order) else "none",
        mirror_edges=dataset.edges.undirected,
        layer_order=tuple(layer.tag for layer in order),
    )


def relevant(order: Order, recipe: Recipe, dataset: Dataset) -> list[str]:
    """List the settings that can change this model's output on this graph."""
    weighted = [layer for layer in order if layer.role != "norm"]
    roles = "".join(layer.role[0] for layer in weighted)
    heeded = {setting for layer in order for setting in layer.settings}
    propagates = recipe.propagation != "none"
    uses_graph = "g" in roles or propagates
    applies = {
        "feature_norm": True,
        "self_loops": uses_graph,
        "activation": len(weighted) > 1,
        "aggregator": any(layer.aggregator for layer in order),
        "adjacency_norm": propagates or "adjacency_norm" in heeded,
        "residual": any(layer.role == "graph" and layer.n_in == layer.n_out for layer in weighted[:-1]),
        "jk": can_jump(order),
        "propagation": propagates or "g" not in roles or "propagation" in heeded,
        "hops": propagates,
        "alpha": recipe.propagation == "appnp",
        "l2_norm": "g" in roles,
        "mirror_edges": uses_graph and not dataset.graph.is_symmetric,
        "reverse_edges": uses_graph and not dataset.graph.is_symmetric and not recipe.mirror_edges,
        "edge_weights": dataset.edges.weights is not None and (propagates or "edge_weights" in heeded),
        "norm_position": any(layer.role == "norm" for layer in order[1:-1]),
        "input_activation": roles.startswith("l") and "g" in roles,
        "head_activation": roles.endswith("l") and "g" in roles,
        "output_activation": len(weighted) > 1,
        "layer_order": True,
    }
    return [name for name in SETTINGS if applies.get(name, name in heeded)]


class DataPrior:
    """The odds that depend on the graph alone."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    @cached_property
    def scalings(self) -> Odds:
        """Counts of words are scaled by row, and measurements by column. Equal scalings are listed once."""
        features = self.dataset.features
        if features is None or not features.size:
            return {}
        least = features.min()
        if least >= 0 and np.count_nonzero(features) < 0.2 * features.size:
            odds = {"row": 1.0, "l2": 0.02, "standard": 0.02, "standard-train": 0.005, "minmax": 0.005}
        else:
            odds = {"row": 0.1, "l2": 0.03, "standard": 0.2, "standard-train": 0.15, "minmax": 0.04}
        if least < 0:
            return odds | {"row-sum": 0.02, "l1": 0.02}
        sums = features.sum(axis=1)
        is_shifted_otherwise = least > 0 or ((sums > 0) & (sums < 0.999)).any()
        return odds | {"row-shifted": odds["row"] / 2} if is_shifted_otherwise else odds

    @cached_property
    def has_loops(self) -> bool:
        return bool((self.dataset.edges.index[0] == self.dataset.edges.index[1]).any())

    def is_directed(self, recipe: Recipe) -> bool:
        return not (recipe.mirror_edges or self.dataset.graph.is_symmetric)

    def odds(self, name: str, recipe: Recipe) -> Odds:
        if name == "feature_norm":
            return self.scalings
        if name == "self_loops":
            return {False: 0.3, True: 0.3} | ({"extra": 0.1} if self.has_loops else {})
        if name == "mirror_edges":
            return {False: 1.0 if self.dataset.directed_in_libraries else 0.02, True: 0.3}
        if name == "adjacency_norm":
            return {"row": 0.06, "none": 0.02, "column": 0.02} | ({"sym-in": 0.2} if self.is_directed(recipe) else {})
        if name == "hops":
            return {2: 0.05, 5: 0.08, 20: 0.05} if recipe.propagation == "appnp" else {1: 0.1, 3: 0.15, 5: 0.02}
        return _ODDS[name]


def layer_odds(name: str, recipe: Recipe, order: Sequence[Layer], data: DataPrior) -> Odds:
    """The odds of a setting's values for a model that was rebuilt from these layers."""
    graph_layers = [layer for layer in order if layer.role == "graph"]
    kinds = {(layer.library, layer.type) for layer in graph_layers}
    odds = data.odds(name, recipe)
    if name == "self_loops":
        if all(layer.adds_loops for layer in graph_layers):  # then it takes add_self_loops=False to have none
            return {False: 0.05 if graph_layers else 0.02} | ({"double": 0.005} if ("pyg", "GCNConv") in kinds else {})
        return odds | {True: 0.15}
    if name == "propagation":
        if not graph_layers:
            return {"appnp": 0.7, "sgc": 0.7 if len(order) == 1 else 0.05}
        return {"none": 0.2} if recipe.propagation == "none" or any(kind == "SGConv" for _, kind in kinds) else {}
    if name == "aggregator" and not any(name in layer.settings for layer in order):
        return {}  # the keys show it
    if name == "adjacency_norm" and ("dgl", "GraphConv") not in kinds:  # the others have no option but normalize
        return {"none": 0.03 if ("pyg", "GCNConv") in kinds else 0.002, "row": 0.01}
    if name == "l2_norm" and ("pyg", "SAGEConv") in kinds:
        return {"layers": 0.04, "hidden": 0.01}
    return odds
