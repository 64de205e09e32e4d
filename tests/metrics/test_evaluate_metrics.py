"""Mistakes that users of similar functions have reported, each with its right answer."""

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score, f1_score, precision_score, recall_score, roc_auc_score

from bridge.core.task import get_metric_type
from bridge.metrics.evaluate import UndefinedMetricWarning, evaluate_metrics, metrics_of_logits

ALL = [True] * 4


def predicting(*classes, n_classes=2):
    return torch.eye(n_classes)[list(classes)]


@pytest.mark.parametrize("dtype", [torch.int64, torch.uint8, torch.bool, torch.float32])
def test_zeros_and_ones_are_a_mask_not_indices(dtype):
    arguments = predicting(0, 1, 0, 1), torch.tensor([0, 1, 1, 0]), torch.tensor([0, 0, 1, 1], dtype=dtype)
    assert evaluate_metrics(*arguments) == 0.0
    assert metrics_of_logits(*arguments).n == 2


def test_other_integers_are_indices():
    assert evaluate_metrics(predicting(1, 0, 1, 0), torch.tensor([0, 1, 1, 0]), torch.tensor([2, 3])) == 1.0


def test_a_column_of_labels_does_not_broadcast():
    assert evaluate_metrics(predicting(0, 1, 1, 0), torch.tensor([[0], [1], [1], [0]]), ALL) == 1.0


@pytest.mark.parametrize("labels", [[0, 1, -1], [0.0, 1.0, float("nan")]])
def test_unlabelled_nodes_are_not_counted(labels):
    metrics = metrics_of_logits(predicting(0, 1, 0), torch.tensor(labels), [True] * 3)
    assert (metrics.accuracy, metrics.n) == (1.0, 2)


@pytest.mark.parametrize("logits", [[[-2], [3], [1], [-1]], [-2, 3, 1, -1]])
@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_one_logit_is_that_of_class_one(logits, metric):
    assert evaluate_metrics(torch.tensor(logits), [0, 1, 1, 0], ALL, metric) == 1.0


def test_logits_within_the_unit_range_are_known_by_the_other_rows_or_by_their_kind():
    assert evaluate_metrics([0.1, 0.2, 0.3, 0.4], [1, 1, 1, 1], ALL, kind="logits") == 1.0
    assert evaluate_metrics([0.1, 0.2, 0.3, -4.0], [1, 1, 1, 0], [0, 1, 2]) == 1.0


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("scale", [1, 100])
def test_over_confident_logits_keep_their_order(n_classes, scale):
    logits = torch.zeros(4, n_classes)
    logits[:, 1] = scale * torch.tensor([20, 30, 40, 50])
    assert evaluate_metrics(logits, [0, 0, 1, 1], ALL, "roc_auc") == 1.0


def test_an_absent_class_is_left_out_of_the_macro_average():
    metrics = metrics_of_logits(predicting(0, 0, 1, 1, n_classes=3), [0, 0, 1, 1], ALL)
    assert (metrics.roc_auc, list(metrics.ranked)) == (1.0, [0, 1])


@pytest.mark.parametrize(
    ("labels", "mask", "metric", "reason"),
    [
        ([1, 1, 1, 1], ALL, "roc_auc", "one class"),
        ([0, 1, 0, 1], [False] * 4, "roc_auc", "nothing is labelled"),
        ([0, 1, 0, 1], [False] * 4, "accuracy", "nothing is labelled"),
        ([0, 1, 0, 1], [], "accuracy", "nothing is labelled"),
    ],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_undefined_is_nan_with_a_warning(labels, mask, metric, reason, n_classes):
    with pytest.warns(UndefinedMetricWarning, match=reason):
        assert np.isnan(evaluate_metrics(predicting(0, 1, 0, 1, n_classes=n_classes), labels, mask, metric))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"mask": torch.ones(4, 10, dtype=torch.bool)}, r"\(4, 10\).*several splits"),
        ({"mask": [True] * 3}, "3 entries"),
        ({"mask": [1, 4]}, "index 4"),
        ({"mask": [-1]}, "index -1"),
        ({"mask": [2, 2]}, "more than once"),
        ({"logits": [[0, 1], [np.nan, 0], [0, 1], [0, 1]]}, "NaN"),
        ({"logits": torch.zeros(4, 2, 2)}, "shape"),
        ({"labels": [0, 1, 2, 0]}, "label 2 is past the last column"),
        ({"labels": [0, 1, 1]}, "3 labels"),
        ({"labels": [-1, 1, 1, -1]}, "-1 or 1"),
        ({"labels": [0.5, 1, 1, 0]}, "whole numbers"),
        ({"labels": [[1, 1], [0, 1], [1, 0], [0, 1]]}, "Multi-label"),
        ({"kind": "odds"}, "kind 'odds'"),
        ({"kind": "probabilities", "logits": [-1, 2, 2, -1]}, "outside 0 to 1"),
        ({"kind": "logits", "metric_type": "mse"}, "Leave out `kind`"),
        ({"metric_type": "f2"}, "metric_type 'f2'"),
    ],
)
def test_bad_input_raises_a_value_error_that_names_the_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate_metrics(**{"logits": predicting(0, 1, 1, 0), "labels": [0, 1, 1, 0], "mask": ALL, **change})


def test_nan_outside_the_mask_is_harmless():
    assert evaluate_metrics([[np.nan, np.nan], [0, 1], [1, 0]], [0, 1, 1], [1, 2]) == 0.5


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_tensors_of_any_float_type_with_gradients(dtype):
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(200, 2, generator=generator).to(dtype).requires_grad_() * 2
    labels = torch.randint(2, (200,), generator=generator)
    exact = logits.detach().double()
    assert evaluate_metrics(logits, labels, torch.arange(200)) == (exact.argmax(1) == labels).double().mean()
    expected = roc_auc_score(labels, exact[:, 1] - exact[:, 0])
    assert evaluate_metrics(logits, labels, torch.arange(200), "roc_auc") == pytest.approx(expected, abs=1e-9)


def test_the_metric_type_follows_the_published_one():
    assert {get_metric_type(name) for name in ["minesweeper", "Tolokers", "QUESTIONS"]} == {"roc_auc"}
    assert {get_metric_type(name) for name in ["roman-empire", "amazon-ratings", "mine", ""]} == {"accuracy"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(200,), (200, 1), (200, 4)])
def test_the_outputs_of_a_sigmoid_are_cut_at_one_half(shape):
    generator = torch.Generator().manual_seed(0)
    labels = torch.randint(2, shape, generator=generator)
    probabilities = torch.sigmoid(2 * labels - 1 + torch.randn(shape, generator=generator))
    average = "macro" if shape[1:] == (4,) else "binary"
    for name, score in (("precision", precision_score), ("recall", recall_score), ("f1", f1_score)):
        expected = score(labels, probabilities > 0.5, average=average)
        assert evaluate_metrics(probabilities, labels, torch.arange(200), name) == pytest.approx(expected)
    if average == "binary":
        assert evaluate_metrics(probabilities, labels, torch.arange(200)) == accuracy_score(labels, probabilities > 0.5)


def test_the_outputs_of_a_softmax_are_ranked_as_they_are():
    generator = torch.Generator().manual_seed(0)
    probabilities, labels = torch.randn(200, 4, generator=generator).softmax(1), torch.arange(200) % 4
    expected = roc_auc_score(labels, probabilities, multi_class="ovr")
    assert evaluate_metrics(probabilities, labels, torch.arange(200), "roc_auc") == pytest.approx(expected, abs=1e-9)
