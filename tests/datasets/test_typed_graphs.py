"""Graphs with several types of nodes or edges, from tables and from arrays."""

import numpy as np
import pandas as pd
import pytest
import torch

from bridge.core import AmbiguousError, InputError, MismatchError, MissingError, TooLargeError
from bridge.datasets.graph_options import AUTOMATIC, GraphOptions
from bridge.datasets.layouts.contents import Contents
from bridge.datasets.loading import load_dataset, open_dataset
from bridge.datasets.own_graph import graph_from_arrays
from tests.datasets.test_graph_tables import csv, given

WRITES, CITES = ("author", "writes", "paper"), ("paper", "cites", "paper")
NODES = pd.DataFrame(
    {
        "id": [0, 0, 1, 2, 1, 3],
        "node_type": ["paper", "author", "paper", "paper", "author", "paper"],
        "label": [0, None, 1, 1, None, 0],
        "split": ["train", "", "train", "val", "", "test"],
        "pages": [10, None, 12, 12, None, 16],
        "age": [None, 30, None, None, 40, None],
    }
)
EDGES = pd.DataFrame(
    [(0, 3, *WRITES), (3, 2, *CITES), (1, 0, *WRITES), (1, 2, *WRITES), (2, 0, *CITES)],
    columns=["source", "target", "source_type", "edge_type", "target_type"],
)
NAMED_NODES = NODES.assign(id=NODES.node_type + NODES.id.astype(str))
NAMED_EDGES = EDGES.assign(**{end: EDGES[f"{end}_type"] + EDGES[end].astype(str) for end in ("source", "target")})
NAMED_EDGES = NAMED_EDGES[["source", "target", "edge_type"]]


def tables(nodes=NODES, edges=EDGES, **options):
    return given({"nodes.csv": csv(**nodes), "edges.csv": csv(**edges)}, **options)


def indices(dataset):
    return {edge_type: table.index.tolist() for edge_type, table in dataset.graph.edge_tables.items()}


@pytest.mark.parametrize(
    ("nodes", "edges"),
    [
        (NODES, EDGES),
        (NAMED_NODES, NAMED_EDGES),
        (NAMED_NODES, NAMED_EDGES.assign(edge_type=["WRITES", "cites", "writes", "writes", "cites"])),
        (NAMED_NODES.rename(columns={"node_type": "type"}), NAMED_EDGES.rename(columns={"edge_type": "type"})),
        (NODES.rename(columns={"node_type": "Kind"}), EDGES.rename(columns={"edge_type": "relation"})),
    ],
)
def test_columns_of_types_give_each_type_its_own_rows_and_features(nodes, edges):
    dataset = tables(nodes, edges)
    assert indices(dataset) == {CITES: [[3, 2], [2, 0]], WRITES: [[0, 1, 1], [3, 0, 2]]}
    features = {
        name: (table.feature_names, table.features.T.tolist()) for name, table in dataset.graph.node_tables.items()
    }
    assert features == {"paper": (("pages",), [[10, 12, 12, 16]]), "author": (("age",), [[30, 40]])}
    assert (dataset.node_type, dataset.relation, dataset.labels.tolist()) == ("paper", None, [0, 1, 1, 0])
    assert {name: rows.tolist() for name, rows in dataset.splits[0].items()} == {
        "train": [0, 1],
        "val": [2],
        "test": [3],
    }
    assert not dataset.warnings


def test_shared_ids_get_their_types_from_a_name_or_are_asked_about():
    edges = EDGES[["source", "target", "edge_type"]]
    with pytest.raises(AmbiguousError, match="source_type and target_type"):
        tables(edges=edges)
    named = tables(edges=edges.replace({"writes": "author_writes_paper"}))
    assert indices(named)["author", "author_writes_paper", "paper"] == [[0, 1, 1], [3, 0, 2]]
    with pytest.raises(AmbiguousError):
        tables(NODES[NODES.node_type == "paper"].drop(columns="node_type"))
    with pytest.raises(MismatchError):
        tables(edges=EDGES.replace({"author": "writer"}))


