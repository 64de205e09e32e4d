"""A model's outputs need not be as many as a graph's labels, nor in their sorted order."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch

from bridge import InputError
from bridge.datasets.splits import SplitChoice, choose_split
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.evaluation.scoring import score_arrays
from bridge.evaluation.trained import train_with_config
from bridge.io.predictions.layout import Layout
from bridge.io.source import Source
from bridge.metrics.by_split import metrics_by_split
from bridge.training.baseline import train_baseline
from bridge.training.config import TrainConfig
from tests.graphs import communities

GRAPH = replace(communities(size=60), class_order_is_assumed=True)
TEST = GRAPH.splits[0]["test"]
LOGITS = 3 * GRAPH.features[:, :3]
ACCURACY = (LOGITS.argmax(axis=1) == GRAPH.labels)[TEST].mean()
IDLE = GRAPH.splits[0]["train"][::4]


def with_idle_label(number):
    """The label `todo` takes this place among the classes, and only nodes in no split have it."""
    labels = GRAPH.labels + (GRAPH.labels >= number)
    labels[IDLE] = number
    parts = {name: np.setdiff1d(rows, IDLE) for name, rows in GRAPH.splits[0].items()}
    class_names = (*GRAPH.class_names[:number], "todo", *GRAPH.class_names[number:])
    return replace(GRAPH, splits=(parts,)).with_classes(labels=labels, class_names=class_names)


def linear(columns):
    torch.save({"weight": 3 * torch.eye(6)[columns], "bias": torch.zeros(len(columns))}, content := io.BytesIO())
    return Source("linear.pt", content.getvalue())


def evaluated(source, graph):
    choices = {"propagation": "none", "feature_norm": "none"}
    return evaluate_checkpoint(source, graph, choices=choices)


@pytest.mark.parametrize("columns", [[0, 1, 2], [2, 0, 1], [1, 0, 2]])
def test_the_labels_outside_test_show_the_order_of_the_outputs(columns):
    for run in (score_arrays({"logits": LOGITS[:, columns]}, "out.npz", GRAPH), evaluated(linear(columns), GRAPH)):
        assert metrics_by_split(run)["test"].accuracy == ACCURACY
        assert (run.class_names, run.labels.tolist()) == (GRAPH.class_names, GRAPH.labels.tolist())


def test_a_single_logit_may_be_that_of_the_first_name():
    graph = replace(communities(2, size=60), class_order_is_assumed=True)
    torch.save({"weight": torch.tensor([[3.0, -3, 0, 0, 0, 0]]), "bias": torch.zeros(1)}, content := io.BytesIO())
    is_right = graph.features[:, :2].argmax(axis=1) == graph.labels
    run = evaluated(Source("linear.pt", content.getvalue()), graph)
    assert metrics_by_split(run)["test"].accuracy == is_right[graph.splits[0]["test"]].mean()


@pytest.mark.parametrize(
    "arrays",
    [{"node_id": TEST, "logits": LOGITS[TEST][:, [2, 0, 1]]}, {"pred": LOGITS[:, [2, 0, 1]].argmax(axis=1)}],
    ids=["test alone", "hard predictions"],
)
def test_an_order_that_cannot_be_inferred_is_asked_for(arrays):
    with pytest.raises(InputError, match=r"fits the order c, a, b.*--class-names"):
        score_arrays(arrays, "out.npz", GRAPH)
    run = score_arrays(arrays, "out.npz", GRAPH, layout=Layout(class_names=("c", "a", "b")))
    assert metrics_by_split(run)["test"].accuracy == ACCURACY


@pytest.mark.parametrize(
    "arrays",
    [
        {f"logit_{name}": column for name, column in zip("abc", LOGITS[:, [2, 0, 1]].T, strict=True)},
        {"logits": LOGITS[:, [2, 0, 1]], "y": GRAPH.labels},
        {"logits": LOGITS[:, [2, 0, 1]], "class_names": np.array(["a", "b", "c"], dtype="T")},
    ],
    ids=["named columns", "labels", "class names"],
)
def test_an_order_that_the_file_states_is_kept_however_badly_it_fits(arrays):
    is_right = LOGITS[:, [2, 0, 1]].argmax(axis=1) == GRAPH.labels
    assert metrics_by_split(score_arrays(arrays, "out.npz", GRAPH))["test"].accuracy == is_right[TEST].mean()


def test_a_model_at_chance_and_labels_that_are_numbers_keep_their_order():
    noise = np.random.default_rng(0).normal(size=LOGITS.shape)
    for logits, graph in ((noise, GRAPH), (LOGITS[:, [2, 0, 1]], replace(GRAPH, class_order_is_assumed=False))):
        run = score_arrays({"logits": logits}, "out.npz", graph)
        assert metrics_by_split(run)["test"].accuracy == (logits.argmax(axis=1) == GRAPH.labels)[TEST].mean()


@pytest.mark.parametrize("number", [1, 3])
def test_a_label_that_is_in_no_split_needs_no_output(number):
    graph = with_idle_label(number)
    for run in (score_arrays({"logits": LOGITS}, "out.npz", graph), evaluated(linear([0, 1, 2]), graph)):
        assert (run.class_names, metrics_by_split(run)["test"].accuracy) == (GRAPH.class_names, ACCURACY)


def test_a_label_that_the_given_split_counts_is_not_dropped():
    with pytest.raises(InputError, match="has 4 classes"):
        score_arrays({"logits": LOGITS}, "out.npz", with_idle_label(3), split=SplitChoice(seed=0))


def test_a_label_that_is_in_no_split_is_not_trained_on():
    graph = with_idle_label(1)
    for checkpoint in (
        train_with_config(graph, TrainConfig(epochs=3)).checkpoint,
        train_baseline(graph, choose_split(graph)),
    ):
        run = evaluate_checkpoint(Source("model.pt", checkpoint), graph)
        assert (run.class_names, run.origin.trust) == (GRAPH.class_names, "verified")
