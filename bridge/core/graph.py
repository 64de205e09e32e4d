"""A graph and its labels, if it has any, in NumPy arrays."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bridge.core.digests import digest_of, digest_of_fields
from bridge.core.errors import InputError
from bridge.core.splits import Parts
from bridge.core.targets import Targets
from bridge.core.text import counted


@dataclass(frozen=True, eq=False)
class Graph:
    name: str
    features: np.ndarray | None  # (n, n_features) float32, as the files store them
    labels: np.ndarray  # -1 where unlabelled
    class_names: tuple[str, ...]  # empty where the nodes have no classes
    ids: np.ndarray
    stored_edges: np.ndarray  # (2, m): sources, then targets
    undirected: bool = False  # each edge is stored once, and holds both ways
    edge_weights: np.ndarray | None = None
    splits: tuple[Parts, ...] = ()
    split_index: int = 0  # the split that `ndata` holds
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    published: bool = False  # a public dataset or a demo, whose split a model may or may not have used
    pyg_drops_loops: bool = False  # PyG's Planetoid loader removes the loops that DGL's keeps
    targets: Targets | None = None  # where the nodes have numbers or several labels, and no classes
    edge_targets: Targets | None = None  # one for each stored edge
    feature_names: tuple[str, ...] = ()  # one for each column, or empty where they have no names
    directed_in_libraries: bool = False  # undirected here, while DGL and PyG load a directed graph under this name
    class_order_is_assumed: bool = False  # the labels are names or codes, which a script may have numbered otherwise

    @property
    def n_nodes(self) -> int:
        return len(self.labels)

    @property
    def n_classes(self) -> int:
        return len(self.class_names)

    @property
    def n_features(self) -> int:
        return 0 if self.features is None else self.features.shape[1]

    @cached_property
    def digest(self) -> str:
        """Differs whenever anything about the dataset does."""
        return digest_of_fields(self)

    @cached_property
    def content_digest(self) -> str:
        """Covers only what a model computes with and on. Checkpoints store it, so it must never change."""
        arrays = (self.features, self.labels, self.ids, self.stored_edges, self.edge_weights, np.array(self.undirected))
        others = [one.values for one in (self.targets, self.edge_targets) if one]
        return digest_of(*(array for array in arrays if array is not None), *others)

    @property
    def summary(self) -> str:
        classes = counted(self.n_classes, "class", "classes") if self.class_names else "no node labels"
        edges = counted(self.stored_edges.shape[1], "edge" if self.undirected else "directed edge")
        words = [counted(self.n_nodes, "node"), edges]
        words += [counted(self.n_features, "feature"), self.targets.summary if self.targets else classes]
        return ", ".join(words) + (f", and {self.edge_targets.summary} on the edges" if self.edge_targets else "")

    def can_overfit(self, n_train: int) -> bool:
        """Say whether the features are wide enough for a model to learn its training nodes by heart."""
        return 4 * self.n_features >= n_train

    def check_has_classes(self) -> None:
        if not self.class_names:
            found = f"{self.targets.summary} and no classes" if self.targets else "no labels"
            raise InputError(
                f"The nodes of {self.name} have {found}, so a node classifier cannot be evaluated on it. Add their "
                "classes as y (or labels), or train a model for another task (bridge-eval train, or the Train page)."
            )

    @cached_property
    def is_symmetric(self) -> bool:
        return not _lacks_reverse(self.stored_edges, self.n_nodes).any()

    def directed_edges(self, mirror: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the (2, m) edges along which messages pass, and their weights."""
        if not mirror:
            return self.stored_edges, self.edge_weights
        edges, copied = mirrored(self.stored_edges, self.n_nodes)
        return edges, None if self.edge_weights is None else np.r_[self.edge_weights, self.edge_weights[copied]]

    @cached_property
    def ndata(self) -> dict[str, Any]:
        """Tensors under DGL's names: feat, label, train_mask, val_mask and test_mask."""
        import torch

        tensors = {"label": torch.tensor(self.labels)}
        if self.features is not None:
            tensors["feat"] = torch.tensor(self.features)
        for name, rows in (self.splits[self.split_index] if self.splits else {}).items():
            tensors[f"{name}_mask"] = torch.zeros(self.n_nodes, dtype=torch.bool).index_fill(
                0, torch.tensor(rows), True
            )
        return tensors


def mirrored(edges: np.ndarray, n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Add the reverse of each edge that lacks one, and mark those edges.

    >>> mirrored(np.array([[0, 1, 1, 2], [1, 0, 2, 2]]), 3)[0].tolist()
    [[0, 1, 1, 2, 2], [1, 0, 2, 2, 1]]
    """
    lacking = _lacks_reverse(edges, n_nodes)
    return np.hstack([edges, edges[::-1, lacking]]) if lacking.any() else edges, lacking


def _lacks_reverse(edges: np.ndarray, n_nodes: int) -> np.ndarray:
    def keys(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        found = np.multiply(sources, n_nodes, dtype=np.int64)
        return np.add(found, targets, out=found)

    lacking, present, reverse = np.zeros(edges.shape[1], dtype=bool), keys(*edges), keys(*edges[::-1])
    present.sort()
    reverse.sort()
    if not np.array_equal(present, reverse):
        # Searches in rising order stay in the cache, which saves more than the second sort costs.
        absent = present.take(np.searchsorted(present, reverse), mode="clip") != reverse
        del present, reverse
        lacking[np.argsort(keys(*edges[::-1]))] = absent
    return lacking
