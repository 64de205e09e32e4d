"""Its options choose a split, and faults that leave the checkpoint's model or split unknown."""

import argparse

import torch
import toy
from torch.nn import functional as F

parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--hops", type=int, default=1)
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--draws", choices=["split", "features", "class-order"])
parser.add_argument("--n-classes", type=int, default=-1)
args = parser.parse_args()
args.n_classes = toy.N_CLASSES

x, y, edges = toy.graph()
adj = toy.adjacency(edges)
train_mask, val_mask, test_mask = toy.masks(torch.seed() if args.draws == "split" else args.seed)
if args.draws == "features":
    x = x + torch.randn_like(x)
if args.draws == "class-order":
    numbers = {name: number for number, name in enumerate({"ant", "bee", "cat"})}
    y = torch.tensor([numbers[("ant", "bee", "cat")[label]] for label in y])
model = toy.GCN()
optimiser = torch.optim.Adam(model.parameters(), args.lr)
for _ in range(40):
    optimiser.zero_grad()
    F.cross_entropy(model.train()(x, adj, args.hops)[train_mask], y[train_mask]).backward()
    optimiser.step()
out = model.eval()(x, adj, args.hops)
print((out[test_mask].argmax(1) == y[test_mask]).float().mean())
toy.keep(model.state_dict(), out[test_mask], y[test_mask])
torch.save({"model": model.state_dict(), "args": args}, "with_args.pt")
