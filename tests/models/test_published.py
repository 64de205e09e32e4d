"""Whole models of published classes, read from their state_dicts, against real layers or slow formulas."""

import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from bridge.checkpoints.opening import open_checkpoint
from bridge.checkpoints.own_format import Metadata
from bridge.checkpoints.recipe import with_choices
from bridge.checkpoints.rules import DataPrior
from bridge.checkpoints.runners import Rebuilt
from bridge.core import InputError, MismatchError, UnsupportedError
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.models import inputs
from bridge.models.adjacency import Budget
from tests.checkpoints.making import N_CLASSES, N_FEATURES, apply, edges_of, library, plain_recipe, randomised, saved
from tests.models import published
from tests.models.published import Net, by_rows, counts, symmetric
from tests.models.test_blocks import Watch
from tests.models.test_layers import GRAPHS, LOOPS, logits_here

WIDTHS = N_FEATURES, 8, N_CLASSES
REVERSED, PYGAT = {"reverse_edges": True}, {"activation": "elu", "output_activation": True}
TUTORIAL = {"activation": "elu", "negative_slope": 0.01}


def gcn(style, matrix, names=("gc1", "gc2")):
    layers = (published.gcn_layer(a, b, matrix, style) for a, b in ((N_FEATURES, 8), (8, N_CLASSES)))
    return published.two_layers(*layers, names)


def sage_by_hand(graph):
    def layer(a, b):
        mean = by_rows(counts(graph))
        return Net(lambda net, _, x: net.linear(torch.hstack([x, mean @ x])), linear=nn.Linear(2 * a, b))

    return published.two_layers(layer(N_FEATURES, 8), layer(8, N_CLASSES), ("conv1", "conv2"))


def gat_with_all_heads_in_one_module(graph):
    def layer(a, b, merge):
        def forward(net, _, x):
            h = (x @ net.W).view(-1, 2, b).transpose(0, 1)
            scores = F.leaky_relu(h @ net.a[:, :b] + (h @ net.a[:, b:]).mT, 0.2)
            return merge(scores.masked_fill(counts(graph) == 0, -9e15).softmax(dim=2) @ h)

        return Net(forward, W=published.glorot(a, 2 * b), a=published.glorot(2, 2 * b, 1))

    layers = layer(N_FEATURES, 4, lambda h: torch.hstack(list(h))), layer(8, N_CLASSES, lambda h: h.mean(dim=0))
    return published.two_layers(*layers, ("gat1", "gat2"))


def concatenating(pick, n_picked):
    def forward(net, graph, x):
        outputs = [net.encoder(x).relu()]
        for layer in net.convs:
            outputs.append(apply(layer, graph, outputs[-1]).relu())
        return net.head(torch.hstack(pick(outputs)))

    layers = [library("pyg").SAGEConv(8, 8) for _ in range(2)]
    return Net(forward, encoder=nn.Linear(N_FEATURES, 8), convs=layers, head=nn.Linear(8 * n_picked, N_CLASSES))


def with_other_activations_at_the_ends():
    def forward(net, graph, x):
        x = net.pre[1](net.pre[0](x).tanh()).tanh()
        x = F.elu(apply(net.conv2, graph, F.elu(apply(net.conv1, graph, x))))
        return net.post[1](F.gelu(net.post[0](x))).sigmoid()

    convs = {"conv1": library("pyg").SAGEConv(6, 7), "conv2": library("pyg").SAGEConv(7, 8)}
    pre, post = [nn.Linear(N_FEATURES, 5), nn.Linear(5, 6)], [nn.Linear(8, 9), nn.Linear(9, N_CLASSES)]
    return Net(forward, pre=pre, **convs, post=post)


def benchmark(kind, norm=nn.LayerNorm):
    settings = {"activation": "gelu", "self_loops": kind in ("GCN", "GAT", "GT")}
    return lambda _: published.benchmark_model(*WIDTHS, kind, norm), settings | ({"heads": 2} if "GT" in kind else {})


