import networkx as nx
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close

from bridge.models.adjacency import Adjacency
from bridge.models.architecture import Architecture, Initializer, graph_model, message_graph, pair_model
from bridge.models.build import build
from bridge.models.heads import Batch, Bilinear, Concat, Dot
from bridge.models.layers import Dropout, Generators, Norm
from bridge.models.pooling import coarsened, pooled
from bridge.models.spec import BlockSpec, LayerSpec, ModelSpec, StackSpec, linear_spec
from bridge.training.loop import Schedule, run_epochs
from bridge.training.objective import ConfigObjective
from bridge.training.options import TrainConfig
from bridge.training.prepared import Prepared
from bridge.training.problems import build_problem
from tests.graphs import communities, edges_of


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def model_of(design, n_in, n_ids=0):
    """A pair's encoder ends with no activation."""
    spec = pair_model(init := Initializer(0), design, n_in, 1, n_ids=n_ids, head="dot", unordered=True)
    return build(spec, init.weights)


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
    encoder = model_of(Architecture(model, 1, 8), 5).encoder
    twin, weights = pyg_twin(model, encoder.blocks[0].layer)
    twin.load_state_dict(weights)
    ours, theirs = encoder(message_graph(model, Adjacency(*edges, 20)), x), twin(x, edges)
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(out.square().sum(), x)[0] for out in (ours, theirs)), atol=1e-4, rtol=1e-4)


def test_a_plain_gcn_and_its_head_are_kipf_and_wellings_two_matrices():
    graph = communities()
    prepared = Prepared(build_problem(graph, config := TrainConfig(width=8)), config)
    network, cpu = prepared.model(), torch.device("cpu")
    run_epochs(network, ConfigObjective(prepared, network, cpu), Schedule(epochs=3, weight_decay=0.1))
    first, second = pyg.GCNConv(6, 8), pyg.GCNConv(8, 3)
    weight, bias, head_weight, head_bias = (weight.detach() for weight in network.parameters() if weight.requires_grad)
    first.load_state_dict({"lin.weight": weight.T, "bias": bias})
    second.load_state_dict({"lin.weight": head_weight, "bias": head_bias})
    x, edges = torch.tensor(graph.features), torch.tensor(graph.graph.directed_edges(True)[0])
    expected = second(first(x, edges).relu(), edges).detach()
    np.testing.assert_allclose(prepared.predict(network, cpu)[0], expected, atol=1e-5)


def test_ids_equal_a_linear_layer_on_the_identity_matrix():
    design, x, edges = Architecture("mlp", 2, 8, skips=True), noise(6, 3), [Adjacency(*torch.zeros(2, 0), 6)] * 2
    by_table, nodes = model_of(design, 3, n_ids=6), torch.arange(6)
    weights = by_table.named_weights()
    weights["encoder.input.weight"] = torch.cat([weights["encoder.input.weight"], weights.pop("encoder.ids").T], dim=1)
    by_matrix = build(model_of(design, 9).spec, weights)
    assert_close(
        by_table.encoder.outputs(edges, x, nodes), by_matrix.encoder.outputs(edges, torch.cat([x, torch.eye(6)], dim=1))
    )


def test_skip_connections_keep_a_deep_gcn_from_making_all_nodes_alike():
    edges = message_graph("gcn", Adjacency(*torch.tensor(edges_of(nx.random_regular_graph(4, 30, seed=0))), 30))

    def spread(skips):
        encoder = model_of(Architecture("gcn", 30, 16, skips=skips, norm="layer"), 5).encoder
        return encoder(edges, noise(30, 5)).std(dim=0).mean()

    assert spread(skips=False) < 0.01 < 0.5 < spread(skips=True)


def test_batch_norm_equals_torchs_while_training_and_afterwards():
    statistics = torch.stack([torch.zeros(4), torch.ones(4)])
    ours, theirs = Norm(torch.ones(4), torch.zeros(4), "stored", statistics), torch.nn.BatchNorm1d(4)
    for seed in range(3):
        assert_close(ours(None, 3 + noise(9, 4, seed=seed)), theirs(3 + noise(9, 4, seed=seed)))
    assert_close(ours.eval()(None, noise(5, 4)), theirs.eval()(noise(5, 4)))


def test_dropout_drops_its_share_and_keeps_the_mean():
    dropout, ones = Dropout(0.25), torch.ones(100_000)
    dropout.generators = Generators(0)
    assert (dropout(ones) == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert dropout(ones).mean() == pytest.approx(1, abs=0.01)
    assert torch.equal(dropout.eval()(ones), ones)


def test_the_edge_heads_follow_their_formulas():
    first, second = noise(7, 4), noise(7, 4, seed=1)
    bilinear, concat = Bilinear(noise(3), noise(3, 4, 4)), Concat(torch.zeros(3), noise(3, 8))
    assert_close(bilinear(first, second), torch.nn.functional.bilinear(first, second, bilinear.weight, bilinear.bias))
    assert_close(concat(first, second), first @ concat.weight[:, :4].T + second @ concat.weight[:, 4:].T)
    assert_close(Dot(torch.zeros(1))(first, second)[:, 0], (first @ second.T).diagonal())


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
    spec = graph_model(
        init := Initializer(0), Architecture("gin", 1, 5), 2, 2, pooling="diffpool", clusters=3, paired=False
    )
    small, large, pool = nx.cycle_graph(4), nx.wheel_graph(9), build(spec, init.weights).head.diffpool
    x, assigning = noise(13, 5), noise(13, 5, seed=1).requires_grad_()
    both = Adjacency(*torch.tensor(edges_of(nx.disjoint_union(small, large))), 13)
    together, _ = pool(x, assigning, both, torch.tensor([4, 9]))
    alone, _ = pool(x[:4], assigning[:4], Adjacency(*torch.tensor(edges_of(small)), 4), torch.tensor([4]))
    assert_close(together[:1], alone)
    assert torch.autograd.grad(together.sum(), assigning)[0].abs().min() > 0


@pytest.mark.parametrize("join", ["cat", "max"])
def test_blocks_join_as_pygs_jumping_knowledge_does(join):
    theirs, edges = pyg.GCN(5, 8, 3, 2, jk=join).eval(), torch.tensor(edges_of(nx.gnp_random_graph(20, 0.2, seed=0)))
    keys, options = {"weight": "lin.weight", "bias": "bias"}, {"norm": "sym-in", "transposed": True}
    layers = [LayerSpec("graph_conv", f"convs.{i}", keys, options) for i in range(3)]
    blocks = [BlockSpec(layer, activation="relu", self_loops=True) for layer in layers]
    spec = ModelSpec(StackSpec((*blocks, BlockSpec(linear_spec("lin"), inputs=(0, 1, 2), join=join))), ())
    ours = build(spec, theirs.state_dict())(Batch(x := noise(20, 5), None, [Adjacency(*edges, 20)]))
    assert_close(ours.values, theirs(x, edges))
