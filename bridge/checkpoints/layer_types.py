"""What a recognised layer is, and the common types: for each, its keys, its widths and how to build it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from torch import Tensor

from bridge.checkpoints.recipe import Recipe
from bridge.models.spec import LayerSpec, Options, SubSpecs, linear_spec, same_keys

Weights = Mapping[str, Tensor]
Library = Literal["dgl", "pyg", "torch"]
PROJECTED_RESIDUAL = "projected residual"
Odds = dict[Any, float]
ANY_WIDTH = 0  # of a layer that has no matrix, until its place is known
WEIGHTED = frozenset({"edge_weights"})
CONVOLUTION = WEIGHTED | {"adjacency_norm"}
SELDOM_WITH_LOOPS: dict[str, Odds] = {"self_loops": {True: 0.05}}  # PyG's layers with a weight for the node itself
GRAPH_WORDS = re.compile(r"conv|^s?gcn?s?$|graph|gnn|^sg")
_ADD_LOOPS = ("GCNConv", "GATConv", "GATv2Conv", "SGConv", "GCN2Conv", "AGNNConv", "GPR-GNN")  # in PyG
_ORDINALS = {"first": "1", "second": "2", "third": "3", "fourth": "4"}
_ORDINALS |= {"one": "1", "two": "2", "three": "3", "four": "4"}


@dataclass(frozen=True, eq=False)
class Layer:
    """One layer that a module's weights could be."""

    name: str
    type: str  # as its library calls it
    library: Library
    n_in: int
    n_out: int
    make_spec: Callable[[Recipe], LayerSpec]
    role: Literal["graph", "linear", "norm"] = "graph"
    variant: str = ""  # tells this from the others of the same weights
    detail: str = ""
    aggregator: str = ""  # its default
    settings: frozenset[str] = field(default_factory=frozenset)  # those that only some layers heed
    module: str = ""  # its place in the state_dict
    conventions: Mapping[str, Any] = field(default_factory=dict)  # the settings that scripts usually give it
    odds: Mapping[str, Odds] = field(default_factory=dict)  # where they differ from other layers'; 0 rules a value out
    lookalikes: Mapping[str, "Layer"] = field(default_factory=dict)  # by `layer_type`, with the same keys and widths
    stands_alone: bool = False  # no activation follows it, and no connection passes by it
    takes_initial: bool = False  # it is also given what the first layer of its kind was given
    is_usually_last: bool | None = None  # for a layer of any width, which no width puts in its place
    node_weights: Tensor | None = None  # a row for each node, which it sends along that node's edges

    def spec(self, recipe: Recipe) -> LayerSpec:
        spec = self.make_spec(recipe)
        return replace(spec, module=f"{self.module}.{spec.module}".strip("."))

    @property
    def tag(self) -> str:
        return f"{self.name}:{self.variant}" if self.variant else self.name

    @property
    def adds_loops(self) -> bool:
        return self.library == "pyg" and self.type in _ADD_LOOPS

    def read_as(self, layer_type: str) -> "Layer":
        if (other := self.lookalikes.get(layer_type)) is None:
            return self
        return replace(other, module=self.module, variant=self.variant, n_in=self.n_in, n_out=self.n_out)


Order = tuple[Layer, ...]


def one_of(lookalikes: Mapping[str, Layer], odds: Odds) -> Layer:
    """Of several layers with the same keys, return the likeliest, which knows the others."""
    usual = max(odds, key=odds.__getitem__)
    layer, against = lookalikes[usual], {name: value / odds[usual] for name, value in odds.items()}
    conventions = {**layer.conventions, "layer_type": usual}
    return replace(layer, conventions=conventions, odds={**layer.odds, "layer_type": against}, lookalikes=lookalikes)


def name_words(name: str) -> list[str]:
    """Split a name into words and numbers.

    >>> name_words("blocks.10.graphConv_first")
    ['blocks', '10', 'graph', 'conv', '1']
    """
    return [_ORDINALS.get(word.lower(), word.lower()) for word in re.findall(r"\d{1,9}|[A-Z]?[a-z]+|[A-Z]+", name)]


