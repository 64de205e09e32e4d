"""Recognise the layers that attend by dot products: PyG's TransformerConv, and AGNN."""

import re
from dataclasses import replace

from bridge.checkpoints.layer_types import (
    ANY_WIDTH,
    SELDOM_WITH_LOOPS,
    Layer,
    Odds,
    Weights,
    fits,
    linears_in,
    one_of,
    shape_of,
)
from bridge.checkpoints.recipe import Recipe
from bridge.core import MismatchError
from bridge.models.spec import LayerSpec, Options, linear_spec, same_keys


def checked_heads(recipe: Recipe, name: str, width: int) -> int:
    if width % recipe.heads:
        message = f"{name} has {width} channels, which {recipe.heads} heads cannot share."
        raise MismatchError(message, "Give another number of heads.", options=["--heads"])
    return recipe.heads


def transformer(name: str, w: Weights) -> list[Layer]:
    """Averaged heads show in the width of `lin_skip`. Concatenated ones leave their number open."""
    (wide, n_in), (n_out, _) = shape_of(w, 2, "lin_key.weight"), shape_of(w, 2, "lin_skip.weight")
    widths = {"lin_query": wide, "lin_key": wide, "lin_value": wide, "lin_skip": n_out}
    optional = {f"{key}.bias": (width,) for key, width in widths.items()} | {"lin_beta.weight": (1, 3 * n_out)}
    if not fits(w, {f"{key}.weight": (width, n_in) for key, width in widths.items()}, optional) or wide % n_out:
        return []
    concat = wide == n_out

    def layer(skip: LayerSpec | None) -> Layer:
        def spec(recipe: Recipe) -> LayerSpec:
            parts = linears_in(w, query="lin_query", key="lin_key", value="lin_value", gate="lin_beta") | {"skip": skip}
            options: Options = {"heads": checked_heads(recipe, name, wide) if concat else wide // n_out}
            return LayerSpec("transformer", "", {}, options | {"concat": concat}, parts)

        odds = SELDOM_WITH_LOOPS | {"activation": {"elu": 0.3}}
        found = Layer(name, "TransformerConv", "pyg", n_in, n_out, spec, odds=odds)
        return replace(found, settings=frozenset({"heads"})) if concat else replace(found, detail="heads averaged")

    usual = layer(linear_spec("lin_skip"))
    if "lin_beta.weight" in w:
        return [usual]
    return [one_of({"usual": usual, "no-root": layer(None)}, {"usual": 1, "no-root": 0.02})]


def agnn(name: str, w: Weights) -> list[Layer]:
    """The libraries' layers have the same key and arithmetic. A learnt Swish has that key too."""
    if not fits(w, {"beta": (1,)}, {}) or re.search("act|swish|norm", name.lower()):
        return []
    layer = Layer(name, "AGNNConv", "torch", ANY_WIDTH, ANY_WIDTH, lambda _: LayerSpec("agnn", "", same_keys("beta")))
    odds: dict[str, Odds] = {"input_activation": {False: 0.05}, "self_loops": {False: 0.1}}
    return [replace(layer, conventions={"self_loops": True}, odds=odds, stands_alone=True, is_usually_last=False)]


ATTENTION_TYPES = (transformer, agnn)
