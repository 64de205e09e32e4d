"""Group a state_dict's keys into layers, by their endings and shapes."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from bridge.checkpoints.attention_types import ATTENTION_TYPES
from bridge.checkpoints.compound_types import COMPOUND_TYPES
from bridge.checkpoints.filter_types import FILTER_TYPES, hand_written_gcnii, stacked_types
from bridge.checkpoints.hand_written import HAND_WRITTEN_TYPES, OWN_MATRIX_ODDS, gat_heads
from bridge.checkpoints.layer_types import COMMON_TYPES, GRAPH_WORDS, Layer, Library, Weights, aggregator_of, name_words
from bridge.checkpoints.ordering import OTHER_ROUTES, SavedLayer, best_orders
from bridge.checkpoints.recipe import Recipe
from bridge.core import TooLargeError, UnsupportedError, some
from bridge.models.spec import BlockSpec, LayerSpec, Options, StackSpec

LAYER_TYPES = (*COMMON_TYPES, *FILTER_TYPES, *ATTENTION_TYPES, *COMPOUND_TYPES)
MAX_KEYS, MAX_DEPTH = 2000, 20
# Parts of graph layers that we do not know. Read as Linears, they would give a model that ignores the graph.
_GRAPH_LAYER_PARTS = re.compile(
    r"lin_(rel|root|l|r|key|query|edge)|fc_(neigh|self|src)|"
    r"attn_(fc|key|linear_u)|att_l|feed_forward_module|edge_lin|mlpA"
)
_LINEAR_WORDS = re.compile(r"^(lin|fc|dense|mlp|proj|head|class|clf|cls|readout|predict|embed|decoder$|encoder$)")


def recognise(weights: Weights, file_name: str) -> list[SavedLayer]:
    """Return the layers that each module could be. Every key must belong to one."""
    if len(weights) > MAX_KEYS or any(key.count(".") > MAX_DEPTH for key in weights):
        raise TooLargeError(f"{file_name} has too many keys to be a plain stack of layers.", OTHER_ROUTES)
    modules, unknown = _modules("", weights)
    if unknown:
        message = f"{file_name} has keys that belong to no known layer: {some(unknown)}."
        if any("." in key for key in weights):
            raise UnsupportedError(message, OTHER_ROUTES)
        hint = f"{OTHER_ROUTES} If these are a model's outputs, score the file instead."
        raise UnsupportedError(message, hint, options=["bridge-eval score"])
    return _with_gcnii([_by_likelihood(module, modules) for module in modules], weights)


def _modules(name: str, weights: Weights) -> tuple[list[SavedLayer], list[str]]:
    """Read a module as one layer if it is one, and otherwise read its children."""

    def layers(*types: Callable[[str, Weights], list[Layer]]) -> list[Layer]:
        return [layer for read in types for layer in read(name or "model", weights)]

    if candidates := layers(*LAYER_TYPES, _gin) or layers(*HAND_WRITTEN_TYPES):
        return [_saved_layer(name, candidates, layers(stacked_types))], []
    children: dict[str, dict] = defaultdict(dict)
    for key, value in weights.items():
        child, _, rest = key.partition(".")
        children[child][rest] = value
    if any("" in keys or _GRAPH_LAYER_PARTS.fullmatch(child) for child, keys in children.items()):
        own = [key for key in weights if "." not in key or _GRAPH_LAYER_PARTS.fullmatch(key.partition(".")[0])]
        return [], [f"{name}.{key}".lstrip(".") for key in own]
    heads = gat_heads(name, children)
    others = [child for child in children if not any(child in group for group in heads)]
    found = [_modules(f"{name}.{child}".lstrip("."), children[child]) for child in others]
    found += [([_saved_layer(name, candidates)], []) for candidates in heads.values()]
    return [module for modules, _ in found for module in modules], [key for _, keys in found for key in keys]


def _saved_layer(module: str, candidates: Sequence[Layer], stacked: Sequence[Layer] = ()) -> SavedLayer:
    if len(candidates) == 1:
        candidates = [replace(candidates[0], variant="")]
    if re.search(r"(^|\.)(gcs?|graph_?convolution)[._]?\d*$", module, re.I):  # as pygcn names its layers
        candidates = [replace(layer, odds=OWN_MATRIX_ODDS) if _is_matrix(layer) else layer for layer in candidates]
    placed = [tuple(replace(layer, module=module) for layer in layers) for layers in (candidates, stacked)]
    return SavedLayer(placed[0], stacked=placed[1])


def _is_matrix(layer: Layer) -> bool:
    return (layer.library, layer.type) == ("dgl", "GraphConv")


def _with_gcnii(modules: list[SavedLayer], weights: Weights) -> list[SavedLayer]:
    """Between Linears, square matrices with no bias are how GCNII's authors store its layers."""
    graph = [module for module in modules if any(layer.role == "graph" for layer in module.likely or module.candidates)]
    shapes = {weights[f"{module.name}.weight"].shape if f"{module.name}.weight" in weights else () for module in graph}
    are_square = len(shapes) == 1 and len(set(shapes.pop())) == 1 and 1 < len(graph) < len(modules)
    if not are_square or any(f"{module.name}.bias" in weights for module in graph):
        return modules

    def with_lookalike(layer: Layer) -> Layer:
        lookalikes = {"gcnii": hand_written_gcnii(layer.name, layer.n_in)}
        return replace(layer, lookalikes=lookalikes, odds={**layer.odds, "layer_type": {"gcnii": 3.0}})

    def with_lookalikes(module: SavedLayer) -> SavedLayer:
        changed = {layer: with_lookalike(layer) if _is_matrix(layer) else layer for layer in module.candidates}
        return replace(
            module, candidates=tuple(changed.values()), likely=tuple(map(changed.__getitem__, module.likely))
        )

    return [with_lookalikes(module) if module in graph else module for module in modules]


