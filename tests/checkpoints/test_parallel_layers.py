"""Parallel layers of equal widths have the keys of a chain. The truth is what the real PyG model gave."""

import numpy as np
import pytest
import torch
from torch import nn

from bridge.core import Dataset, EdgeTable, Graph, MismatchError
from bridge.evaluation.inference import evaluate_checkpoint
from tests.checkpoints.making import (
    N_CLASSES,
    edges_of,
    fit,
    is_among_the_readings,
    library,
    plain_recipe,
    randomised,
    saved,
    word_graph,
)

pyg = library("pyg")

WIDTH = 16
WORDS = word_graph()
NOISE, MEANS = np.split(np.random.default_rng(0).normal(size=(WORDS.n_nodes + N_CLASSES, WIDTH)), [WORDS.n_nodes])
GRAPH = WORDS.with_nodes(features=(NOISE + 0.35 * MEANS[WORDS.labels]).astype(np.float32))
X, EDGES = torch.tensor(GRAPH.features), edges_of(GRAPH)


def concatenated(m, x):
    return m.head(torch.hstack([m.conv1(x, EDGES).relu(), m.conv2(x, EDGES).relu()]))


def added(m, x):
    return m.head(m.conv1(x, EDGES).relu() + m.conv2(x, EDGES).relu())


def added_before_the_activation(m, x):
    return m.head((m.conv1(x, EDGES) + m.conv2(x, EDGES)).relu())


def jumping_knowledge(m, x):
    first = m.conv1(x, EDGES).relu()
    return m.head(torch.hstack([first, m.conv2(first, EDGES).relu()]))


def residual_chain(m, x):
    x = x + m.conv1(x, EDGES).relu()
    return m.head(x + m.conv2(x, EDGES).relu())


def two_layers(n_joined=1, width=WIDTH, **others):
    layers = {"conv1": pyg.GCNConv(width, width), "conv2": pyg.GCNConv(width, width)}
    return nn.ModuleDict(layers | {"head": nn.Linear(n_joined * width, N_CLASSES)} | others)


@pytest.mark.slow
@pytest.mark.parametrize("has_encoder", [False, True])
@pytest.mark.parametrize(
    "wiring", [concatenated, added, added_before_the_activation, jumping_knowledge, residual_chain]
)
def test_with_no_settings_a_trained_model_is_read_as_it_is_wired(wiring, has_encoder):
    torch.manual_seed(0)
    n_joined = 2 if wiring in (concatenated, jumping_knowledge) else 1
    model = two_layers(n_joined, 32, encoder=nn.Linear(WIDTH, 32)) if has_encoder else two_layers(n_joined)

    def forward():
        return wiring(model, model.encoder(X).relu() if has_encoder else X)

    fit(model.parameters(), forward, torch.tensor(GRAPH.labels), GRAPH.splits[0]["train"])
    run = evaluate_checkpoint(saved(model.state_dict()), GRAPH, device="cpu")
    assert is_among_the_readings(run, forward().detach().numpy())


def with_the_input(m, x):
    return m.head(torch.hstack([x, m.conv1(x, EDGES).relu(), m.conv2(x, EDGES).relu()]))


def with_no_activation(m, x):
    return m.head(m.conv1(x, EDGES) + m.conv2(x, EDGES))


def with_one_norm(m, x):
    return m.head(m.bn2(m.conv1(x, EDGES) + m.conv2(x, EDGES)).relu())


def with_two_norms(m, x):
    return m.head((m.bn1(m.conv1(x, EDGES)) + m.bn2(m.conv2(x, EDGES))).relu())


def into_a_graph_layer(m, x):
    return m.head(m.conv1(x, EDGES).relu() + m.conv2(x, EDGES).relu(), EDGES)


def norms(*names):
    return {name: nn.BatchNorm1d(WIDTH) for name in names}


@pytest.mark.parametrize(
    ("wiring", "model", "settings"),
    [
        (concatenated, two_layers(2), {"jk": "cat"}),
        (with_the_input, two_layers(3), {"jk": "cat-input"}),
        (added, two_layers(), {}),
        (added, two_layers(), {"jk": "sum"}),
        (with_no_activation, two_layers(), {"head_activation": False}),
        (into_a_graph_layer, two_layers(head=pyg.GCNConv(WIDTH, N_CLASSES)), {}),
        (added_before_the_activation, two_layers(), {"parallel_layers": "before-activation"}),
        (with_one_norm, two_layers(**norms("bn2")), {"parallel_layers": "before-activation"}),
        (with_two_norms, two_layers(**norms("bn1", "bn2")), {"parallel_layers": "before-activation"}),
    ],
)
def test_the_authors_answers_give_the_models_own_logits(wiring, model, settings):
    choices = plain_recipe(self_loops=True, mirror_edges=True, parallel_layers=True) | settings
    run = evaluate_checkpoint(saved(randomised(model).state_dict()), GRAPH, choices=choices, device="cpu")
    np.testing.assert_allclose(run.scores.values, wiring(model, X), rtol=1e-4, atol=1e-4)