def test_a_category_called_type_leaves_the_graph_plain_until_it_is_chosen():
    nodes = NAMED_NODES.rename(columns={"node_type": "type"}).fillna({"pages": 1, "age": 2})
    edges = NAMED_EDGES.rename(columns={"edge_type": "type"})
    assert set(indices(tables(nodes, edges))) == {CITES, WRITES}  # only the papers have labels
    nodes = nodes.fillna({"label": 0})
    assert (tables(nodes, edges).graph.is_typed, tables(nodes, edges).n_nodes) == (False, 6)
    assert set(indices(tables(nodes, edges, types="type"))) == {CITES, WRITES}
    assert not tables(NAMED_NODES, NAMED_EDGES, types="none").graph.is_typed


def test_an_edge_table_alone_may_have_types():
    dataset = given({"edges.csv": csv(**EDGES)})
    assert {name: table.ids.tolist() for name, table in dataset.graph.node_tables.items()} == {
        "paper": [0, 2, 3],
        "author": [0, 1],
    }
    triples = given({"train.txt": b"ann\tknows\tbo\nbo\tlikes\tcy\ncy\tknows\tann\n"})
    assert indices(triples) == {("node", "knows", "node"): [[0, 2], [1, 0]], ("node", "likes", "node"): [[1], [2]]}
    labelled = given({"edges.csv": csv(**NAMED_EDGES)}, labels="edge_type")
    assert (labelled.graph.is_typed, labelled.edge_targets.names) == (False, ("cites", "writes"))


def test_users_and_items_with_the_same_numbers_are_not_merged():
    ratings = {"ratings.csv": csv(userId=[1, 1, 2, 3], movieId=[1, 2, 2, 1], rating=[4.5, 3, 1, 2])}
    dataset = given(ratings | {"movies.csv": csv(movieId=[2, 1, 7], title=list("abc"), minutes=[90, 100, 100])})
    assert indices(dataset) == {("user", "ratings", "movie"): [[0, 0, 1, 2], [1, 0, 0, 1]]}
    assert (dataset.node_type, dataset.edge_targets.values[:, 0].tolist()) == ("user", [4.5, 3, 1, 2])
    assert dataset.graph.node_tables["movie"].features.T.tolist() == [[90, 100, 100]]
    assert given(ratings).graph.n_nodes == 5


def test_several_labelled_types_are_asked_about():
    nodes = NODES.drop(columns="split").assign(label=[0, 1, 1, 1, 0, 0])
    with pytest.raises(AmbiguousError) as refusal:
        tables(nodes)
    assert refusal.value.diagnostic.options == ("--node-type author", "--node-type paper")
    assert tables(nodes, node_type="author").labels.tolist() == [1, 0]


@pytest.mark.parametrize("choice", [{"node_type": "venue"}, {"relation": "reads"}])
def test_a_type_that_is_not_there_is_refused(choice):
    for read in (tables, lambda **options: tables(NAMED_NODES, NAMED_EDGES, types="none", **options)):
        with pytest.raises(MissingError):
            read(**choice)


def test_the_relation_is_the_labelled_one_or_the_only_one_but_for_its_reverse():
    assert tables(edges=EDGES.assign(label=[None, 1, None, None, 0])).relation == CITES
    assert tables(relation="writes").relation == WRITES
    index, rated = np.array([[0, 0, 1], [2, 1, 2]]), ("user", "rates", "film")
    edges = {("film", "rev_rates", "user"): {"edge_index": index[::-1, ::-1]}, rated: {"edge_index": index}}
    dataset = Contents({}, edges).dataset("g", AUTOMATIC)
    assert (dataset.relation, dataset.node_type) == (rated, "user")
    assert Contents({}, edges | {rated: {"edge_index": index[:, :2]}}).dataset("g", AUTOMATIC).relation is None
    assert not Contents({}, {CITES: {"edge_index": index}}).dataset("g", AUTOMATIC).graph.is_typed


