"""Recognise the layers that filter over several hops: Cheb, TAG, ARMA, GCNII, and GPR-GNN with its kin."""

import re
from dataclasses import replace

from torch import Tensor

from bridge.checkpoints.layer_types import (
    ANY_WIDTH,
    CONVOLUTION,
    SELDOM_WITH_LOOPS,
    WEIGHTED,
    Layer,
    Library,
    Odds,
    Weights,
    fits,
    name_words,
    norm_of,
    one_of,
    shape_of,
)
from bridge.checkpoints.recipe import Recipe
from bridge.models.spec import LayerSpec, Options, same_keys

MAX_STACKED_TERMS = 12
_LAPLACIAN_NORMS = {"sym": "sym-out", "column": "column-sum"}  # PyG's "sym" and "rw"


def _polynomial(weight: str | tuple[str, ...], bias: str, n_terms: int, **options: bool | float | str) -> LayerSpec:
    options |= {"n_terms": n_terms, "side_by_side": isinstance(weight, str)}
    return LayerSpec("polynomial", "", {"weight": weight, "bias": bias}, options)


def pyg_polynomial(name: str, w: Weights) -> list[Layer]:
    """ChebConv and TAGConv both keep a list of matrices, `lins`. So does an MLP, but with no bias beside them."""
    n_out, n_in = shape_of(w, 2, "lins.0.weight")
    keys = tuple(f"lins.{i}.weight" for i in range(len(w.keys() - {"bias"})))
    could_be_an_mlp = "bias" not in w and (len(keys) < 2 or (n_in == n_out and not re.search("conv|cheb|tag", name)))
    if not keys or could_be_an_mlp or not fits(w, dict.fromkeys(keys, (n_out, n_in)), {"bias": (n_out,)}):
        return []

    def cheb_spec(recipe: Recipe) -> LayerSpec:
        norm = _LAPLACIAN_NORMS.get(recipe.adjacency_norm, recipe.adjacency_norm)
        return _polynomial(
            keys, "bias", len(keys), norm=norm, is_chebyshev=True, lambda_max=recipe.lambda_max, drops_loops=True
        )

    def tag_spec(recipe: Recipe) -> LayerSpec:
        return _polynomial(keys, "bias", len(keys), norm=norm_of(recipe, "sym-in"))

    tag = Layer(name, "TAGConv", "pyg", n_in, n_out, tag_spec, detail=f"K={len(keys) - 1}", settings=CONVOLUTION)
    tag = replace(tag, odds=SELDOM_WITH_LOOPS)
    cheb = Layer(name, "ChebConv", "pyg", n_in, n_out, cheb_spec, detail=f"K={len(keys)}")
    cheb = replace(
        cheb, settings=CONVOLUTION | {"lambda_max"}, odds={"adjacency_norm": {"column": 0.03, "none": 0.01, "row": 0}}
    )
    # TAGConv has four matrices by default, and scripts give ChebConv two or three.
    tag_odds = 20 if "tag" in name.lower() else 0.05 if "cheb" in name.lower() else 2 if len(keys) == 4 else 0.4
    return [one_of({"cheb": cheb, "tag": tag}, {"cheb": 1, "tag": tag_odds})]


