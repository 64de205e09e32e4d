import networkx as nx
import numpy as np
import pytest

from bridge.core import TooLargeError
from bridge.datasets import augmentation, topology
from bridge.datasets.augmentation import with_derived, with_two_hops, with_virtual_nodes
from bridge.datasets.isomorphism import graph_pairs
from bridge.datasets.topology import GraphStatistics
from tests.graphs import graph_of, union_of

CONNECTED = [nx.karate_club_graph(), nx.petersen_graph(), nx.star_graph(5), nx.complete_graph(6)]
GRAPHS = [*CONNECTED, nx.gnp_random_graph(25, 0.08, seed=1), nx.empty_graph(2)]


def statistics_of(*graphs):
    return GraphStatistics(union_of(*graphs))


def by_node(measure, graphs=GRAPHS):
    return [value for graph in graphs for _, value in sorted(dict(measure(graph)).items())]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(topology, "BLOCK_STEPS", 200)


def test_each_graph_of_a_set_is_measured_as_networkx_measures_it_alone(small_blocks):
    whole = statistics_of(*GRAPHS)
    np.testing.assert_array_equal(whole.degree, by_node(nx.degree))
    np.testing.assert_allclose(whole.clustering, by_node(nx.clustering))
    ranks = by_node(lambda graph: nx.pagerank(graph, weight=None, tol=1e-13, max_iter=999))
    np.testing.assert_allclose(whole.pagerank, ranks, atol=1e-9)
    centralities = by_node(lambda graph: nx.eigenvector_centrality(graph, 9999, 1e-13), CONNECTED)
    np.testing.assert_allclose(statistics_of(*CONNECTED).centrality, centralities, atol=1e-8)
    longest = [max(nx.diameter(graph.subgraph(part)) for part in nx.connected_components(graph)) for graph in GRAPHS]
    assert whole.diameters.tolist() == longest


@pytest.mark.parametrize("graph", GRAPHS)
def test_cycle_counts_agree_with_listing_every_cycle(graph, small_blocks):
    expected = np.zeros((len(graph), 3))
    for cycle in nx.simple_cycles(graph, length_bound=5):
        expected[cycle, len(cycle) - 3] += 1
    np.testing.assert_array_equal(statistics_of(graph).cycles, expected)


def test_direction_loops_and_repeats_are_ignored():
    untidy = GraphStatistics(graph_of(np.array([[0, 0, 1, 2, 2, 1], [1, 1, 2, 0, 2, 0]]), [0, 0, 0]))
    assert untidy.degree.tolist() == [2, 2, 2]
    assert untidy.clustering.tolist() == [1, 1, 1]


def test_steps_compose_and_a_row_of_zeros_stays():
    own = np.array([[1, 3], [0, 0], [2, 2]], dtype=np.float32)
    features = with_derived(own, statistics_of(nx.path_graph(3)), ["row-normalise", "constant", "degree"])
    expected = [[0.25, 0.75, 1, np.log(2)], [0, 0, 1, np.log(3)], [0.5, 0.5, 1, np.log(2)]]
    np.testing.assert_allclose(features, expected, rtol=1e-6)


def test_two_hop_edges_give_the_square_of_the_graph():
    edges = with_two_hops(union_of(*GRAPHS)).edges.index
    assert sorted(map(tuple, edges.T.tolist())) == sorted(
        nx.power(nx.disjoint_union_all(GRAPHS), 2).to_directed().edges
    )


def test_a_hub_is_refused_before_anything_is_multiplied():
    leaves = np.arange(1, 100_000)
    spokes, graph_of_node = np.stack([leaves, 0 * leaves]), np.zeros(100_000, dtype=int)
    with pytest.raises(TooLargeError, match=f"limit is {augmentation.MAX_TWO_HOP_EDGES:,}"):
        with_two_hops(graph_of(np.hstack([spokes, spokes[::-1]]), graph_of_node))
    with pytest.raises(TooLargeError, match="Counting cycles"):
        with_derived(None, GraphStatistics(graph_of(spokes, graph_of_node)), ["cycles"])


def test_each_graph_gets_a_virtual_node_of_its_own():
    graph = with_virtual_nodes(graph_of(np.array([[0], [1]]), [0, 0, 1], np.array([5.0])))
    assert graph.graph_of_node.tolist() == [0, 0, 1, 0, 1]
    assert graph.edges.index.tolist() == [[0, 0, 1, 2, 3, 3, 4], [1, 3, 3, 4, 0, 1, 2]]
    assert graph.edges.weights.tolist() == [5, 1, 1, 1, 1, 1, 1]


def test_pairs_of_graphs_are_labelled_as_networkx_decides_and_degrees_do_not_tell():
    sources = [nx.gnm_random_graph(9, 12, seed=seed) for seed in range(12)]
    pairs, is_isomorphic, source = graph_pairs(union_of(*sources, nx.star_graph(4), nx.cycle_graph(65)))
    graphs = [nx.from_scipy_sparse_array(matrix) for matrix in GraphStatistics(pairs).matrices()]
    assert source.tolist() == np.repeat(range(12), 2).tolist()
    for first, second, label in zip(graphs[::2], graphs[1::2], is_isomorphic, strict=True):
        assert nx.is_isomorphic(first, second) == label
        assert nx.degree_histogram(first) == nx.degree_histogram(second)
        assert set(first.edges) != set(second.edges)
