"""Recognise the layers that are small networks: LINKX, and the heterophilous-graphs benchmark's residual blocks."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from bridge.checkpoints.attention_types import checked_heads
from bridge.checkpoints.layer_types import (
    WEIGHTED,
    Layer,
    Library,
    Odds,
    Weights,
    batch_norm,
    child,
    fits,
    layer_norm,
    linears_in,
    shape_of,
)
from bridge.checkpoints.recipe import Recipe
from bridge.models.spec import STACK_INPUT, BlockSpec, LayerSpec, compound_spec, hop_spec, linear_spec, same_keys

Shapes = dict[str, tuple[int, ...]]
_FEED_FORWARD = "feed_forward_module."
# These keys come from one repository, whose users seldom change what has no flag.
_BENCHMARK_ODDS: dict[str, Odds] = {
    "activation": {"relu": 0.05, "elu": 0.005, "leaky_relu": 0.005, "tanh": 0.002},
    "input_activation": {False: 0.003, "relu": 0.01},
    "layer_norm": {"graph": 0.002, "batch": 0.005},
    "self_loops": {False: 0.1, True: 0.1},
    "negative_slope": {0.01: 0.005, 0.1: 0.005, 0.5: 0.002},
    "heads": {1: 0.1, 2: 0.2, 4: 0.5},
    "propagation": {"appnp": 0.01, "sgc": 0.01, "gcn": 0, "gcn-first": 0},
}


def _linear_shapes(**linears: tuple[int, int]) -> Shapes:
    """The keys of Linears with a bias, from each one's widths in and out."""
    shapes: Shapes = {f"{name}.weight": (n_out, n_in) for name, (n_in, n_out) in linears.items()}
    return shapes | {f"{name}.bias": (n_out,) for name, (_, n_out) in linears.items()}


def _norm_in(w: Weights, module: str, width: int) -> Layer | None:
    found = [layer for read in (batch_norm, layer_norm) for layer in read(module, child(w, module))]
    return replace(found[0], module=module) if found and found[0].n_in == width else None


def _without(w: Weights, *modules: str) -> Weights:
    return {key: value for key, value in w.items() if not key.startswith(tuple(f"{name}." for name in modules))}


