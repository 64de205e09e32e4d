"""Which settings matter for a model, what its library does by default, and how often scripts do otherwise."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from bridge.checkpoints.assembly import activations_after, as_read
from bridge.checkpoints.hand_written import convolution_odds
from bridge.checkpoints.joins import BEFORE, jumps, wirings, without_norms
from bridge.checkpoints.layer_types import PROJECTED_RESIDUAL, Layer, Odds, Order
from bridge.checkpoints.ordering import tags_of
from bridge.checkpoints.recipe import SETTINGS, Recipe, parsed
from bridge.core import Dataset
from bridge.models.adjacency import Adjacency
from bridge.models.mirroring import message_edges, other_mirrorings

USUAL = 0.1  # scripts differ on values with these odds all the time
PARTLY_PARALLEL = 0.005  # the odds of each wiring in which some of the layers still follow each other
POWER_STEPS = 200
CLEARLY_LARGER = 2.0  # rows that were never trained are all about as long as each other

# These see a node's own features only through a loop. PyG's add one, and DGL's examples add it to the graph.
USUALLY_WITH_LOOPS = {"GraphConv", "GCNConv", "GATConv", "GATv2Conv", "SGConv", "GCN2Conv"}
_ODDS = {
    name: {parsed(name, value): odds for value, odds in setting.odds.items()} for name, setting in SETTINGS.items()
}


def conventional(order: Order, dataset: Dataset) -> Recipe:
    graph_layers = [layer for layer in order if layer.role == "graph"]
    loops = {layer.conventions.get("self_loops", layer.type in USUALLY_WITH_LOOPS) for layer in graph_layers} or {True}
    aggregators = {layer.aggregator for layer in graph_layers if layer.aggregator}
    usual = Recipe(
        activation="elu" if any("GAT" in layer.type for layer in order) else "relu",
        aggregator=aggregators.pop() if len(aggregators) == 1 else "per-layer",
        attention_residual=any(layer.library == "dgl" and PROJECTED_RESIDUAL in layer.detail for layer in order),
        jk=next(iter(jumps(order)[1]), "none"),
        propagation="sgc" if any(layer.type == "SGConv" for layer in order) else "none",
        mirror_edges=dataset.edges.undirected or is_shown_undirected(order, dataset),
        layer_order=tags_of(order),
    )
    own: dict[str, Any] = {
        name: layer.conventions[name]
        for name in SETTINGS
        for layer in _said_by(order, name)
        if name in layer.conventions
    }
    mixed = "per-layer" if any(layer.adds_loops for layer in order) else True
    own["self_loops"] = loops.pop() if len(loops) == 1 else mixed
    return replace(usual, **own)


def is_shown_undirected(order: Sequence[Layer], dataset: Dataset) -> bool:
    """LINKX trains a node's own weights only if it has an edge to a train node, so they show which edges it had."""
    table = next((layer.node_weights for layer in order if layer.node_weights is not None), None)
    if table is None or len(table) != dataset.n_nodes or dataset.graph.is_symmetric:
        return False
    sizes, (sources, targets) = table.float().norm(dim=1).numpy(), dataset.graph.directed_edges(mirror=True)[0]
    for train in (parts["train"] for parts in dataset.splits if "train" in parts):
        is_trained = np.isin(np.arange(dataset.n_nodes), sources[np.isin(targets, train)])
        if 0 < is_trained.sum() < len(sizes) and sizes[is_trained].min() > CLEARLY_LARGER * sizes[~is_trained].max():
            return True
    return False


def _said_by(order: Sequence[Layer], name: str) -> Sequence[Layer]:
    """The layers whose conventions and odds for a setting count, the weightiest last."""
    return order[-1:] if name == "output_activation" else order[::-1]


