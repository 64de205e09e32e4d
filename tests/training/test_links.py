from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch

from bridge.analysis.structure import pair_structure_of
from bridge.core import UnsupportedError
from bridge.datasets.links import split_links
from bridge.evaluation.trained import train_with_config
from bridge.metrics.by_split import metrics_by_split
from bridge.training.config import TrainConfig
from bridge.training.loop import Schedule, run_epochs
from bridge.training.objective import ConfigObjective
from bridge.training.prepared import Prepared
from bridge.training.problems import build_problem
from tests.graphs import communities, edges_of

DERIVED = ("degree", "clustering", "pagerank", "centrality", "cycles", "standardise")
CONFIG = TrainConfig(task="link", head="dot", features=DERIVED, width=8, epochs=3)


def pairs_in(problem, part, label):
    rows = problem.parts[part]
    return {frozenset(pair) for pair in problem.ids[rows[problem.targets.values[rows] == label]].tolist()}


def stored_as(how):
    dataset = communities()
    edges = dataset.edges.index
    untidy = np.hstack([edges, edges[::-1, ::2], edges[:, ::3], [[4], [4]]])
    return {
        "once": dataset,
        "both ways": dataset.with_edges(index=np.hstack([edges, edges[::-1]]), undirected=False),
        "untidy": dataset.with_edges(index=untidy, undirected=False, weights=np.ones(untidy.shape[1], "f")),
    }[how]


@pytest.mark.parametrize("how", ["once", "both ways", "untidy"])
def test_val_and_test_links_carry_no_message_in_either_direction(how):
    problem = build_problem(stored_as(how), CONFIG)
    adjacency = Prepared(problem, CONFIG).sampler(torch.device("cpu")).whole(problem.pairs).adjacencies[0]
    carried = {(u, v) for u, v in zip(adjacency.sources.tolist(), adjacency.targets.tolist(), strict=True) if u != v}
    assert carried == {(u, v) for pair in pairs_in(problem, "train", 1) for u in pair for v in pair - {u}}
    assert not set(map(frozenset, carried)) & (pairs_in(problem, "val", 1) | pairs_in(problem, "test", 1))


@pytest.mark.slow
@pytest.mark.parametrize("sampling", ["none", "neighbours", "subgraphs"])
def test_deleting_the_hidden_links_changes_no_feature_no_virtual_edge_and_no_step_of_training(sampling):
    config = replace(CONFIG, structure=("two-hop", "virtual-node"), sampling=sampling, batch_size=200)
    dataset = communities()
    problem = build_problem(dataset, config)
    kept = [frozenset(pair) in pairs_in(problem, "train", 1) for pair in dataset.edges.index.T.tolist()]
    without = build_problem(
        dataset.with_edges(index=dataset.edges.index[:, kept]), config, problem.split, problem.pairs
    )
    both, losses = [Prepared(variant, config) for variant in (problem, without)], []
    np.testing.assert_array_equal(both[0].features, both[1].features)
    np.testing.assert_array_equal(both[0].graph.edges.index, both[1].graph.edges.index)
    for prepared in both:
        network = prepared.model()
        objective = ConfigObjective(prepared, network, torch.device("cpu"))
        losses.append(run_epochs(network, objective, Schedule(epochs=3)).train_loss)
    assert losses[0] == losses[1]


def test_features_and_slices_are_those_of_the_visible_graph():
    dataset, config = communities(), replace(CONFIG, features=("clustering",))
    problem, visible = build_problem(dataset, config), nx.empty_graph(90)
    visible.add_edges_from(map(tuple, pairs_in(problem, "train", 1)))
    np.testing.assert_allclose(Prepared(problem, config).features[:, -1], list(nx.clustering(visible).values()), 1e-6)
    run = train_with_config(dataset, config).run
    assert pair_structure_of(run).common_neighbours.tolist() == [
        len(nx.common_neighbors(visible, *pair)) for pair in run.ids
    ]


@pytest.mark.parametrize("density", [0.05, 0.45])
def test_negatives_are_distinct_true_non_edges_and_as_many_as_the_links(density):
    graph = nx.gnp_random_graph(60, density, seed=0)
    pairs, parts = split_links(edges_of(graph), 60, seed=0)
    is_link = np.array([graph.has_edge(u, v) for u, v in pairs.T])
    assert (pairs[0] < pairs[1]).all()
    assert len(set(map(tuple, pairs.T))) == pairs.shape[1] == 2 * is_link.sum() == 2 * graph.number_of_edges()
    assert sorted(np.concatenate(list(parts.values()))) == list(range(pairs.shape[1]))
    assert [is_link[rows].mean() for rows in parts.values()] == [0.5] * 3


def test_negatives_follow_the_splits_seed_alone_and_training_leaves_them_fixed():
    dataset = communities()
    problem, run = build_problem(dataset, CONFIG), train_with_config(dataset, replace(CONFIG, seed=5, model="sage")).run
    np.testing.assert_array_equal(run.ids, problem.ids)
    np.testing.assert_array_equal(run.splits["test"], problem.parts["test"])
    links = nx.Graph(dataset.edges.index.T.tolist())
    assert run.labels.tolist() == [links.has_edge(*pair) for pair in run.ids]
    assert pairs_in(build_problem(dataset, replace(CONFIG, split_index=1)), "test", 0) != pairs_in(problem, "test", 0)


@pytest.mark.slow
def test_the_links_of_a_random_graph_cannot_be_predicted():
    random = communities(size=100).with_edges(index=edges_of(nx.gnm_random_graph(300, 3000, seed=0)))
    run = train_with_config(random, TrainConfig(task="link", head="dot", features=("id",), epochs=40, patience=0)).run
    assert metrics_by_split(run)["test"].roc_auc == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("graph", [nx.path_graph(10), nx.complete_graph(10)])
def test_too_few_links_or_non_links_are_refused(graph):
    with pytest.raises(UnsupportedError, match="at least 20 links"):
        split_links(edges_of(graph), 10, seed=0)