def learnt_filter(basis):
    return lambda graph: published.learnt_filter(*WIDTHS, graph, basis), LOOPS | {"layer_type": basis}


# Each entry builds a model for a graph, and gives the settings that its weights do not show.
MODELS = {
    "PyG's GCNII": (lambda _: published.pyg_gcnii(*WIDTHS, 0.3, 1.5), LOOPS | {"alpha": 0.3, "theta": 1.5}),
    "PyG's GCNII with two matrices and no theta": (
        lambda _: published.pyg_gcnii(*WIDTHS, theta=None, shared_weights=False, add_self_loops=False),
        {"theta": 0.0},
    ),
    "DGL's GCNII": (lambda _: published.dgl_gcnii(*WIDTHS), LOOPS | {"theta": 1.0}),
    "DGL's GCNII with two matrices": (
        lambda _: published.dgl_gcnii(*WIDTHS, project_initial_features=False, lambda_=0.5),
        LOOPS,
    ),
    "the authors' GCNII": (
        lambda graph: published.authors_gcnii(*WIDTHS, symmetric(counts(graph, True))),
        LOOPS | {"layer_type": "gcnii"},
    ),
    "the authors' GCNII*": (
        lambda graph: published.authors_gcnii(*WIDTHS, symmetric(counts(graph, True)), variant=True),
        LOOPS,
    ),
    "PyG's AGNN": (lambda _: published.agnn(*WIDTHS, "pyg"), LOOPS),
    "DGL's AGNN": (lambda _: published.agnn(*WIDTHS, "dgl"), LOOPS),
    "GPR-GNN": learnt_filter("gpr"),
    "BernNet": learnt_filter("bernnet"),
    "ChebNetII": learnt_filter("chebnetii"),
    "the authors' LINKX": (lambda graph: published.authors_linkx(*WIDTHS, graph), REVERSED),
    "pygcn": (lambda graph: gcn("pygcn", by_rows(counts(graph, True).T)), LOOPS | REVERSED | {"adjacency_norm": "row"}),
    "a GCN under other names": (
        lambda graph: gcn("renamed", symmetric(counts(graph, True)), ("first", "second")),
        LOOPS | {"adjacency_norm": "sym-in"},
    ),
    "a GCN with its bias apart": (lambda graph: gcn("bias apart", counts(graph)), {"adjacency_norm": "none"}),
    "a GCN of Linears": (lambda graph: gcn("linear first", symmetric(counts(graph))), {"propagation": "gcn"}),
    "a GCN with SGConv's keys": (lambda graph: gcn("as SGConv", symmetric(counts(graph))), {"propagation": "gcn"}),
    "a GCN that propagates first": (
        lambda graph: gcn("linear last", by_rows(counts(graph))),
        {"propagation": "gcn-first", "adjacency_norm": "row"},
    ),
    "a SAGE by hand": (sage_by_hand, {"layer_type": "sage"}),
    "pyGAT": (lambda _: published.pygat(*WIDTHS, "dense", n_heads=11), LOOPS | PYGAT),
    "pyGAT with no loops": (lambda _: published.pygat(*WIDTHS, "dense", loops=False), PYGAT),
    "pyGAT's sparse layers": (lambda _: published.pygat(*WIDTHS, "sparse"), LOOPS | PYGAT),
    "a GAT with two vectors": (
        lambda _: published.gat_of_head_lists(*WIDTHS, "renamed", loops=True),
        LOOPS | {"activation": "elu", "layer_type": "gat"},
    ),
    "the GAT of DGL's tutorial": (lambda _: published.gat_of_head_lists(*WIDTHS, "tutorial"), TUTORIAL),
    "that GAT with biases": (lambda _: published.gat_of_head_lists(*WIDTHS, "biased tutorial"), TUTORIAL),
    "a GAT with all heads in one module": (gat_with_all_heads_in_one_module, {}),
    "DGL's JKNet": (lambda _: published.jknet(*WIDTHS, "cat"), {"jk": "cat", "jk_propagation": True}),
    "DGL's JKNet by max": (lambda _: published.jknet(*WIDTHS, "max"), {"jk": "max", "jk_propagation": True}),
    "a concatenation with the encoder's": (lambda _: concatenating(list, 3), {"jk": "cat-input"}),
    "a concatenation of the ends": (lambda _: concatenating(lambda outputs: outputs[::2], 2), {"jk": "cat-ends"}),
    "other activations at the ends": (
        lambda _: with_other_activations_at_the_ends(),
        {"activation": "elu", "input_activation": "tanh", "head_activation": "gelu", "output_activation": "sigmoid"},
    ),
    **{f"benchmark {kind}": benchmark(kind) for kind in ("ResNet", "GCN", "SAGE", "GAT", "GAT-sep", "GT", "GT-sep")},
    "benchmark ResNet with no norm": benchmark("ResNet", nn.Identity),
    "benchmark SAGE with no norm": benchmark("SAGE", nn.Identity),
    "benchmark GT with BatchNorm": benchmark("GT", nn.BatchNorm1d),
}