def first_two(m, x):
    return m.head(m.conv3(m.conv1(x, EDGES).relu() + m.conv2(x, EDGES).relu(), EDGES).relu())


def last_two(m, x):
    x = m.conv1(x, EDGES).relu()
    return m.head((m.conv2(x, EDGES) + m.conv3(x, EDGES)).relu())


def halves(m, x):
    return m.head(m.conv2(m.conv1(x, EDGES).relu(), EDGES).relu() + m.conv4(m.conv3(x, EDGES).relu(), EDGES).relu())


def halves_before_the_activation(m, x):
    return m.head((m.conv2(m.conv1(x, EDGES).relu(), EDGES) + m.conv4(m.conv3(x, EDGES).relu(), EDGES)).relu())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wiring", "n_layers"), [(first_two, 3), (last_two, 3), (halves, 4), (halves_before_the_activation, 4)]
)
def test_with_no_settings_layers_that_are_partly_parallel_are_read_so(wiring, n_layers):
    torch.manual_seed(0)
    model = two_layers(**{f"conv{i + 1}": pyg.GCNConv(WIDTH, WIDTH) for i in range(2, n_layers)})
    fit(model.parameters(), lambda: wiring(model, X), torch.tensor(GRAPH.labels), GRAPH.splits[0]["train"])
    run = evaluate_checkpoint(saved(model.state_dict()), GRAPH, device="cpu")
    assert is_among_the_readings(run, wiring(model, X).detach().numpy())


def test_a_wiring_that_the_layers_do_not_allow_is_refused():
    with pytest.raises(MismatchError, match="parallel_layers=halves"):
        evaluate_checkpoint(saved(two_layers().state_dict()), GRAPH, choices={"parallel_layers": "halves"})


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:There exist node types")
def test_with_no_settings_parallel_layers_on_a_typed_graph_are_read_so():
    torch.manual_seed(0)
    cites, writes = ("paper", "cites", "paper"), ("author", "writes", "paper")
    edges = {cites: EDGES, writes: EDGES[:, ::2]}
    tables = {name: EdgeTable(index.numpy()) for name, index in edges.items()}
    typed = Graph({"paper": GRAPH.nodes, "author": GRAPH.nodes}, tables)
    graph = Dataset("typed", typed, GRAPH.targets, GRAPH.splits, node_type="paper")
    convs = [pyg.HeteroConv({name: pyg.SAGEConv(WIDTH, WIDTH) for name in edges}) for _ in range(2)]
    model = nn.ModuleDict({"conv1": convs[0], "conv2": convs[1], "head": nn.Linear(WIDTH, N_CLASSES)})

    def forward():
        return model.head(sum(conv({"paper": X, "author": X}, edges)["paper"].relu() for conv in convs))

    fit(model.parameters(), forward, torch.tensor(GRAPH.labels), GRAPH.splits[0]["train"])
    run = evaluate_checkpoint(saved(model.state_dict()), graph, device="cpu")
    assert is_among_the_readings(run, forward().detach().numpy())


def with_a_linear(m, x):
    x = m.conv1(x, EDGES).relu()
    return m.head((m.conv2(x, EDGES) + m.lin1(x)).relu())


def with_a_linear_in_each_block(m, x):
    x = m.encoder(x).relu()
    for block in m.layers:
        x = (block.conv(x, EDGES) + block.lin(x)).relu()
    return m.head(x)


@pytest.mark.slow
@pytest.mark.parametrize("wiring", [with_a_linear, with_a_linear_in_each_block])
def test_with_no_settings_a_square_linear_beside_a_graph_layer_is_read_so(wiring):
    torch.manual_seed(0)
    blocks = [nn.ModuleDict({"conv": pyg.GCNConv(32, 32), "lin": nn.Linear(32, 32)}) for _ in range(2)]
    layers = {"encoder": nn.Linear(WIDTH, 32), "layers": nn.ModuleList(blocks)}
    if wiring is with_a_linear:
        layers = {"conv1": pyg.GCNConv(WIDTH, 32), "conv2": blocks[0].conv, "lin1": blocks[0].lin}
    model = nn.ModuleDict(layers | {"head": nn.Linear(32, N_CLASSES)})
    fit(model.parameters(), lambda: wiring(model, X), torch.tensor(GRAPH.labels), GRAPH.splits[0]["train"])
    run = evaluate_checkpoint(saved(model.state_dict()), GRAPH, device="cpu")
    assert is_among_the_readings(run, wiring(model, X).detach().numpy())
