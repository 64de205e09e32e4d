"""--model file.py:factory runs the user's own class."""

import sys

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score, log_loss

from bridge.checkpoints.user_code import load_factory
from bridge.core import InputError
from bridge.core.targets import class_targets
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.metrics.by_split import metrics_by_split
from tests.checkpoints.making import (
    dense_adjacency,
    edges_of,
    fit,
    library,
    random_graph,
    randomised,
    saved,
    word_graph,
)

PYG = """
import torch
from torch_geometric.nn import GCNConv, GraphConv

class Net(torch.nn.Module):
    def __init__(self, in_channels, num_classes):
        super().__init__()
        print("building")
        self.first, self.second = GCNConv(in_channels, 8, cached=True), GraphConv(8, num_classes)

    def forward(self, x, edge_index, edge_weight=None):
        hidden = torch.dropout(self.first(x, edge_index, edge_weight).relu(), 0.5, self.training)
        return self.second(hidden, edge_index, edge_weight)

class OnData(Net):
    def forward(self, data):
        return super().forward(data.x, data.edge_index, data.edge_weight)

class OnAttributes(Net):
    def forward(self, data):
        return super().forward(data.x, data.edge_index, data.edge_attr)

class Terse(Net):
    def forward(self, x, edge_index, w=None):
        return super().forward(x, edge_index, w)
"""
DGL = """
import torch
from dgl.nn import GraphConv, TAGConv

class Net(torch.nn.Module):
    def __init__(self, in_feats, n_classes):
        super().__init__()
        self.first, self.second = GraphConv(in_feats, 8), TAGConv(8, n_classes)

    def forward(self, g, features):
        return self.second(g, self.first(g, features).relu())
"""
PLAIN = {
    "feature_norm": "none",
    "self_loops": False,
    "mirror_edges": False,
    "reverse_edges": False,
    "edge_weights": True,
}


@pytest.fixture
def factory_in(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])

    def load(code, name="Net"):
        (tmp_path / "net.py").write_text(code)
        return load_factory(f"{tmp_path / 'net.py'}:{name}")

    return load


@pytest.mark.parametrize("name", ["Net", "OnData", "OnAttributes", "Terse"])
def test_a_pyg_model_gets_edge_weights_and_its_prints_stay_out_of_the_output(name, factory_in, capsys):
    library("pyg")
    graph, model = random_graph(directed=True, weighted=True), randomised(factory_in(PYG)(10, 3))
    expected = model(torch.tensor(graph.features), edges_of(graph), torch.tensor(graph.edges.weights))
    source = saved({"state_dict": {f"model._orig_mod.{key}": value for key, value in model.state_dict().items()}})
    capsys.readouterr()
    run = evaluate_checkpoint(source, graph, choices=PLAIN, factory=factory_in(PYG, name), device="cpu")
    np.testing.assert_allclose(run.scores.values, expected, atol=1e-5)
    assert run.origin.trust == "verified"
    assert not [note for note in run.origin.notes if "edge_weight" in note]
    assert capsys.readouterr().out == ""


def test_a_cached_pyg_layer_does_not_keep_the_graph_of_another_recipe(factory_in):
    library("pyg")
    factory, graph = factory_in(PYG), random_graph(directed=True)
    model = randomised(factory(10, 3))
    expected = model(torch.tensor(graph.features), edges_of(graph))
    graph = graph.with_classes(labels=expected.argmax(dim=1).numpy())
    choices = {"feature_norm": "none", "self_loops": False}
    run = evaluate_checkpoint(saved(model.state_dict()), graph, choices=choices, factory=factory, device="cpu")
    mirrored = evaluate_checkpoint(
        saved(model.state_dict()), graph, choices=choices | {"mirror_edges": True}, factory=factory
    )
    alternatives = run.origin.model["alternatives"]
    (listed,) = (one for one in alternatives if (one["setting"], one["value"]) == ("mirror_edges", True))
    assert listed["roc_auc"] == pytest.approx(metrics_by_split(mirrored)["test"].roc_auc, abs=1e-5)


def test_a_dgl_model_has_its_preprocessing_inferred_and_runs_on_the_cpu(factory_in, monkeypatch):
    library("dgl")
    import dgl

    torch.manual_seed(0)
    factory, graph = factory_in(DGL), word_graph()
    model, g = factory(graph.n_features, 3), dgl.graph(tuple(edges_of(graph, loops=True)))
    x = torch.nn.functional.normalize(torch.tensor(graph.features), p=1)
    fit(model.parameters(), lambda: model(g, x), torch.tensor(graph.labels), graph.splits[0]["train"])
    monkeypatch.setattr("bridge.evaluation.inference.choose_device", lambda wanted: torch.device("cuda"))
    run = evaluate_checkpoint(saved(model.state_dict()), graph, factory=factory)
    np.testing.assert_allclose(run.scores.values, model(g, x).detach(), atol=1e-4)
    assert run.origin.model["recipe"] == {"feature_norm": "row", "self_loops": True, "mirror_edges": True}
    assert run.origin.device == "CPU"
    assert run.origin.trust != "verified"  # its inputs were guessed


