"""Five plain models. Only the first is given nothing but the graph's features and edges."""

import torch
import toy
from torch.nn import functional as F
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, degree

x, y, edges = toy.graph()
train_mask, val_mask, test_mask = toy.masks()
looped, adj = add_self_loops(edges)[0], toy.adjacency(edges)


class Smoothed(GCNConv):
    def forward(self, x, edge_index):
        return adj @ super().forward(x, edge_index)


class Gated(GCNConv):
    def forward(self, x, edge_index):
        return super().forward(x, edge_index, torch.linspace(0.5, 1, edges.shape[1]))


class Named(torch.nn.ModuleDict):
    def forward(self, *inputs):
        return next(iter(self.values()))(*inputs)


for name, layer, inputs in (
    ("cached", GCNConv(100, 3, cached=True, add_self_loops=False), (x, looped)),
    ("weighted", GCNConv(99, 3, normalize=False), (x[:, :99], *gcn_norm(edges))),
    ("smoothed", Smoothed(98, 3), (x[:, :98], edges)),
    ("gated", Gated(97, 3), (x[:, :97], edges)),
    ("degrees", GCNConv(101, 3), (torch.hstack([x, degree(edges[0], len(x))[:, None].log1p()]), edges)),
):
    model = Named({name: layer})
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for epoch in range(3):
        print("epoch", epoch)
        model.train()
        optimiser.zero_grad()
        F.cross_entropy(model(*inputs)[train_mask], y[train_mask]).backward()
        optimiser.step()
        out = model.eval()(*inputs)
        print([(out[mask].argmax(1) == y[mask]).float().mean() for mask in (val_mask, test_mask)])
    toy.keep(model.state_dict(), out[test_mask], y[test_mask], name)
