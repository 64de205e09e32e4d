"""Tables as people write them, whose first line or spare columns could be misread."""

import numpy as np
import pytest

from bridge import InputError
from bridge.core import AmbiguousError, MismatchError
from bridge.datasets.loading import load_dataset, open_dataset
from bridge.datasets.splits import choose_split
from tests.datasets.test_own_graph import tables

RING = [(i, (i + 1) % 12) for i in range(12)] + [(0, 5), (3, 9), (2, 7)]
PEOPLE = ["ann", "bob", "cy", "di", "ed", "flo", "gus", "hal", "ida", "jo", "kim", "lee"]


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def pairs(graph):
    return [tuple(pair) for pair in graph.ids[graph.edges.index.T].tolist()]


def nodes(**columns):
    columns = {"id": range(12), "label": [0, 1] * 6} | columns
    return lines([columns, *zip(*columns.values(), strict=True)])


@pytest.mark.parametrize("counts", [(12, 15), (15, 12), (12, 30), (13, 15), (12,), (12, 12, 15)])
@pytest.mark.parametrize("separator", [",", " ", "\t"])
@pytest.mark.parametrize("weight", [(), (0.5,)])
def test_a_first_line_of_counts_is_no_edge(counts, separator, weight):
    text = lines([counts, *(edge + weight for edge in RING)], separator)
    for graph in (tables(text), tables(nodes(), text)):
        assert (graph.n_nodes, pairs(graph)) == (12, RING)


def test_counts_may_stand_above_a_header_or_names_or_ids_from_one():
    named, from_one = [(PEOPLE[a], PEOPLE[b]) for a, b in RING], [(a + 1, b + 1) for a, b in RING]
    assert pairs(tables(lines([(12, 15), ("source", "target"), *RING]))) == RING
    for edges in (named, from_one, from_one[:11]):
        assert pairs(tables(lines([(12, len(edges)), *edges], " "))) == edges


@pytest.mark.parametrize("seed", range(20))
def test_a_real_first_edge_is_kept(seed):
    edges = [tuple(pair) for pair in np.random.default_rng(seed).integers(12, size=(20, 2)).tolist()]
    assert pairs(tables(lines(edges))) == edges


def test_a_first_line_that_could_be_either_is_refused():
    with pytest.raises(AmbiguousError, match="could be an edge, or the numbers"):
        tables("4,3\n0,1\n1,2\n2,3\n")


@pytest.mark.parametrize("names", [PEOPLE, [f"x{i}" for i in range(12)], list("uvabcdefghij")])
@pytest.mark.parametrize("extra", [(), ("friend",)])
def test_a_first_edge_of_names_is_no_header(names, extra):
    edges = [(names[a], names[b]) for a, b in RING]
    text = lines(edge + extra for edge in edges)
    for graph in (tables(text), tables(nodes(id=names), text), tables(text, nodes(id=names))):
        assert pairs(graph) == edges


def test_a_first_edge_is_known_even_if_its_nodes_have_no_other():
    edges = [("u20", "u21"), *((f"u{a}", f"u{b}") for a, b in RING)]
    assert pairs(tables(lines(edges))) == edges
    edges = [("kim", "lee"), ("ann", "bob"), ("bob", "cy")]
    assert pairs(tables(nodes(id=PEOPLE), lines(edges))) == edges


def test_a_real_header_is_no_edge():
    edges = [(PEOPLE[a], PEOPLE[b]) for a, b in RING]
    for header in (("Sender", "Recipient"), ("user1", "user2")):
        assert pairs(tables(lines([header, *edges]))) == edges


@pytest.mark.parametrize(
    "column",
    [
        {"paper_id": [31336 + 7 * i**2 for i in range(12)]},
        {"customerid": [900 - 13 * i for i in range(12)]},
        {"Phone Number": [5550100 + 17 * i for i in range(12)]},
        {"line": range(12, 0, -1)},
        {"class_id": [7, 3] * 6},
    ],
)
def test_a_second_id_or_label_is_no_feature(column):
    followers = [3 + i**3 for i in range(12)]
    graph = tables(nodes(followers=followers, group_id=[1, 2, 3] * 4, **column), lines(RING))
    assert graph.nodes.feature_names == ("followers", "group_id")
    assert list(graph.nodes.columns) == list(column)


