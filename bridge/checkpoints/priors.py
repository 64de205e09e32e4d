"""How often scripts use each value of a setting, as odds against the convention of the layers.

The odds are estimates from reading the libraries' examples and published code. They also list what the search tries.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bridge.checkpoints.layer_types import Layer
from bridge.checkpoints.recipe import Recipe
from bridge.core import Dataset

Odds = dict[Any, float]
USUAL = 0.1  # scripts differ on values with these odds all the time

_ACTIVATIONS: Odds = {"relu": 0.3, "elu": 0.06, "leaky_relu": 0.03, "gelu": 0.03, "tanh": 0.02, "silu": 0.01}
_EITHER: Odds = {False: 0.3, True: 0.3}
_ODDS: dict[str, Odds] = {
    "activation": _ACTIVATIONS | {"leaky_relu_0.2": 0.01, "selu": 0.003, "sigmoid": 0.003, "none": 0.005},
    "gin_activation": {"elu": 0.02, "leaky_relu": 0.02, "gelu": 0.02, "tanh": 0.01},
    "aggregator": {"mean": 0.04, "sum": 0.04, "max": 0.04, "min": 0.002},
    "residual": {True: 0.08, "before-activation": 0.04},
    "attention_residual": {False: 0.03, True: 0.2},
    "negative_slope": {0.01: 0.02, 0.1: 0.02, 0.5: 0.01, 1.0: 0.003},
    "jk": {"max": 0.08, "sum": 0.02},
    "alpha": {0.05: 0.04, 0.15: 0.04, 0.2: 0.15, 0.3: 0.03, 0.5: 0.05, 0.8: 0.02},
    "l2_norm": {"layers": 0.003, "hidden": 0.005},
    "reverse_edges": {True: 0.02},
    "edge_weights": {False: 0.5},
    "norm_position": {"after-activation": 0.2},
    "layer_norm": {"graph": 0.3, "batch": 0.05},
    "input_activation": {False: 0.3},
    "head_activation": {False: 0.2},
    "output_activation": {True: 0.005},
}


class DataPrior:
    """The odds that depend on the graph alone."""

    def __init__(self, dataset: Dataset) -> None:
        self.graph = dataset

    @cached_property
    def scalings(self) -> Odds:
        """Counts of words are scaled by row, and measurements by column. Equal scalings are listed once."""
        features = self.graph.features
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
        return bool((self.graph.edges.index[0] == self.graph.edges.index[1]).any())

    def is_directed(self, recipe: Recipe) -> bool:
        return not (recipe.mirror_edges or self.graph.graph.is_symmetric)

    def odds(self, name: str, recipe: Recipe) -> Odds:
        if name == "feature_norm":
            return self.scalings
        if name == "self_loops":
            return _EITHER | ({"extra": 0.1} if self.has_loops else {})
        if name == "mirror_edges":
            return {False: 1.0 if self.graph.directed_in_libraries else 0.02, True: 0.3}
        if name == "adjacency_norm":
            return {"row": 0.06, "none": 0.02, "column": 0.02} | ({"sym-in": 0.2} if self.is_directed(recipe) else {})
        if name == "hops":
            return {2: 0.05, 5: 0.08, 20: 0.05} if recipe.propagation == "appnp" else {1: 0.1, 3: 0.15, 5: 0.02}
        return _ODDS.get(name, {})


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
