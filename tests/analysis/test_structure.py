import gc
import weakref

import networkx as nx
import numpy as np
import pytest

from bridge.analysis.dataset_view import summarise
from bridge.analysis.structure import Neighbours, Structure, structure_of
from bridge.core import Dataset, EdgeTable, Graph, MissingError, NodeTable
from bridge.core.targets import class_targets
from bridge.datasets.loading import open_dataset
from tests.runs import make_run


def messy_graph(seed):
    """Edges with loops, repeats and both directions; some nodes isolated and some unlabelled."""
    random = np.random.default_rng(seed)
    edges = np.hstack([random.integers(50, size=(2, 70)), [[50, 50, 51, 51, 51, 52, 52], [0, 1, 0, 1, 51, 1, 0]]])
    graph = nx.empty_graph(60)
    graph.add_edges_from((u, v) for u, v in edges.T.tolist() if u != v)
    labels = random.integers(-1, 3, size=60)
    return np.hstack([edges, edges[::-1, :9], edges[:, :9]]), labels, graph


@pytest.mark.parametrize("seed", range(5))
def test_structure_agrees_with_networkx(seed):
    edges, labels, graph = messy_graph(seed)
    train = [3, 4, 5, 50]
    found = Structure(Neighbours.from_edges(edges, 60), labels, np.array(train))
    hops = nx.multi_source_dijkstra_path_length(graph, train)
    for node in graph:
        known = [labels[other] == labels[node] for other in graph[node] if min(labels[other], labels[node]) >= 0]
        twin = len(graph[node]) > 1 and any(set(graph[node]) == set(graph[other]) for other in train if other != node)
        assert found.neighbours.of(node).tolist() == sorted(graph[node])
        assert found.distance_to_train[node] == hops.get(node, np.inf)
        assert found.local_homophily[node] == pytest.approx(np.mean(known) if known else np.nan, nan_ok=True)
        assert found.twins[node] == twin
    assert found.twins[51]
    labelled = graph.subgraph(np.flatnonzero(labels >= 0))
    nx.set_node_attributes(graph, dict(enumerate(labels)), "label")
    assert found.edge_homophily == pytest.approx(np.mean([labels[u] == labels[v] for u, v in labelled.edges]))
    assert found.adjusted_homophily == pytest.approx(nx.attribute_assortativity_coefficient(labelled, "label"))


def test_a_graph_with_no_edges_has_undefined_homophily():
    found = structure_of(make_run(edges=np.zeros((2, 0), dtype=int)))
    assert np.isnan([found.edge_homophily, found.adjusted_homophily, *found.local_homophily]).all()
    assert not found.twins.any()
    assert np.isinf(found.distance_to_train).sum() == 180


def test_narrow_edge_types_do_not_overflow():
    neighbours = Neighbours.from_edges(np.array([[99_999], [99_998]], dtype=np.int32), 100_000)
    assert neighbours.of(99_999).tolist() == [99_998]


def test_the_structure_is_built_once_and_freed_with_its_run():
    run = make_run()
    kept = weakref.ref(structure_of(run))
    assert structure_of(run) is kept()
    del run
    gc.collect()
    assert kept() is None


def test_a_run_without_edges_says_how_to_get_them():
    with pytest.raises(MissingError, match="no graph"):
        structure_of(make_run(edges=None))


@pytest.mark.parametrize(
    ("name", "expected"), [("chameleon", (208, 456)), ("chameleon_filtered", (7, 194)), ("cora", (2, 1000))]
)
@pytest.mark.slow
def test_twins_of_public_datasets(shared, name, expected):
    dataset = open_dataset(name)
    parts = dataset.splits[0]
    twins = Structure(Neighbours.from_edges(dataset.edges.index, dataset.n_nodes), dataset.labels, parts["train"]).twins
    assert (twins[parts["test"]].sum(), len(parts["test"])) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("name", "expected"), [("minesweeper", (0.683, 0.009)), ("tolokers", (0.595, 0.093))])
def test_homophily_of_public_datasets(shared, name, expected):
    dataset = open_dataset(name)
    summary = summarise(dataset, dataset.splits[0])
    assert (summary.edge_homophily, summary.adjusted_homophily) == pytest.approx(expected, abs=5e-4)


def test_a_dataset_summary_counts_the_simple_graph():
    edges, labels, graph = messy_graph(0)
    summary = summarise(
        Dataset(
            "g",
            Graph.of(NodeTable(np.arange(60), np.ones((60, 4))), EdgeTable(edges)),
            class_targets(labels, tuple("abcd")),
        ),
        {"val": np.r_[:30]},
    )
    assert summary.n_unlabelled == (labels < 0).sum()
    assert (summary.n_edges, summary.n_isolated) == (graph.number_of_edges(), nx.number_of_isolates(graph))
    assert summary.class_counts["val"].tolist() == [(labels[:30] == c).sum() for c in range(4)]
    assert summary.degree_histogram["3 to 4"] == sum(nx.degree_histogram(graph)[3:5])
    assert sum(summary.degree_histogram.values()) == 60
