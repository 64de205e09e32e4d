"""The layer types that are recognised: for each, its keys, its widths and how to build it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor, nn

from bridge.checkpoints.recipe import Recipe
from bridge.models import layers

Weights = Mapping[str, Tensor]
PROJECTED_RESIDUAL = "projected residual"


@dataclass(frozen=True, eq=False)
class Layer:
    """One reading of a module's weights."""

    name: str
    type: str  # as its library calls it
    library: Literal["dgl", "pyg", "torch"]
    n_in: int
    n_out: int
    build: Callable[[Recipe], nn.Module]
    role: Literal["graph", "linear", "norm"] = "graph"
    reading: str = ""  # tells this reading from the others of the same weights
    detail: str = ""
    aggregator: str = ""  # its default
    settings: frozenset[str] = field(default_factory=frozenset)  # those that only some layers heed

    @property
    def tag(self) -> str:
        return f"{self.name}:{self.reading}" if self.reading else self.name

    @property
    def adds_loops(self) -> bool:
        return self.library == "pyg" and self.type in ("GCNConv", "GATConv", "GATv2Conv", "SGConv")


def fits(weights: Weights, required: Mapping[str, tuple[int, ...]], optional: Mapping[str, tuple[int, ...]]) -> bool:
    """Say whether the keys are all the required ones and any of the optional ones, each with its shape."""
    shapes = {**required, **optional}
    return required.keys() <= weights.keys() and all(shapes.get(key) == t.shape for key, t in weights.items())


def _shape(weights: Weights, ndim: int, *keys: str) -> tuple[int, ...]:
    """The shape under the first of the keys that is there. Negative sides, which nothing fits, stand for none."""
    shape = next((tuple(weights[key].shape) for key in keys if key in weights), ())
    return shape if len(shape) == ndim and all(shape) else (-1,) * ndim


def _linear(weights: Weights, *prefixes: str) -> layers.Linear | None:
    prefix = next((prefix for prefix in prefixes if f"{prefix}.weight" in weights), None)
    return None if prefix is None else layers.Linear(weights[f"{prefix}.weight"], weights.get(f"{prefix}.bias"))


def _required(weights: Weights, *prefixes: str) -> layers.Linear:
    linear = _linear(weights, *prefixes)
    assert linear is not None
    return linear


def norm_of(recipe: Recipe, symmetric: str) -> str:
    return symmetric if recipe.adjacency_norm == "sym" else recipe.adjacency_norm


_CONVOLUTION = frozenset({"adjacency_norm", "edge_weights"})


def matrix(name: str, w: Weights) -> list[Layer]:
    """torch's Linear stores (out, in). DGL's GraphConv, and GCNConv before PyG 2, store (in, out)."""
    a, b = _shape(w, 2, "weight")
    found = []
    if fits(w, {"weight": (a, b)}, {"bias": (a,)}):
        linear = layers.Linear(w["weight"], w.get("bias"))
        found.append(Layer(name, "Linear", "torch", b, a, lambda _: linear, "linear", "linear"))
    if fits(w, {"weight": (a, b)}, {"bias": (b,)}):

        def build(recipe: Recipe) -> nn.Module:
            return layers.GraphConv(w["weight"], w.get("bias"), recipe.adjacency_norm)

        found.append(Layer(name, "GraphConv", "dgl", a, b, build, reading="graphconv", settings=_CONVOLUTION))
    return found


def pyg_gcn(name: str, w: Weights) -> list[Layer]:
    n_out, n_in = _shape(w, 2, "lin.weight")
    if not fits(w, {"lin.weight": (n_out, n_in)}, {"bias": (n_out,)}):
        return []

    def build(recipe: Recipe) -> nn.Module:
        return layers.GraphConv(w["lin.weight"].T, w.get("bias"), norm_of(recipe, "sym-in"))

    return [Layer(name, "GCNConv", "pyg", n_in, n_out, build, reading="gcn", settings=_CONVOLUTION)]


def sgc(name: str, w: Weights) -> list[Layer]:
    """One Linear in a module of its own. Whether it propagates is for the recipe to say."""
    inner = "fc" if "fc.weight" in w else "lin"
    n_out, n_in = _shape(w, 2, f"{inner}.weight")
    if not fits(w, {f"{inner}.weight": (n_out, n_in)}, {f"{inner}.bias": (n_out,)}):
        return []

    def build(recipe: Recipe) -> nn.Module:
        norm = norm_of(recipe, "sym-sg" if inner == "fc" else "sym-in")
        hops = recipe.hops if recipe.propagation == "sgc" else 0
        return layers.GraphConv(w[f"{inner}.weight"].T, w.get(f"{inner}.bias"), norm, hops)

    library: Literal["dgl", "pyg"] = "dgl" if inner == "fc" else "pyg"
    return [
        Layer(name, "SGConv", library, n_in, n_out, build, reading="sgc", settings=_CONVOLUTION | {"propagation"}),
        Layer(name, "Linear", "torch", n_in, n_out, lambda _: _required(w, inner), "linear", "linear"),
    ]