def stacked_types(name: str, w: Weights) -> list[Layer]:
    """The layers whose one matrix takes several hops side by side, and so looks too wide for its input."""
    height, width = shape_of(w, 2, "weight")
    if fits(w, {"weight": (2 * width, width)}, {}):
        return [replace(hand_written_gcnii(name, width), variant="gcnii")]
    prefix = next((inner for inner in ("lin.", "fc.") if f"{inner}weight" in w), "")
    height, width = shape_of(w, 2, f"{prefix}weight")
    is_wrapped = prefix or name.endswith(".linear")
    if not is_wrapped or not fits(w, {f"{prefix}weight": (height, width)}, {f"{prefix}bias": (height,)}):
        return []
    counts = [n for n in range(2, 3 if prefix == "fc." else MAX_STACKED_TERMS) if width % n == 0]
    return [_stacked(name, prefix, width // n_terms, height, n_terms) for n_terms in counts]


def _stacked(name: str, prefix: str, n_in: int, n_out: int, n_terms: int) -> Layer:
    """DGL's TAGConv calls its Linear `lin`, and its ChebConv `linear`. A SAGE by hand may call it anything."""
    keys = f"{prefix}weight", f"{prefix}bias", n_terms

    def cheb_spec(recipe: Recipe) -> LayerSpec:
        return _polynomial(*keys, norm="sym-sg", is_chebyshev=True, lambda_max=recipe.lambda_max, weighted=False)

    def tag_spec(recipe: Recipe) -> LayerSpec:
        return _polynomial(*keys, norm=norm_of(recipe, "sym-sg"))

    sage = Layer(name, "SAGE", "torch", n_in, n_out, lambda _: _polynomial(*keys, norm="row", weighted=False))
    tag = Layer(name, "TAGConv", "dgl", n_in, n_out, tag_spec, detail=f"k={n_terms - 1}", settings=CONVOLUTION)
    cheb = Layer(name, "ChebConv", "dgl", n_in, n_out, cheb_spec, detail=f"k={n_terms}")
    loops: dict[str, Odds] = {"self_loops": {True: 0.7}}
    lookalikes = {
        "sage": replace(sage, odds={"output_activation": {False: 100}} if not prefix else {}),
        "tag": replace(tag, odds=loops),
        "cheb": replace(
            cheb,
            settings=frozenset({"lambda_max"}),
            conventions={"output_activation": True},
            odds=loops | {"output_activation": {False: 1.0}},
        ),
    }
    odds = {"lin.": {"tag": 1.0}, "": {"cheb": 1.0}}.get(prefix, {}) | ({"sage": 0.3} if n_terms == 2 else {})
    return replace(one_of({kind: lookalikes[kind] for kind in odds}, odds), variant="stacked")


def learnt_propagation(name: str, w: Weights) -> list[Layer]:
    """GPR-GNN, BernNet and ChebNetII all store one number for each hop, as `temp`."""
    key = next(iter(w), "")
    (n,) = shape_of(w, 1, key)
    is_named_so = key == "temp" or ("." not in key and key != "weight" and {"prop", "gpr"} & set(name_words(name)))
    if len(w) != 1 or not 2 <= n <= 101 or not is_named_so:
        return []

    def layer(title: str, basis: str, symmetric: str) -> Layer:
        def spec(recipe: Recipe) -> LayerSpec:
            options: Options = {"basis": basis, "norm": norm_of(recipe, symmetric)}
            return LayerSpec("learnt_propagation", "", {"coefficients": key}, options)

        found = Layer(name, title, "pyg", ANY_WIDTH, ANY_WIDTH, spec, detail=f"K={n - 1}", settings=CONVOLUTION)
        odds: dict[str, Odds] = {"adjacency_norm": {"none": 0, "row": 0.003}, "self_loops": {False: 0.02}}
        return replace(found, conventions={"self_loops": True}, odds=odds, stands_alone=True, is_usually_last=True)

    lookalikes = {
        "gpr": layer("GPR-GNN", "gpr", "sym-in"),
        "bernnet": layer("BernNet", "bernnet", "sym-out"),
        "chebnetii": layer("ChebNetII", "chebnetii", "sym-out"),
    }
    # GPR-GNN starts its numbers at a sum of 1, and the others start each at 1 and never let it fall far below 0.
    others = 0.003 if w[key].min() < -0.3 else 0.02 if w[key].float().mean() < 0.8 else 1.0
    return [one_of(lookalikes, {"gpr": 1.0, "bernnet": others, "chebnetii": others})]


def arma(name: str, w: Weights) -> list[Layer]:
    n_sets, n_stacks, n_in, n_out = shape_of(w, 4, "root_weight")
    required = {
        "init_weight": (n_stacks, n_in, n_out),
        "weight": (max(1, n_sets - 1), n_stacks, n_out, n_out),
        "root_weight": (n_sets, n_stacks, n_in, n_out),
    }
    if not fits(w, required, {"bias": (n_sets, n_stacks, 1, n_out)}):
        return []

    def spec(recipe: Recipe) -> LayerSpec:
        keys = {"initial": "init_weight", "recurrent": "weight", "root": "root_weight", **same_keys("bias")}
        n_steps = n_sets if n_sets > 1 else max(1, recipe.hops)  # with one set of weights, every step shares it
        return LayerSpec("arma", "", keys, {"n_steps": n_steps, "activation": recipe.arma_activation})

    one_step = _looks_untrained(w["weight"])
    return [
        Layer(
            name,
            "ARMAConv",
            "pyg",
            n_in,
            n_out,
            spec,
            detail=f"{n_stacks} stacks" if n_stacks > 1 else "",
            settings=WEIGHTED | {"arma_activation"} | ({"hops"} if n_sets == 1 else set()),
            conventions={"hops": 1 if one_step else 2},
            odds={
                "hops": {1: 0.02, 2: 0.1, 3: 0.02 if one_step else 0.15, 4: 0.005 if one_step else 0.05, 5: 0.005},
                "output_activation": {True: 1.0},
                **SELDOM_WITH_LOOPS,
            },
        )
    ]


def _looks_untrained(weight: Tensor) -> bool:
    """A matrix that no step uses stays as Glorot's rule drew it: spread evenly between two bounds."""
    share = weight.float().abs() / (6 / sum(weight.shape[-2:])) ** 0.5
    return bool(share.max() <= 1.01 and abs(share.mean() - 0.5) < 1 / share.numel() ** 0.5)


def gcn2(name: str, w: Weights) -> list[Layer]:
    """Only DGL's GCN2Conv has a bias."""
    width, _ = shape_of(w, 2, "weight1")
    if not fits(w, {"weight1": (width, width)}, {"weight2": (width, width), "bias": (width,)}):
        return []
    keys = {"weight": "weight1", "initial_weight": "weight2", **same_keys("bias")}
    if "bias" in w:
        layer = _gcnii(name, "GCN2Conv", "dgl", width, keys)
        return [replace(layer, conventions={"self_loops": True, "theta": 1.0})]
    layer = _gcnii(name, "GCN2Conv", "pyg", width, keys)
    return [replace(layer, odds={**layer.odds, "theta": {0.0: 0.3}})]


def hand_written_gcnii(name: str, width: int) -> Layer:
    return _gcnii(name, "GCNII", "torch", width, same_keys("weight"))


def _gcnii(name: str, title: str, library: Library, width: int, keys: dict[str, str | tuple[str, ...]]) -> Layer:
    def spec(recipe: Recipe) -> LayerSpec:
        norm = norm_of(recipe, "sym-sg" if library == "dgl" else "sym-in")
        return LayerSpec("gcn2", "", keys, {"alpha": recipe.alpha, "theta": recipe.theta, "norm": norm})

    # Alpha is tuned for each graph, and the signs tell its values apart less well than they claim to.
    odds: dict[str, Odds] = {"alpha": {0.05: 0.02, 0.15: 0.02, 0.2: 0.6, 0.3: 0.1, 0.5: 0.4}}
    odds |= {"jk": {"max": 0.01, "sum": 0.005}}
    odds |= {"input_activation": {False: 0.02}, "head_activation": {False: 0.02}, "self_loops": {False: 0.05}}
    layer = Layer(name, title, library, width, width, spec, settings=CONVOLUTION | {"alpha", "theta"}, odds=odds)
    return replace(layer, conventions={"self_loops": True}, takes_initial=True)


FILTER_TYPES = (pyg_polynomial, learnt_propagation, arma, gcn2)