def test_numbered_relations_keep_their_numbers():
    arrays = {
        "edge_index": np.array([[0, 1, 2], [1, 2, 0]]),
        "y": np.array([0, 1, 0]),
        "edge_type": np.array([10, 2, 10]),
    }
    dataset = graph_from_arrays(arrays, "g")
    assert [name for _, name, _ in indices(dataset)] == [str(number) for number in range(11)]
    assert (indices(dataset)["node", "10", "node"], indices(dataset)["node", "1", "node"]) == (
        [[0, 2], [1, 0]],
        [[], []],
    )
    with pytest.raises(TooLargeError):
        graph_from_arrays({"edge_index": np.zeros((2, 6000), int), "edge_type": np.arange(6000)}, "g")


@pytest.fixture
def hetero():
    data, random = pytest.importorskip("torch_geometric.data").HeteroData(), torch.Generator().manual_seed(0)
    data["author"].x, data["paper"].x = torch.rand(5, 2, generator=random), torch.rand(8, 3, generator=random)
    data["paper"].y, data["paper"].train_mask = torch.arange(8) % 3, torch.arange(8) < 5
    for edge_type in (WRITES, CITES):
        data[edge_type].edge_index = torch.randint(5, (2, 12), generator=random)
    return data


def as_numpy(store):
    return {name: value.numpy() for name, value in store.to_dict().items() if hasattr(value, "numpy")}


def test_ignoring_the_types_gives_what_pyg_makes_of_them(hetero):
    nodes = {name: as_numpy(store) for name, store in hetero.node_items()}
    edges = {name: as_numpy(store) for name, store in hetero.edge_items()}
    theirs, options = hetero.to_homogeneous(), GraphOptions(ignore_types=True)
    by_type = Contents(nodes, edges).dataset("g", options)
    for ours in (by_type, graph_from_arrays(as_numpy(theirs), "g", options=options)):
        np.testing.assert_array_equal(ours.features, theirs.x)
        np.testing.assert_array_equal(ours.edges.index, theirs.edge_index)
        np.testing.assert_array_equal(ours.labels, theirs.y)
        np.testing.assert_array_equal(ours.splits[0]["train"], np.flatnonzero(theirs.train_mask))


def test_arrays_with_numbered_types_are_the_graph_that_pyg_joined(hetero):
    arrays = as_numpy(hetero.to_homogeneous()) | {"test_idx": np.array([12, 11])}
    dataset = graph_from_arrays(arrays, "g")
    expected = {
        ("type 0", "0", "type 1"): hetero[WRITES].edge_index,
        ("type 1", "1", "type 1"): hetero[CITES].edge_index,
    }
    assert indices(dataset) == {edge_type: index.tolist() for edge_type, index in expected.items()}
    assert (dataset.labels.tolist(), dataset.ids.tolist()) == (hetero["paper"].y.tolist(), list(range(5, 13)))
    assert {name: rows.tolist() for name, rows in dataset.splits[0].items()} == {
        "train": [0, 1, 2, 3, 4],
        "test": [6, 7],
    }


def test_tables_without_their_types_keep_the_labelled_nodes_and_the_split():
    for dataset in (tables(ignore_types=True), tables(NAMED_NODES, NAMED_EDGES, ignore_types=True)):
        test = dataset.splits[0]["test"]
        assert (dataset.n_nodes, dataset.edges.undirected, (dataset.labels >= 0).sum()) == (6, True, 4)
        assert dict(zip(dataset.nodes.feature_names, dataset.features[test][0], strict=True)) == {"pages": 16, "age": 0}


def test_the_choices_apply_to_built_in_datasets():
    fraud, plain = open_dataset("demo-fraud"), load_dataset("demo-fraud", ignore_types=True)
    assert (plain.n_nodes, plain.edges.index.shape[1], plain.published) == (4980, 12000, True)
    for name, rows in plain.splits[0].items():
        assert plain.ids[rows].tolist() == fraud.ids[fraud.splits[0][name]].tolist()
        assert plain.labels[rows].tolist() == fraud.labels[fraud.splits[0][name]].tolist()
    cards = open_dataset("demo-fraud", options=GraphOptions(node_type="card"))
    assert (cards.n_nodes, cards.targets, cards.splits) == (500, None, ())
    assert open_dataset("demo-films", options=GraphOptions(relation="belongs_to")).node_type == "film"


