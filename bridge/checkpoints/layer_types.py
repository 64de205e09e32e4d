"""The layer types that are recognised: for each, its keys, its widths and how to build it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from torch import Tensor

from bridge.checkpoints.recipe import Recipe
from bridge.models.spec import LayerSpec, Options, SubSpecs, linear_spec, same_keys

Weights = Mapping[str, Tensor]
Library = Literal["dgl", "pyg", "torch"]
PROJECTED_RESIDUAL = "projected residual"
_WEIGHTED = frozenset({"edge_weights"})
_CONVOLUTION = _WEIGHTED | {"adjacency_norm"}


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

    def spec(self, recipe: Recipe) -> LayerSpec:
        spec = self.make_spec(recipe)
        return replace(spec, module=f"{self.module}.{spec.module}".strip("."))

    @property
    def tag(self) -> str:
        return f"{self.name}:{self.variant}" if self.variant else self.name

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


def _linear(weights: Weights, module: str | None) -> LayerSpec | None:
    return linear_spec(module) if module and f"{module}.weight" in weights else None


def norm_of(recipe: Recipe, symmetric: str) -> str:
    return symmetric if recipe.adjacency_norm == "sym" else recipe.adjacency_norm


def _convolution(weight: str, bias: str, norm: str, hops: int = 1) -> LayerSpec:
    options: Options = {"norm": norm, "hops": hops, "transposed": weight != "weight"}  # a Linear's is (out, in)
    return LayerSpec("graph_conv", "", {"weight": weight, "bias": bias}, options)


def matrix(name: str, w: Weights) -> list[Layer]:
    """torch's Linear stores (out, in). DGL's GraphConv, and GCNConv before PyG 2, store (in, out)."""

    def spec(recipe: Recipe) -> LayerSpec:
        return _convolution("weight", "bias", recipe.adjacency_norm)

    a, b = _shape(w, 2, "weight")
    found = []
    if fits(w, {"weight": (a, b)}, {"bias": (a,)}):
        found.append(Layer(name, "Linear", "torch", b, a, lambda _: linear_spec(""), "linear", "linear"))
    if fits(w, {"weight": (a, b)}, {"bias": (b,)}):
        found.append(Layer(name, "GraphConv", "dgl", a, b, spec, variant="graphconv", settings=_CONVOLUTION))
    return found


def pyg_gcn(name: str, w: Weights) -> list[Layer]:
    n_out, n_in = _shape(w, 2, "lin.weight")
    if not fits(w, {"lin.weight": (n_out, n_in)}, {"bias": (n_out,)}):
        return []

    def spec(recipe: Recipe) -> LayerSpec:
        return _convolution("lin.weight", "bias", norm_of(recipe, "sym-in"))

    return [Layer(name, "GCNConv", "pyg", n_in, n_out, spec, variant="gcn", settings=_CONVOLUTION)]


def sgc(name: str, w: Weights) -> list[Layer]:
    """One Linear in a module of its own. Whether it propagates is for the recipe to say."""
    inner = "fc" if "fc.weight" in w else "lin"
    n_out, n_in = _shape(w, 2, f"{inner}.weight")
    if not fits(w, {f"{inner}.weight": (n_out, n_in)}, {f"{inner}.bias": (n_out,)}):
        return []

    def spec(recipe: Recipe) -> LayerSpec:
        norm = norm_of(recipe, "sym-sg" if inner == "fc" else "sym-in")
        return _convolution(f"{inner}.weight", f"{inner}.bias", norm, recipe.hops if recipe.propagation == "sgc" else 0)

    library: Library = "dgl" if inner == "fc" else "pyg"
    return [
        Layer(name, "SGConv", library, n_in, n_out, spec, variant="sgc", settings=_CONVOLUTION | {"propagation"}),
        Layer(name, "Linear", "torch", n_in, n_out, lambda _: linear_spec(inner), "linear", "linear"),
    ]


def dgl_sage(name: str, w: Weights) -> list[Layer]:
    n_out, n_in = _shape(w, 2, "fc_neigh.weight")
    optional = {"bias": (n_out,), "fc_neigh.bias": (n_out,), "fc_pool.weight": (n_in, n_in), "fc_pool.bias": (n_in,)}
    if "fc_self.weight" in w:
        optional |= {"fc_self.weight": (n_out, n_in), "fc_self.bias": (n_out,)}
    if not fits(w, {"fc_neigh.weight": (n_out, n_in)}, optional):
        return []
    kind = "pool" if "fc_pool.weight" in w else "mean" if "fc_self.weight" in w else "gcn"
    parts: SubSpecs = {
        "neighbours": _linear(w, "fc_neigh"),
        "own": _linear(w, "fc_self"),
        "pool": _linear(w, "fc_pool"),
    }
    spec = LayerSpec("sage", "", same_keys("bias"), {"aggregator": "max" if kind == "pool" else kind}, parts)
    return [
        Layer(name, "SAGEConv", "dgl", n_in, n_out, lambda _: spec, detail=kind, aggregator=kind, settings=_WEIGHTED)
    ]


def pyg_sage(name: str, w: Weights) -> list[Layer]:
    n_out, n_in = _shape(w, 2, "lin_l.weight")
    optional = {"lin_l.bias": (n_out,), "lin_r.weight": (n_out, n_in), "lin.weight": (n_in, n_in)}
    if not fits(w, {"lin_l.weight": (n_out, n_in)}, optional | ({"lin.bias": (n_in,)} if "lin.weight" in w else {})):
        return []

    def spec(recipe: Recipe) -> LayerSpec:
        parts: SubSpecs = {"neighbours": _linear(w, "lin_l"), "own": _linear(w, "lin_r"), "pool": _linear(w, "lin")}
        return LayerSpec("sage", options={"aggregator": aggregator_of(recipe, "mean"), "weighted": False}, parts=parts)

    return [Layer(name, "SAGEConv", "pyg", n_in, n_out, spec, aggregator="mean", settings=frozenset({"aggregator"}))]


def aggregator_of(recipe: Recipe, default: str) -> str:
    return recipe.aggregator if recipe.aggregator in ("mean", "sum", "max", "min") else default


@dataclass(frozen=True)
class Attention:
    """One key layout of GAT or GATv2."""

    type: str
    library: Library
    vectors: tuple[str, ...]
    source: str
    target: str | None = None

    def __call__(self, name: str, w: Weights) -> list[Layer]:
        (_, heads, width), (_, n_in) = _shape(w, 3, self.vectors[0]), _shape(w, 2, f"{self.source}.weight")
        wide, skip = heads * width, "res_fc" if self.library == "dgl" else "res"
        linears = [self.source, *([self.target] if self.target else [])]
        required = dict.fromkeys(self.vectors, (1, heads, width)) | {f"{key}.weight": (wide, n_in) for key in linears}
        found = []
        for concat in (True, False) if heads > 1 else (True,):
            added = wide if concat or self.library == "dgl" else width
            optional = {f"{key}.bias": (wide,) for key in linears} | {"bias": (added,), f"{skip}.weight": (added, n_in)}
            if fits(w, required, optional | ({f"{skip}.bias": (added,)} if f"{skip}.weight" in w else {})):
                found.append(self._layer(name, w, n_in, concat, _linear(w, skip)))
        return found

    def _layer(self, name: str, w: Weights, n_in: int, concat: bool, skip: LayerSpec | None) -> Layer:
        (_, heads, width), weighted = w[self.vectors[0]].shape, (self.library, self.type) == ("dgl", "GATConv")
        parts: SubSpecs = {"source": _linear(w, self.source), "target": _linear(w, self.target), "residual": skip}
        # DGL's residual has no weights where the input is as wide as all the heads or, in early versions, as one.
        may_add_input = self.library == "dgl" and skip is None and n_in in (heads * width, width)

        def spec(recipe: Recipe) -> LayerSpec:
            options: Options = {"concat": concat, "weighted": weighted, "negative_slope": recipe.negative_slope}
            options["adds_input"] = may_add_input and recipe.attention_residual
            return LayerSpec("gat", "", {"attention": self.vectors, "bias": "bias"}, options, parts)

        merge = "concat" if concat else "mean"
        detail = ("1 head" if heads == 1 else f"{heads} heads, {merge}") + (f", {PROJECTED_RESIDUAL}" if skip else "")
        heeded = {"negative_slope": True, "edge_weights": weighted, "attention_residual": may_add_input}
        n_out, settings = heads * width if concat else width, frozenset(name for name in heeded if heeded[name])
        return Layer(name, self.type, self.library, n_in, n_out, spec, "graph", merge, detail, "", settings)


def batch_norm(name: str, w: Weights) -> list[Layer]:
    (n,) = _shape(w, 1, "running_mean")
    optional = {"weight": (n,), "bias": (n,), "num_batches_tracked": ()}
    if not fits(w, {"running_mean": (n,), "running_var": (n,)}, optional):
        return []
    keys = same_keys("weight", "bias") | {"statistics": ("running_mean", "running_var")}
    return [Layer(name, "BatchNorm", "torch", n, n, lambda _: LayerSpec("norm", "", keys, {"over": "stored"}), "norm")]


def layer_norm(name: str, w: Weights) -> list[Layer]:
    (n,) = _shape(w, 1, "weight")
    if not fits(w, {"weight": (n,), "bias": (n,)}, {}):
        return []

    def spec(recipe: Recipe) -> LayerSpec:
        return LayerSpec("norm", "", same_keys("weight", "bias"), {"over": recipe.layer_norm})

    return [Layer(name, "LayerNorm", "torch", n, n, spec, "norm", settings=frozenset({"layer_norm"}))]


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
