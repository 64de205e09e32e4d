"""Small models that are given their graph in many ways."""

import torch
import toy
from torch import nn
from torch.nn import functional as F
from torch_geometric.data import Data

torch.manual_seed(0)
x, y, edges = toy.graph()
train_mask, val_mask, test_mask = toy.masks()
adj = toy.adjacency(edges)
links = edges[:, edges[0] < edges[1]]
val_links, test_links, known = links[:, torch.randperm(links.shape[1])].tensor_split([100, 200], dim=1)
train_pairs, val_pairs, test_pairs = (
    torch.hstack([true, torch.randint(toy.N_NODES, true.shape)]) for true in (known, val_links, test_links)
)


class Model(nn.Module):
    def __init__(self, name, function, n_inputs, n_outputs):
        super().__init__()
        self.name, self.function, self.layer = name, function, nn.Linear(n_inputs, n_outputs)

    def forward(self, *inputs):
        return self.function(self.layer, *inputs)


def spread(h, index):
    return h.index_add(0, index[1], h[index[0]])


def scored(h, pairs):
    return (h[pairs[0]] * h[pairs[1]]).sum(1)


def fit_nodes(name, function, n_inputs, *inputs, labels=y):
    model = Model(name, function, n_inputs, toy.N_CLASSES)
    optimiser = torch.optim.Adam(model.parameters())
    loss = F.cross_entropy if labels.ndim == 1 else F.binary_cross_entropy_with_logits
    for epoch in range(2):
        optimiser.zero_grad()
        loss(model.train()(*inputs)[train_mask], labels[train_mask]).backward()
        optimiser.step()
        out = model.eval()(*inputs)
        print(epoch, [loss(out[mask], labels[mask]) for mask in (val_mask, test_mask)])


def fit_links(name, function, *inputs):
    def loss(pairs):
        is_true = torch.arange(pairs.shape[1]) < pairs.shape[1] // 2
        return F.binary_cross_entropy_with_logits(model(pairs, *inputs), is_true.float())

    model = Model(name, function, toy.N_FEATURES, 4)
    optimiser = torch.optim.Adam(model.parameters())
    for epoch in range(2):
        model.train()
        optimiser.zero_grad()
        loss(train_pairs).backward()
        optimiser.step()
        model.eval()
        val_loss = loss(val_pairs)
        test_loss = loss(test_pairs)
        print(epoch, val_loss, test_loss)


square, identity = (torch.rand(toy.N_NODES, toy.N_NODES) < 0.1).float(), torch.eye(toy.N_NODES).to_sparse()
tags, one_hot = (x[:, :3] > 0).float(), F.one_hot(y) * train_mask[:, None]
data = Data(edge_index=edges, y=tags)
data.x = x
by_type, by_relation = {"paper": x.to_sparse()}, {("paper", name, "paper"): edges for name in ("cites", "likes")}
strengths = torch.rand(edges.shape[1]) + 0.1
weighted = torch.eye(toy.N_NODES).index_put((edges[1], edges[0]), strengths)
named = Data(x, edges, time=strengths.flip(0), edge_weight=strengths)
CASES = {
    "pairs first": lambda name: fit_links(name, lambda f, p, x, e: scored(spread(f(x), e), p), x, known),
    "pairs alone": lambda name: fit_links(name, lambda f, p, x: scored(f(x), p), x),
    "square features": lambda name: fit_nodes(name, lambda f, x, e: spread(f(x), e), toy.N_NODES, square, edges),
    "sparse identity": lambda name: fit_nodes(name, lambda f, x, a: a @ f(x), toy.N_NODES, identity, adj.to_sparse()),
    "labels first": lambda name: fit_nodes(name, lambda f, d: spread(f(d.x), d.edge_index), 100, data, labels=tags),
    "labels added": lambda name: fit_nodes(name, lambda f, x, a: a @ f(x), 103, torch.hstack([x, one_hot]), adj),
    "spread before": lambda name: fit_nodes(name, lambda f, x: f(x), 100, adj @ adj @ x),
    "sparse by type": lambda name: fit_nodes(name, lambda f, x, _: f(x["paper"]), 100, by_type, by_relation),
    "normalised": lambda name: fit_nodes(name, lambda f, x, a: a @ f(x), 100, x, adj),
    "weights beside": lambda name: fit_nodes(name, lambda f, x, e, _: spread(f(x), e), 100, x, edges, strengths),
    "dense weights": lambda name: fit_nodes(name, lambda f, x, a: a @ f(x), 100, x, weighted),
    "sparse weights": lambda name: fit_nodes(name, lambda f, x, a: a @ f(x), 100, x, weighted.to_sparse_csr()),
    "named weights": lambda name: fit_nodes(name, lambda f, d: spread(f(d.x), d.edge_index), 100, named),
    "weights by relation": lambda name: fit_nodes(
        name, lambda f, x, *_: f(x["paper"]), 100, by_type, by_relation, dict.fromkeys(by_relation, strengths)
    ),
}
if __name__ == "__main__":
    for case, fit in CASES.items():
        fit(case)