def check(model, graph, settings, expected=None):
    expected = model(graph, torch.tensor(graph.features)) if expected is None else expected
    np.testing.assert_allclose(logits_here(model.state_dict(), graph, settings), expected, rtol=2e-4, atol=2e-4)


@pytest.mark.parametrize("graph_name", ["undirected", "directed"])
@pytest.mark.parametrize("name", MODELS)
def test_a_published_model_gives_its_own_logits(name, graph_name):
    (make, settings), graph = MODELS[name], GRAPHS[graph_name]
    check(randomised(make(graph)), graph, settings)


@pytest.mark.parametrize("name", [name for name in MODELS if name.startswith("benchmark G") or "AGNN" in name])
def test_a_model_that_takes_no_edge_weights_is_given_none(name):
    (make, settings), graph = MODELS[name], GRAPHS["directed and weighted"]
    check(randomised(make(graph)), graph, settings)


def test_a_gcn_by_hand_divides_each_row_by_the_sum_of_its_weights():
    graph = GRAPHS["directed and weighted"]
    check(randomised(gcn("pygcn", by_rows(counts(graph)))), graph, {"adjacency_norm": "row-sum"})


@pytest.mark.parametrize("graph_name", GRAPHS)
@pytest.mark.parametrize("depths", [(1, 1, 1), (3, 2, 2)])
def test_linkx_equals_pygs(depths, graph_name):
    graph = GRAPHS[graph_name]
    model = randomised(library("pyg").models.LINKX(graph.n_nodes, *WIDTHS, *depths))
    weights = None if graph.edges.weights is None else torch.tensor(graph.edges.weights)
    check(model, graph, {}, model(torch.tensor(graph.features), edges_of(graph), weights))


@pytest.mark.parametrize("name", ["pyg", "dgl"])
def test_chebyshev_layers_take_the_lambda_max_that_is_given(name):
    graph, options = GRAPHS["directed"], {"activation": None} if name == "dgl" else {}
    layers = [library(name).ChebConv(a, b, 3, **options) for a, b in (WIDTHS[:2], WIDTHS[1:])]
    first, second = model = randomised(nn.ModuleList(layers))
    given = {"lambda_max": [1.4] if name == "dgl" else 1.4}
    expected = apply(second, graph, apply(first, graph, torch.tensor(graph.features), **given).relu(), **given)
    check(model, graph, {"lambda_max": 1.4}, expected)


def test_the_lambda_max_that_is_tried_is_the_laplacians_largest_eigenvalue():
    graph = GRAPHS["undirected"]
    expected = torch.linalg.eigvalsh(torch.eye(graph.n_nodes) - symmetric(counts(graph, True)))[-1].item()
    assert DataPrior(graph).largest_eigenvalue(mirror=False, loops=True) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("name", MODELS)
