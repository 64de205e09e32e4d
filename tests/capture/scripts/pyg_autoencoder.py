"""PyG's GAE on a seeded split of the edges, which its own test method scores."""

import torch
import toy
from torch_geometric import seed_everything
from torch_geometric.data import Data
from torch_geometric.nn import GAE, GCN
from torch_geometric.transforms import RandomLinkSplit

seed_everything(1)
x, _, edges = toy.graph()
splitter = RandomLinkSplit(0.1, 0.1, is_undirected=True, split_labels=True, add_negative_train_samples=False)
train_data, val_data, test_data = splitter(Data(x, edges))
model = GAE(GCN(toy.N_FEATURES, 16, 2))
optimiser = torch.optim.Adam(model.parameters(), 0.01)
for _ in range(20):
    model.train()
    optimiser.zero_grad()
    model.recon_loss(model.encode(x, train_data.edge_index), train_data.pos_edge_label_index).backward()
    optimiser.step()
    model.eval()
    for data in (val_data, test_data):
        z = model.encode(x, data.edge_index)
        print(model.test(z, data.pos_edge_label_index, data.neg_edge_label_index))
pairs = torch.hstack([data.pos_edge_label_index, data.neg_edge_label_index])
toy.keep(model.state_dict(), model.decode(z, pairs), torch.cat([data.pos_edge_label, data.neg_edge_label]))