def relevant(order: Order, recipe: Recipe, data: "DataPrior") -> list[str]:
    """List the settings that can change this model's output on this graph."""
    dataset = data.dataset
    has_lookalikes = any(len({"usual", *layer.lookalikes}) > 1 for layer in order)
    order = as_read(order, recipe)
    weighted = without_norms(order)
    plain = [layer for layer in weighted if layer.role == "graph" and not layer.stands_alone]
    has_graph_layers = any(layer.role == "graph" for layer in order)
    heeded = {setting for layer in order for setting in layer.settings}
    smooths = recipe.propagation in ("sgc", "appnp")
    uses_graph = has_graph_layers or smooths

    def moves_activations(**change: Any) -> bool:
        usual = Recipe(activation="relu")
        return activations_after(weighted, replace(usual, **change)) != activations_after(weighted, usual)

    applies = {
        "feature_norm": True,
        "self_loops": uses_graph,
        "activation": moves_activations(activation="tanh"),
        "aggregator": any(layer.aggregator for layer in order),
        "adjacency_norm": smooths,
        "residual": any(layer.n_in == layer.n_out for layer in plain if layer is not weighted[-1]),
        "jk": bool(jumps(order)[1]),
        "jk_propagation": bool(jumps(order)[1]) and recipe.jk != "none",
        "parallel_layers": bool(wirings(order, recipe.jk)),
        "propagation": recipe.propagation != "none" or not has_graph_layers,
        "hops": smooths,
        "alpha": recipe.propagation == "appnp",
        "l2_norm": bool(plain),
        "mirror_edges": uses_graph and data.mirroring_matters,
        "reverse_edges": uses_graph and not dataset.graph.is_symmetric and not recipe.mirror_edges,
        "edge_weights": smooths,
        "norm_position": any(b.role == "norm" and not a.stands_alone for a, b in pairwise(order[:-1])),
        "input_activation": moves_activations(input_activation=False),
        "head_activation": moves_activations(head_activation="tanh"),
        "output_activation": len(weighted) > 1 or "output_activation" in order[-1].odds,
        "layer_type": has_lookalikes,
        "layer_order": True,
    }
    names = [name for name in SETTINGS if applies.get(name) or name in heeded]
    return [name for name in names if name != "edge_weights" or dataset.edges.weights is not None]


class DataPrior:
    """The odds that depend on the graph alone."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._eigenvalues: dict[tuple[bool | str, bool], float] = {}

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
        if self.dataset.pyg_binarises:
            odds |= {"binary": 1.0, "binary-row": odds["row"]}
        if least < 0:
            return odds | {"row-sum": 0.02, "l1": 0.02}
        sums = features.sum(axis=1)
        is_shifted_otherwise = least > 0 or ((sums > 0) & (sums < 0.999)).any()
        return odds | {"row-shifted": odds["row"] / 2} if is_shifted_otherwise else odds

    @cached_property
    def has_loops(self) -> bool:
        return bool((self.dataset.edges.index[0] == self.dataset.edges.index[1]).any())

    @cached_property
    def mirrorings(self) -> Odds:
        if self.dataset.directed_in_libraries:
            return {False: 1.0, True: 0.3}
        others = dict.fromkeys(other_mirrorings(self.dataset.graph), 1.0 if self.dataset.edges.undirected else 0.3)
        return others if self.dataset.graph.is_symmetric else {False: 0.02, True: 0.3} | others

    @property
    def mirroring_matters(self) -> bool:
        return not self.dataset.graph.is_symmetric or "merged" in self.mirrorings

    def is_directed(self, recipe: Recipe) -> bool:
        return not (recipe.mirror_edges or self.dataset.graph.is_symmetric)

    def largest_eigenvalue(self, *, mirror: bool | str, loops: bool) -> float:
        """Of the normalised Laplacian, by power iteration. It is what a script would give as lambda_max."""
        if (mirror, loops) not in self._eigenvalues:
            edges, n_nodes = message_edges(self.dataset.graph, mirror)[0], self.dataset.n_nodes
            plain = Adjacency(torch.tensor(edges[0]), torch.tensor(edges[1]), n_nodes).without_loops
            adjacency = plain.with_one_loop if loops else plain
            x = torch.randn(n_nodes, 1, generator=torch.Generator().manual_seed(0))
            for _ in range(POWER_STEPS):
                x = x / x.norm().clamp(min=1e-30)
                x = x - adjacency.sum(x, adjacency.normalised("sym-sg", x.dtype))
            self._eigenvalues[mirror, loops] = round(float(x.norm()), 2)
        return self._eigenvalues[mirror, loops]

    def odds(self, name: str, recipe: Recipe) -> Odds:
        if name == "feature_norm":
            return self.scalings
        if name == "self_loops":
            return {False: 0.3, True: 0.3} | ({"extra": 0.1} if self.has_loops else {})
        if name == "mirror_edges":
            return self.mirrorings
        if name == "adjacency_norm":
            return {"row": 0.06, "none": 0.02, "column": 0.02} | ({"sym-in": 0.2} if self.is_directed(recipe) else {})
        if name == "hops":
            return {2: 0.05, 5: 0.08, 20: 0.05} if recipe.propagation == "appnp" else {1: 0.1, 3: 0.15, 5: 0.02}
        return _ODDS[name]


def layer_odds(name: str, recipe: Recipe, order: Sequence[Layer], data: DataPrior) -> Odds:
    """The odds of a setting's values for a model that was rebuilt from these layers."""
    layers = tuple(order) if name in ("layer_type", "propagation") else as_read(tuple(order), recipe)
    odds = dict(_usual_odds(name, recipe, layers, data))
    for layer in _said_by(layers, name):
        odds |= layer.odds.get(name, {})
    if name == "adjacency_norm" and data.dataset.edges.weights is None:  # without weights, these equal others
        odds |= {"row-sum": 0} | ({} if data.is_directed(recipe) else {"sym-in": 0})
    return {value: value_odds for value, value_odds in odds.items() if value_odds}


