"""GraphML and GML, as networkx writes them and as they are published."""

import networkx as nx
import numpy as np
import pytest

from bridge.core import AmbiguousError, DamagedError, UnsupportedError
from bridge.datasets.loading import open_dataset
from tests.datasets.layouts.ways import messages, opened, opened_every_way, uploaded

WRITERS = {"g.graphml": nx.write_graphml, "g.gml": nx.write_gml, "g.graphml.gz": nx.write_graphml}


def graphml(body, keys=""):
    graph = f'<graph edgedefault="directed">{body}</graph>'
    return f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}{graph}</graphml>'


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("name", WRITERS)
def test_a_graph_comes_back_as_networkx_wrote_it(tmp_path, name, kind):
    graph = kind(nx.gnm_random_graph(20, 30, seed=0, directed=True))
    graph.add_node(20)
    for node in graph:
        graph.nodes[node].update(club="äb"[node % 2], age=node / 4, height=float(node % 3))
    nx.set_edge_attributes(graph, {edge: 1 + sum(edge) / 2 for edge in graph.edges}, "weight")
    (tmp_path / "in").mkdir()
    WRITERS[name](graph, tmp_path / "in" / name)
    ours = opened_every_way(tmp_path / "in", labels="club")
    assert [ours.class_names[label] for label in ours.labels] == [club for _, club in graph.nodes(data="club")]
    assert ours.features.tolist() == [[node / 4, node % 3] for node in graph]
    assert messages(ours) == sorted(graph.to_directed().edges)
    assert ours.edges.weights.tolist() == (1 + ours.edges.index.sum(axis=0) / 2).tolist()


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_numbered_nodes_keep_their_numbers_in_whatever_order_they_were_added(tmp_path, name, kind):
    WRITERS[name](graph := kind([(3, 1), (0, 3), (2, 0)]), tmp_path / name)
    ours = open_dataset(str(tmp_path / name))
    assert ours.ids.tolist() == [3, 1, 0, 2]
    assert ours.ids[ours.edges.index.T].tolist() == [list(edge) for edge in graph.edges]


def test_a_published_gml_may_repeat_an_edge_and_its_labels_are_names():
    nodes = "".join(f'node [ id {i + 1} label "Team {i}" value {i % 2} graphics [ x 1.5 y 2.5 ] ]\n' for i in range(4))
    text = f'Creator "M"\ngraph\n[\n{nodes}' + "edge [ source 1 target 4 value 3 ]\n" * 2 + "]"
    assert uploaded("g.gml", text).targets is None
    graph = uploaded("g.gml", text, labels="value", ids="name")
    assert (graph.labels.tolist(), graph.ids[3], graph.features) == ([0, 1, 0, 1], "Team 3", None)
    assert (graph.edges.index.tolist(), graph.edges.weights.tolist()) == ([[0, 0], [3, 3]], [3, 3])


def test_a_keys_default_stands_for_what_a_node_leaves_out():
    keys = '<key id="k" for="node" attr.name="label" attr.type="string"><default>good</default></key>'
    body = (
        '<node id="a"/><node id="b"><data key="k">bad</data></node><node id="c"/><edge id="e" source="c" target="a"/>'
    )
    graph = uploaded("g.graphml", graphml(body, keys))
    assert (graph.ids.tolist(), graph.labels.tolist(), messages(graph)) == (list("abc"), [1, 0, 1], [(2, 0)])


def test_where_a_node_is_drawn_is_not_its_label(tmp_path):
    nx.set_node_attributes(graph := nx.path_graph(5), {i: {"x": i / 3, "y": i / 7, "label": str(i)} for i in range(5)})
    nx.write_graphml(graph, tmp_path / "g.graphml")
    assert opened(tmp_path / "g.graphml").targets is None


def test_types_and_times_are_kept(tmp_path):
    graph = nx.DiGraph()
    graph.add_nodes_from(["ann", "bo"], node_type="user")
    graph.add_node("tea", node_type="item")
    graph.add_edges_from([("ann", "tea", {"time": 3}), ("bo", "tea", {"time": 5})], relation="buys")
    graph.add_edge("ann", "bo", relation="knows", time=1)
    nx.write_graphml(graph, tmp_path / "g.graphml")
    relations = opened(tmp_path / "g.graphml").graph.edge_tables
    times = {key: table.times.tolist() for key, table in relations.items()}
    assert times == {("user", "buys", "item"): [3, 5], ("user", "knows", "user"): [1]}


@pytest.mark.parametrize(
    ("name", "text", "error", "cause"),
    [
        ("g.graphml", '<!DOCTYPE g [<!ENTITY a "aa">]>' + graphml('<node id="&a;"/>'), UnsupportedError, "entities"),
        ("g.graphml", ('<!DOCTYPE g [<!ENTITY a "aa">]>' + graphml("")).encode("utf-16"), UnsupportedError, "entities"),
        ("g.graphml", graphml('<node id="a"/></graph><graph><node id="b"/>'), UnsupportedError, "2 graphs"),
        ("g.graphml", graphml('<node id="a"/>')[:-9], DamagedError, "line 1"),
        ("g.graphml", graphml(""), DamagedError, "no nodes"),
        ("g.gml", "graph [ node [ id 0 ] edge [ source 0 target 7 ] ]", DamagedError, "undefined target 7"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(name, text, error, cause):
    with pytest.raises(error, match=cause):
        uploaded(name, text)


def test_a_folders_tables_win_over_a_copy_in_another_format_and_two_graphs_are_ambiguous(tmp_path):
    for name in ("a.gml", "b.gml"):
        nx.write_gml(nx.path_graph(3), tmp_path / name)
    with pytest.raises(AmbiguousError, match=r"a\.gml, b\.gml"):
        opened(tmp_path)
    (tmp_path / "edges.csv").write_text("source,target\n0,1\n")
    assert opened(tmp_path).n_nodes == 2


def test_labels_may_come_in_a_table_of_their_own(tmp_path):
    nx.write_graphml(nx.path_graph("abcd"), tmp_path / "g.graphml")
    (tmp_path / "classes.csv").write_text("id,class\nd,1\na,0\nc,1\n")
    for graph in (opened(tmp_path), opened(tmp_path / "g.graphml", files=((str(tmp_path / "classes.csv"), "labels"),))):
        np.testing.assert_equal((graph.ids.tolist(), graph.labels), (list("abcd"), [0, -1, 1, 1]))


def test_a_file_that_the_user_gave_is_joined_or_refused_but_never_passed_over(tmp_path):
    nx.write_gml(nx.path_graph(3), graph := tmp_path / "g.gml")
    (people := tmp_path / "people.csv").write_text("id,age\n2,0.5\n0,1.5\n1,2.5\n")
    assert open_dataset(str(people), str(graph)).features.tolist() == [[1.5], [2.5], [0.5]]
    assert [(table.name, table.role) for table in opened(tmp_path).tables] == [
        ("g.gml", "graph"),
        ("people.csv", "unused"),
    ]
    (tmp_path / "two.mtx").write_text("%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 3\n")
    with pytest.raises(UnsupportedError, match=r"people\.csv cannot be added"):
        open_dataset(str(people), str(tmp_path / "two.mtx"))
