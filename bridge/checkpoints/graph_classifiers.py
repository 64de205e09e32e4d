"""Rebuild a graph classifier: the layers of a node classifier, with a pooling before its last Linears."""

import re
from collections import defaultdict
from dataclasses import replace

import torch

from bridge.checkpoints.opening import Checkpoint
from bridge.checkpoints.predictors import GraphPredictor
from bridge.checkpoints.recipe import Choices, Recipe
from bridge.checkpoints.rules import Odds
from bridge.checkpoints.runners import Rebuilt, output_widths
from bridge.core import Dataset
from bridge.models.inputs import Inputs
from bridge.models.spec import BlockSpec, LayerSpec, ModelSpec, StackSpec, hop_spec, layer_row


class GraphClassifier(Rebuilt):
    def __init__(self, checkpoint: Checkpoint, dataset: Dataset, fixed: Choices) -> None:
        super().__init__(_with_one_head(checkpoint, dataset), dataset, fixed)

    def relevant(self, recipe: Recipe) -> list[str]:
        return [*super().relevant(recipe), "pooling"]

    def odds(self, name: str, recipe: Recipe) -> Odds:
        odds = super().odds(name, recipe)
        if name == "feature_norm":  # scripts take a TU set as it is, and one-hot rows sum to 1 already
            return {value: min(value_odds, 0.1) / (1 if value == "row" else 5) for value, value_odds in odds.items()}
        return odds

    def spec(self, recipe: Recipe) -> ModelSpec:
        spec = super().spec(recipe)
        blocks = list(spec.encoder.blocks)
        start = max((i + 1 for i, block in enumerate(blocks) if block.layer.type != "linear"), default=len(blocks) - 1)
        encoder, readout = blocks[:start], blocks[start:]
        if readout and readout[0].inputs:  # jumping knowledge joins the nodes' outputs, which are then pooled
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
        rows.insert(place, layer_row("pooling", f"Pooling ({recipe.pooling})", width, width))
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
        n_out = len(matrices[0])
        are_heads = all(m.ndim == 2 and (len(m),) == b.shape == (n_out,) for m, b in zip(matrices, biases, strict=True))
        if len(keys) > 1 and are_heads and n_out in output_widths(dataset) and matrices[-1].shape[1] != n_out:
            for key in keys:
                del weights[key], weights[key.removesuffix("weight") + "bias"]
            weights |= {
                f"{name}.weight": torch.hstack(matrices),
                f"{name}.bias": torch.stack(biases).float().sum(dim=0),
            }
    return replace(checkpoint, weights=weights)
