"""A graph in several tables, as they are published: joined by id, with or without headers."""

import gzip
import io
import json
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pytest

from bridge.core import AmbiguousError, InputError, MismatchError, MissingError
from bridge.datasets import node_ids
from bridge.datasets.graph_options import GraphOptions
from bridge.datasets.loading import open_dataset, read_dataset
from bridge.io.source import Source

N = 40
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(N, 3)).round(2)
Y = np.arange(N) % 3
SPLIT = np.array(["train", "train", "val", "test"] * (N // 4))
PAIRS = np.c_[
    np.r_[np.arange(N), RANDOM.integers(N, size=50)], np.r_[np.roll(np.arange(N), 1), RANDOM.integers(N, size=50)]
]
IDS = {
    "rows": np.arange(N),
    "numbers": RANDOM.choice(10**7, N, replace=False),
    "names": np.array([f"{'abcdefgh'[i % 8]}{'vwxyz'[i % 5]}" for i in range(N)]),
}


def csv(header=True, shuffle=None, **columns):
    frame = pd.DataFrame(columns)
    frame = frame if shuffle is None else frame.sample(frac=1, random_state=shuffle)
    return frame.to_csv(index=False, header=header).encode()


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def four_files(ids=IDS["rows"], header=True):
    return {
        "edges.csv": csv(header, source=ids[PAIRS[:, 0]], target=ids[PAIRS[:, 1]]),
        "features.csv": csv(header, 1, id=ids, a=X[:, 0], b=X[:, 1], c=X[:, 2]),
        "labels.csv": csv(header, 2, id=ids, topic=Y),
        "split.csv": csv(header, 3, id=ids, split=SPLIT),
    }


EDGES = four_files()["edges.csv"]


def given(files, /, **options):
    return read_dataset([Source(name, content) for name, content in files.items()], GraphOptions(**options))


def folder_of(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return str(path)


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(f"data/{name}", content)
    return stream.getvalue()


def rows_in(graph, ids=IDS["rows"]):
    return np.array([graph.ids.tolist().index(node) for node in ids.tolist()])


def assert_is_the_graph(graph, ids=IDS["rows"], features=X, labels=Y, has_split=True):
    rows = rows_in(graph, ids)
    assert (graph.n_nodes, graph.ids[graph.edges.index.T].tolist()) == (N, ids[PAIRS].tolist())
    np.testing.assert_allclose(graph.features[rows], features, atol=1e-6)
    assert graph.labels[rows].tolist() == labels.tolist()
    expected = [{name: sorted(rows[name == SPLIT]) for name in ("train", "val", "test")}] if has_split else []
    assert [{name: part.tolist() for name, part in parts.items()} for parts in graph.splits] == expected


def roles(graph):
    return {table.name: table.role for table in graph.tables}


@pytest.mark.parametrize("kind", IDS)
@pytest.mark.parametrize("header", [True, False])
def test_separate_files_are_joined_by_id_however_they_come(kind, header, tmp_path):
    files = four_files(IDS[kind], header)
    packed = {f"{name}.gz": gzip.compress(content) for name, content in files.items()}
    nameless = {f"{i}.txt": content for i, content in enumerate(files.values())}
    said = tuple(zip(nameless, ("edges", "features", "labels", "split"), strict=True))
    for graph in (
        given(files),
        given(dict(reversed(packed.items()))),
        given(nameless, files=said),
        given({"graph.zip": zipped(files)}),
        open_dataset(folder_of(tmp_path, files)),
    ):
        assert_is_the_graph(graph, IDS[kind])


def test_it_says_what_each_file_and_column_was_taken_for():
    graph = given(four_files() | {"README.md": b"Hello"})
    assert [tuple(table) for table in graph.tables] == [
        ("edges.csv", "edges", {"source": "sources", "target": "targets"}),
        ("features.csv", "features", {"id": "ids", "a": "features", "b": "features", "c": "features"}),
        ("labels.csv", "labels", {"id": "ids", "topic": "labels"}),
        ("split.csv", "split", {"id": "ids", "split": "split"}),
        ("README.md", "unused", {}),
    ]


@pytest.mark.parametrize("nodes", ["nodes.csv", "papers.csv"])
def test_a_models_outputs_in_the_folder_never_become_features(nodes, tmp_path):
    outputs = csv(node_id=range(N), p_0=Y == 0, p_1=Y == 1)
    files = {"edges.csv": EDGES, nodes: csv(id=range(N), label=Y, split=SPLIT, a=X[:, 0], b=X[:, 1], c=X[:, 2])}
    others = {"node_predictions.csv": outputs, "gcn.csv": outputs, "model.pt": b"?", "runs/1/labels.npy": npy(Y[:5])}
    graph = open_dataset(folder_of(tmp_path, files | others))
    assert_is_the_graph(graph)
    assert [name for name, role in roles(graph).items() if role == "unused"] == sorted(others)


def test_labels_that_lie_beside_a_table_with_its_own_count_only_if_they_are_named(tmp_path):
    nodes, other = csv(id=range(N), label=Y, a=X[:, 0]), csv(id=range(N), label=Y[::-1] % 2)
    folder = folder_of(tmp_path, {"edges.csv": EDGES, "nodes.csv": nodes, "labels.csv": other})
    assert open_dataset(folder).labels.tolist() == Y.tolist()
    graph = open_dataset(folder, options=GraphOptions(files=(("labels.csv", "labels"),)))
    assert (graph.labels.tolist(), graph.nodes.feature_names) == ((Y[::-1] % 2).tolist(), ("a",))


def test_arrays_and_lists_in_files_of_their_own(tmp_path):
    lists = {name: np.flatnonzero(name == SPLIT) for name in ("train", "val", "test")}
    arrays = {"edge_index.npy": npy(PAIRS.T), "x.npy": npy(X), "y.npy": npy(Y)}
    assert_is_the_graph(given(arrays | {f"{name}_mask.npy": npy(name == SPLIT) for name in lists}))
    texts = {f"split/{name}.txt": csv(False, id=rows) for name, rows in lists.items()}
    files = {"edges.csv": EDGES, "features.npy": npy(X), "labels.txt": csv(False, y=Y)}
    assert_is_the_graph(open_dataset(folder_of(tmp_path, files | texts)))


def test_lists_of_names_have_no_header():
    files, ids = four_files(IDS["names"]), IDS["names"]
    del files["split.csv"]
    lists = {f"{name}.txt": csv(False, id=ids[name == SPLIT]) for name in ("train", "val", "test")}
    assert_is_the_graph(given(files | lists), ids)


def test_train_and_test_tables_are_the_nodes_and_their_split():
    frame = pd.DataFrame({"id": range(N), "a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "label": Y})
    files = {f"{name}.csv": csv(**frame[name == SPLIT]) for name in ("train", "val")}
    files["test.csv"] = csv(**frame[SPLIT == "test"].drop(columns="label"))
    assert_is_the_graph(given(files | {"edges.csv": EDGES}), labels=np.where(SPLIT == "test", -1, Y))


def test_labels_of_some_nodes_leave_the_others_unlabelled():
    some = {"labels.csv": csv(shuffle=0, id=range(0, N, 2), label=Y[::2])}
    np.savez(arrays := io.BytesIO(), edge_index=PAIRS.T, x=X)
    for files in ({"edges.csv": EDGES}, {"edges.csv": EDGES, "x.npy": npy(X)}, {"g.npz": arrays.getvalue()}):
        graph = given(files | some)
        assert graph.labels[rows_in(graph)].tolist() == np.where(np.arange(N) % 2, -1, Y).tolist()


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({"labels.csv": csv(id=range(1, N + 1), label=Y)}, MismatchError),
        ({"labels.csv": csv(id=range(100, 100 + N), label=Y)}, MismatchError),
        ({"labels.csv": csv(id=[*range(N), 3], label=[*Y, 1])}, InputError),
        ({"labels.csv": csv(shuffle=0, id=range(N), label=Y), "x.npy": npy(X)}, AmbiguousError),
        ({"labels.csv": csv(id=range(N), label=Y), "x.npy": npy(X[:-5])}, MismatchError),
        ({"more_edges.csv": EDGES}, AmbiguousError),
    ],
)
def test_files_that_do_not_fit_are_refused(files, error):
    with pytest.raises(error):
        given({"edges.csv": EDGES} | files)


def test_content_and_cites_keep_a_few_cited_papers_that_are_not_listed():
    ids, words = np.arange(100) * 7 + 1000, np.random.default_rng(0).integers(2, size=(100, 5))
    content = csv(False, id=ids, **{f"w{i}": words[:, i] for i in range(5)}, topic=["AI", "DB"] * 50)
    graph = given({"p.content": content, "p.cites": csv(False, a=ids, b=[*ids[1:], 5])})
    assert (graph.features.tolist(), graph.labels.tolist()) == ([*words.tolist(), [0] * 5], [0, 1] * 50 + [-1])
    assert "unlisted_nodes" in [warning.code for warning in graph.warnings]
    with pytest.raises(MismatchError):
        given({"p.content": content, "p.cites": csv(False, a=ids, b=[*ids[10:], *range(10)])})


def test_a_step_between_the_ids_and_the_features_is_the_time():
    ids, steps = IDS["numbers"], np.arange(N) // 8 + 1
    files = four_files(ids) | {"features.csv": csv(False, id=ids, step=steps, a=X[:, 0], b=X[:, 1], c=X[:, 2])}
    assert_is_the_graph(graph := given(files), ids)
    assert graph.nodes.times[rows_in(graph, ids)].tolist() == steps.tolist()


def test_features_that_are_listed_by_their_numbers():
    bits = np.random.default_rng(0).random((N, 6)) < 0.5
    bits[:, 5] = True
    lists = json.dumps({str(i): np.flatnonzero(row).tolist() for i, row in enumerate(bits)}).encode()
    cells = csv(node_id=np.nonzero(bits)[0], feature_id=np.nonzero(bits)[1], value=1)
    for features in ({"features.json": lists}, {"features.csv": cells}):
        files = {"edges.csv": EDGES, "target.csv": csv(id=range(N), views=Y * 7 + 100, mature=Y)}
        assert_is_the_graph(given(files | features, labels="mature"), features=bits, has_split=False)


def test_a_blank_feature_is_zero_and_is_reported():
    gaps = np.where(np.arange(N) < 2, np.nan, X[:, 1])
    vectors = ["" if i == 0 else "1 2 3" for i in range(N)]
    graph = given({"edges.csv": EDGES, "nodes.csv": csv(id=range(N), a=X[:, 0], b=gaps)})
    np.testing.assert_allclose(graph.features, np.c_[X[:, 0], np.nan_to_num(gaps)], atol=1e-6)
    assert [(warning.code, "2 blank cells" in warning.message) for warning in graph.warnings] == [
        ("blank_features", True)
    ]
    graph = given({"edges.csv": EDGES, "nodes.csv": csv(id=range(N), features=vectors)})
    assert graph.features[:2].tolist() == [[0, 0, 0], [1, 2, 3]]


PEOPLE = {
    "nodes.csv": csv(key=range(N), id=Y, label=Y, age=X[:, 0], tier=np.arange(N) % 4, joined=np.arange(N) * 3 + 2000),
    "edges.csv": csv(a=PAIRS[:, 1], payer=PAIRS[:, 0], payee=PAIRS[:, 1], sum=2.5, sign=[1, -1] * 45, day=range(90)),
}


def people(**options):
    return given(PEOPLE, ids="key", ends=("payer", "payee"), **options)


def test_the_user_names_the_columns():
    graph = people(labels="Tier", missing=("3",), weights="sum", time="joined", groups="id", features=("age",))
    assert (graph.labels[:4].tolist(), graph.edges.index.T.tolist()) == ([0, 1, 2, -1], PAIRS.tolist())
    assert (graph.nodes.feature_names, set(graph.edges.weights.tolist())) == (("age",), {2.5})
    assert (graph.nodes.times[:2].tolist(), graph.nodes.groups.tolist()) == ([2000, 2003], Y.tolist())
    graph = people(labels="sign", time="day")
    assert (graph.edge_targets.names, graph.edge_targets.values[:2].tolist()) == (("-1", "1"), [1, 0])
    assert (graph.labels.tolist(), graph.edges.times.tolist()) == (Y.tolist(), list(range(90)))


def test_the_usual_labels_are_no_feature_beside_the_chosen_ones():
    assert "label" not in people(labels="tier").nodes.feature_names
    assert "label" not in people(labels="none").nodes.feature_names


@pytest.mark.parametrize("option", ["labels", "weights", "time", "groups", "types"])
def test_a_column_that_is_not_there_is_refused(option):
    with pytest.raises(MissingError) as refusal:
        people(**{option: "colour"})
    assert refusal.value.diagnostic.options == (f"--dataset-{option}",)


def test_minus_one_is_a_class_if_the_user_says_so():
    files = {"edges.csv": EDGES, "nodes.csv": csv(id=range(N), label=[1, -1] * (N // 2))}
    with pytest.raises(AmbiguousError) as refusal:
        given(files)
    assert "--dataset-missing none" in refusal.value.diagnostic.options
    assert given(files, missing=("none",)).class_names == ("-1", "1")
    files["nodes.csv"] = csv(id=range(N), label=[-1, 0, 1, 2] * (N // 4))
    assert given(files, missing=("2",)).labels[:4].tolist() == [-1, 0, 1, -1]


def test_recognising_times_and_groups_leaves_the_features_as_they_were():
    nodes = csv(id=range(N), label=Y, age=X[:, 0], timestep=np.arange(N) // 5, scaffold=np.arange(N) // 2, group=Y)
    graph = given({"edges.csv": EDGES, "nodes.csv": nodes})
    assert graph.nodes.feature_names == ("age", "timestep", "scaffold", "group")
    assert (graph.nodes.times[-1], graph.nodes.groups[-1]) == (7, 19)


@pytest.mark.parametrize(
    "columns", [{"year": 1950 + Y, "split": SPLIT}, {"group": range(N)}, {"date": ["Mon", "Tue"] * 20}]
)
def test_a_column_that_only_may_be_times_or_groups_is_neither(columns):
    nodes = given({"edges.csv": EDGES, "nodes.csv": csv(id=range(N), label=Y, **columns)}).nodes
    assert (nodes.times, nodes.groups) == (None, None)


def test_unix_times_after_the_ends_are_no_weights_and_all_times_are_of_one_kind():
    edges = csv(False, a=PAIRS[:, 0], b=PAIRS[:, 1], time=1_600_000_000 + 3600 * np.arange(90))
    graph = given({"edges.txt": edges})
    assert (graph.edges.weights, str(graph.edges.times[0])) == (None, "2020-09-13T12:26:40")
    graph = given({"edges.txt": edges, "nodes.csv": csv(id=range(N), timestep=Y)})
    assert (graph.nodes.times.tolist(), graph.edges.times) == (Y.tolist(), None)
    assert "times that are dates not used, since others are numbers" in graph.notes


def test_a_built_in_dataset_takes_times_and_groups_from_its_columns_and_nothing_else():
    graph = open_dataset("demo-fraud", options=GraphOptions(groups="channel", time="none"))
    assert (set(graph.nodes.groups.tolist()), graph.nodes.times) == ({"online", "in store"}, None)
    with pytest.raises(MismatchError):
        open_dataset("demo-fraud", options=GraphOptions(labels="channel"))


@pytest.mark.parametrize("kind", IDS)
def test_the_way_for_millions_of_edges_finds_the_same_nodes(kind, monkeypatch):
    monkeypatch.setattr(node_ids, "_MANY", 10)
    files = four_files(IDS[kind])
    assert_is_the_graph(given(files), IDS[kind])
    assert given({"edges.csv": files["edges.csv"]}).ids.tolist() == sorted(IDS[kind].tolist())
    with pytest.raises(MismatchError):
        given({"edges.csv": files["edges.csv"], "nodes.csv": csv(id=IDS[kind][1:], a=X[1:, 0])})


def test_ids_match_however_they_were_saved():
    floats = four_files(IDS["numbers"].astype(float), header=False)
    assert_is_the_graph(given(floats), IDS["numbers"])
    names = np.array([f"Zoë {name}" for name in IDS["names"]])
    decomposed = four_files(np.array([unicodedata.normalize("NFD", name) for name in names]))
    assert_is_the_graph(given(decomposed | {"features.csv": four_files(names)["features.csv"]}), names)


def test_names_may_be_the_last_column_beside_dates_with_points():
    ids = IDS["names"]
    nodes = csv(signup=["31.01.2024"] * N, label=Y, age=X[:, 0], person=ids)
    graph = given({"edges.csv": four_files(ids)["edges.csv"], "nodes.csv": nodes})
    assert (graph.ids.tolist(), graph.nodes.feature_names) == (ids.tolist(), ("age",))


@pytest.mark.parametrize(
    "files",
    [
        {"edges.csv": b"source,target\n1,2\n2,3\n#REF!,1\n"},
        {"edges.csv": b"7,#REF!\n1,2\n2,3\n3,1\n"},
        {"edges.csv": b"a,b\nb,c\nc,a\n", "nodes.csv": b"a,0.5,#REF!\nb,1.5,2\nc,2.5,3\n"},
    ],
)
def test_a_spoilt_cell_is_neither_a_node_nor_a_header(files):
    with pytest.raises(InputError, match="REF!"):
        given(files)


@pytest.mark.parametrize("form", ["10.0.0.{}", "555-01{}", "room {}"])
def test_ids_that_look_like_spoilt_numbers_are_ids(form):
    ids = np.array([form.format(i) for i in range(N)])
    edges = four_files(ids)["edges.csv"]
    assert given({"edges.csv": edges}).ids.tolist() == sorted(ids.tolist())


def test_arrays_about_the_edges_in_files_of_their_own_are_used(tmp_path):
    arrays = {"edge_index": PAIRS.T, "x": X, "y": Y, "edge_weight": np.arange(90) / 2, "edge_type": np.arange(90) % 2}
    graph = open_dataset(folder_of(tmp_path, {f"{name}.npy": npy(values) for name, values in arrays.items()}))
    odd = graph.graph.edge_tables["node", "1", "node"]
    assert (odd.index.T.tolist(), odd.weights.tolist()) == (PAIRS[1::2].tolist(), arrays["edge_weight"][1::2].tolist())
    assert "unused" not in roles(graph).values()


@pytest.mark.parametrize(
    "names",
    [
        ("train_nodes.csv", "train_edges.csv"),
        ("allnodes.tsv", "edges_with_labels.csv"),
        ("node_labels.csv", "edges.csv"),
    ],
)
def test_a_folder_of_two_tables_is_read_whatever_else_their_names_say(names, tmp_path):
    nodes = csv(id=range(N), label=Y, a=X[:, 0], b=X[:, 1], c=X[:, 2])
    assert_is_the_graph(
        open_dataset(folder_of(tmp_path, dict(zip(names, (nodes, EDGES), strict=True)))), has_split=False
    )


def test_of_two_edge_tables_the_one_that_is_not_chosen_is_left_out():
    graph = given(four_files() | {"more_edges.csv": csv(source=[0], target=[1])}, files=(("edges.csv", "edges"),))
    assert_is_the_graph(graph)
    assert roles(graph)["more_edges.csv"] == "unused"
    triples = dict.fromkeys(("train.txt", "test.txt"), b"ann\tknows\tbo\nbo\tlikes\tcy\nbo\tknows\tann\n")
    with pytest.raises(AmbiguousError):
        given(triples)
    assert roles(given(triples, files=(("train.txt", "edges"),))) == {"train.txt": "edges", "test.txt": "unused"}


def test_a_folder_of_checkpoints_does_not_hide_the_dataset_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(folder_of(tmp_path, {"demo-trade/model.pt": b"?", "demo-trade/outputs.npz": b"?"}))
    assert open_dataset("demo-trade").published


@pytest.mark.parametrize("form", ["n{}", "payment-{:08}", "zoë {}", "{:0>60}"])
def test_names_are_found_among_millions_as_by_a_dictionary(form, monkeypatch):
    monkeypatch.setattr(node_ids, "_MANY", 10)
    ids = np.array([form.format(i) for i in range(20_000)], np.dtypes.StringDType())
    rows = np.random.default_rng(0).integers(len(ids), size=40_000)
    np.testing.assert_array_equal(node_ids.rows_named(ids[rows], ids, "source"), rows)
    with pytest.raises(MismatchError):
        node_ids.rows_named(ids[-20:] + "x" * 30, ids, "source")


@pytest.mark.parametrize("stem", ["x", "labels", "test", "results"])
def test_content_and_cites_are_known_by_their_endings_whatever_the_graph_is_called(stem, tmp_path):
    ids = IDS["numbers"]
    files = {
        f"{stem}.content": csv(False, id=ids, a=X[:, 0], b=X[:, 1], c=X[:, 2], label=np.array(list("abc"))[Y]),
        f"{stem}.cites": csv(False, source=ids[PAIRS[:, 0]], target=ids[PAIRS[:, 1]]),
    }
    assert_is_the_graph(open_dataset(folder_of(tmp_path, files)), ids, has_split=False)


def test_ids_under_a_usual_name_may_stand_anywhere_and_the_edges_choose_between_two(tmp_path):
    nodes = csv(shuffle=1, a=X[:, 0], b=X[:, 1], c=X[:, 2], label=Y, id=IDS["numbers"], idx=IDS["rows"])
    files = {"accounts.csv": nodes, "transfers.csv": EDGES}
    assert_is_the_graph(open_dataset(folder_of(tmp_path, files)), has_split=False)


def test_lists_of_words_under_geom_gcns_heading_are_read_under_any_file_name():
    has_word = np.c_[X > 0, np.zeros(N)]
    cells = [",".join(map(str, np.flatnonzero(row))) for row in has_word]
    nodes = csv(shuffle=1, **{"node_id": IDS["rows"], "feature(feature_amount:4)": cells, "label": Y})
    assert_is_the_graph(given({"nodes.txt": nodes, "edges.txt": EDGES}), features=has_word, has_split=False)


@pytest.mark.parametrize("column", ["rating", "sign", "label"])
def test_the_signs_of_edges_are_two_classes(column):
    signs = np.where(PAIRS[:, 0] % 3, 1, -1)
    targets = given({"edges.csv": csv(source=PAIRS[:, 0], target=PAIRS[:, 1], **{column: signs})}).edge_targets
    assert [int(targets.names[label]) for label in targets.values] == signs.tolist()


@pytest.mark.parametrize("name", ["labels.parquet", "labels.csv"])
def test_labels_of_some_nodes_may_come_with_the_index_that_pandas_writes(name):
    frame = pd.DataFrame({"id": np.arange(N), "label": Y})[10:]
    content = frame.to_parquet() if name.endswith("parquet") else frame.to_csv().encode()
    dataset = given({"edges.csv": EDGES, name: content})
    assert dataset.labels[np.argsort(dataset.ids)].tolist() == [-1] * 10 + Y[10:].tolist()
