"""Trains on sampled blocks, validates on them, and tests with a pass over the whole graph, layer by layer."""

import dgl
import torch
import toy
from dgl.dataloading import DataLoader, MultiLayerFullNeighborSampler, NeighborSampler
from torch import nn
from torch.nn import functional as F


class SAGE(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([dgl.nn.SAGEConv(toy.N_FEATURES, 16, "mean"), dgl.nn.SAGEConv(16, 3, "mean")])

    def forward(self, blocks, x):
        return self.layers[1](blocks[1], self.layers[0](blocks[0], x).relu())

    def inference(self, g, x):
        for layer, width in zip(self.layers, (16, 3), strict=True):
            out = torch.empty(g.num_nodes(), width)
            for inputs, outputs, blocks in DataLoader(g, g.nodes(), MultiLayerFullNeighborSampler(1), batch_size=70):
                h = layer(blocks[0], x[inputs])
                out[outputs] = h.relu() if width == 16 else h
            x = out
        return x


x, y, edges = toy.graph()
g = dgl.graph(tuple(edges), num_nodes=toy.N_NODES)
g.ndata["feat"], g.ndata["label"] = x, y
train_idx, val_idx, test_idx = (mask.nonzero()[:, 0] for mask in toy.masks())
train_loader, val_loader = (
    DataLoader(g, rows, NeighborSampler([3, 3]), batch_size=16) for rows in (train_idx, val_idx)
)
model = SAGE()
optimiser = torch.optim.Adam(model.parameters(), 0.01)
for _ in range(5):
    model.train()
    for _, _, blocks in train_loader:
        optimiser.zero_grad()
        F.cross_entropy(model(blocks, blocks[0].srcdata["feat"]), blocks[-1].dstdata["label"]).backward()
        optimiser.step()
    model.eval()
    for _, _, blocks in val_loader:
        print((model(blocks, blocks[0].srcdata["feat"]).argmax(1) == blocks[-1].dstdata["label"]).sum())
with torch.no_grad():
    logits = model.inference(g, x)[test_idx]
print((logits.argmax(1) == y[test_idx]).float().mean())
toy.keep(model.state_dict(), logits, y[test_idx])
