import io

import numpy as np
import pytest
import torch

from bridge import InputError
from bridge.datasets.loading import load_dataset, read_dataset
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.io.source import Source
from bridge.metrics.by_split import metrics_by_split
from bridge.models import GCN
from bridge.training.config import tasks_for


def from_arrays(**arrays):
    np.savez(content := io.BytesIO(), edge_index=[[0, 1, 2], [1, 2, 3]], **arrays)
    return read_dataset([Source("graph.npz", content.getvalue())])


def from_tables(**tables):
    return read_dataset([Source(f"{name}.csv", text.encode()) for name, text in tables.items()])


def test_edges_alone_are_a_graph_for_the_self_supervised_tasks():
    for graph in (from_arrays(), from_tables(edges="source,target\nann,bo\nbo,cy\ncy,di\n")):
        assert (graph.n_nodes, graph.features, graph.labels.tolist()) == (4, None, [-1] * 4)
        assert graph.edges.index.tolist() == [[0, 1, 2], [1, 2, 3]]
        assert list(tasks_for(graph)) == ["link", "clustering", "pagerank"]


@pytest.mark.parametrize("labels", [{}, {"y": [0.5, 1, 2, 3, 4]}])
def test_a_node_classifier_is_refused_where_nodes_have_no_classes(labels):
    torch.save(GCN(2, 4, 2, 1, 0).state_dict(), content := io.BytesIO())
    with pytest.raises(InputError, match="a node classifier cannot be evaluated"):
        evaluate_checkpoint(Source("gcn.pt", content.getvalue()), from_arrays(x=np.ones((5, 2)), **labels))


@pytest.mark.parametrize(
    ("y", "task"),
    [
        ([0.5, -1, np.nan, 2], "regression"),
        ([250_000, 310_000, 99_000, 120_000], "regression"),
        ([[0.5, 1], [1, 0], [2, 2], [0, 0]], "regression"),
        ([[1, 1], [0, 1], [0, 0], [np.nan, 1]], "multilabel"),
    ],
)
def test_numbers_and_several_labels_are_kept_as_they_are(y, task):
    graph = from_arrays(y=y)
    assert (graph.targets.kind, graph.class_names) == (task, ())
    np.testing.assert_array_equal(graph.targets.values, np.reshape(y, (4, -1)))
    assert graph.digest != from_arrays(y=np.flip(y, axis=0)).digest


def test_columns_of_labels_do_not_become_features():
    graph = from_tables(nodes="id,age,label_a,label_b\n7,30,1,1\n8,40,0,1\n", edges="source,target\n7,8\n")
    assert graph.features.tolist() == [[30], [40]]
    assert (graph.targets.names, graph.targets.values.tolist()) == (("label_a", "label_b"), [[1, 1], [0, 1]])


def test_edge_labels_come_from_a_column_or_an_array_and_are_no_weights():
    graph = from_tables(edges="source,target,label\n1,2,foe\n2,3,friend\n3,1,\n")
    assert (graph.edge_targets.names, graph.edge_targets.values.tolist()) == (("foe", "friend"), [0, 1, -1])
    assert (graph.edges.weights, graph.class_names) == (None, ())
    assert from_arrays(edge_y=[0.5, 1.5, 2]).edge_targets.values.tolist() == [[0.5], [1.5], [2]]


def test_edge_labels_that_belong_to_other_pairs_are_left_out_by_name():
    for arrays in ({"edge_label": [0, 1]}, {"edge_label": [0, 1, 1], "edge_label_index": [[3, 3, 0], [0, 1, 2]]}):
        graph = from_arrays(y=[0, 1, 0, 1], **arrays)
        assert graph.edge_targets is None
        assert any("not used" in note and "label" in note for note in graph.notes)


def with_labels(labels, **columns):
    rows = zip(range(len(labels)), labels, *columns.values(), strict=True)
    nodes = "\n".join(",".join(map(str, row)) for row in [("id", "label", *columns), *rows])
    return from_tables(nodes=nodes, edges="source,target\n0,1\n")