def child(weights: Weights, name: str) -> Weights:
    return {key.removeprefix(f"{name}."): value for key, value in weights.items() if key.startswith(f"{name}.")}


def fits(weights: Weights, required: Mapping[str, tuple[int, ...]], optional: Mapping[str, tuple[int, ...]]) -> bool:
    """Say whether the keys are all the required ones and any of the optional ones, each with its shape."""
    shapes = {**required, **optional}
    return required.keys() <= weights.keys() and all(shapes.get(key) == t.shape for key, t in weights.items())


def shape_of(weights: Weights, ndim: int, *keys: str) -> tuple[int, ...]:
    """The shape under the first of the keys that is there. Negative sides, which nothing fits, stand for none."""
    shape = next((tuple(weights[key].shape) for key in keys if key in weights), ())
    return shape if len(shape) == ndim and all(shape) else (-1,) * ndim


def linears_in(weights: Weights, **modules: str) -> SubSpecs:
    """For each part of a layer, the Linear in the module that is named, or None where the weights have none."""
    return {part: linear_spec(module) if f"{module}.weight" in weights else None for part, module in modules.items()}


def norm_of(recipe: Recipe, symmetric: str) -> str:
    return symmetric if recipe.adjacency_norm == "sym" else recipe.adjacency_norm


def convolution_spec(weight: str, bias: str, norm: str, hops: int = 1) -> LayerSpec:
    options: Options = {"norm": norm, "hops": hops, "transposed": weight != "weight"}  # a Linear's is (out, in)
    return LayerSpec("graph_conv", "", {"weight": weight, "bias": bias}, options)


def matrix(name: str, w: Weights) -> list[Layer]:
    """torch's Linear stores (out, in). DGL's GraphConv, and GCNConv before PyG 2, store (in, out)."""

    def spec(recipe: Recipe) -> LayerSpec:
        return convolution_spec("weight", "bias", recipe.adjacency_norm)

    a, b = shape_of(w, 2, "weight")
    found = []
    if fits(w, {"weight": (a, b)}, {"bias": (a,)}):
        found.append(Layer(name, "Linear", "torch", b, a, lambda _: linear_spec(""), "linear", "linear"))
    if fits(w, {"weight": (a, b)}, {"bias": (b,)}):
        found.append(Layer(name, "GraphConv", "dgl", a, b, spec, variant="graphconv", settings=CONVOLUTION))
    return found


def pyg_gcn(name: str, w: Weights) -> list[Layer]:
    n_out, n_in = shape_of(w, 2, "lin.weight")
    if not fits(w, {"lin.weight": (n_out, n_in)}, {"bias": (n_out,)}):
        return []

    def spec(recipe: Recipe) -> LayerSpec:
        return convolution_spec("lin.weight", "bias", norm_of(recipe, "sym-in"))

    return [Layer(name, "GCNConv", "pyg", n_in, n_out, spec, variant="gcn", settings=CONVOLUTION)]


def sgc(name: str, w: Weights) -> list[Layer]:
    """One Linear in a module of its own. Whether it propagates is for the recipe to say."""
    inner = "fc" if "fc.weight" in w else "lin"
    n_out, n_in = shape_of(w, 2, f"{inner}.weight")
    if not fits(w, {f"{inner}.weight": (n_out, n_in)}, {f"{inner}.bias": (n_out,)}):
        return []

    def spec(recipe: Recipe) -> LayerSpec:
        norm = norm_of(recipe, "sym-sg" if inner == "fc" else "sym-in")
        hops = recipe.hops if recipe.propagation == "sgc" else 0
        return convolution_spec(f"{inner}.weight", f"{inner}.bias", norm, hops)

    library: Library = "dgl" if inner == "fc" else "pyg"
    return [
        Layer(name, "SGConv", library, n_in, n_out, spec, variant="sgc", settings=CONVOLUTION | {"propagation"}),
        Layer(name, "Linear", "torch", n_in, n_out, lambda _: linear_spec(inner), "linear", "linear"),
    ]


