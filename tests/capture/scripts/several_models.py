"""Trains three models in turn, on each of three splits. Its summary fails unless every epoch has run."""

import torch
import toy
from torch.nn import functional as F

x, y, edges = toy.graph()
adj = toy.adjacency(edges)
train_masks, val_masks, test_masks = (torch.stack(part, 1) for part in zip(*map(toy.masks, range(3)), strict=True))
for width in (4, 8, 16):
    for run in range(3):
        model = toy.GCN(width)
        optimiser = torch.optim.Adam(model.parameters(), 0.01)
        losses = []
        for epoch in range(20):
            optimiser.zero_grad()
            mask = train_masks[:, run]
            losses.append(F.cross_entropy(model.train()(x, adj)[mask], y[mask]))
            losses[-1].backward()
            optimiser.step()
            out = model.eval()(x, adj)
            for mask in (train_masks[:, run], val_masks[:, run], test_masks[:, run]):
                print(epoch, (out.argmax(1)[mask] == y[mask]).float().mean())
        toy.keep(model.state_dict(), out[mask], y[mask], f"width{width}_run{run + 1}")
        print(torch.stack(losses).view(4, 5).mean(1))
