import networkx as nx
import numpy as np
import pytest
import torch

from bridge.models.architecture import Architecture, Initializer, node_model
from bridge.models.build import build
from bridge.training.sampling import Sampler
from tests.graphs import edges_of, graph_of

GRAPH = nx.Graph(nx.karate_club_graph().edges)
FEATURES = np.random.default_rng(0).normal(size=(34, 3)).astype(np.float32)
ENDS = np.array([[33, 0, 11, 5]])


def sampler_and_network(model, depth):
    graph = graph_of(edges_of(GRAPH), [0] * 34)
    network = build(
        node_model(init := Initializer(0), Architecture(model, depth, 8), 3, 2), init.weights
    ).requires_grad_(False)
    return Sampler(FEATURES, graph, model, depth, torch.device("cpu")), network


def edges_in(batch, layer):
    adjacency = batch.adjacencies[layer]
    return list(zip(batch.nodes[adjacency.sources].tolist(), batch.nodes[adjacency.targets].tolist(), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("model", ["sage", "gin", "gcn"])
def test_sampled_aggregation_averages_to_the_full_one(model):
    sampler, random, total = sampler_and_network(model, 1)[0], np.random.default_rng(0), 0
    for _ in range(1500):
        batch = sampler.neighbours(ENDS, [3], random)
        edges = batch.adjacencies[0]
        sums = edges.sum(batch.x, edges.weights)
        total += (sums / edges.in_degree[:, None] if model == "sage" else sums)[batch.ends[0]]
    matrix = nx.to_numpy_array(GRAPH, range(34)) + (np.eye(34) if model == "gcn" else 0)
    degree = matrix.sum(axis=1, keepdims=True)
    full = {"sage": matrix / degree, "gin": matrix, "gcn": matrix / np.sqrt(degree * degree.T)}[model] @ FEATURES
    np.testing.assert_allclose(total / 1500, full[ENDS[0]], atol=0.6 if model == "gin" else 0.04)


def test_each_layer_keeps_to_its_own_fan_out_with_real_and_distinct_edges():
    batch = sampler_and_network("sage", 2)[0].neighbours(ENDS, [2, 5], np.random.default_rng(0))
    last = edges_in(batch, 1)
    for edges, fanout, needed in ((edges_in(batch, 0), 2, set(np.ravel(last))), (last, 5, ENDS[0])):
        assert len(set(edges)) == len(edges)
        assert all(GRAPH.has_edge(*edge) for edge in edges)
        assert sorted(v for _, v in edges) == sorted(v for v in needed for _ in range(min(fanout, GRAPH.degree[v])))


@pytest.mark.parametrize("model", ["gcn", "sage", "gat", "gin"])
def test_a_fan_out_above_every_degree_gives_the_full_outputs(model):
    sampler, network = sampler_and_network(model, 3)
    sampled = network(sampler.neighbours(ENDS[:, 2:], [99] * 3, np.random.default_rng(0))).values
    torch.testing.assert_close(sampled, network(sampler.whole(ENDS[:, 2:])).values, atol=1e-4, rtol=1e-4)


def test_a_sampled_subgraph_is_induced_and_holds_its_items():
    batch = sampler_and_network("sage", 2)[0].subgraph(ENDS, 2, np.random.default_rng(0))
    assert 4 < len(batch.nodes) <= 12
    assert batch.nodes[batch.ends].tolist() == ENDS.tolist()
    assert sorted(edges_in(batch, 0)) == sorted(GRAPH.subgraph(batch.nodes.tolist()).to_directed().edges)
    np.testing.assert_array_equal(batch.x, FEATURES[batch.nodes])
