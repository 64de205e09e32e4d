"""Recognise GCN and GAT layers that were written by hand, as in pygcn and pyGAT, by their shapes alone."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from bridge.checkpoints.layer_types import (
    CONVOLUTION,
    GRAPH_WORDS,
    Layer,
    Odds,
    Order,
    Weights,
    name_words,
    norm_of,
    one_of,
)
from bridge.checkpoints.recipe import Recipe
from bridge.models.spec import BlockSpec, LayerSpec, Options, compound_spec, hop_spec

GCN_PROPAGATIONS = ("gcn", "gcn-first")
# A script that builds its own matrix may normalise it in any way, and adj @ x sends messages from target to source.
OWN_MATRIX_ODDS: dict[str, Odds] = {
    "adjacency_norm": {"row": 1.0, "sym-in": 0.5, "row-sum": 0.5, "none": 0.03, "column": 0.02},
    "reverse_edges": {True: 1.0},
    "mirror_edges": {True: 1.0},
    "self_loops": {False: 0.1},
}
_MATRIX = re.compile(r"(w|weights?|kernel|theta)(_?\d)?", re.I)
_BIAS = re.compile(r"(b|bias(es)?)(_?\d)?", re.I)
_ATTENTION = re.compile(r"^a(_|\d|$)|att|scor", re.I)


def gcn(name: str, w: Weights) -> list[Layer]:
    """A matrix and a bias under other names than torch's, or a Linear with the bias beside it."""
    biases = [key for key in w if _BIAS.fullmatch(key)]
    matrices = [key for key in w if key not in biases]
    if len(matrices) != 1 or len(biases) > 1 or w[key := matrices[0]].ndim != 2 or not w[key].numel():
        return []
    is_linear = bool(biases and re.fullmatch(r"\w+\.weight", key))
    n_in, n_out = w[key].T.shape if is_linear else w[key].shape
    if not (is_linear or _MATRIX.fullmatch(key)) or any(w[bias].shape not in ((n_out,), (1, n_out)) for bias in biases):
        return []

    def layer(title: str, hops: int) -> Layer:
        def spec(recipe: Recipe) -> LayerSpec:
            options: Options = {"norm": recipe.adjacency_norm, "hops": hops, "transposed": is_linear}
            return LayerSpec("graph_conv", "", {"weight": key, "bias": next(iter(biases), "bias")}, options)

        found = Layer(name, title, "torch", n_in, n_out, spec, settings=CONVOLUTION)
        return replace(found, conventions={"self_loops": True}, odds=OWN_MATRIX_ODDS)

    linear_odds = 0.01 if _is_named_as_graph_layer(name) else 0.3
    return [one_of({"usual": layer("GCN", 1), "linear": layer("Linear", 0)}, {"usual": 1, "linear": linear_odds})]


def _is_named_as_graph_layer(name: str) -> bool:
    return any(map(GRAPH_WORDS.search, name_words(name)))


def _possible_convolutions(order: Order) -> tuple[list[Layer], float]:
    """The Linears around which `forward` may multiply by the adjacency, and the odds that it does.

    SGConv is one such Linear too, but a real SGC has only one.
    """
    if graph_layers := [layer for layer in order if layer.role == "graph"]:
        are_all_sgc = len(graph_layers) > 1 and all(layer.type == "SGConv" for layer in graph_layers)
        return (graph_layers, 1.5) if are_all_sgc else ([], 0)
    linears = [layer for layer in order if layer.type == "Linear"]
    named = [layer for layer in linears if _is_named_as_graph_layer(layer.name)]
    wrapped = [layer for layer in linears if re.search(r"\d\.[A-Za-z]+$", layer.name)]
    return (named, 3.0) if named else (wrapped, 0.5) if wrapped else (linears, 0.05)


def convolution_odds(order: Order) -> Odds:
    return dict.fromkeys(GCN_PROPAGATIONS, _possible_convolutions(order)[1]) if len(order) > 1 else {}


def with_convolutions(order: Order, propagation: str) -> Order:
    """Read a model of Linears as a GCN. Any other model stays as it is."""

    def convolution(linear: Layer) -> Layer:
        def spec(recipe: Recipe) -> LayerSpec:
            blocks = BlockSpec(linear.make_spec(recipe)), BlockSpec(hop_spec(norm_of(recipe, "sym-in")))
            return compound_spec(*(blocks if propagation == "gcn" else reversed(blocks)))

        odds = OWN_MATRIX_ODDS | {"adjacency_norm": {"row": 0.5, "row-sum": 0.3, "none": 0.2}}
        return replace(linear, type="GCN", role="graph", make_spec=spec, settings=CONVOLUTION, odds=odds)

    chosen = _possible_convolutions(order)[0]
    return tuple(convolution(layer) if layer in chosen else layer for layer in order)


@dataclass(frozen=True)
class _Attention:
    """The keys and widths of one module with a matrix, and an attention vector over both ends of an edge."""

    keys: Mapping[str, tuple[str, ...]]  # by the arguments of HandWrittenGat
    n_in: int
    heads: int
    width: int
    is_linear: bool
    odds: Odds  # of each way to score an edge