@pytest.mark.parametrize("name", ["features", "Embedding", "tfidf"])
@pytest.mark.parametrize("cell", ["{} {} {}", '"{},{},{}"', "{};{};{}", "{}|{}|{}", '"({}, {}, {})"'])
def test_a_column_of_joined_features_is_read(name, cell):
    values = np.random.default_rng(0).integers(-40, 40, size=(12, 3)) / 8
    graph = tables(nodes(**{name: [cell.format(*row) for row in values]}), lines(RING))
    assert graph.features.tolist() == values.tolist()


def test_joined_bits_are_features_and_tags_are_not():
    graph = tables(nodes(features=["0110", "1000"] * 6, tags=["3 7", "1 2 9"] * 6), lines(RING))
    assert (graph.features[:2].tolist(), list(graph.nodes.columns)) == ([[0, 1, 1, 0], [1, 0, 0, 0]], ["tags"])


@pytest.mark.parametrize(("cells", "message"), [(["3 7", "1 2 9"], "from 2 to 3 values"), (["a b", "c d"], "numbers")])
def test_joined_features_that_cannot_be_read_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        tables(nodes(features=cells * 6), lines(RING))


def test_a_folder_that_holds_a_graph_wins_over_the_built_in_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "demo-trade").mkdir()
    (folder / "edge_predictions.csv").write_text("a\n1\n")
    assert open_dataset("demo-trade").n_nodes == 600
    (folder / "edge_predictions.csv").rename(folder / "edges.csv")
    with pytest.raises(InputError, match="builtin:demo-trade"):
        open_dataset("demo-trade")
    (folder / "edges.csv").write_text(lines(RING))
    (folder / "nodes.csv").write_text(nodes())
    own = open_dataset("demo-trade")
    assert (own.name, own.n_nodes, own.published) == ("demo-trade/", 12, False)
    assert open_dataset("builtin:demo-trade").n_nodes == 600
    with pytest.raises(MismatchError, match="its own edges"):
        open_dataset("builtin:demo-trade", "demo-trade/edges.csv")


def test_a_graph_with_no_splits_refuses_the_index_of_one():
    with pytest.raises(InputError, match="no split 3"):
        choose_split(tables(nodes(), lines(RING)), 3)


@pytest.mark.parametrize(
    "top",
    [
        "# Nodes: 12 Edges: 15\n",
        "# Nodes: 12 Edges: 15\n# FromNodeId ToNodeId\n",
        "% sym unweighted\n% 15 12 12\n",
        "%%MatrixMarket matrix coordinate pattern general\n% a note\n12 12 15\n",
        "# a ring\n12 15\n",
    ],
)
def test_the_comments_of_published_edge_lists_are_no_edges(top):
    for graph in (tables(top + lines(RING, " ")), tables(nodes(), top + lines(RING, " "))):
        assert (graph.n_nodes, pairs(graph)) == (12, RING)


def test_a_feature_that_could_be_thousands_or_decimals_is_not_dropped():
    income = [f'"{1200 + 37 * i**2:,}"' for i in range(12)]
    with pytest.raises(InputError, match="'income' holds text such as '1,200'"):
        tables(nodes(income=income), lines(RING))
    graph = tables(nodes(income=income, share=[0.5] * 12), lines(RING))
    assert graph.features[:2, 0].tolist() == [1200, 1237]


@pytest.mark.filterwarnings("error")
def test_an_infinite_feature_is_refused_with_no_warning_from_numpy():
    with pytest.raises(InputError, match="infinite features for 1 node"):
        tables(nodes(age=["inf", *range(30, 52, 2)]), lines(RING))


def test_a_loop_that_is_added_has_an_unknown_time(tmp_path):
    (tmp_path / "edges.csv").write_text("source,target,t\n0,1,2020\n1,1,2021\n1,2,2022\n")
    edges = load_dataset(tmp_path / "edges.csv", self_loops=True).edges
    assert edges.index.T.tolist() == [[0, 1], [1, 1], [1, 2], [0, 0], [2, 2]]
    np.testing.assert_array_equal(edges.times, [2020, 2021, 2022, np.nan, np.nan])
