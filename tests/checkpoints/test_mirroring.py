"""Where edges repeat or have a reverse, it matters how a script made its graph undirected. PyG gives the truth."""

import numpy as np
import pytest
import torch
from torch import nn

from bridge.core import Dataset, EdgeTable, Graph
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.workspace.storage import read_run, write_run
from tests.checkpoints.making import (
    N_CLASSES,
    fit,
    is_among_the_readings,
    library,
    plain_recipe,
    random_graph,
    randomised,
    saved,
    word_graph,
)

pyg = library("pyg")

from torch_geometric.utils import to_undirected  # noqa: E402


def flipped(edges, weights):
    return torch.hstack([edges, edges.flip(0)]), weights.repeat(2)


@pytest.mark.parametrize(("mirror", "step"), [(to_undirected, 2), (flipped, 2), (to_undirected, 1)])
def test_a_table_with_repeated_and_mutual_edges_has_the_scripts_reading(mirror, step, tmp_path):
    torch.manual_seed(0)
    graph = word_graph(n_nodes=300, n_words=60)
    index = np.hstack([graph.edges.index, graph.edges.index[:, ::3], graph.edges.index[::-1, ::step]])
    graph, x = graph.with_edges(index=index), torch.tensor(graph.features)
    edges, _ = mirror(torch.tensor(index), torch.ones(index.shape[1]))
    model = nn.ModuleDict({"conv1": pyg.GCNConv(60, 16), "conv2": pyg.GCNConv(16, N_CLASSES)})

    def forward():
        return model.conv2(model.conv1(x, edges).relu(), edges)

    fit(model.parameters(), forward, torch.tensor(graph.labels), graph.splits[0]["train"])
    run = evaluate_checkpoint(saved(model.state_dict()), graph, device="cpu")
    assert is_among_the_readings(run, forward().detach().numpy())
    write_run(run, tmp_path / "run")
    again = read_run(tmp_path / "run").predictor.predict(graph, "cpu")
    np.testing.assert_allclose(again.values, run.scores.values, atol=1e-5)


@pytest.mark.parametrize("is_typed", [False, True])
@pytest.mark.parametrize(("answer", "mirror"), [("merged", to_undirected), ("all", flipped)])
def test_each_answer_gives_the_edge_weights_that_the_script_had(answer, mirror, is_typed):
    graph, conv = random_graph(directed=True, weighted=True), randomised(pyg.GraphConv(10, N_CLASSES))
    edges = mirror(torch.tensor(graph.edges.index), torch.tensor(graph.edges.weights))
    expected = conv(torch.tensor(graph.features), *edges)
    model, choices = nn.ModuleDict({"conv": conv}), plain_recipe(mirror_edges=answer)
    if is_typed:
        cites, likes = ("paper", "cites", "paper"), ("user", "likes", "user")
        tables = {cites: graph.edges, likes: EdgeTable(graph.edges.index)}
        typed = Graph({"paper": graph.nodes, "user": graph.nodes}, tables)
        graph = Dataset("typed", typed, graph.targets, graph.splits, node_type="paper")
        model = nn.ModuleDict({"conv": pyg.HeteroConv({cites: conv})})
        del choices["relation_map"], choices["node_order"]
    run = evaluate_checkpoint(saved(model.state_dict()), graph, choices=choices, device="cpu")
    np.testing.assert_allclose(run.scores.values, expected, rtol=1e-4, atol=1e-4)
