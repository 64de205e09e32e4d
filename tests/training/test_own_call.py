"""A live model gets the tensors that it was trained with. The truth is the call that its own training made."""

import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data

import bridge
from bridge.core import AmbiguousError, MissingError
from bridge.datasets.libraries import import_dgl
from bridge.training import evaluate_model, train

RANDOM = torch.Generator().manual_seed(0)
N, M = 120, 500
Y, EDGES = torch.arange(N) % 2, torch.randint(N, (2, M), generator=RANDOM)
X = torch.randn(N, 40, generator=RANDOM) + 0.3 * Y[:, None]
WEIGHTS, ATTRIBUTES = (4 * torch.randn(M, generator=RANDOM)).exp(), 3 * torch.randn(M, 4, generator=RANDOM)
NODES = {"y": Y} | {f"{split}_mask": torch.arange(N) // 40 == i for i, split in enumerate(("train", "val", "test"))}
TRAIN, TEST = NODES["train_mask"], NODES["test_mask"]


def data(**tensors):
    return Data(**{"x": X, "edge_index": EDGES, **NODES, **tensors})


def dgl_graph(nodes=(), **edges):
    graph = import_dgl().graph(tuple(EDGES), num_nodes=N)
    graph.ndata.update({"feat": X, **NODES, **dict(nodes)})
    graph.edata.update(edges)
    return graph


def module(forward, **parts):
    model = type("Net", (nn.Module,), {"forward": forward})()
    for name, part in parts.items():
        setattr(model, name, part)
    return model


def check(model, graph, *arguments, **keywords):
    optimiser = torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(40):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(*arguments, **keywords)[TRAIN], Y[TRAIN]).backward()
        optimiser.step()
    logits = model.eval()(*arguments, **keywords).detach()[TEST]
    truth = pytest.approx(roc_auc_score(Y[TEST], logits[:, 1] - logits[:, 0]))
    assert bridge.evaluate(model, graph).value("roc_auc") == truth
    assert evaluate_model(model, graph)["test"]["roc_auc"] == truth


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_edge_attributes_reach_the_model():
    check(pyg.GAT(40, 8, 2, 2, edge_dim=4), data(edge_attr=ATTRIBUTES), X, EDGES, edge_attr=ATTRIBUTES)


@pytest.mark.parametrize("name", ["edge_weight", "edge_attr", "strength"])
@pytest.mark.parametrize("weights", [WEIGHTS, None], ids=["used", "left out"])
def test_optional_weights_are_given_only_if_training_gave_them(name, weights):
    check(pyg.GCN(40, 8, 2, 2), data(**{name: WEIGHTS}), X, EDGES, weights)


def test_weights_reach_an_argument_of_another_name():
    model = module(lambda self, x, edge_index, w=None: self.conv(x, edge_index, w), conv=pyg.GCNConv(40, 2))
    check(model, data(edge_weight=WEIGHTS), X, EDGES, WEIGHTS)


def test_edges_keep_their_order_for_a_model_that_holds_a_value_for_each():
    check(
        module(lambda self, x, edge_index: self.conv(x, edge_index, WEIGHTS), conv=pyg.GCNConv(40, 2)), data(), X, EDGES
    )


def test_features_may_be_node_numbers_or_sparse():
    conv, numbers = pyg.GCNConv(40, 2), torch.arange(N)
    embedded = module(
        lambda self, x, edge_index: self.conv(self.rows(x), edge_index), conv=conv, rows=nn.Embedding(N, 40)
    )
    check(embedded, data(x=numbers), numbers, EDGES)
    sparse = module(lambda self, x, edge_index: self.conv(x.to_dense(), edge_index), conv=conv)
    check(sparse, data(x=X.to_sparse()), X, EDGES)


def test_a_dgl_model_gets_the_features_and_weights_that_it_was_trained_with():
    sage = pytest.importorskip("dgl.nn").SAGEConv
    weighted = module(lambda self, g, x, edge_weight: self.conv(g, x, edge_weight), conv=sage(40, 2, "mean"))
    check(weighted, graph := dgl_graph(score=WEIGHTS.sqrt()), graph, X, WEIGHTS.sqrt())
    plain = module(lambda self, g, h: self.conv(g, h), conv=sage(40, 2, "mean"))
    check(plain, graph := dgl_graph({"feat": X.flip(0), "h": X}), graph, X)


def test_a_model_whose_fit_does_not_tell_is_asked_about_until_it_is_trained_here():
    model, graph = pyg.GCN(40, 8, 2, 2).eval(), data(edge_weight=WEIGHTS)
    with pytest.raises(AmbiguousError, match="inputs="):
        evaluate_model(model, graph)

    def check_is_weighted(**keywords):
        logits = model(X, EDGES, WEIGHTS).detach()[TEST]
        truth = roc_auc_score(Y[TEST], logits[:, 1] - logits[:, 0])
        assert evaluate_model(model, graph, **keywords)["test"]["roc_auc"] == pytest.approx(truth)

    check_is_weighted(inputs=(X, EDGES, WEIGHTS))
    train(model, graph, epochs=1)
    check_is_weighted()


def test_labels_are_never_filled_in():
    model = module(lambda self, x, edge_index, y: self.conv(x + y[:, None], edge_index), conv=pyg.GCNConv(40, 2))
    with pytest.raises(MissingError, match="'y'"):
        bridge.evaluate(model, data())