def test_dgls_refusal_of_isolated_nodes_reaches_the_user(factory_in):
    library("dgl")
    factory = factory_in(DGL)
    with pytest.raises(InputError, match=r"forward pass failed: DGLError.*0-in-degree"):
        evaluate_checkpoint(saved(factory(10, 3).state_dict()), random_graph(), choices=PLAIN, factory=factory)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def Net(:", "Importing net.py failed: SyntaxError"),
        ("raise SystemExit(1)", "Importing net.py failed: SystemExit"),
        ("Other = 1", "no function or class 'Net'"),
        ("def Net(depth): pass", "Calling Net failed: TypeError.*depth"),
        ("def Net(): return 3", "returns int"),
        ("import torch\ndef Net(): return torch.nn.Linear(10, 3, bias=False)", "Left over: bias"),
        ("import torch\ndef Net(): return torch.nn.Linear(10, 4)", "size mismatch"),
        ("import torch, functools\nNet = functools.partial(torch.nn.Linear, 10, 4)", "size mismatch"),
        (
            "import torch\nclass Net(torch.nn.Linear):\n    def forward(self, x): return super().forward(x)[:5]",
            r"returns shape \(5, 3\), but random has 60 nodes",
        ),
    ],
)
def test_a_fault_in_the_users_file_is_reported_as_bad_input(code, cause, factory_in):
    with pytest.raises(InputError, match=cause):
        evaluate_checkpoint(saved(torch.nn.Linear(10, 3).state_dict()), random_graph(), factory=factory_in(code))


def test_a_missing_file_is_refused_with_the_right_spelling():
    with pytest.raises(InputError, match=r"--model path/to/file\.py:function_or_class"):
        load_factory("nowhere.py")


def multiplying(argument, product):
    return (
        "import torch\nclass Net(torch.nn.Linear):\n"
        f"    def forward(self, x, {argument}): return {product.format(argument)} @ super().forward(x)"
    )


@pytest.mark.parametrize("norm", ["sym", "row", "none"])
@pytest.mark.parametrize(("argument", "product"), [("adj", "{}"), ("A", "{}"), ("A", "{}[:, :]")])
def test_a_hand_written_gcn_is_given_the_adjacency_that_is_asked_for(argument, product, norm, factory_in):
    linear, graph = randomised(torch.nn.Linear(10, 3)), random_graph()
    sources, targets = edges_of(graph, loops=True)
    counts = torch.zeros(60, 60).index_put((targets, sources), torch.tensor(1.0), accumulate=True)
    matrix = {"sym": dense_adjacency(graph, loops=True), "row": counts / counts.sum(1, keepdim=True), "none": counts}
    choices, factory = PLAIN | {"self_loops": True, "adjacency_norm": norm}, factory_in(multiplying(argument, product))
    run = evaluate_checkpoint(saved(linear.state_dict()), graph, choices=choices, factory=factory)
    np.testing.assert_allclose(run.scores.values, matrix[norm] @ linear(torch.tensor(graph.features)), atol=1e-5)
    assert run.origin.trust == "verified"


@pytest.mark.parametrize("setting", [{"adjacency_norm": "row"}, {"activation": "elu"}, {"residual": True}], ids=str)
def test_a_setting_that_the_class_decides_is_refused(setting, factory_in):
    library("pyg")
    factory = factory_in(PYG)
    with pytest.raises(InputError, match=f"{next(iter(setting))}=.* does not apply"):
        evaluate_checkpoint(saved(factory(10, 3).state_dict()), random_graph(), choices=setting, factory=factory)


ENDING = """
import torch

class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(10, {n_outputs})

    def forward(self, x):
        return (super().forward(x) * {scale} + 0.4){ending}
"""


@pytest.mark.parametrize(
    ("n_outputs", "scale", "ending"),
    [(1, 1, ".sigmoid().squeeze()"), (2, 1, ".softmax(1)"), (2, 1, ".softmax(1)[:, 1]"), (1, 0.01, "")],
)
def test_probabilities_are_told_from_logits(n_outputs, scale, ending, factory_in):
    factory, graph = factory_in(ENDING.format(n_outputs=n_outputs, scale=scale, ending=ending)), random_graph()
    graph, model = graph.with_targets(class_targets(graph.labels % 2, ("a", "b"))), randomised(factory())
    outputs = model(torch.tensor(graph.features)).reshape(graph.n_nodes, -1)[:, -1]
    rows = graph.splits[0]["test"]
    labels, expected = graph.labels[rows], (outputs if ending else outputs.sigmoid()).numpy()[rows]
    run = evaluate_checkpoint(saved(model.state_dict()), graph, choices=PLAIN, factory=factory, device="cpu")
    metrics = metrics_by_split(run)["test"]
    assert metrics.accuracy == pytest.approx(accuracy_score(labels, expected > 0.5))
    assert metrics.log_loss == pytest.approx(log_loss(labels, expected), abs=1e-4)