@pytest.mark.parametrize(
    ("labels", "class_names", "numbers"),
    [
        (["spam", "unknown", "ham", "?", "Unlabeled"], ("ham", "spam"), [1, -1, 0, -1, -1]),
        (["1", "2", "unknown", "1"], ("1", "2"), [0, 1, -1, 0]),
        (["+", "-", "-", "+"], ("-", "+"), [1, 0, 0, 1]),
        (["Y", "-", "-", "Y"], ("-", "Y"), [1, 0, 0, 1]),
        (["cat", "-", "dog", "cat"], ("cat", "dog"), [0, -1, 1, 0]),
        ([30, 10, 20, -1], ("10", "20", "30"), [2, 0, 1, -1]),
        ([2021, 2019, 2020] * 2, ("2019", "2020", "2021"), [2, 0, 1] * 2),
        ([0, -100, 1, 2], ("0", "1", "2"), [0, -1, 1, 2]),
    ],
)
def test_classes_are_those_that_the_labels_mean(labels, class_names, numbers):
    graph = with_labels(labels)
    assert (graph.class_names, graph.labels.tolist()) == (class_names, numbers)
    edges = "source,target,label\n" + "".join(f"{i},{i + 1},{label}\n" for i, label in enumerate(labels))
    targets = from_tables(edges=edges).edge_targets
    assert (targets.names, targets.values.tolist()) == (class_names, numbers)


def test_a_listed_class_may_be_called_unknown():
    graph = from_arrays(y=["known", "unknown", "known", "?"], class_names=["unknown", "known"])
    assert graph.labels.tolist() == [1, 0, 1, -1]


def test_among_numbers_a_word_that_only_nodes_in_no_split_have_is_no_class():
    graph = with_labels(["0", "1", "todo", "0"], split=["train", "test", "", "val"])
    assert (graph.class_names, graph.labels.tolist()) == (("0", "1"), [0, 1, -1, 0])


def test_codes_and_masks_mark_missing_targets():
    np.testing.assert_array_equal(from_arrays(y=[2.5, -999, 4, 0.5]).targets.values[:, 0], [2.5, np.nan, 4, 0.5])
    ticks, expected = np.array([[1, 1], [0, 0], [0, 1], [1, 0]]), [[1, 1], [0, np.nan], [0, 1], [1, 0]]
    is_known = ~np.isnan(expected)
    for arrays in ({"y": np.where(is_known, ticks, -100)}, {"y": ticks, "y_mask": is_known}):
        targets = from_arrays(**arrays).targets
        assert targets.kind == "multilabel"
        np.testing.assert_array_equal(targets.values, expected)


@pytest.mark.parametrize("n_outputs", [3, 4])
def test_a_script_may_have_used_labels_from_one_as_they_are_or_less_one(n_outputs):
    model = torch.nn.Linear(5, n_outputs)
    model.weight.data, model.bias.data = torch.eye(4, 5)[4 - n_outputs :], torch.zeros(n_outputs)
    torch.save(model.state_dict(), content := io.BytesIO())
    graph = from_arrays(x=np.eye(5)[[1, 2, 3, 3]], y=[1, 2, 3, 1])
    run = evaluate_checkpoint(Source("linear.pt", content.getvalue()), graph, choices={"propagation": "none"})
    assert metrics_by_split(run)["all"].accuracy == 0.75


@pytest.mark.parametrize(("stored", "loaded"), [([3, 1, 2, -1], [3, 1, 2, -1]), ([30, 10, 20, -1], [2, 0, 1, -1])])
def test_a_loaded_graph_keeps_labels_that_could_be_the_places_of_outputs(tmp_path, stored, loaded):
    np.savez(tmp_path / "graph.npz", edge_index=[[0, 1, 2], [1, 2, 3]], y=stored)
    assert load_dataset(tmp_path / "graph.npz").ndata["label"].tolist() == loaded