def residual_block(name: str, w: Weights) -> list[Layer]:
    """x + module(norm(x)), as in Platonov et al. A "sep" module sets a node's own vector beside its message."""
    prefix = _FEED_FORWARD if f"{_FEED_FORWARD}linear_1.weight" in w else ""
    is_transformer, is_gat = "attn_query.weight" in w, "attn_linear_u.weight" in w
    hidden, joined = shape_of(w, 2, f"{prefix}linear_1.weight", "output_linear.weight")
    width, _ = shape_of(w, 2, f"{prefix}linear_2.weight", "output_linear.weight")
    heads, _ = shape_of(w, 2, "attn_linear_u.weight")
    if is_transformer:
        square = dict.fromkeys(["attn_query", "attn_key", "attn_value"], (width, width))
        shapes = _linear_shapes(**square, output_linear=(joined, width))
    else:
        shapes = _linear_shapes(**{f"{prefix}linear_1": (joined, hidden), f"{prefix}linear_2": (hidden, width)})
    if is_gat:
        shapes |= _linear_shapes(input_linear=(width, width), attn_linear_u=(width, heads))
        shapes["attn_linear_v.weight"] = (heads, width)
    norm, is_sep, uses_graph = _norm_in(w, "normalization", width), joined == 2 * width, bool(prefix or is_transformer)
    is_plausible = "res" in name.lower() or (uses_graph and norm is not None)  # its keys alone could be an MLP's
    has_its_widths = (joined == width or (is_sep and uses_graph)) and width % heads == 0
    if not (is_plausible and has_its_widths and fits(_without(w, "normalization") if norm else w, shapes, {})):
        return []

    def message(recipe: Recipe) -> LayerSpec:
        if is_transformer:  # its queries are at the sources of the edges, and its keys at the targets
            parts = linears_in(w, query="attn_key", key="attn_query", value="attn_value")
            return LayerSpec("transformer", options={"heads": checked_heads(recipe, name, width)}, parts=parts)
        if is_gat:
            parts = linears_in(w, source="attn_linear_u", target="attn_linear_v")
            return LayerSpec("interleaved_attention", options={"negative_slope": recipe.negative_slope}, parts=parts)
        return hop_spec("row" if is_sep else "sym-out")

    def spec(recipe: Recipe) -> LayerSpec:
        blocks = [BlockSpec(norm.spec(recipe))] if norm else []
        blocks += [BlockSpec(linear_spec("input_linear"))] if is_gat else []
        blocks += [BlockSpec(message(recipe))] if uses_graph else []
        joined = BlockSpec(linear_spec("output_linear" if is_transformer else f"{prefix}linear_1"))
        joined = replace(joined, inputs=(len(blocks) - 2, len(blocks) - 1), join="cat") if is_sep else joined
        if is_transformer:
            return compound_spec(*blocks, joined, adds_input=True)
        ends = replace(joined, activation=recipe.activation), BlockSpec(linear_spec(f"{prefix}linear_2"))
        return compound_spec(*blocks, *ends, adds_input=True, weighted=False)

    kind = "GT" if is_transformer else "GAT" if is_gat else "SAGE" if is_sep else "GCN" if prefix else "MLP"
    conventions: dict[str, object] = {"activation": "gelu", **({"self_loops": not is_sep} if uses_graph else {})}
    heeded = {"heads": is_transformer, "negative_slope": is_gat, "activation": True}
    return [
        Layer(
            name,
            "Residual block",
            "torch",
            width,
            width,
            spec,
            "graph" if uses_graph else "linear",
            detail=f"{kind}-sep" if is_sep and kind != "SAGE" else kind,
            settings=frozenset(setting for setting in heeded if heeded[setting]).union(norm.settings if norm else ()),
            conventions=conventions | ({"heads": 8} if is_transformer and width % 8 == 0 else {}),
            odds=_BENCHMARK_ODDS,
            stands_alone=True,
        )
    ]


class _Mlp:
    """PyG's MLP or that of LINKX's authors: Linears, each but the last with a ReLU and then a BatchNorm."""

    def __init__(self, w: Weights, module: str) -> None:
        self.module, self.own = module, child(w, module)
        shapes = [shape_of(self.own, 2, f"lins.{i}.weight") for i in range(len(self.own))]
        self.widths = [*(n_in for _, n_in in shapes[:1]), *(n_out for n_out, _ in shapes if n_out > 0)] or [-1]
        self.norms = [
            _norm_in(w, f"{module}.norms.{i}", width) or _norm_in(w, f"{module}.bns.{i}", width)
            for i, width in enumerate(self.widths[1:-1])
        ]

    def leads(self, n_in: int, n_out: int) -> bool:
        linears = {f"{self.module}.lins.{i}": (a, b) for i, (a, b) in enumerate(pairwise(self.widths))}
        own = {f"{self.module}.{key}": value for key, value in self.own.items()}
        fit = fits(_without(own, *(norm.module for norm in self.norms if norm)), _linear_shapes(**linears), {})
        return fit and len(self.widths) > 1 and (self.widths[0], self.widths[-1]) == (n_in, n_out)

    def blocks(self, recipe: Recipe) -> list[BlockSpec]:
        linears = [linear_spec(f"{self.module}.lins.{i}") for i in range(len(self.widths) - 1)]
        hidden = [
            BlockSpec(linear, norm.spec(recipe) if norm else None, "relu", norm_first=False)
            for linear, norm in zip(linears, self.norms, strict=False)
        ]
        return [*hidden, BlockSpec(linears[-1])]


