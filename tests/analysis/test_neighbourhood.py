import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from bridge.analysis.neighbourhood import MAX_NODES, neighbourhood
from tests.runs import make_run


@pytest.mark.parametrize("hops", [1, 2])
@pytest.mark.parametrize("with_hub", [False, True])
def test_a_neighbourhood_is_a_connected_readable_part_of_the_ego_graph(hops, with_hub):
    edges = make_run(600).edges
    run = make_run(600, edges=np.hstack([edges, [[0] * 300, range(300)]]) if with_hub else edges)
    graph = nx.empty_graph(600)
    graph.add_edges_from((u, v) for u, v in run.edges.T.tolist() if u != v)
    for row in range(20):
        found, distances = neighbourhood(run, row, hops), nx.single_source_shortest_path_length(graph, row, hops)
        rows, drawn = found.rows.tolist(), graph.subgraph(found.rows.tolist())
        assert (rows[0], found.n_total) == (row, len(distances))
        assert len(set(rows)) == len(rows) == min(len(distances), MAX_NODES)
        assert sorted(map(sorted, found.rows[found.edges].T.tolist())) == sorted(map(sorted, drawn.edges))
        assert nx.is_connected(drawn)
        np.testing.assert_allclose(np.linalg.norm(found.xy, axis=1), [distances[row] for row in rows])
        assert pdist(found.xy).min(initial=1) > 0.07
        np.testing.assert_array_equal(neighbourhood(run, row, hops).rows, found.rows)


def test_an_isolated_node_stands_alone():
    found = neighbourhood(make_run(edges=np.array([[5], [5]])), 5, 2)
    assert (found.rows.tolist(), found.edges.shape, found.xy.tolist(), found.n_total) == ([5], (2, 0), [[0, 0]], 1)
