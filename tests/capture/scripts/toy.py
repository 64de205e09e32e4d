"""What the scripts in this folder share: a small graph, a plain GCN, and a file of their own test results."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

N_NODES, N_FEATURES, N_CLASSES = 300, 100, 3


def graph(seed=0, n_nodes=N_NODES):
    """Return features, labels and edges, of which most join two nodes of one class."""
    random = np.random.default_rng(seed)
    labels = random.integers(N_CLASSES, size=n_nodes)
    x = random.normal(size=(n_nodes, N_FEATURES)) + 0.25 * (np.arange(N_FEATURES) % N_CLASSES == labels[:, None]) * 2
    pairs = np.unique(np.sort(random.integers(n_nodes, size=(2, 8 * n_nodes)), axis=0), axis=1)
    is_kept = (labels[pairs[0]] == labels[pairs[1]]) | (random.random(pairs.shape[1]) < 0.2)
    pairs = pairs[:, is_kept & (pairs[0] != pairs[1])]
    return torch.tensor(x, dtype=torch.float32), torch.tensor(labels), torch.tensor(np.hstack([pairs, pairs[::-1]]))


def adjacency(edges, n_nodes=N_NODES):
    matrix = torch.eye(n_nodes)
    matrix[edges[1], edges[0]] = 1
    return matrix / matrix.sum(dim=1, keepdim=True)


def masks(seed=0):
    part = torch.randperm(N_NODES, generator=torch.Generator().manual_seed(seed)) % 5
    return part == 0, part == 1, part > 1


class GCN(nn.Module):
    def __init__(self, width=16, n_outputs=N_CLASSES):
        super().__init__()
        self.first, self.second = nn.Linear(N_FEATURES, width), nn.Linear(width, n_outputs)

    def forward(self, x, adj, hops=1):
        h = F.dropout(F.relu(adj @ self.first(x)), 0.5, self.training)
        for _ in range(hops):
            h = adj @ h
        return self.second(h)


def keep(weights, outputs, labels, name="model"):
    """Save a checkpoint, and beside it the test outputs and labels that the script itself got with it."""
    torch.save(weights, f"{name}.pt")
    np.savez(f"{name}.truth.npz", outputs=torch.as_tensor(outputs).detach().numpy(), labels=np.asarray(labels))