@pytest.mark.parametrize(("first", "second", "are_described"), [("card", "shop", False), ("ship", "port", True)])
def test_other_kinds_of_ends_are_known_by_their_names_or_by_their_files(first, second, are_described):
    ends = {f"{first}_id": [0, 0, 1, 2], f"{second}_id": [1, 0, 0, 1]}
    files = {"visits.csv": csv(visit=[7, 8, 9, 10], **ends, is_fraud=[0, 1, 0, 0])}
    if are_described:
        files |= {f"{name[:-3]}s.csv": csv(size=1.5, **{name: np.unique(ids)}) for name, ids in ends.items()}
    dataset = given(files, ends=() if are_described else tuple(ends))
    assert indices(dataset) == {(first, "visits", second): list(ends.values())}
    assert (dataset.graph.n_nodes, dataset.edge_targets.values.tolist()) == (5, [0, 1, 0, 0])


def test_a_table_of_other_ids_is_no_edge_list_whatever_its_name():
    ratings = csv(userId=[1, 1, 2, 3], movieId=[1, 2, 2, 1], rating=[4.5, 3, 1, 2])
    dataset = given({"ratings.csv": ratings, "links.csv": csv(movieId=[1, 2], imdbId=[114709, 113497])})
    assert indices(dataset) == {("user", "ratings", "movie"): [[0, 0, 1, 2], [0, 1, 1, 0]]}


def test_an_outcome_is_the_labels_unless_the_graph_has_others():
    nodes = NAMED_NODES.rename(columns={"label": "is_fraud"})
    dataset = tables(nodes, NAMED_EDGES)
    assert (dataset.node_type, dataset.labels.tolist(), dataset.n_features) == ("paper", [0, 1, 1, 0], 1)
    dataset = tables(nodes.assign(label=[None, 0, None, None, 1, None]).drop(columns="split"), NAMED_EDGES)
    assert (dataset.node_type, dataset.graph.node_tables["paper"].feature_names) == ("author", ("is_fraud", "pages"))


def test_with_no_labels_the_type_that_has_the_split_is_predicted():
    dataset = tables(NODES.drop(columns="label"))
    assert dataset.node_type == "paper"
    assert dataset.ids[dataset.splits[0]["test"]].tolist() == [3]


@pytest.mark.parametrize("row", range(5))
def test_a_bad_weight_is_quoted_whichever_relation_has_it(row):
    weights = np.where(np.arange(5) == row, "heavy", "0.5")
    with pytest.raises(InputError, match="include 'heavy'"):
        tables(edges=EDGES.assign(weight=weights))
    with pytest.raises(InputError, match="include 'heavy'"):
        given({"edges.csv": csv(user_id=EDGES.source, item_id=EDGES.target, relation=EDGES.edge_type, weight=weights)})


@pytest.mark.parametrize(
    "files",
    [
        {"train.txt": b"0\n2\n", "test.txt": b"1\n3\n"},
        {"split.csv": csv(id=[0, 1, 2, 3], split=["train", "test", "train", "test"])},
        {"features.csv": csv(id=[0, 1, 2, 3], a=[0.5, 1.5, 2.5, 3.5])},
    ],
    ids=["lists", "split", "features"],
)
def test_another_file_cannot_name_nodes_by_ids_that_types_share(files):
    with pytest.raises(AmbiguousError, match="ids that several nodes have"):
        given({"nodes.csv": csv(**NODES.drop(columns="split")), "edges.csv": csv(**EDGES), **files})


@pytest.mark.parametrize("ids", [[2, 0, 1], [30, 10, 20], ["c", "a", "b"]])
def test_an_edge_index_counts_rows_beside_edge_types_too(tmp_path, ids):
    arrays = {"node_id": ids, "y": [0, 1, 0], "edge_index": [[0, 1, 0], [1, 2, 2]], "edge_type": [0, 1, 0]}
    np.savez(path := tmp_path / "graph.npz", **arrays)
    dataset = open_dataset(str(path))
    assert (dataset.ids.tolist(), [*indices(dataset).values()]) == (ids, [[[0, 0], [1, 2]], [[1], [2]]])