def _by_likelihood(module: SavedLayer, modules: list[SavedLayer]) -> SavedLayer:
    """Where the keys could be a Linear or a graph layer, see what the name and the layer's siblings suggest."""
    roles = {layer.role for layer in module.candidates}
    if len(roles) == 1:
        return module
    words = name_words(re.sub(r"^.*\.(?=[^.\d])", "", module.name))  # the last part that is not an index
    siblings = {
        other.candidates[0].role
        for other in modules
        if re.sub(r"\d+", "", other.name) == re.sub(r"\d+", "", module.name)
        and len({r.role for r in other.candidates}) == 1
    }
    if any(map(GRAPH_WORDS.search, words)):
        role = "graph"
    elif any(map(_LINEAR_WORDS.search, words)) or len(modules) == 1:  # a lone Linear is tried with propagation anyway
        role = "linear"
    elif len(siblings - {"norm"}) == 1:
        role = (siblings - {"norm"}).pop()
    else:
        return module
    likely = [layer for layer in module.candidates if layer.role == role]
    if len(likely) > 1:  # a GCNConv or an SGConv, without a bias
        likely = likely[1:] if len(modules) == 1 or any(word.startswith("sg") for word in words) else likely[:1]
    return replace(module, likely=tuple(likely))


def _gin(name: str, weights: Weights) -> list[Layer]:
    """eps, and a network of Linears and norms. Gaps in a Sequential's numbers show where its activations are."""
    inner = {key.partition(".")[0] for key in weights} - {"eps"}
    if "eps" not in weights or weights["eps"].numel() != 1 or inner not in ({"nn"}, {"apply_func"}):
        return []
    network = inner.pop()
    modules, unknown = _modules("", {key: value for key, value in weights.items() if key != "eps"})
    modules = [SavedLayer(tuple(layer for layer in module.candidates if layer.role != "graph")) for module in modules]
    orders = [] if unknown or not all(module.candidates for module in modules) else best_orders(modules, None, None)[0]
    if len(orders) != 1:
        return []
    order = orders[0]
    library: Library = "pyg" if network == "nn" else "dgl"

    def spec(recipe: Recipe) -> LayerSpec:
        blocks = tuple(
            BlockSpec(layer.spec(recipe), activation=recipe.gin_activation if active else "none")
            for layer, active in zip(order, [*_activations_between(order), False], strict=True)
        )
        options: Options = {"aggregator": aggregator_of(recipe, "sum"), "weighted": library == "dgl"}
        return LayerSpec("gin", "", {"epsilon": "eps"}, options, {"network": StackSpec(blocks)})

    heeded = {"aggregator": True, "gin_activation": len(order) > 1, "edge_weights": library == "dgl"}
    settings = frozenset(name for name in heeded if heeded[name]).union(*(layer.settings for layer in order))
    detail = ", ".join(layer.type for layer in order)
    return [Layer(name, "GINConv", library, order[0].n_in, order[-1].n_out, spec, "graph", "", detail, "sum", settings)]


def _activations_between(order: tuple[Layer, ...]) -> list[bool]:
    places = [re.fullmatch(r"\w+(?:\.\w+)?\.(\d+)", layer.name) for layer in order]
    numbers = [int(place[1]) for place in places if place]
    in_one_sequence = len(numbers) == len(order) and len({layer.name.rpartition(".")[0] for layer in order}) == 1
    if in_one_sequence and any(b - a > 1 for a, b in pairwise(numbers)):
        return [b - a > 1 for a, b in pairwise(numbers)]
    return [following.role == "linear" for following in order[1:]]
