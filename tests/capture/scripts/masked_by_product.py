"""Compares every node with its label, and then multiplies by the mask. Its model takes no arguments."""

import torch
import toy
from torch.nn import functional as F

x, y, edges = toy.graph()
adj = toy.adjacency(edges)
train_mask, val_mask, test_mask = (mask.float() for mask in toy.masks())


class Net(toy.GCN):
    def forward(self):
        return super().forward(x, adj).softmax(dim=1)


net = Net()
optimiser = torch.optim.Adam(net.parameters(), 0.01)
for _ in range(30):
    optimiser.zero_grad()
    (F.nll_loss(net.train()().log(), y, reduction="none") * train_mask).mean().backward()
    optimiser.step()
    right = net.eval()().argmax(1).eq(y).float()
    val_acc = (right * val_mask).sum() / val_mask.sum()
test_acc = ((net().argmax(1) == y).float() * test_mask).sum() / test_mask.sum()
toy.keep(net.state_dict(), net()[test_mask > 0], y[test_mask > 0])
