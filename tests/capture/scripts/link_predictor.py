"""An encoder and a predictor, saved side by side, with pairs in batches and an evaluator like OGB's."""

import torch
import toy
from ogb.linkproppred import Evaluator
from torch import nn
from torch.utils.data import DataLoader

x, _, edges = toy.graph()
generator = torch.Generator().manual_seed(0)
links = edges[:, edges[0] < edges[1]].T
links = links[torch.randperm(len(links), generator=generator)]
split_edge = {
    name: {"edge": part, "edge_neg": torch.randint(toy.N_NODES, (150, 2), generator=generator)}
    for name, part in zip(("valid", "test", "train"), links.tensor_split([100, 200]), strict=True)
}
known = split_edge["train"]["edge"].T
adj = toy.adjacency(torch.hstack([known, known.flip(0)]))
model, predictor = toy.GCN(n_outputs=8), nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 1), nn.Sigmoid())
optimiser = torch.optim.Adam([*model.parameters(), *predictor.parameters()], 0.01)


def scores(h, pairs):
    batches = DataLoader(range(len(pairs)), 64)
    return torch.cat([predictor(h[pairs[rows, 0]] * h[pairs[rows, 1]]).squeeze(1).cpu() for rows in batches])


for _ in range(10):
    model.train()
    predictor.train()
    for rows in DataLoader(range(known.shape[1]), 256, shuffle=True):
        optimiser.zero_grad()
        h, drawn = model(x, adj), torch.randint(toy.N_NODES, (256, 2))
        loss = -scores(h, known.T[rows]).log().mean() - (1 - scores(h, drawn)).log().mean()
        loss.backward()
        optimiser.step()
    model.eval()
    predictor.eval()
    with torch.no_grad():
        h = model(x, adj)
        for split in ("valid", "test"):
            true, false = scores(h, split_edge[split]["edge"]), scores(h, split_edge[split]["edge_neg"])
            print(Evaluator().eval({"y_pred_pos": true, "y_pred_neg": false}))
weights = {"model": model.state_dict(), "predictor": predictor.state_dict()}
toy.keep(weights, torch.cat([true, false]), [1] * len(true) + [0] * len(false))
torch.save(model.state_dict(), "encoder.pt")
