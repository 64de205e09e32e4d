"""Prepare any supported model and graph for one call that gives logits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bridge.core import Dataset, InputError, some
from bridge.core.targets import as_positions
from bridge.datasets.libraries import from_library
from bridge.models.inputs import Inputs, bind, library_of
from bridge.models.known_graphs import adjacency_of


def as_graph(graph: Any) -> Dataset:
    if isinstance(graph, Dataset):
        return graph
    converted = from_library(graph, "the graph")
    if len(converted.splits) > 1:
        raise InputError(
            f"The graph's masks hold {len(converted.splits)} splits.", "Keep one, such as train_mask[:, 0], in each."
        )
    # The user's own loss takes each label for the place of an output, whatever gaps that leaves.
    targets = converted.targets
    return converted.with_targets(as_positions(targets)) if targets and targets.could_be_positions else converted


def labelled_rows(dataset: Dataset, split: str) -> np.ndarray:
    dataset.check_has_classes()
    parts = dataset.splits[dataset.split_index] if dataset.splits else {}
    if split not in parts:
        raise InputError(f"The graph has no {split}_mask. Its splits are: {some(parts) or 'none'}.", "Add the mask.")
    return parts[split][dataset.labels[parts[split]] >= 0]


def forward_call(model: nn.Module, dataset: Dataset, original: Any) -> Callable[[], Tensor]:
    """Bind the graph as it is, with no added loops or scaling, on the model's device."""
    weight = next(model.parameters(), torch.zeros(0))
    inputs = Inputs(dataset, weight.device)
    features = inputs.features("none").to(weight.dtype)
    if library_of(model) == "bridge":
        return bind(model, adjacency_of(original, features), features)
    return bind(model, inputs.adjacency(mirror=dataset.edges.undirected, weighted=True), features, original)


@contextmanager
def modes_kept(model: nn.Module) -> Iterator[None]:
    """Leave each part of the model in the mode, training or evaluation, in which it came."""
    modes = {part: part.training for part in model.modules()}
    try:
        yield
    finally:
        for part, training in modes.items():
            part.training = training
