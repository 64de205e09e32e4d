"""Evaluates with another call than it trains with, tests only after a long loop, and prunes its own checkpoints."""

import glob
import os

import torch
import toy
from torch.nn import functional as F

torch.manual_seed(0)
x, y, edges = toy.graph()
adj = toy.adjacency(edges).to_sparse()
parts = [mask.nonzero()[:, 0] for mask in toy.masks()]
model = toy.GCN()
optimiser = torch.optim.Adam(model.parameters(), 0.01)


def accuracy(rows):
    model.eval()
    logits = model(x, adj, hops=2)
    return logits[rows].max(1)[1].type_as(y).eq(y[rows]).double().mean(), logits


epoch, best = 0, -1
while epoch < 30:
    model.train()
    optimiser.zero_grad()
    F.cross_entropy(model(x, adj)[parts[0]], y[parts[0]]).backward()
    optimiser.step()
    val_acc, _ = accuracy(parts[1])
    print(epoch, float(val_acc))
    if val_acc > best:
        for old in glob.glob("*.pt"):  # noqa: PTH207
            os.remove(old)  # noqa: PTH107
        best = val_acc
        torch.save(model.state_dict(), "best.pt")
    epoch += 1

model.load_state_dict(torch.load("best.pt"))
test_acc, logits = accuracy(parts[2])
toy.keep(model.state_dict(), logits[parts[2]], y[parts[2]])