def dgl_sage(name: str, w: Weights) -> list[Layer]:
    n_out, n_in = shape_of(w, 2, "fc_neigh.weight")
    optional = {"bias": (n_out,), "fc_neigh.bias": (n_out,), "fc_pool.weight": (n_in, n_in), "fc_pool.bias": (n_in,)}
    if "fc_self.weight" in w:
        optional |= {"fc_self.weight": (n_out, n_in), "fc_self.bias": (n_out,)}
    if not fits(w, {"fc_neigh.weight": (n_out, n_in)}, optional):
        return []
    kind = "pool" if "fc_pool.weight" in w else "mean" if "fc_self.weight" in w else "gcn"
    parts = linears_in(w, neighbours="fc_neigh", own="fc_self", pool="fc_pool")
    spec = LayerSpec("sage", "", same_keys("bias"), {"aggregator": "max" if kind == "pool" else kind}, parts)
    return [
        Layer(name, "SAGEConv", "dgl", n_in, n_out, lambda _: spec, detail=kind, aggregator=kind, settings=WEIGHTED)
    ]


def pyg_sage(name: str, w: Weights) -> list[Layer]:
    n_out, n_in = shape_of(w, 2, "lin_l.weight")
    optional = {"lin_l.bias": (n_out,), "lin_r.weight": (n_out, n_in), "lin.weight": (n_in, n_in)}
    if not fits(w, {"lin_l.weight": (n_out, n_in)}, optional | ({"lin.bias": (n_in,)} if "lin.weight" in w else {})):
        return []

    def spec(recipe: Recipe) -> LayerSpec:
        parts = linears_in(w, neighbours="lin_l", own="lin_r", pool="lin")
        return LayerSpec("sage", options={"aggregator": aggregator_of(recipe, "mean"), "weighted": False}, parts=parts)

    return [Layer(name, "SAGEConv", "pyg", n_in, n_out, spec, aggregator="mean", settings=frozenset({"aggregator"}))]


def pyg_graph_conv(name: str, w: Weights) -> list[Layer]:
    n_out, n_in = shape_of(w, 2, "lin_rel.weight")
    if not fits(w, dict.fromkeys(["lin_rel.weight", "lin_root.weight"], (n_out, n_in)), {"lin_rel.bias": (n_out,)}):
        return []

    def spec(recipe: Recipe) -> LayerSpec:
        parts = linears_in(w, neighbours="lin_rel", own="lin_root")
        return LayerSpec("sage", options={"aggregator": aggregator_of(recipe, "sum")}, parts=parts)

    layer = Layer(name, "GraphConv", "pyg", n_in, n_out, spec, aggregator="sum", settings=WEIGHTED | {"aggregator"})
    return [replace(layer, conventions={"self_loops": False}, odds=SELDOM_WITH_LOOPS | {"aggregator": {"mean": 0.3}})]


def aggregator_of(recipe: Recipe, default: str) -> str:
    return recipe.aggregator if recipe.aggregator in ("mean", "sum", "max", "min") else default