def dgl_sage(name: str, w: Weights) -> list[Layer]:
    n_out, n_in = _shape(w, 2, "fc_neigh.weight")
    optional = {"fc_self.weight": (n_out, n_in), "fc_pool.weight": (n_in, n_in), "fc_pool.bias": (n_in,)}
    biases = dict.fromkeys(["bias", "fc_neigh.bias", *["fc_self.bias"] * ("fc_self.weight" in w)], (n_out,))
    if not fits(w, {"fc_neigh.weight": (n_out, n_in)}, optional | biases):
        return []
    kind = "pool" if "fc_pool.weight" in w else "mean" if "fc_self.weight" in w else "gcn"
    parts = _required(w, "fc_neigh"), _linear(w, "fc_self"), _linear(w, "fc_pool"), w.get("bias")
    layer = layers.SageConv(*parts, aggregator="max" if kind == "pool" else kind, weighted=True)
    settings = frozenset({"edge_weights"})
    return [
        Layer(name, "SAGEConv", "dgl", n_in, n_out, lambda _: layer, detail=kind, aggregator=kind, settings=settings)
    ]


def pyg_sage(name: str, w: Weights) -> list[Layer]:
    n_out, n_in = _shape(w, 2, "lin_l.weight")
    optional = {"lin_l.bias": (n_out,), "lin_r.weight": (n_out, n_in), "lin.weight": (n_in, n_in)}
    if not fits(w, {"lin_l.weight": (n_out, n_in)}, optional | ({"lin.bias": (n_in,)} if "lin.weight" in w else {})):
        return []

    def build(recipe: Recipe) -> nn.Module:
        parts = _required(w, "lin_l"), _linear(w, "lin_r"), _linear(w, "lin"), None
        return layers.SageConv(*parts, aggregator=aggregator_of(recipe, "mean"), weighted=False)

    return [Layer(name, "SAGEConv", "pyg", n_in, n_out, build, aggregator="mean", settings=frozenset({"aggregator"}))]


def aggregator_of(recipe: Recipe, default: str) -> str:
    return recipe.aggregator if recipe.aggregator in ("mean", "sum", "max", "min") else default


@dataclass(frozen=True)
class Attention:
    """One key layout of GAT or GATv2."""

    type: str
    library: Literal["dgl", "pyg"]
    vectors: tuple[str, ...]
    source: str
    target: str | None = None

    def __call__(self, name: str, w: Weights) -> list[Layer]:
        (_, heads, width), (_, n_in) = _shape(w, 3, self.vectors[0]), _shape(w, 2, f"{self.source}.weight")
        wide, skip = heads * width, "res_fc" if self.library == "dgl" else "res"
        linears = [self.source, *([self.target] if self.target else [])]
        required = dict.fromkeys(self.vectors, (1, heads, width)) | {f"{one}.weight": (wide, n_in) for one in linears}
        found = []
        for concat in (True, False)[: 1 + (heads > 1)]:
            added = wide if concat or self.library == "dgl" else width
            optional = {f"{one}.bias": (wide,) for one in linears} | {"bias": (added,), f"{skip}.weight": (added, n_in)}
            if fits(w, required, optional | ({f"{skip}.bias": (added,)} if f"{skip}.weight" in w else {})):
                found.append(self._layer(name, w, n_in, concat, _linear(w, skip)))
        return found

    def _layer(self, name: str, w: Weights, n_in: int, concat: bool, skip: layers.Linear | None) -> Layer:
        vectors, weighted = [w[key][0] for key in self.vectors], (self.library, self.type) == ("dgl", "GATConv")
        heads, width = vectors[0].shape
        source, target = _required(w, self.source), _linear(w, self.target or "")
        # DGL's residual has no weights where the input is as wide as all the heads or, in early versions, as one.
        may_add_input = self.library == "dgl" and skip is None and n_in in (heads * width, width)

        def build(recipe: Recipe) -> nn.Module:
            return layers.GatConv(
                *(source, target, vectors, w.get("bias"), skip),
                concat=concat,
                weighted=weighted,
                negative_slope=recipe.negative_slope,
                adds_input=may_add_input and recipe.attention_residual,
            )

        merge = "concat" if concat else "mean"
        detail = ("1 head" if heads == 1 else f"{heads} heads, {merge}") + (f", {PROJECTED_RESIDUAL}" if skip else "")
        heeded = {"negative_slope": True, "edge_weights": weighted, "attention_residual": may_add_input}
        n_out, settings = heads * width if concat else width, frozenset(name for name in heeded if heeded[name])
        return Layer(name, self.type, self.library, n_in, n_out, build, "graph", merge, detail, "", settings)


def batch_norm(name: str, w: Weights) -> list[Layer]:
    (n,) = _shape(w, 1, "running_mean")
    if not fits(
        w, {"running_mean": (n,), "running_var": (n,)}, {"weight": (n,), "bias": (n,), "num_batches_tracked": ()}
    ):
        return []
    layer = layers.Norm(w.get("weight"), w.get("bias"), "stored", torch.stack([w["running_mean"], w["running_var"]]))
    return [Layer(name, "BatchNorm", "torch", n, n, lambda _: layer, "norm")]


def layer_norm(name: str, w: Weights) -> list[Layer]:
    (n,) = _shape(w, 1, "weight")
    if not fits(w, {"weight": (n,), "bias": (n,)}, {}):
        return []

    def build(recipe: Recipe) -> nn.Module:
        return layers.Norm(w["weight"], w["bias"], recipe.layer_norm)

    return [Layer(name, "LayerNorm", "torch", n, n, build, "norm", settings=frozenset({"layer_norm"}))]


LAYER_TYPES: tuple[Callable[[str, Weights], list[Layer]], ...] = (
    matrix,
    pyg_gcn,
    sgc,
    dgl_sage,
    pyg_sage,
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
