"""Trained models of published classes, with nothing given: the result is right, or a range that holds the truth."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from bridge.checkpoints.opening import open_checkpoint
from bridge.checkpoints.recognition import recognise
from bridge.checkpoints.rules import is_shown_undirected
from bridge.checkpoints.runners import Rebuilt
from bridge.evaluation.inference import evaluate_checkpoint
from tests.checkpoints.making import apply, edges_of, fit, library, saved, word_graph
from tests.models import published
from tests.models.published import Net, by_rows, counts, symmetric

pyg, dgl = library("pyg"), library("dgl")

from benchmarks import recipes, zoo  # noqa: E402

pytestmark = pytest.mark.slow

GRAPH = word_graph()
WIDTHS = N_IN, WIDTH, N_OUT = GRAPH.n_features, 16, GRAPH.n_classes


def two_of(make):
    def forward(net, graph, x):
        return apply(net.conv2, graph, net.drop(apply(net.conv1, graph, x).relu()))

    return Net(forward, conv1=make(N_IN, WIDTH), conv2=make(WIDTH, N_OUT))


def stock(model):
    return Net(lambda net, graph, x: net.model(x, edges_of(graph)), model=model)


def gcn(style, matrix):
    return published.two_layers(*(published.gcn_layer(a, b, matrix, style) for a, b in (WIDTHS[:2], WIDTHS[1:])))


def trained(model, graph=GRAPH):
    x = torch.tensor(graph.features)
    x = x / x.sum(1, keepdim=True)
    fit(model.parameters(), lambda: model(graph, x), torch.tensor(graph.labels), graph.splits[0]["train"])
    return model.eval()(graph, x).detach().numpy()


CLASSES = {
    "Cheb": lambda: two_of(lambda a, b: pyg.ChebConv(a, b, 2)),
    "TAG with as many matrices as Cheb": lambda: two_of(lambda a, b: pyg.TAGConv(a, b, 2)),
    "DGL's TAG": lambda: two_of(dgl.TAGConv),
    "ARMA": lambda: two_of(lambda a, b: pyg.ARMAConv(a, b, 2, 2, True, nn.ReLU() if b == WIDTH else None)),
    "Transformer": lambda: two_of(lambda a, b: pyg.TransformerConv(a, *((4, 4) if b == WIDTH else (b, 1)))),
    "GraphConv": lambda: two_of(pyg.GraphConv),
    "AGNN": lambda: published.agnn(*WIDTHS, "pyg"),
    "GCNII": lambda: published.pyg_gcnii(*WIDTHS, 0.2, 1.0),
    "the authors' GCNII": lambda: published.authors_gcnii(*WIDTHS, symmetric(counts(GRAPH, True)), depth=2),
    "GPR-GNN": lambda: published.learnt_filter(*WIDTHS, GRAPH, "gpr"),
    "ChebNetII": lambda: published.learnt_filter(*WIDTHS, GRAPH, "chebnetii"),
    "LINKX": lambda: stock(pyg.models.LINKX(GRAPH.n_nodes, *WIDTHS, 1)),
    "pygcn": lambda: gcn("pygcn", by_rows(counts(GRAPH, True))),
    "a GCN of Linears": lambda: gcn("linear first", symmetric(counts(GRAPH, True))),
    "a GCN with SGConv's keys": lambda: gcn("as SGConv", symmetric(counts(GRAPH, True))),
    "pyGAT": lambda: published.pygat(N_IN, 4, N_OUT, "sparse"),
    "jk=cat": lambda: stock(pyg.GCN(N_IN, WIDTH, 2, N_OUT, jk="cat")),
    "DGL's JKNet by max": lambda: published.jknet(*WIDTHS, "max"),
    "the benchmark's GT-sep": lambda: published.benchmark_model(*WIDTHS, "GT-sep", n_heads=4, depth=1),
}


@pytest.mark.parametrize("name", CLASSES)
def test_with_no_settings_the_result_is_right_or_its_range_holds_the_truth(name):
    torch.manual_seed(0)
    truth = zoo.scores(trained(model := CLASSES[name]()), GRAPH.labels, GRAPH.splits[0]["test"])
    run = evaluate_checkpoint(saved(model.state_dict()), GRAPH, device="cpu")
    assert recipes.verdict_on(run, truth) in ("settled, right", "range holds")


@pytest.mark.parametrize("n_steps", [1, 2])
def test_an_arma_whose_recurrent_weights_were_never_trained_takes_one_step(n_steps):
    torch.manual_seed(0)
    trained(model := two_of(lambda a, b: pyg.ARMAConv(a, b, 2, n_steps, shared_weights=True, act=None)))
    assert Rebuilt(open_checkpoint(saved(model.state_dict())), GRAPH, {}).starts[0].hops == n_steps


@pytest.mark.parametrize("is_undirected", [True, False])
def test_linkxs_weights_for_each_node_show_whether_its_graph_was_undirected(is_undirected):
    torch.manual_seed(0)
    graph = GRAPH.with_edges(undirected=is_undirected)
    logits = trained(model := CLASSES["LINKX"](), graph)
    (module,) = recognise(model.state_dict(), "model.pt")
    assert is_shown_undirected(module.candidates, GRAPH) == is_undirected
    if is_undirected:  # so it is not asked which of the libraries' graphs it saw
        run = evaluate_checkpoint(saved(model.state_dict()), replace(GRAPH, directed_in_libraries=True), device="cpu")
        assert "mirror_edges" not in [question.setting for question in run.origin.questions]
        np.testing.assert_allclose(run.scores.values, logits, atol=1e-4)
