"""A directed graph is found with its direction, in each form that scripts hold one in."""

import pytest
import torch

from bridge.capture.inside.graphs import find_edges
from bridge.capture.inside.typed_graphs import typed_graphs

EDGES = torch.tensor([[0, 0, 2, 3], [1, 2, 3, 1]])
MATRIX = torch.zeros(4, 4).index_put((EDGES[1], EDGES[0]), torch.ones(4))  # MATRIX @ x sums what reaches each node
FORMS = {
    "edge_index": lambda: EDGES,
    "int32": EDGES.int,
    "coo": MATRIX.to_sparse,
    "dense": lambda: MATRIX,
    "dgl": lambda: pytest.importorskip("dgl").graph(tuple(EDGES)),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_plain_graph_keeps_its_direction(form):
    assert sorted(find_edges([FORMS[form]()], 4).T.tolist()) == EDGES.T.tolist()


@pytest.mark.parametrize("form", ["edge_index", "int32", "coo"])
def test_a_relation_keeps_its_direction_and_shows_how_many_nodes_it_joins(form):
    key = "author", "writes", "paper"
    (graph,) = typed_graphs([{key: FORMS[form]()}])
    assert sorted(graph.edges[key]().T.tolist()) == EDGES.T.tolist()
    assert graph.counts == {"author": 4, "paper": 4}