def _attention_in(w: Weights) -> _Attention | None:
    biases = [key for key in w if _BIAS.fullmatch(key.rpartition(".")[2])]
    if not 2 <= len(w) - len(biases) <= 3 or not all(tensor.numel() for tensor in w.values()):
        return None
    others = sorted(w.keys() - biases)
    matrix = max(others, key=lambda key: (w[key].ndim == 2, w[key].numel()))
    vectors, is_linear = tuple(key for key in others if key != matrix), matrix.endswith(".weight")
    if w[matrix].ndim != 2 or any(key.count(".") > key.endswith(".weight") for key in others):
        return None
    n_in, wide = w[matrix].T.shape if is_linear else w[matrix].shape
    sides, in_linears = w[vectors[0]].squeeze().shape, "." in vectors[0]
    heads = sides[0] if len(sides) == 2 and len(vectors) == 1 else 1
    if (
        any(w[key].shape != w[vectors[0]].shape for key in vectors)
        or w[vectors[0]].numel() * len(vectors) != 2 * wide
        or len(sides) > 1 + (heads > 1)
        or wide % heads
        or (len(vectors) > 1 and w[vectors[0]].ndim > 2)  # as in the libraries' other attention layers
        or (in_linears and not all(map(_ATTENTION.search, vectors)))
    ):
        return None
    keys = {"weight": (matrix,), "attention": vectors}
    for key in biases:
        owners = {f"{matrix.rpartition('.')[0]}.bias": "linear_bias"}
        owners |= {vectors[0].replace(".weight", ".bias"): "attention_bias"} if len(vectors) == 1 else {}
        argument = owners.get(key, "") if "." in key else "bias"
        sizes = {"linear_bias": (wide,), "attention_bias": (1,), "bias": (wide, wide // heads)}
        if argument in keys or w[key].numel() not in sizes.get(argument, ()):
            return None
        keys[argument] = (key,)
    if len(vectors) > 1 or in_linears:
        odds = {"gat-source-first": 1.0, "gat": 0.7, "gat-negated": 0.005}
    elif w[vectors[0]].shape == (1, 2 * wide):
        odds = {"gat-negated": 1.0, "gat": 0.2, "gat-source-first": 0.02}
    else:
        odds = {"gat": 1.0, "gat-source-first": 0.02, "gat-negated": 0.005}
    return _Attention(keys, n_in, heads, wide // heads, is_linear, odds)


def gat(name: str, w: Weights) -> list[Layer]:
    return _gat_layers(name, found, w, [""]) if (found := _attention_in(w)) else []


def gat_heads(parent: str, children: Mapping[str, Weights]) -> dict[tuple[str, ...], list[Layer]]:
    """Find the children that are the heads of one layer: alike, numbered, and unfit to follow each other."""
    families = defaultdict(list)
    for name in sorted(children, key=lambda name: (len(name), name)):
        families[re.sub(r"_?\d+$", "", name)].append(name)
    layers = {}
    for stem, names in families.items():
        found, name = _attention_in(children[names[0]]), f"{parent}.{stem}".strip(".") or "heads"
        are_alike = found and len(names) > 1 and all(_attention_in(children[other]) == found for other in names)
        if found and are_alike and found.heads == 1 and (found.n_in != found.width or "head" in name.lower()):
            layers[tuple(names)] = _gat_layers(name, found, children[names[0]], [f"{other}." for other in names])
    return layers


def _gat_layers(name: str, found: _Attention, w: Weights, prefixes: list[str]) -> list[Layer]:
    heads = found.heads * len(prefixes)
    keys: dict[str, str | tuple[str, ...]] = {
        argument: tuple(prefix + key for prefix in prefixes for key in own) for argument, own in found.keys.items()
    }
    is_as_pygat = not found.is_linear and found.heads == 1  # which ends in an ELU
    odds = {setting: OWN_MATRIX_ODDS[setting] for setting in ("reverse_edges", "mirror_edges")}
    odds |= {"output_activation": {False: 0.5, True: 0.1}, "negative_slope": {0.01: 0.02 if is_as_pygat else 1.0}}
    odds |= {"self_loops": {False: 0.05 if is_as_pygat else 0.7}}

    def layer(concat: bool, form: str) -> Layer:
        options: Options = {"n_modules": len(prefixes), "heads": heads, "is_linear": found.is_linear, "concat": concat}
        options |= {"source_first": form == "gat-source-first", "negated": form == "gat-negated"}
        options["is_masked"] = form == "gat" and not found.is_linear and "att" not in found.keys["attention"]

        def spec(recipe: Recipe) -> LayerSpec:
            return LayerSpec("hand_written_gat", "", keys, options | {"negative_slope": recipe.negative_slope})

        merge = "concat" if concat else "mean"
        return Layer(
            name,
            "GAT",
            "torch",
            found.n_in,
            found.width * (heads if concat else 1),
            spec,
            variant=merge,
            detail="1 head" if heads == 1 else f"{heads} heads, {merge}",
            settings=frozenset({"negative_slope"}),
            conventions={"self_loops": True, "output_activation": is_as_pygat},
            odds=odds,
        )

    is_averaged = found.heads > 1 and any(w[key].numel() == found.width for key in found.keys.get("bias", ()))
    merges = (True,) if heads == 1 else (False,) if is_averaged else (True, False)
    return [one_of({form: layer(concat, form) for form in found.odds}, found.odds) for concat in merges]


HAND_WRITTEN_TYPES = (gcn, gat)
