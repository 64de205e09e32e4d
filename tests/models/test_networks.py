import networkx as nx
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close

from bridge.models.adjacency import Adjacency
from bridge.models.encoder import Architecture, BatchNorm, Chance, Dropout, Encoder, message_graph
from bridge.models.heads import BilinearHead, ConcatHead, DotHead
from bridge.models.pooling import DiffPool, coarsened, pooled
from bridge.training.loop import Schedule, run_epochs
from bridge.training.objective import PlanObjective
from bridge.training.options import TrainConfig
from bridge.training.prepared import Prepared
from bridge.training.problems import build_problem
from tests.graphs import communities, edges_of


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def pyg_twin(model, layer):
    if model == "gcn":
        return pyg.GCNConv(5, 8), {"lin.weight": layer.weight.T, "bias": layer.bias}
    if model == "sage":
        weights = {"lin_l.weight": layer.neighbours.weight, "lin_l.bias": layer.neighbours.bias}
        return pyg.SAGEConv(5, 8), weights | {"lin_r.weight": layer.own.weight}
    if model == "gat":
        attention = {"att_src": layer.attention[:1], "att_dst": layer.attention[1:]}
        return pyg.GATConv(5, 2, heads=4), attention | {"lin.weight": layer.source.weight, "bias": layer.bias}
    network = torch.nn.Sequential(torch.nn.Linear(5, 8), torch.nn.ReLU(), torch.nn.Linear(8, 8))
    linears = zip((0, 2), (block.layer for block in layer.network.blocks), strict=True)
    weights = {f"nn.{i}.{key}": value for i, linear in linears for key, value in linear.state_dict().items()}
    return pyg.GINConv(network), weights | {"eps": layer.epsilon}


@pytest.mark.parametrize("model", ["gcn", "sage", "gat", "gin"])
def test_a_layer_and_its_gradient_equal_pygs(model):
    edges, x = (
        torch.tensor(edges_of(nx.gnp_random_graph(20, 0.1, seed=0, directed=True))),
        noise(20, 5).requires_grad_(),
    )
    encoder = Encoder(Architecture(model, 1, 8), 5, Chance(0), last_relu=False)
    twin, weights = pyg_twin(model, encoder.blocks[0].layer.inner)
    twin.load_state_dict(weights)
    ours, theirs = encoder([message_graph(model, Adjacency(*edges, 20))], x, torch.arange(20)), twin(x, edges)
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(out.square().sum(), x)[0] for out in (ours, theirs)), atol=1e-4, rtol=1e-4)


def test_a_plain_gcn_and_its_head_are_kipf_and_wellings_two_matrices():
    graph = communities()
    prepared = Prepared(build_problem(graph, config := TrainConfig(width=8)), config)
    network, cpu = prepared.network(), torch.device("cpu")
    run_epochs(network, PlanObjective(prepared, network, cpu), Schedule(epochs=3, weight_decay=0.1))
    first, second = pyg.GCNConv(6, 8), pyg.GCNConv(8, 3)
    weight, bias, head_weight, head_bias = (one.detach() for one in network.parameters() if one.requires_grad)
    first.load_state_dict({"lin.weight": weight.T, "bias": bias})
    second.load_state_dict({"lin.weight": head_weight, "bias": head_bias})
    x, edges = torch.tensor(graph.features), torch.tensor(graph.graph.directed_edges(True)[0])
    expected = second(first(x, edges).relu(), edges).detach()
    np.testing.assert_allclose(prepared.predict(network, cpu)[0], expected, atol=1e-5)


def test_ids_equal_a_linear_layer_on_the_identity_matrix():
    design, x, edges = Architecture("mlp", 2, 8, skips=True), noise(6, 3), [Adjacency(*torch.zeros(2, 0), 6)] * 2
    by_table = Encoder(design, 3, Chance(0), n_ids=6, last_relu=True)
    by_matrix, weights = Encoder(design, 9, Chance(1), last_relu=True), by_table.state_dict()
    weights["input.weight"] = torch.cat([weights["input.weight"], weights.pop("ids").T], dim=1)
    by_matrix.load_state_dict(weights)
    nodes = torch.arange(6)
    assert_close(by_table(edges, x, nodes), by_matrix(edges, torch.cat([x, torch.eye(6)], dim=1), nodes))


