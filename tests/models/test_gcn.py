from dataclasses import replace

import numpy as np
import pytest
import torch

from bridge.core import InputError
from bridge.datasets.loading import load_dataset
from bridge.models import GCN, adjacency
from bridge.models.devices import choose_device
from bridge.models.known_graphs import adjacency_of
from tests.checkpoints.making import apply, dense_adjacency, library, random_graph, randomised


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("bias", [False, True])
def test_gcn_equals_a_stack_of_dgls_graphconv_on_either_kind_of_graph(directed, bias):
    conv, graph = library("dgl").GraphConv, random_graph(directed=directed)
    import dgl

    real = torch.nn.Module()
    sizes = [(10, 16), (16, 16), (16, 3)]
    real.layers = torch.nn.ModuleList(conv(a, b, bias=bias, allow_zero_in_degree=True) for a, b in sizes)
    model = GCN(10, 16, 3, 2, 0.5, activation=torch.tanh, bias=bias).eval()
    model.load_state_dict(randomised(real).state_dict())
    expected = x = torch.tensor(graph.features)
    for i, layer in enumerate(real.layers):
        expected = apply(layer, graph, expected.tanh() if i else expected)
    for g in (graph, dgl.graph(tuple(torch.tensor(graph.edges.index)), num_nodes=graph.n_nodes)):
        torch.testing.assert_close(model(g, x), expected)


def test_gradients_equal_those_of_a_dense_product_on_a_directed_graph():
    graph = random_graph(directed=True)
    model = randomised(GCN(10, 16, 3, 1, 0.0)).requires_grad_(True)
    x, matrix, (first, second) = torch.tensor(graph.features), dense_adjacency(graph, loops=False), model.layers
    dense = matrix @ (matrix @ x @ first.weight + first.bias).relu() @ second.weight + second.bias
    ours, expected = (torch.autograd.grad(z.square().sum(), list(model.parameters())) for z in (model(graph, x), dense))
    torch.testing.assert_close(ours, expected, rtol=1e-4, atol=1e-4)


def test_an_existing_checkpoint_loads_strictly_and_gives_its_logits(shared):
    model, graph = GCN(1433, 64, 7, 2, 0.5).eval(), load_dataset("cora")
    model.load_state_dict(torch.load(shared / "cases/checkpoints/cora_gcn.pt", weights_only=True), strict=True)
    logits = model(graph, torch.nn.functional.normalize(graph.ndata["feat"], p=1)).detach()
    np.testing.assert_allclose(logits, np.load(shared / "cases/checkpoints/cora_gcn.logits.npy"), atol=1e-4)


def test_dropout_acts_only_in_training_and_never_on_the_logits():
    graph, model = random_graph(), randomised(GCN(10, 16, 3, 1, 1.0))
    x = torch.tensor(graph.features)
    assert model.eval()(graph, x).std(dim=0).min() > 0
    torch.testing.assert_close(model.train()(graph, x), model.layers[1].bias.expand(graph.n_nodes, 3))


def test_a_graph_with_no_edges_gives_the_bias():
    graph, model = random_graph().with_edges(index=np.zeros((2, 0), dtype=int)), randomised(GCN(10, 4, 3, 1, 0))
    torch.testing.assert_close(model(graph, torch.tensor(graph.features)), model.layers[1].bias.expand(60, 3))


def test_features_of_another_graph_are_refused():
    with pytest.raises(InputError, match="60 nodes, but there are 59 rows"):
        GCN(10, 4, 3, 1, 0)(random_graph(), torch.zeros(59, 10))


@pytest.mark.parametrize(("device", "cause"), [("tpu", "Unknown device"), ("cuda", "sees no GPU")])
def test_a_device_that_is_not_there_is_refused(device, cause, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match=cause):
        choose_device(device)


@pytest.mark.parametrize("activation", [torch.nn.functional.relu, lambda h: h - h.mean(dim=0)])
def test_blocks_give_the_dense_products_logits_and_leave_the_features_alone(activation, monkeypatch):
    monkeypatch.setattr(adjacency, "IN_CACHE", adjacency.Budget(7, 9))
    graph, model = random_graph(directed=True), randomised(GCN(10, 16, 3, 1, 0.5, activation))
    x, matrix, (first, second) = torch.tensor(graph.features), dense_adjacency(graph, loops=False), model.layers
    with torch.no_grad():
        logits = model(graph, x)
    expected = matrix @ activation(matrix @ x @ first.weight + first.bias) @ second.weight + second.bias
    torch.testing.assert_close(logits, expected, rtol=1e-4, atol=1e-4)


def test_an_adjacency_is_built_once_and_never_reused_for_a_changed_graph():
    library("dgl"), library("pyg")
    import dgl
    from torch_geometric.data import Data

    graph, model = random_graph(directed=True), randomised(GCN(10, 4, 3, 1, 0))
    x, edges = torch.tensor(graph.features), torch.from_numpy(graph.edges.index)
    g, data = dgl.graph(tuple(edges.clone()), num_nodes=60), Data(x, edges)
    for one in (graph, edges, data, g):
        assert adjacency_of(one, x) is adjacency_of(one, x)
    g.remove_edges([0])
    g.add_edges(58, 59)
    graph.edges.index[:, 0] = 58, 59  # through NumPy, so torch's own version counter does not notice
    expected = model(replace(graph), x)
    assert not torch.equal(expected[59], expected[57])
    for one in (graph, edges, data, g):
        torch.testing.assert_close(model(one, x), expected)


def test_a_graph_first_seen_in_inference_mode_can_be_trained_on():
    graph, model = random_graph(), GCN(10, 4, 3, 1, 0)
    with torch.inference_mode():
        model(graph, torch.tensor(graph.features))
    model(graph, torch.tensor(graph.features)).sum().backward()
    assert model.layers[0].weight.grad.any()


def test_a_pyg_graphs_edge_weights_are_used():
    library("pyg")
    from torch_geometric.data import Data

    graph, model = random_graph(weighted=True), randomised(GCN(10, 3, 3, 0, 0))
    x, weights = torch.tensor(graph.features), torch.tensor(graph.edges.weights)
    real = library("dgl").GraphConv(10, 3, allow_zero_in_degree=True)
    real.load_state_dict(model.layers[0].state_dict())
    data = Data(x, torch.tensor(graph.edges.index), edge_weight=weights)
    torch.testing.assert_close(model(data, x), apply(real, graph, x, edge_weight=weights))