def test_the_order_that_a_recipe_saves_names_the_same_layers_again(name):
    graph = GRAPHS["directed"]
    checkpoint = open_checkpoint(saved(MODELS[name][0](graph).state_dict()))
    (usual,) = Rebuilt(checkpoint, graph, {}).starts
    for order in (usual.layer_order, tuple(tag.partition(":")[0] for tag in usual.layer_order)):
        assert Rebuilt(checkpoint, graph, {"layer_order": order}).starts == [usual]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_with_one_more_weight_is_refused_and_never_run_without_it(name):
    graph = GRAPHS["directed"]
    weights = MODELS[name][0](graph).state_dict()
    for module in {key.rpartition(".")[0] for key in weights}:
        with pytest.raises(UnsupportedError, match=r"--script train\.py"):
            Rebuilt(open_checkpoint(saved(weights | {f"{module}.gate": torch.ones(5)})), graph, {})


@pytest.mark.parametrize("name", MODELS)
def test_a_weight_of_another_shape_is_refused(name):
    graph, generator = GRAPHS["directed"], random.Random(0)
    weights = MODELS[name][0](graph).state_dict()
    for key in generator.sample(sorted(weights), 4):
        shape = generator.choice([(0, 7), (13, 17), (2, 5, 7), (2, 2, 1, 7)])
        with pytest.raises(InputError):
            Rebuilt(open_checkpoint(saved(weights | {key: torch.ones(shape)})), graph, {})


# LINKX takes its table back from the device, which "meta" cannot give.
@pytest.mark.parametrize("name", [name for name in MODELS if "LINKX" not in name])
def test_a_model_keeps_its_spec_when_it_is_saved_and_streams_to_another_device(name, monkeypatch):
    (make, settings), graph = MODELS[name], GRAPHS["directed"]
    runner = Rebuilt(open_checkpoint(saved(make(graph).state_dict())), graph, settings)
    recipe = with_choices(runner.starts[0], settings)
    stored = Metadata(spec=runner.spec(recipe), target_names=()).model_dump_json(exclude_defaults=True)
    assert Metadata.model_validate_json(stored).spec == runner.spec(recipe)
    monkeypatch.setattr(inputs, "on_gpu", lambda device, streamed: Budget(16, 40, device))
    with torch.no_grad(), Watch():
        logits = runner.run(recipe, inputs.Inputs(graph, torch.device("meta"), streamed=True)).logits
    assert (logits.device.type, logits.shape) == ("cpu", (graph.n_nodes, N_CLASSES))


def evaluate(model, graph=GRAPHS["directed"], **settings):
    return evaluate_checkpoint(saved(model.state_dict()), graph, choices=plain_recipe(**settings), device="cpu")


def test_settings_that_the_weights_rule_out_are_refused():
    with pytest.raises(MismatchError, match=r"cannot have jk=max.*cat"):
        evaluate(published.jknet(*WIDTHS, "cat"), jk="max")
    with pytest.raises(MismatchError, match="cannot have jk=cat"):
        evaluate(published.jknet(*WIDTHS, "max"), jk="cat")
    with pytest.raises(MismatchError, match="cannot have layer_type=gpr"):
        evaluate(library("pyg").ChebConv(N_FEATURES, N_CLASSES, 2), layer_type="gpr")
    with pytest.raises(MismatchError, match="8 channels, which 3 heads cannot share"):
        evaluate(published.benchmark_model(*WIDTHS, "GT"), heads=3)


def test_linkx_is_refused_on_a_graph_of_other_nodes():
    with pytest.raises(MismatchError, match="each of 61 nodes, but the graph has 60"):
        evaluate(library("pyg").models.LINKX(61, *WIDTHS, 1))


def test_a_model_of_twice_the_features_is_not_taken_for_one_of_two_hops():
    layers = [library("pyg").SGConv(a, b) for a, b in ((2 * N_FEATURES, 8), (8, N_CLASSES))]
    with pytest.raises(MismatchError, match="takes 20 features"):
        evaluate(nn.ModuleList(layers))