def pyg_linkx(name: str, w: Weights) -> list[Layer]:
    n_nodes, width = shape_of(w, 2, "edge_lin.weight")
    if width < 0:
        return []
    edges, nodes, final = (_Mlp(w, module) for module in ("edge_mlp", "node_mlp", "final_mlp"))
    norm = _norm_in(w, "edge_norm", width) if edges.leads(width, width) else None
    shapes = _linear_shapes(cat_lin1=(width, width), cat_lin2=(width, width))
    shapes |= {"edge_lin.weight": (n_nodes, width), "edge_lin.bias": (width,)}
    rest = _without(w, "node_mlp", "final_mlp", *(("edge_norm", "edge_mlp") if norm else ()))
    if not (fits(rest, shapes, {}) and nodes.leads(nodes.widths[0], width) and final.leads(width, final.widths[-1])):
        return []

    def spec(recipe: Recipe) -> LayerSpec:
        blocks = [BlockSpec(LayerSpec("adjacency_linear", "edge_lin", same_keys("weight", "bias")))]
        if norm:
            blocks = [BlockSpec(blocks[0].layer, norm.spec(recipe), "relu", norm_first=False), *edges.blocks(recipe)]
        of_edges = compound_spec(*blocks, BlockSpec(linear_spec("cat_lin1"), residual=True))
        of_nodes = compound_spec(*nodes.blocks(recipe), BlockSpec(linear_spec("cat_lin2"), residual=True))
        return _joined(of_edges, of_nodes, [], final.blocks(recipe))

    return [replace(_linkx(name, "pyg", nodes.widths[0], final.widths[-1], spec), node_weights=w["edge_lin.weight"])]


def authors_linkx(name: str, w: Weights) -> list[Layer]:
    width, _ = shape_of(w, 2, "W.weight")
    if width < 0 or not fits(_without(w, "mlpA", "mlpX", "mlp_final"), _linear_shapes(W=(2 * width, width)), {}):
        return []
    edges, nodes, final = (_Mlp(w, module) for module in ("mlpA", "mlpX", "mlp_final"))
    if not (all(mlp.leads(mlp.widths[0], width) for mlp in (edges, nodes)) and final.leads(width, final.widths[-1])):
        return []

    def spec(recipe: Recipe) -> LayerSpec:
        first, *others = edges.blocks(recipe)
        table = replace(first.layer, type="adjacency_linear", options={"transposed": True})
        of_edges, of_nodes = compound_spec(replace(first, layer=table), *others), compound_spec(*nodes.blocks(recipe))
        mixed = BlockSpec(linear_spec("W"), inputs=(0, 1), join="cat")
        return _joined(of_edges, of_nodes, [mixed], final.blocks(recipe))

    layer = _linkx(name, "torch", nodes.widths[0], final.widths[-1], spec)
    odds = {**layer.odds, "reverse_edges": {True: 3.0}}  # it takes the rows of adj[source, target]
    return [replace(layer, odds=odds, node_weights=w["mlpA.lins.0.weight"].T)]


def _joined(of_edges: LayerSpec, of_nodes: LayerSpec, mixed: list[BlockSpec], final: list[BlockSpec]) -> LayerSpec:
    parts = [BlockSpec(of_edges), BlockSpec(of_nodes, inputs=(STACK_INPUT,)), *mixed]
    total = BlockSpec(hop_spec("none", hops=0), activation="relu", inputs=tuple(range(len(parts))))
    return compound_spec(*parts, total, *final)


def _linkx(name: str, library: Library, n_in: int, n_out: int, spec: Callable[[Recipe], LayerSpec]) -> Layer:
    odds: dict[str, Odds] = {"self_loops": {True: 0.03, "extra": 0.01}}
    return Layer(name, "LINKX", library, n_in, n_out, spec, settings=WEIGHTED, odds=odds, stands_alone=True)


COMPOUND_TYPES = (residual_block, pyg_linkx, authors_linkx)
