"""Has several labels for each node, and other graphs for val and test. It never calls its model as a whole."""

import torch
import toy
from sklearn.metrics import f1_score
from torch.nn import functional as F


def load(seed):
    x, y, edges = toy.graph(seed, 60)
    return x, toy.adjacency(edges, 60), torch.stack([y == 0, y != 1, x[:, 0] > 0], dim=1).float()


def score(graphs):
    model.eval()
    with torch.no_grad():
        outputs = torch.cat([model.forward(x, adj) for x, adj, _ in graphs])
    labels = torch.cat([y for _, _, y in graphs])
    return f1_score(labels.numpy(), (outputs > 0).float().numpy(), average="micro"), outputs, labels


train_graphs, val_graphs, test_graphs = ([load(seed) for seed in range(first, first + 2)] for first in (0, 2, 4))
model = toy.GCN()
optimiser = torch.optim.Adam(model.parameters(), 0.01)
for _ in range(15):
    for x, adj, y in train_graphs:
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(model.train().forward(x, adj), y).backward()
        optimiser.step()
    score(val_graphs)
toy.keep(model.state_dict(), *score(test_graphs)[1:])
