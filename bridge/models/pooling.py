"""Turn the embeddings of each graph's nodes into one for the graph. Nodes come graph by graph, in order."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bridge.models.adjacency import Adjacency
from bridge.models.layers import Linear, SageConv
from bridge.models.stack import Stack

_TINY = 1e-15


def pooled(x: Tensor, sizes: Tensor, how: str) -> Tensor:
    """Take the mean, max or sum of each graph's rows.

    >>> pooled(torch.tensor([[1.0], [3.0], [7.0]]), torch.tensor([2, 1]), "mean").tolist()
    [[2.0], [7.0]]
    """
    return F.embedding_bag(torch.arange(len(x), device=x.device), x.contiguous(), sizes.cumsum(0) - sizes, mode=how)


@dataclass(frozen=True)
class Coarse:
    """Graphs of clusters, and the two losses that keep the clusters meaningful."""

    x: Tensor  # (graphs, clusters, width)
    matrix: Tensor  # (graphs, clusters, clusters)
    link_loss: Tensor  # joined nodes should share clusters
    entropy: Tensor  # each node should have one cluster


def coarsened(x: Tensor, assignment_logits: Tensor, adjacency: Adjacency, sizes: Tensor) -> Coarse:
    """Return SᵀX and SᵀAS for each graph, where S is the softmax of the logits. A stays sparse."""
    assignments, width, n_clusters = assignment_logits.softmax(dim=1), x.shape[1], assignment_logits.shape[1]
    present = torch.arange(int(sizes.max()), device=x.device) < sizes[:, None]
    columns = torch.cat([x, adjacency.reversed.sum(assignments), assignments], dim=1)
    padded = columns.new_zeros(*present.shape, columns.shape[1]).index_put((present,), columns)
    clusters, matrix, overlap = (padded[..., -n_clusters:].mT @ padded).split([width, n_clusters, n_clusters], dim=2)
    # |A - SSᵀ|² = |A|² - 2 trace(SᵀAS) + |SᵀS|², which needs no (nodes, nodes) matrix.
    squared = len(adjacency.sources) - 2 * matrix.diagonal(dim1=1, dim2=2).sum() + overlap.square().sum()
    entropy = -(assignments * (assignments + _TINY).log()).sum(dim=1).mean()
    return Coarse(clusters, matrix, squared.clamp(min=_TINY).sqrt() / sizes.square().sum(), entropy)


class DiffPool(nn.Module):
    """Gather nodes into clusters by a second GNN's assignments, and run a layer on the graph of the clusters.

    A graph's embedding is the maximum over its nodes and the mean over its clusters, side by side.
    """

    ENTROPY_WEIGHT = 0.1

    def __init__(self, assigner: Stack, assign: Linear, layer: SageConv) -> None:
        super().__init__()
        self.assigner, self.assign, self.layer = assigner, assign, layer

    def forward(self, x: Tensor, assigning: Tensor, adjacency: Adjacency, sizes: Tensor) -> tuple[Tensor, Tensor]:
        """Return (graphs, 2 * width) embeddings, and a penalty to add to the loss."""
        coarse = coarsened(x, self.assign(None, assigning), adjacency, sizes)
        n_graphs, n_clusters, width = coarse.x.shape
        numbers = torch.arange(n_graphs * n_clusters, device=x.device).view(n_graphs, n_clusters)
        sources, targets = torch.broadcast_tensors(numbers[:, :, None], numbers[:, None, :])
        weights = coarse.matrix / (coarse.matrix.sum(dim=1, keepdim=True) + 1)
        between = Adjacency(sources.flatten(), targets.flatten(), numbers.numel(), weights.flatten())
        clusters = self.layer(between, F.layer_norm(coarse.x, [width]).flatten(0, 1)).relu()
        embeddings = torch.cat([pooled(x, sizes, "max"), clusters.view(n_graphs, n_clusters, width).mean(dim=1)], dim=1)
        return embeddings, coarse.link_loss + self.ENTROPY_WEIGHT * coarse.entropy