def test_skip_connections_keep_a_deep_gcn_from_making_all_nodes_alike():
    edges = message_graph("gcn", Adjacency(*torch.tensor(edges_of(nx.random_regular_graph(4, 30, seed=0))), 30))

    def spread(skips):
        encoder = Encoder(Architecture("gcn", 30, 16, skips=skips, norm="layer"), 5, Chance(0), last_relu=True)
        return encoder([edges] * 30, noise(30, 5), torch.arange(30)).std(dim=0).mean()

    assert spread(skips=False) < 0.01 < 0.5 < spread(skips=True)


def test_batch_norm_equals_torchs_while_training_and_afterwards():
    ours, theirs = BatchNorm(4), torch.nn.BatchNorm1d(4)
    for seed in range(3):
        assert_close(ours(None, 3 + noise(9, 4, seed=seed)), theirs(3 + noise(9, 4, seed=seed)))
    assert_close(ours.eval()(None, noise(5, 4)), theirs.eval()(noise(5, 4)))


def test_dropout_drops_its_share_and_keeps_the_mean():
    dropout, ones = Dropout(0.25, Chance(0)), torch.ones(100_000)
    assert (dropout(ones) == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert dropout(ones).mean() == pytest.approx(1, abs=0.01)
    assert torch.equal(dropout.eval()(ones), ones)


def test_the_edge_heads_follow_their_formulas():
    first, second = noise(7, 4), noise(7, 4, seed=1)
    bilinear, concat = BilinearHead(4, 3, Chance(0)), ConcatHead(4, 3, Chance(0))
    assert_close(bilinear(first, second), torch.nn.functional.bilinear(first, second, bilinear.weight, bilinear.bias))
    assert_close(concat(first, second), first @ concat.linear.weight[:, :4].T + second @ concat.linear.weight[:, 4:].T)
    assert_close(DotHead(4, 1, Chance(0))(first, second)[:, 0], (first @ second.T).diagonal())


@pytest.mark.parametrize(
    ("how", "theirs"), [("mean", pyg.global_mean_pool), ("max", pyg.global_max_pool), ("sum", pyg.global_add_pool)]
)
def test_pools_equal_pygs(how, theirs):
    x, sizes = noise(10, 3) - 2, torch.tensor([4, 1, 5])
    assert_close(pooled(x, sizes, how), theirs(x, torch.arange(3).repeat_interleave(sizes)))


def test_sparse_diffpool_equals_pygs_dense_one():
    graphs = [nx.gnp_random_graph(7, 0.4, seed=seed, directed=True) for seed in range(3)]
    adjacency = Adjacency(*torch.tensor(edges_of(nx.disjoint_union_all(graphs))), 21)
    x, logits = noise(21, 5), noise(21, 4, seed=1)
    matrices = torch.tensor(np.array([nx.to_numpy_array(graph) for graph in graphs]), dtype=torch.float32)
    ours = coarsened(x, logits, adjacency, torch.tensor([7, 7, 7]))
    theirs = pyg.dense_diff_pool(x.view(3, 7, 5), matrices, logits.view(3, 7, 4))
    assert_close((ours.x, ours.matrix, ours.link_loss, ours.entropy), theirs)


def test_diffpool_treats_a_graph_alike_in_any_batch_and_trains_the_assignment():
    small, large, pool = nx.cycle_graph(4), nx.wheel_graph(9), DiffPool(5, 3, Chance(0))
    x, assigning = noise(13, 5), noise(13, 5, seed=1).requires_grad_()
    both = Adjacency(*torch.tensor(edges_of(nx.disjoint_union(small, large))), 13)
    together, _ = pool(x, assigning, both, torch.tensor([4, 9]))
    alone, _ = pool(x[:4], assigning[:4], Adjacency(*torch.tensor(edges_of(small)), 4), torch.tensor([4]))
    assert_close(together[:1], alone)
    assert torch.autograd.grad(together.sum(), assigning)[0].abs().min() > 0
