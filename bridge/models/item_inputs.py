"""The inputs of a rebuilt model whose items are graphs, or pairs of nodes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from bridge.core import Dataset
from bridge.datasets.link_splits import Links
from bridge.models.heads import Batch
from bridge.models.inputs import Inputs
from bridge.models.spec import Preprocessing


class GraphInputs(Inputs):
    def batch(self, steps: Preprocessing | None) -> Batch:
        sizes = np.bincount(self.dataset.graph.graph_of_node)
        return replace(super().batch(steps), sizes=torch.tensor(sizes, device=self.device))


class PairInputs(Inputs):
    def __init__(self, dataset: Dataset, device: torch.device, pairs: np.ndarray) -> None:
        super().__init__(dataset, device)
        self._ends = torch.tensor(pairs, device=device)

    def batch(self, steps: Preprocessing | None) -> Batch:
        return replace(super().batch(steps), ends=self._ends)


class LinkInputs(PairInputs):
    """`dataset` is the whole graph. What these inputs hold of it lacks the held-out links."""

    def __init__(self, dataset: Dataset, device: torch.device, links: Links) -> None:
        super().__init__(links.shown(dataset), device, links.pairs)
        self.links, self._at_test = links, None
        if links.val_is_shown and (rows := links.parts.get("test")) is not None:
            inputs = PairInputs(links.shown(dataset, "test"), device, links.pairs[:, rows])
            self._at_test = torch.tensor(rows, device=device), inputs

    def with_test_scored(self, logits: Tensor, run: Callable[[Inputs], Tensor]) -> Tensor:
        """Score the test pairs again, where their graph has the val links too."""
        if self._at_test is None:
            return logits
        rows, inputs = self._at_test
        with torch.no_grad():
            again = run(inputs)
        return logits.index_copy(0, rows, again)


def with_columns_for(dataset: Dataset, widths: Callable[[int], bool]) -> tuple[Dataset, str]:
    """Keep only the node labels of a TU set, as PyG does, or only its attributes, as DGL does, if a model takes those.

    Here the features are the attributes, then the labels one-hot. Return the dataset, and what was kept.
    """
    if (features := dataset.features) is None or widths(dataset.n_features):
        return dataset, ""
    sums = np.zeros(len(features))
    for start in range(dataset.n_features - 1, 0, -1):
        sums += features[:, start]
        if not np.isin(features[:, start], (0, 1)).all() or sums.max() > 1:
            break
        for kept, columns in (("labels", features[:, start:]), ("attributes", features[:, :start])):
            if sums.min() == 1 and widths(columns.shape[1]):
                return dataset.with_nodes(features=np.ascontiguousarray(columns), feature_names=()), kept
    return dataset, ""
