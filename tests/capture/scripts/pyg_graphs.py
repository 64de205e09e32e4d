"""Classifies graphs in shuffled batches and gathers its predictions in lists, or else regresses on them."""

import sys

import torch
import toy
from sklearn.metrics import f1_score
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GIN, global_mean_pool

is_regression = "regression" in sys.argv
graphs = []
for seed in range(80):
    x, y, edges = toy.graph(seed, 8 + seed % 7)
    graphs.append(Data(x, edges, y=x[:, :5].mean()[None] if is_regression else y.mode()[0][None]))
parts = torch.utils.data.random_split(graphs, [40, 15, 25], torch.Generator().manual_seed(0))
loaders = {name: DataLoader(part, 8, shuffle=True) for name, part in zip(("train", "val", "test"), parts, strict=True)}


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.gin, self.head = GIN(toy.N_FEATURES, 16, 2, norm="batch"), nn.Linear(16, 1 if is_regression else 3)

    def forward(self, data):
        data.x = self.gin(data.x, data.edge_index)
        return self.head(global_mean_pool(data.x, data.batch)).squeeze(1)


@torch.no_grad()
def test(test_loader):
    model.eval()
    outputs, labels, predicted = [], [], []
    for data in test_loader:
        outputs.append(model(data))
        labels += data.y.tolist()
        if is_regression:
            print((outputs[-1] - data.y).abs().sum())
        else:
            predicted.extend(outputs[-1].argmax(1).cpu().numpy())
    if predicted:
        print(f1_score(labels, predicted, average="macro"))
    return torch.cat(outputs), labels


model, criterion = Net(), nn.MSELoss() if is_regression else nn.CrossEntropyLoss()
optimiser = torch.optim.Adam(model.parameters(), 0.01)
for _ in range(5):
    model.train()
    for data in loaders["train"]:
        optimiser.zero_grad()
        criterion(model(data), data.y).backward()
        optimiser.step()
    test(loaders["val"])
toy.keep(model.state_dict(), *test(loaders["test"]))
