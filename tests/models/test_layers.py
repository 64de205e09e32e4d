"""Each layer type, read from its state_dict, against the real DGL or PyG layer."""

import inspect
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
import torch
from sklearn.preprocessing import MinMaxScaler, StandardScaler, normalize
from torch import nn
from torch.nn import functional as F

from bridge.evaluation.inference import evaluate_checkpoint
from bridge.models import adjacency
from bridge.models import edge_block as incoming
from tests.checkpoints.making import N_CLASSES as OUT
from tests.checkpoints.making import N_FEATURES, apply, library, plain_recipe, random_graph, randomised, saved

ANY_DEGREE = {"allow_zero_in_degree": True}
LOOPS, SGC, SLOPE = {"self_loops": True}, {"propagation": "sgc"}, {"negative_slope": 0.7}

CHEB, TAG, NO_ROOT = ({"layer_type": name} for name in ("cheb", "tag", "no-root"))
ENDS_IN_RELU = {"output_activation": True}


def network(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 7), nn.BatchNorm1d(7), nn.ReLU(), nn.Linear(7, n_out))


# Each entry builds a layer from (library, width in, width out), and gives the settings that its weights do not show.
LAYERS = {
    "dgl GraphConv": (lambda m, a, b: m.GraphConv(a, b, **ANY_DEGREE), {}),
    "dgl GraphConv no bias": (lambda m, a, b: m.GraphConv(a, b, bias=False, **ANY_DEGREE), {}),
    "dgl GraphConv right": (lambda m, a, b: m.GraphConv(a, b, "right", **ANY_DEGREE), {"adjacency_norm": "row"}),
    "dgl GraphConv left": (lambda m, a, b: m.GraphConv(a, b, "left", **ANY_DEGREE), {"adjacency_norm": "column"}),
    "dgl GraphConv none": (lambda m, a, b: m.GraphConv(a, b, "none", **ANY_DEGREE), {"adjacency_norm": "none"}),
    "dgl SAGEConv mean": (lambda m, a, b: m.SAGEConv(a, b, "mean"), {}),
    "dgl SAGEConv gcn": (lambda m, a, b: m.SAGEConv(a, b, "gcn"), {}),
    "dgl SAGEConv pool": (lambda m, a, b: m.SAGEConv(a, b, "pool"), {}),
    "dgl GATConv": (lambda m, a, b: m.GATConv(a, b // 3, 3, **ANY_DEGREE), {}),
    "dgl GATConv residual": (lambda m, a, b: m.GATConv(a, b // 3, 3, residual=True, **ANY_DEGREE), {}),
    "dgl GATv2Conv": (lambda m, a, b: m.GATv2Conv(a, b // 3, 3, **ANY_DEGREE), {}),
    "dgl GATv2Conv shared": (lambda m, a, b: m.GATv2Conv(a, b, 1, residual=True, share_weights=True, **ANY_DEGREE), {}),
    "dgl GATConv slope": (lambda m, a, b: m.GATConv(a, b, 1, negative_slope=0.7, **ANY_DEGREE), SLOPE),
    "dgl GATv2Conv slope": (lambda m, a, b: m.GATv2Conv(a, b, 1, negative_slope=0.7, **ANY_DEGREE), SLOPE),
    "dgl GINConv": (lambda m, a, b: m.GINConv(network(a, b)), {}),
    "dgl GINConv max": (lambda m, a, b: m.GINConv(nn.Linear(a, b), "max", learn_eps=True), {"aggregator": "max"}),
    "dgl GINConv mean": (lambda m, a, b: m.GINConv(network(a, b), "mean"), {"aggregator": "mean"}),
    "dgl SGConv": (lambda m, a, b: m.SGConv(a, b, k=3, **ANY_DEGREE), SGC | {"hops": 3}),
    "pyg GCNConv": (lambda m, a, b: m.GCNConv(a, b), LOOPS),
    "pyg GCNConv no bias": (lambda m, a, b: m.GCNConv(a, b, bias=False), LOOPS),
    "pyg GCNConv no loops": (lambda m, a, b: m.GCNConv(a, b, add_self_loops=False), {}),
    "pyg GCNConv raw": (lambda m, a, b: m.GCNConv(a, b, normalize=False), {"adjacency_norm": "none"}),
    "pyg SAGEConv": (lambda m, a, b: m.SAGEConv(a, b), {}),
    "pyg SAGEConv max": (lambda m, a, b: m.SAGEConv(a, b, "max", project=True), {"aggregator": "max"}),
    "pyg SAGEConv min": (lambda m, a, b: m.SAGEConv(a, b, "min"), {"aggregator": "min"}),
    "pyg SAGEConv reversed": (lambda m, a, b: m.SAGEConv(a, b, flow="target_to_source"), {"reverse_edges": True}),
    "pyg SAGEConv sum": (lambda m, a, b: m.SAGEConv(a, b, "sum", root_weight=False), {"aggregator": "sum"}),
    "pyg SAGEConv normalised": (lambda m, a, b: m.SAGEConv(a, b, normalize=True), {"l2_norm": "layers"}),
    "pyg GATConv": (lambda m, a, b: m.GATConv(a, b // 3, 3), LOOPS),
    "pyg GATConv averaged": (lambda m, a, b: m.GATConv(a, b, 2, concat=False, residual=True), LOOPS),
    "pyg GATConv no loops": (lambda m, a, b: m.GATConv(a, b, add_self_loops=False), {}),
    "pyg GATv2Conv": (lambda m, a, b: m.GATv2Conv(a, b // 3, 3, residual=True), LOOPS),
    "pyg GATv2Conv shared": (lambda m, a, b: m.GATv2Conv(a, b, 2, concat=False, share_weights=True), LOOPS),
    "pyg GATConv slope": (lambda m, a, b: m.GATConv(a, b, negative_slope=0.7), LOOPS | SLOPE),
    "pyg GATv2Conv slope": (lambda m, a, b: m.GATv2Conv(a, b, negative_slope=0.7), LOOPS | SLOPE),
    "pyg GINConv": (lambda m, a, b: m.GINConv(network(a, b), train_eps=True), {}),
    "pyg GINConv MLP": (lambda m, a, b: m.GINConv(m.MLP([a, 7, 7, b])), {}),
    "pyg SGConv": (lambda m, a, b: m.SGConv(a, b, K=2), SGC | LOOPS),
    "pyg GraphConv": (lambda m, a, b: m.GraphConv(a, b), {}),
    "pyg GraphConv max": (lambda m, a, b: m.GraphConv(a, b, "max", bias=False), {"aggregator": "max"}),
    "pyg ChebConv": (lambda m, a, b: m.ChebConv(a, b, 4), CHEB),
    "pyg ChebConv of one term": (lambda m, a, b: m.ChebConv(a, b, 1), CHEB),
    "pyg ChebConv rw": (lambda m, a, b: m.ChebConv(a, b, 2, "rw", bias=False), CHEB | {"adjacency_norm": "column"}),
    "pyg ChebConv unnormalised": (lambda m, a, b: m.ChebConv(a, b, 3, None), CHEB | {"adjacency_norm": "none"}),
    "pyg TAGConv": (lambda m, a, b: m.TAGConv(a, b), {}),
    "pyg TAGConv raw": (lambda m, a, b: m.TAGConv(a, b, 1, normalize=False), TAG | {"adjacency_norm": "none"}),
    "pyg ARMAConv": (lambda m, a, b: m.ARMAConv(a, b), ENDS_IN_RELU | {"hops": 1}),
    "pyg ARMAConv deep": (lambda m, a, b: m.ARMAConv(a, b, 2, 3, act=None, bias=False), {"arma_activation": "none"}),
    "pyg ARMAConv shared": (lambda m, a, b: m.ARMAConv(a, b, 3, 3, True, None if b == OUT else F.relu), {"hops": 3}),
    "pyg TransformerConv": (lambda m, a, b: m.TransformerConv(a, b), {}),
    "pyg TransformerConv heads": (lambda m, a, b: m.TransformerConv(a, 3, b // 3, beta=True), {"heads": 4}),
    "pyg TransformerConv averaged": (lambda m, a, b: m.TransformerConv(a, b, 2, concat=False, bias=False), {}),
    "pyg TransformerConv rootless": (lambda m, a, b: m.TransformerConv(a, b, root_weight=False), NO_ROOT),
    "dgl TAGConv": (lambda m, a, b: m.TAGConv(a, b), {}),
    "dgl TAGConv no bias": (lambda m, a, b: m.TAGConv(a, b, 1, bias=False), {}),
    "dgl ChebConv": (lambda m, a, b: m.ChebConv(a, b, 3), ENDS_IN_RELU),
    "dgl ChebConv plain": (lambda m, a, b: m.ChebConv(a, b, 2, None, bias=False), {}),
}
GRAPHS = {
    "undirected": random_graph(1),
    "directed": random_graph(2, directed=True),
    "weighted": random_graph(3, weighted=True),
    "directed and weighted": random_graph(4, directed=True, weighted=True),
}


def logits_here(weights, graph, settings):
    """Run the graph whole, in small blocks as a large one is, and streamed as one too large for its GPU is."""
    found = []
    for budget in (adjacency.IN_CACHE, adjacency.Budget(16, 40), adjacency.Budget(16, 40, torch.device("cpu"))):
        with patch.object(adjacency, "IN_CACHE", budget), patch.object(incoming, "EDGE_BLOCK_CELLS", 200):
            run = evaluate_checkpoint(saved(weights), graph, choices=plain_recipe(**settings), device="cpu")
        found.append(run.scores.values)
    np.testing.assert_allclose(found[1:], [found[0]] * 2, rtol=1e-4, atol=1e-4)
    return found[0]


@pytest.mark.parametrize("graph_name", GRAPHS)
@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.filterwarnings("ignore:lambda_max is not provided")
def test_a_widening_and_a_narrowing_layer_equal_the_real_ones(name, graph_name):
    (make, settings), graph, module = LAYERS[name], GRAPHS[graph_name], library(name.split()[0])
    model = randomised(nn.ModuleDict({"conv1": make(module, N_FEATURES, 12), "conv2": make(module, 12, OUT)}))
    weighted = graph.edges.weights is not None and "edge_weight" in inspect.signature(model.conv1.forward).parameters
    extra = {"edge_weight": torch.tensor(graph.edges.weights)} if weighted else {}
    hidden = apply(model.conv1, graph, torch.tensor(graph.features), **extra).relu()
    expected = apply(model.conv2, graph, hidden, **extra)
    np.testing.assert_allclose(logits_here(model.state_dict(), graph, settings), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("loops", [True, "extra"])
def test_loops_are_added_as_dgl_adds_them(loops):
    layer, graph = randomised(library("dgl").GraphConv(N_FEATURES, OUT)), GRAPHS["directed"]
    import dgl

    g = dgl.graph(tuple(torch.tensor(graph.edges.index)), num_nodes=graph.n_nodes)
    expected = layer(dgl.AddSelfLoop(allow_duplicate=loops == "extra")(g), torch.tensor(graph.features))
    np.testing.assert_allclose(logits_here(layer.state_dict(), graph, {"self_loops": loops}), expected, atol=1e-5)


def test_the_heads_of_a_last_dgl_attention_layer_are_averaged():
    layer, graph = randomised(library("dgl").GATConv(N_FEATURES, OUT, 4)), GRAPHS["directed"]
    expected = apply(layer, graph, torch.tensor(graph.features), loops=True).view(-1, 4, OUT).mean(1)
    np.testing.assert_allclose(logits_here(layer.state_dict(), graph, LOOPS), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("propagation", "hops", "alpha"), [("appnp", 10, 0.1), ("appnp", 3, 0.3), ("sgc", 2, 0)], ids=str
)
def test_propagation_around_a_linear_equals_pygs_appnp(propagation, hops, alpha):
    linear, graph = randomised(nn.Linear(N_FEATURES, OUT)), GRAPHS["directed and weighted"]
    smooth, weights = library("pyg").APPNP(hops, alpha), torch.tensor(graph.edges.weights)
    x = torch.tensor(graph.features)
    x = apply(smooth, graph, linear(x) if propagation == "appnp" else x, edge_weight=weights)
    settings = LOOPS | {"propagation": propagation, "hops": hops} | ({"alpha": alpha} if alpha else {})
    expected = x if propagation == "appnp" else linear(x)
    np.testing.assert_allclose(logits_here(linear.state_dict(), graph, settings), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("stock", "options", "settings"),
    [
        ("GCN", {}, LOOPS),
        ("GCN", {"norm": "batch_norm", "act": "gelu"}, LOOPS | {"activation": "gelu"}),
        ("GCN", {"norm": "batch_norm", "act_first": True}, LOOPS | {"norm_position": "after-activation"}),
        ("GraphSAGE", {"norm": "layer_norm"}, {"layer_norm": "graph"}),
        ("GraphSAGE", {"norm": "layer_norm", "norm_kwargs": {"mode": "node"}}, {}),
        ("GraphSAGE", {"norm": "batch_norm", "norm_kwargs": {"track_running_stats": False}}, {"layer_norm": "batch"}),
        ("GraphSAGE", {"jk": "last"}, {}),
        ("GCN", {"jk": "max"}, LOOPS | {"jk": "max"}),
        ("GraphSAGE", {"jk": "max", "norm": "batch_norm"}, {"jk": "max"}),
        ("GCN", {"jk": "cat"}, LOOPS | {"jk": "cat"}),
        ("GAT", {"jk": "cat", "heads": 2, "norm": "batch_norm"}, LOOPS | {"jk": "cat"}),
        ("GIN", {"jk": "cat"}, {"jk": "cat"}),
        ("GAT", {"heads": 2, "v2": True}, LOOPS),
        ("GIN", {}, {}),
    ],
    ids=str,
)
def test_pygs_stock_models_give_the_same_logits(stock, options, settings):
    model, graph = randomised(getattr(library("pyg"), stock)(N_FEATURES, 8, 3, OUT, **options)), GRAPHS["directed"]
    expected = model(torch.tensor(graph.features), torch.tensor(graph.edges.index))
    np.testing.assert_allclose(logits_here(model.state_dict(), graph, settings), expected, rtol=1e-4, atol=1e-4)


# Each rewrites a current layer's state_dict as an older release stored the same function.
OLD_LAYOUTS = {
    "pyg 1.7 GCNConv": (
        lambda m: m.GCNConv(N_FEATURES, OUT),
        lambda w: {"weight": w["lin.weight"].T, "bias": w["bias"]},
        LOOPS | {"adjacency_norm": "sym-in"},
    ),
    "pyg 1.7 GATConv": (
        lambda m: m.GATConv(N_FEATURES, 1, 3),
        lambda w: (
            dict.fromkeys(["lin_l.weight", "lin_r.weight"], w["lin.weight"])
            | {"att_l": w["att_src"], "att_r": w["att_dst"], "bias": w["bias"]}
        ),
        LOOPS,
    ),
    "pyg 2.4 GATConv": (
        lambda m: m.GATConv(N_FEATURES, 1, 3),
        lambda w: dict.fromkeys(["lin_src.weight", "lin_dst.weight"], w.pop("lin.weight")) | w,
        LOOPS,
    ),
    "dgl 0.6.0 SAGEConv": (
        lambda m: m.SAGEConv(N_FEATURES, OUT, "mean"),
        lambda w: w | {"fc_self.bias": w["fc_self.bias"] - 1, "fc_neigh.bias": torch.ones(OUT)},
        {},
    ),
    "dgl 0.9 SAGEConv": (
        lambda m: m.SAGEConv(N_FEATURES, OUT, "pool"),
        lambda w: {"bias": w.pop("fc_self.bias")} | w,
        {},
    ),
    "dgl 0.6.0 GATConv": (lambda m: m.GATConv(N_FEATURES, 1, 3, bias=False, **ANY_DEGREE), dict, {}),
    "dgl 1.0 residual GATConv": (
        lambda m: m.GATConv(N_FEATURES, 1, 3, residual=True, **ANY_DEGREE),
        lambda w: {"bias": w.pop("res_fc.bias")} | w,
        {},
    ),
}


@pytest.mark.parametrize("name", OLD_LAYOUTS)
def test_older_key_layouts_give_the_same_logits(name):
    (make, rewrite, settings), graph = OLD_LAYOUTS[name], GRAPHS["directed"]
    layer = randomised(make(library(name.split()[0])))
    weights = {f"conv.{key}": value for key, value in rewrite(dict(layer.state_dict())).items()}
    expected = apply(layer, graph, torch.tensor(graph.features))
    np.testing.assert_allclose(logits_here(weights, graph, settings), expected, atol=1e-5)


def as_pyg_normalises(x, train):
    library("pyg")
    from torch_geometric.data import Data
    from torch_geometric.transforms import NormalizeFeatures

    return NormalizeFeatures()(Data(x=torch.tensor(x))).x.numpy()


# Each is given the features and the train rows.
SCALINGS = {
    "row-shifted": as_pyg_normalises,
    "l1": lambda x, train: normalize(x, "l1"),
    "l2": lambda x, train: normalize(x),
    "standard": lambda x, train: StandardScaler().fit_transform(x),
    "standard-train": lambda x, train: StandardScaler().fit(x[train]).transform(x),
    "minmax": lambda x, train: MinMaxScaler().fit_transform(x),
}


@pytest.mark.parametrize("is_signed", [False, True])
@pytest.mark.parametrize("norm", [*SCALINGS, "row"])
def test_feature_scaling_agrees_with_sklearn_and_pyg_and_leaves_zeros_alone(norm, is_signed):
    graph, linear = random_graph(), randomised(nn.Linear(N_FEATURES, OUT))
    graph.features[:] = graph.features if is_signed else np.abs(graph.features)
    graph.features[0] = graph.features[:, 0] = 0
    scale = SCALINGS.get(norm) or SCALINGS["row-shifted" if is_signed else "l1"]
    expected = linear(torch.tensor(scale(graph.features.astype(float), graph.splits[0]["train"])).float())
    np.testing.assert_allclose(logits_here(linear.state_dict(), graph, {"feature_norm": norm}), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["pyg", "dgl"])
def test_loops_that_only_pygs_loader_removes_are_removed_for_pygs_layers_alone(name):
    layer, graph = randomised(library(name).SAGEConv(N_FEATURES, OUT, "mean")), GRAPHS["directed"]
    edges = graph.edges.index
    loaded = graph.with_edges(index=edges[:, edges[0] != edges[1]]) if name == "pyg" else graph
    found = logits_here(layer.state_dict(), replace(graph, pyg_drops_loops=True), {})
    np.testing.assert_allclose(found, apply(layer, loaded, torch.tensor(graph.features)), atol=1e-5)


def test_residual_connections_pass_by_hidden_layers_and_never_by_the_last():
    conv, graph = library("pyg").SAGEConv, GRAPHS["directed"]
    first, second, last = model = randomised(nn.ModuleList(conv(n_in, OUT) for n_in in (N_FEATURES, OUT, OUT)))
    hidden = apply(first, graph, torch.tensor(graph.features)).relu()
    expected = apply(last, graph, hidden + apply(second, graph, hidden).relu())
    np.testing.assert_allclose(logits_here(model.state_dict(), graph, {"residual": True}), expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["GATConv", "GATv2Conv"])
def test_dgls_residual_at_equal_widths_adds_the_input(kind):
    make, graph = partial(getattr(library("dgl"), kind), residual=True, **ANY_DEGREE), GRAPHS["directed"]
    first, second, last = model = randomised(nn.ModuleList([make(N_FEATURES, 4, 2), make(8, 4, 2), make(8, OUT, 1)]))
    assert not [key for key in second.state_dict() if "res_fc" in key]
    hidden = apply(second, graph, apply(first, graph, torch.tensor(graph.features)).relu()).relu()
    found = logits_here(model.state_dict(), graph, {"attention_residual": True})
    np.testing.assert_allclose(found, apply(last, graph, hidden), rtol=1e-4, atol=1e-4)


def test_an_improved_gcn_counts_each_loop_twice():
    graph = GRAPHS["directed"]
    graph = graph.with_edges(index=graph.edges.index[:, graph.edges.index[0] != graph.edges.index[1]])
    layer = randomised(library("pyg").GCNConv(N_FEATURES, OUT, improved=True))
    expected = apply(layer, graph, torch.tensor(graph.features), edge_weight=torch.ones(graph.edges.index.shape[1]))
    np.testing.assert_allclose(logits_here(layer.state_dict(), graph, {"self_loops": "double"}), expected, atol=1e-5)


def test_an_activation_may_follow_the_last_layer_too():
    model = randomised(nn.Sequential(nn.Linear(N_FEATURES, 8), nn.ELU(), nn.Linear(8, OUT), nn.ELU()))
    found = logits_here(model.state_dict(), GRAPHS["directed"], {"activation": "elu", "output_activation": True})
    np.testing.assert_allclose(found, model(torch.tensor(GRAPHS["directed"].features)), atol=1e-5)