@dataclass(frozen=True)
class Attention:
    """One key layout of GAT or GATv2."""

    type: str
    library: Library
    vectors: tuple[str, ...]
    source: str
    target: str = ""

    def __call__(self, name: str, w: Weights) -> list[Layer]:
        (_, heads, width), (_, n_in) = shape_of(w, 3, self.vectors[0]), shape_of(w, 2, f"{self.source}.weight")
        wide, skip = heads * width, "res_fc" if self.library == "dgl" else "res"
        linears = [self.source, *([self.target] if self.target else [])]
        required = dict.fromkeys(self.vectors, (1, heads, width)) | {f"{key}.weight": (wide, n_in) for key in linears}
        found = []
        for concat in (True, False) if heads > 1 else (True,):
            added = wide if concat or self.library == "dgl" else width
            optional = {f"{key}.bias": (wide,) for key in linears} | {"bias": (added,), f"{skip}.weight": (added, n_in)}
            if fits(w, required, optional | ({f"{skip}.bias": (added,)} if f"{skip}.weight" in w else {})):
                parts = linears_in(w, source=self.source, target=self.target, residual=skip)
                found.append(self._layer(name, w, n_in, concat, parts))
        return found

    def _layer(self, name: str, w: Weights, n_in: int, concat: bool, parts: SubSpecs) -> Layer:
        (_, heads, width), weighted = w[self.vectors[0]].shape, (self.library, self.type) == ("dgl", "GATConv")
        has_skip = parts["residual"] is not None
        # DGL's residual has no weights where the input is as wide as all the heads or, in early versions, as one.
        may_add_input = self.library == "dgl" and not has_skip and n_in in (heads * width, width)

        def spec(recipe: Recipe) -> LayerSpec:
            options: Options = {"concat": concat, "weighted": weighted, "negative_slope": recipe.negative_slope}
            options["adds_input"] = may_add_input and recipe.attention_residual
            return LayerSpec("gat", "", {"attention": self.vectors, "bias": "bias"}, options, parts)

        merge = "concat" if concat else "mean"
        detail = "1 head" if heads == 1 else f"{heads} heads, {merge}"
        detail += f", {PROJECTED_RESIDUAL}" if has_skip else ""
        heeded = {"negative_slope": True, "edge_weights": weighted, "attention_residual": may_add_input}
        n_out, settings = heads * width if concat else width, frozenset(name for name in heeded if heeded[name])
        return Layer(name, self.type, self.library, n_in, n_out, spec, "graph", merge, detail, "", settings)


def batch_norm(name: str, w: Weights) -> list[Layer]:
    (n,) = shape_of(w, 1, "running_mean")
    optional = {"weight": (n,), "bias": (n,), "num_batches_tracked": ()}
    if not fits(w, {"running_mean": (n,), "running_var": (n,)}, optional):
        return []
    keys = same_keys("weight", "bias") | {"statistics": ("running_mean", "running_var")}
    return [Layer(name, "BatchNorm", "torch", n, n, lambda _: LayerSpec("norm", "", keys, {"over": "stored"}), "norm")]


def layer_norm(name: str, w: Weights) -> list[Layer]:
    (n,) = shape_of(w, 1, "weight")
    if not fits(w, {"weight": (n,), "bias": (n,)}, {}):
        return []

    def spec(recipe: Recipe) -> LayerSpec:
        return LayerSpec("norm", "", same_keys("weight", "bias"), {"over": recipe.layer_norm})

    return [Layer(name, "LayerNorm", "torch", n, n, spec, "norm", settings=frozenset({"layer_norm"}))]


COMMON_TYPES: tuple[Callable[[str, Weights], list[Layer]], ...] = (
    matrix,
    pyg_gcn,
    sgc,
    dgl_sage,
    pyg_sage,
    pyg_graph_conv,
    Attention("GATConv", "dgl", ("attn_l", "attn_r"), "fc"),
    Attention("GATConv", "dgl", ("attn_l", "attn_r"), "fc_src", "fc_dst"),
    Attention("GATv2Conv", "dgl", ("attn",), "fc_src", "fc_dst"),
    Attention("GATConv", "pyg", ("att_src", "att_dst"), "lin"),
    Attention("GATConv", "pyg", ("att_src", "att_dst"), "lin_src", "lin_dst"),  # PyG 2.0 to 2.4
    Attention("GATConv", "pyg", ("att_l", "att_r"), "lin_l", "lin_r"),  # PyG 1.6 and 1.7
    Attention("GATv2Conv", "pyg", ("att",), "lin_l", "lin_r"),
    batch_norm,
    layer_norm,
)