def _usual_odds(name: str, recipe: Recipe, order: Order, data: DataPrior) -> Odds:
    graph_layers = [layer for layer in order if layer.role == "graph"]
    kinds = {(layer.library, layer.type) for layer in graph_layers}
    odds = data.odds(name, recipe)
    if name == "jk":
        return {value: odds.get(value, 0.1 if "cat" in value else 0) for value in jumps(order)[1]}
    if name == "jk_propagation":  # DGL's example calls its head `output`
        return {True: 0.002 if ("dgl", "GraphConv") not in kinds else 2.0 if order[-1].name.endswith("output") else 0.1}
    if name == "parallel_layers":
        found = wirings(order, recipe.jk)
        odds = {value: odds.get(value, PARTLY_PARALLEL) for value in found}
        # Where the head joins their outputs, it does so after their activations.
        return odds | {True: 0.3, BEFORE: 0} if True in found and not found[True].is_added else odds
    if name in ("input_activation", "head_activation"):  # a Linear is often given a ReLU, whatever the others have
        others = {"elu": 0.003, "gelu": 0.003, "tanh": 0.003} if recipe.activation == "relu" else {"relu": 0.05}
        return odds | others
    if name == "lambda_max":
        loops = ("dgl", "ChebConv") in kinds and bool(recipe.self_loops)
        is_normalised = recipe.adjacency_norm != "none"
        return {data.largest_eigenvalue(mirror=recipe.mirror_edges, loops=loops): 0.1} if is_normalised else {}
    if name == "self_loops":
        if all(layer.adds_loops for layer in graph_layers):  # then it takes add_self_loops=False to have none
            return {False: 0.05 if graph_layers else 0.02} | ({"double": 0.005} if ("pyg", "GCNConv") in kinds else {})
        return odds | {True: 0.15}
    if name == "propagation":
        if not graph_layers:
            return {"appnp": 0.7, "sgc": 0.7 if len(order) == 1 else 0.05} | convolution_odds(order)
        is_optional = recipe.propagation == "none" or any(kind == "SGConv" for _, kind in kinds)
        return {"none": 0.2} | convolution_odds(order) if is_optional else {}
    if name == "aggregator" and not any(name in layer.settings for layer in order):
        return {}  # the keys show it
    if name == "adjacency_norm" and ("dgl", "GraphConv") not in kinds:  # the others have no option but normalize
        return {"none": 0.03 if ("pyg", "GCNConv") in kinds else 0.002, "row": 0.01}
    if name == "adjacency_norm":  # these keys are also those of a GCN by hand, which counts edge weights as degrees
        return {"row-sum": 0.03, "sym-in": 0.05} | odds
    if name == "l2_norm" and ("pyg", "SAGEConv") in kinds:
        return {"layers": 0.04, "hidden": 0.01}
    return odds
