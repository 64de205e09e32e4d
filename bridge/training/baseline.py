"""The GCN that one button trains, for a dataset that has no checkpoint yet."""

from dataclasses import replace

import numpy as np
import torch

from bridge.checkpoints.own_format import checkpoint_bytes
from bridge.core import Dataset, InputError, Split
from bridge.datasets.class_count import without_idle_classes
from bridge.models.gcn import GCN
from bridge.models.inputs import Inputs
from bridge.training.config import is_bag_of_words
from bridge.training.curves import Watcher
from bridge.training.loop import Schedule
from bridge.training.own_model import run_schedule

WIDTH, DROPOUT = 64, 0.5
SCHEDULE = Schedule()


def train_baseline(dataset: Dataset, split: Split, watcher: Watcher | None = None) -> bytes:
    """Return a checkpoint in our own format."""
    dataset.check_has_classes()
    if not {"train", "val"} <= split.parts.keys():
        raise InputError("Training needs train and val nodes.", "Under Split, upload your own split or generate one.")
    dataset = without_idle_classes(dataset, split.parts) if dataset.splits else dataset
    inputs = Inputs(dataset, torch.device("cpu"))
    feature_norm = _suitable_scaling(inputs.features("none").numpy())
    looped = inputs.adjacency(mirror=True, weighted=True).with_one_loop
    prepared = (
        replace(dataset, splits=(split.parts,), split_index=0)
        .with_nodes(features=inputs.features(feature_norm).numpy())
        .with_edges(
            index=torch.stack([looped.sources, looped.targets]).numpy(),
            weights=None if looped.weights is None else looped.weights.numpy(),
            undirected=False,
            times=None,
        )
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(SCHEDULE.seed)
        model = GCN(dataset.n_features, WIDTH, dataset.n_classes, 1, DROPOUT)
    result = run_schedule(model, prepared, SCHEDULE, watcher)
    recipe = {
        "feature_norm": feature_norm,
        "self_loops": True,
        "activation": "relu",
        "adjacency_norm": "sym",
        "residual": False,
        "l2_norm": "none",
        "mirror_edges": True,
        "edge_weights": True,
        "layer_order": ("layers.0", "layers.1"),
    }
    return checkpoint_bytes(model, recipe, dataset, split, result.best_epoch)


def _suitable_scaling(features: np.ndarray) -> str:
    """Bags of words are divided by their sums, as published; measurements in large units are standardised."""
    if is_bag_of_words(features):
        return "row"
    return "standard" if np.abs(features).max() > 20 else "none"
