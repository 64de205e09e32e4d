"""Scores val on its training pass, keeps a copy of the best model, and does all that twice."""

import copy

import torch
import toy
from torch.nn import functional as F


def main(run):
    x, y, edges = toy.graph()
    adj, model, best = toy.adjacency(edges), toy.GCN(), 0
    train_mask, val_mask, test_mask = toy.masks()
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(12):
        logits = model(x, adj)
        optimiser.zero_grad()
        F.cross_entropy(logits[train_mask], y[train_mask]).backward()
        optimiser.step()
        if (n_right := (logits[val_mask].argmax(1) == y[val_mask]).sum()) > best:
            best, best_model = n_right, copy.deepcopy(model)
    logits = best_model.eval()(x, adj)[test_mask]
    print((logits.argmax(1) == y[test_mask]).sum())
    toy.keep(best_model.state_dict(), logits, y[test_mask], f"model{run}")


for run in range(2):
    main(run)
