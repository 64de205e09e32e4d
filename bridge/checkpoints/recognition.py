"""Group a state_dict's keys into layers, by their endings and shapes."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import Literal

from torch import nn

from bridge.checkpoints.layer_types import LAYER_TYPES, Layer, Weights, aggregator_of
from bridge.checkpoints.ordering import OTHER_ROUTES, SavedLayer, best_orders, name_words
from bridge.checkpoints.recipe import Recipe
from bridge.core import InputError, some
from bridge.models.layers import GinConv
from bridge.models.stack import Block, Stack

MAX_KEYS, MAX_DEPTH = 2000, 20
# Parts of graph layers that we do not know. Read as Linears, they would give a model that ignores the graph.
_GRAPH_LAYER_PARTS = {
    "lin_rel",
    "lin_root",
    "lin_l",
    "lin_r",
    "fc_neigh",
    "fc_self",
    "lin_key",
    "lin_query",
    "lin_edge",
}
_GRAPH_WORDS = re.compile(r"conv|^s?gcn?s?$|graph|gnn|^sg")
_LINEAR_WORDS = re.compile(r"^(lin|fc|dense|mlp|proj|head|class|clf|cls|readout|predict|embed|decoder$|encoder$)")


def recognise(weights: Weights, file_name: str) -> list[SavedLayer]:
    """Return each module's possible readings. Every key must belong to one."""
    if len(weights) > MAX_KEYS or any(key.count(".") > MAX_DEPTH for key in weights):
        raise InputError(f"{file_name} has too many keys to be a plain stack of layers. {OTHER_ROUTES}")
    units, unknown = _units("", {key: value.float() for key, value in weights.items()})
    if unknown:
        outputs = " If these are a model's outputs, score the file instead (bridge-eval score, or the Score page)."
        hint = OTHER_ROUTES + outputs * all("." not in key for key in weights)
        raise InputError(f"{file_name} has keys that belong to no known layer: {some(unknown)}.", hint)
    return [_by_likelihood(unit, units) for unit in units]


def _units(name: str, weights: Weights) -> tuple[list[SavedLayer], list[str]]:
    """Read a module as one layer if it is one, and otherwise read its children."""
    if candidates := [layer for read in (*LAYER_TYPES, _gin) for layer in read(name or "model", weights)]:
        alike = len(candidates) > 1
        return [SavedLayer(tuple(layer if alike else replace(layer, reading="") for layer in candidates))], []
    children: dict[str, dict] = defaultdict(dict)
    for key, value in weights.items():
        child, _, rest = key.partition(".")
        children[child][rest] = value
    if any("" in keys or child in _GRAPH_LAYER_PARTS for child, keys in children.items()):
        own = [key for key in weights if "." not in key or key.partition(".")[0] in _GRAPH_LAYER_PARTS]
        return [], [f"{name}.{key}".lstrip(".") for key in own]
    found = [_units(f"{name}.{child}".lstrip("."), keys) for child, keys in children.items()]
    return [unit for units, _ in found for unit in units], [key for _, keys in found for key in keys]


def _by_likelihood(unit: SavedLayer, units: list[SavedLayer]) -> SavedLayer:
    """Where the keys could be a Linear or a graph layer, see what the name and the layer's siblings suggest."""
    roles = {layer.role for layer in unit.candidates}
    if len(roles) == 1:
        return unit
    words = name_words(re.sub(r"^.*\.(?=[^.\d])", "", unit.name))  # the last part that is not an index
    siblings = {
        other.candidates[0].role
        for other in units
        if re.sub(r"\d+", "", other.name) == re.sub(r"\d+", "", unit.name)
        and len({r.role for r in other.candidates}) == 1
    }
    if any(map(_GRAPH_WORDS.search, words)):
        role = "graph"
    elif any(map(_LINEAR_WORDS.search, words)) or len(units) == 1:  # a lone Linear is tried with propagation anyway
        role = "linear"
    elif len(siblings - {"norm"}) == 1:
        role = (siblings - {"norm"}).pop()
    else:
        return unit
    likely = [layer for layer in unit.candidates if layer.role == role]
    if len(likely) > 1:  # a GCNConv or an SGConv, without a bias
        likely = likely[1:] if len(units) == 1 or any(word.startswith("sg") for word in words) else likely[:1]
    return replace(unit, likely=tuple(likely))


def _gin(name: str, weights: Weights) -> list[Layer]:
    """eps, and a network of Linears and norms. Gaps in a Sequential's numbers show where its activations are."""
    inner = {key.partition(".")[0] for key in weights} - {"eps"}
    if "eps" not in weights or weights["eps"].numel() != 1 or inner not in ({"nn"}, {"apply_func"}):
        return []
    network = inner.pop()
    units, unknown = _units("", {key: value for key, value in weights.items() if key != "eps"})
    units = [SavedLayer(tuple(layer for layer in unit.candidates if layer.role != "graph")) for unit in units]
    orders = [] if unknown or not all(unit.candidates for unit in units) else best_orders(units, None, None)[0]
    if len(orders) != 1:
        return []
    order = orders[0]
    library: Literal["dgl", "pyg"] = "pyg" if network == "nn" else "dgl"

    def build(recipe: Recipe) -> nn.Module:
        blocks = [
            Block(layer.build(recipe), activation=recipe.gin_activation if active else "none")
            for layer, active in zip(order, [*_activations_between(order), False], strict=True)
        ]
        aggregator = aggregator_of(recipe, "sum")
        return GinConv(weights["eps"].reshape(1), Stack(blocks), aggregator=aggregator, weighted=library == "dgl")

    settings = {"aggregator", *["gin_activation"] * (len(order) > 1), *["edge_weights"] * (library == "dgl")}
    all_settings = frozenset(settings).union(*(layer.settings for layer in order))
    detail = ", ".join(layer.type for layer in order)
    return [
        Layer(name, "GINConv", library, order[0].n_in, order[-1].n_out, build, "graph", "", detail, "sum", all_settings)
    ]


def _activations_between(order: tuple[Layer, ...]) -> list[bool]:
    places = [re.fullmatch(r"\w+(?:\.\w+)?\.(\d+)", layer.name) for layer in order]
    numbers = [int(place[1]) for place in places if place]
    in_one_sequence = len(numbers) == len(order) and len({layer.name.rpartition(".")[0] for layer in order}) == 1
    if in_one_sequence and any(b - a > 1 for a, b in pairwise(numbers)):
        return [b - a > 1 for a, b in pairwise(numbers)]
    return [following.role == "linear" for following in order[1:]]
