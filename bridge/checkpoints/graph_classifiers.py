"""Rebuild a graph classifier: the layers of a node classifier, with a pooling before its last Linears."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import torch

from bridge.checkpoints.joins import WITH_LINEAR, without_norms
from bridge.checkpoints.opening import Checkpoint
from bridge.checkpoints.predictors import GraphPredictor
from bridge.checkpoints.recipe import SETTINGS, Choices, Recipe
from bridge.checkpoints.rules import Odds
from bridge.checkpoints.runners import Rebuilt, output_widths
from bridge.core import Dataset, InputError, MismatchError
from bridge.models.inputs import Inputs
from bridge.models.spec import BlockSpec, LayerSpec, ModelSpec, StackSpec, hop_spec, layer_row

_ONE: Odds = dict(SETTINGS["pooling"].odds)
_TWO: Odds = {"mean-max": 0.3, "max-mean": 0.3}


class GraphClassifier(Rebuilt):
    def __init__(self, checkpoint: Checkpoint, dataset: Dataset, fixed: Choices) -> None:
        checkpoint = _with_one_head(checkpoint, dataset)
        try:
            super().__init__(checkpoint, dataset, fixed)
            self._poolings = _ONE | (_TWO if all(map(self._joins_two_of_one_width, self.starts)) else {})
        except InputError as error:
            if not self._fits_with_half_a_head(checkpoint, dataset, fixed):
                raise error
            self._poolings = dict.fromkeys(_TWO, 1.0)
        if fixed.get("pooling", usual := next(iter(self._poolings))) not in self._poolings:
            message = f"The widths in {checkpoint.name} do not allow the pooling {fixed['pooling']}."
            raise MismatchError(message, f"Choose from {', '.join(self._poolings)}.")
        self.starts, self.rivals = (
            [replace(recipe, pooling=usual) for recipe in recipes] for recipes in (self.starts, self.rivals)
        )

    def _joins_two_of_one_width(self, recipe: Recipe) -> bool:
        """The head of two such layers is as wide as one that takes two poolings of the last."""
        widths = [layer.n_out for layer in self._orders[recipe.layer_order] if layer.role == "graph"]
        return recipe.jk == "cat" and len(widths) == 2 and widths[0] == widths[1]

    def _fits_with_half_a_head(self, checkpoint: Checkpoint, dataset: Dataset, fixed: Choices) -> bool:
        """See whether the layers form a chain once the Linear after the pooling is half as wide."""
        weights = checkpoint.weights
        widths = {size for weight in weights.values() for size in weight.shape}
        for key, weight in weights.items():
            if weight.ndim != 2 or weight.shape[1] / 2 not in widths or not key.endswith(".weight"):
                continue
            with suppress(InputError):
                halved = weights | {key: weight[:, : weight.shape[1] // 2]}
                super().__init__(replace(checkpoint, weights=halved), dataset, fixed)
                layers = without_norms(self._orders[self.starts[0].layer_order])
                head = max((i + 1 for i, layer in enumerate(layers) if layer.role == "graph"), default=len(layers))
                if [f"{layer.module}.weight" for layer in layers[head : head + 1]] == [key]:
                    self._weights[key] = weight.float()
                    return not self.starts[0].jk.startswith("cat")
        return False

    def relevant(self, recipe: Recipe) -> list[str]:
        return [*super().relevant(recipe), "pooling"]

    def odds(self, name: str, recipe: Recipe) -> Odds:
        odds = self._poolings if name == "pooling" else super().odds(name, recipe)
        if name == "feature_norm":  # scripts take a TU set as it is, and one-hot rows sum to 1 already
            return {value: min(value_odds, 0.1) / (1 if value == "row" else 5) for value, value_odds in odds.items()}
        return odds

    def spec(self, recipe: Recipe) -> ModelSpec:
        # A head that takes the last layer twice takes no other branch, and stands beside no layer.
        if recipe.pooling in _TWO and (recipe.jk == "cat" or recipe.parallel_layers == WITH_LINEAR):
            recipe = replace(recipe, parallel_layers=False)
        spec = super().spec(recipe)
        blocks = list(spec.encoder.blocks)
        start = max((i + 1 for i, block in enumerate(blocks) if block.layer.type != "linear"), default=len(blocks) - 1)
        encoder, readout = blocks[:start], blocks[start:]
        if readout and readout[0].inputs:  # jumping knowledge joins the nodes' outputs, which are then pooled
            if not (recipe.pooling in _TWO and readout[0].join == "cat"):
                encoder.append(BlockSpec(hop_spec("none", 0), inputs=readout[0].inputs, join=readout[0].join))
            readout[0] = replace(readout[0], inputs=())
        head = LayerSpec(
            "graph_head",
            options={"pooling": recipe.pooling, "paired": False, "dropout": 0.0},
            parts={"readout": LayerSpec("mlp", parts={"network": StackSpec(tuple(readout))}), "diffpool": None},
        )
        rows, n_after = list(spec.summary), len(readout) + sum(block.norm is not None for block in readout)
        place = len(rows) - n_after
        width = rows[place]["in"] if n_after else rows[-1]["out"]
        if recipe.pooling in _TWO:
            width = rows[place - 1]["out"]
            rows[place] = rows[place] | {"in": 2 * width}
        rows.insert(
            place, layer_row("pooling", f"Pooling ({recipe.pooling})", width, width * (1 + (recipe.pooling in _TWO)))
        )
        return replace(spec, encoder=StackSpec(tuple(encoder)), head=head, summary=tuple(rows))

    def predictor(self, recipe: Recipe, inputs: Inputs) -> GraphPredictor:
        return GraphPredictor(self.dataset.class_names, inputs.train_rows, self.spec(recipe), self._weights)


def _with_one_head(checkpoint: Checkpoint, dataset: Dataset) -> Checkpoint:
    """GIN's authors, and DGL after them, add up one Linear for each layer's pooled output.

    That is a single Linear on all those outputs side by side.
    """
    weights, lists = dict(checkpoint.weights), defaultdict[str, list[str]](list)
    for key in weights:
        if found := re.fullmatch(r"(.+)\.\d+\.weight", key):
            lists[found[1]].append(key)
    for name, keys in lists.items():
        matrices = [weights.get(f"{name}.{i}.weight", torch.zeros(0)) for i in range(len(keys))]
        biases = [weights.get(f"{name}.{i}.bias", torch.zeros(0)) for i in range(len(keys))]
        n_out = biases[0].numel()
        are_heads = all(m.ndim == 2 and (len(m),) == b.shape == (n_out,) for m, b in zip(matrices, biases, strict=True))
        if len(keys) > 1 and are_heads and n_out in output_widths(dataset) and matrices[-1].shape[1] != n_out:
            for key in keys:
                del weights[key], weights[key.removesuffix("weight") + "bias"]
            weights |= {
                f"{name}.weight": torch.hstack(matrices),
                f"{name}.bias": torch.stack(biases).float().sum(dim=0),
            }
    return replace(checkpoint, weights=weights)
