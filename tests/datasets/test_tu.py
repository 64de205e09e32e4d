import functools
import http.server
import shutil
import threading
from dataclasses import replace

import numpy as np
import pytest
from torch_geometric.io import read_tu_data

from bridge import InputError
from bridge.core import UnsupportedError
from bridge.datasets.catalogue import CATALOGUE, one_graph
from bridge.datasets.loading import open_dataset, read_dataset
from bridge.io.source import Source

TINY = {"A": "1, 2\n2, 1\n3, 4\n4, 3\n", "graph_indicator": "1\n1\n2\n2\n3\n", "graph_labels": "-1\n1\n1\n"}


def tiny(**changes):
    return [Source(f"T_{part}.txt", text.encode()) for part, text in (TINY | changes).items() if text]


@pytest.mark.parametrize("name", ["MUTAG", "ENZYMES"])
@pytest.mark.slow
def test_a_set_is_read_as_pyg_reads_it(shared, name):
    ours, (theirs, slices, _) = open_dataset(name), read_tu_data(str(shared / "datasets/tu" / name), name)
    np.testing.assert_allclose(ours.features, theirs.x)
    np.testing.assert_array_equal(ours.labels, theirs.y)
    np.testing.assert_array_equal(np.bincount(ours.graph.graph_of_node), slices["x"].diff())
    offsets = slices["x"][:-1].repeat_interleave(slices["edge_index"].diff())
    np.testing.assert_array_equal(ours.edges.index, theirs.edge_index + offsets)


@pytest.mark.slow
def test_folds_are_stratified_and_test_each_graph_once(shared):
    graphs = open_dataset("mutag")
    assert sorted(np.concatenate([parts["test"] for parts in graphs.splits])) == list(range(188))
    for parts in graphs.splits:
        assert sorted(np.concatenate(list(parts.values()))) == list(range(188))
        assert np.abs(np.bincount(graphs.labels[parts["test"]]) - [6.3, 12.5]).max() < 1
    assert open_dataset("MUTAG").splits[3]["val"].tolist() == graphs.splits[3]["val"].tolist()


@pytest.mark.slow
def test_a_name_a_folder_uploads_and_a_downloaded_zip_give_the_same_set(shared, tmp_path, monkeypatch):
    folder, digest = shared / "datasets/tu/MUTAG", open_dataset("mutag").content_digest
    assert open_dataset(str(folder)).content_digest == digest
    assert read_dataset([Source(path.name, path.read_bytes()) for path in folder.iterdir()]).content_digest == digest
    assert open_dataset(shutil.make_archive(tmp_path / "MUTAG", "zip", folder.parent, "MUTAG")).content_digest == digest
    monkeypatch.delenv("BRIDGE_DATA_DIR")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        file = replace(CATALOGUE["mutag"].files[0], url=f"http://127.0.0.1:{server.server_port}/MUTAG.zip")
        entry = replace(CATALOGUE["mutag"], files=(file,))
        assert not entry.on_disk
        assert entry.load().content_digest == digest
    assert entry.on_disk


def test_a_set_is_refused_where_one_graph_is_needed():
    with pytest.raises(UnsupportedError, match="set of 300 graphs"):
        one_graph(open_dataset("demo-shapes"))


def test_minus_one_is_a_class_and_attributes_are_targets_where_there_are_no_labels():
    graphs = read_dataset(tiny())
    assert (graphs.labels.tolist(), graphs.class_names, graphs.features) == ([0, 1, 1], ("-1", "1"), None)
    targets = read_dataset(tiny(graph_labels="", graph_attributes="1, 0.5\n2, 1\n3, 2\n")).targets
    assert (targets.kind, targets.values.tolist()) == ("regression", [[1, 0.5], [2, 1], [3, 2]])
    assert read_dataset(tiny(graph_labels="")).summary.endswith("no labels")


def test_what_is_changed_or_left_out_is_said():
    notes = read_dataset(tiny(A="1, 2\n1, 2\n  \n", edge_labels="0\n0\n")).notes
    assert {"1 edge mirrored", "1 edge counted once, though repeated", "not used: T_edge_labels.txt"} < set(notes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": "0, 1\n"}, "Number the nodes from 1"),
        ({"A": "2, 3\n"}, "between different graphs"),
        ({"A": "a, b\n"}, "lines of numbers"),
        ({"A": "1, 2\n#REF!, 1\n"}, "lines of numbers"),
        ({"A": ""}, "needs NAME_A.txt"),
        ({"graph_indicator": "1\n2\n1\n2\n3\n"}, "List each graph's nodes together"),
        ({"graph_labels": "0\n1\n"}, "2 lines, but the graph indicator calls for 3"),
        ({"node_attributes": "1\n2\nnan\n4\n5\n"}, "missing or infinite"),
    ],
)
def test_faulty_files_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        read_dataset(tiny(**changes))
