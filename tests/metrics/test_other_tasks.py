"""Links, several labels and regression, on seeded random cases with many ties and blanks."""

import numpy as np
import pytest
import torch
from sklearn import metrics as sk

from bridge.core import Scores
from bridge.metrics.evaluate import UndefinedMetricWarning, evaluate_metrics
from bridge.metrics.links import LinkMetrics
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.regression import RegressionMetrics

seeds = pytest.mark.parametrize("seed", range(8))
COUNTED = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score}
RANKED = {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}


def links(scores, labels, groups=None):
    return LinkMetrics(Scores(np.array(scores, dtype=float)[:, None], "logits", 2), np.array(labels), groups=groups)


def slow_ranks(scores, labels, groups):
    """The mean of the best and the worst rank that ties allow, as OGB's MRR takes."""
    ranks = []
    for row in np.flatnonzero(labels):
        if len(rivals := scores[(labels == 0) & (groups == groups[row])]):
            ranks.append(1 + ((rivals > scores[row]).sum() + (rivals >= scores[row]).sum()) / 2)
    return np.array(ranks)


@seeds
@pytest.mark.parametrize("n_groups", [1, 4, 40])
def test_mrr_and_hits_agree_with_a_slow_loop(seed, n_groups):
    random = np.random.default_rng(seed)
    labels, groups = (random.random(150) < 0.3).astype(int), random.integers(n_groups, size=150)
    scores = (labels + random.normal(size=150)).round(seed % 2)
    found = links(scores, labels, None if n_groups == 1 else groups.astype(np.dtypes.StringDType()))
    ranks = slow_ranks(scores, labels, groups)
    most_rivals = max(((labels == 0) & (groups == group)).sum() for group in groups[labels == 1])
    assert found.value("mrr") == pytest.approx((1 / ranks).mean(), abs=1e-12)
    for k in (1, 3, 10, 20, 50, 100):
        expected = (ranks <= k).mean() if most_rivals >= k else np.nan
        if n_groups == 1 and most_rivals >= k:  # OGB's rule for shared negatives: beat the K-th best outright
            expected = (scores[labels == 1] > np.sort(scores[labels == 0])[-k]).mean()
        assert found.value(f"hits_at_{k}") == pytest.approx(expected, nan_ok=True)
    assert found.value("roc_auc") == pytest.approx(sk.roc_auc_score(labels, scores), abs=1e-9)


def test_a_constant_score_earns_the_middle_rank_and_no_hit():
    found = links([0] * 25, [1] * 5 + [0] * 20)
    assert (found.value("mrr"), found.value("hits_at_10")) == (pytest.approx(1 / 11), 0)


def test_a_tie_is_a_miss_against_shared_negatives_and_half_a_place_against_a_pairs_own():
    scores, labels = [1, 1, 1, 1, 0], [1, 0, 0, 0, 0]
    assert links(scores, labels).value("hits_at_3") == 0
    assert links(scores, labels, np.zeros(5)).value("hits_at_3") == 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("name", COUNTED)
def test_a_label_that_is_never_predicted_or_never_true_counts_as_in_sklearn(name):
    labels = np.array([[1, 1, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0]])
    logits = np.array([[2, -1, 1, -1], [2, -1, -1, -1], [1, -1, -1, -1]])
    expected = COUNTED[name](labels, logits > 0, average="macro")
    assert evaluate_metrics(logits, labels, [True] * 3, name) == pytest.approx(expected)


def test_ranks_are_undefined_without_rivals_or_without_scores():
    apart = links([1, 2], [1, 0], np.array([0, 1]))
    hard = LinkMetrics(Scores(np.array([[1.0], [0.0]]), "classes", 2), np.array([1, 0]))
    assert np.isnan([case.value("mrr") for case in (links([1, 2], [1, 1]), links([1, 2], [0, 0]), apart, hard)]).all()
    assert "no group has both" in apart.why_undefined("mrr")


@seeds
@pytest.mark.parametrize("kind", ["logits", "probabilities"])
def test_each_label_is_scored_as_sklearn_scores_its_known_rows(seed, kind):
    random = np.random.default_rng(seed)
    labels = (random.random((80, 4)) < [0.5, 0.3, 0.2, 0]).astype(float)  # the last label has no positives
    logits = (2 * labels - 1 + random.normal(size=labels.shape)).round(1)
    known = random.random(labels.shape) < 0.8
    scores = Scores(logits if kind == "logits" else 1 / (1 + np.exp(-logits)), kind, 4)
    found = MultilabelMetrics(scores, np.where(known, labels, np.nan))
    cells = [(labels[rows, j], logits[rows, j]) for j, rows in enumerate(known.T)]
    expected = {name: [score(*column) for column in cells[:3]] + [np.nan] for name, score in RANKED.items()}
    for name, score in COUNTED.items():
        expected[name] = [score(true, z > 0, zero_division=np.nan) for true, z in cells]
    for name, by_label in expected.items():
        np.testing.assert_allclose(list(found.by_label(name)), by_label, atol=1e-9)
        mean = np.nanmean(by_label) if name in RANKED else np.nan_to_num(by_label).mean()
        assert found.value(name) == pytest.approx(mean, abs=1e-9)
    assert found.value("micro_f1") == pytest.approx(sk.f1_score(labels[known], logits[known] > 0))
    accuracy = sk.accuracy_score(labels[known], logits[known] > 0)
    assert found.value("label_accuracy") == pytest.approx(accuracy)
    assert found.item_mean(np.flatnonzero(known.any(axis=1))) == pytest.approx(accuracy)


@seeds
def test_errors_agree_with_sklearn_on_the_known_cells(seed):
    random = np.random.default_rng(seed)
    true = random.normal([1e6, 0, -1], [1, 1e-3, 50], size=(60, 3))
    guess, known = (true + random.normal(size=true.shape)).astype(np.float32), random.random(true.shape) < 0.8
    found = RegressionMetrics(
        Scores(guess, "values", 3), np.where(known, true, np.nan), train_mean=np.array([1.0, 2, 3])
    )
    guess = guess.astype(float)
    assert found.mse == pytest.approx(sk.mean_squared_error(true[known], guess[known]))
    assert found.rmse == pytest.approx(sk.root_mean_squared_error(true[known], guess[known]))
    assert found.mae == pytest.approx(sk.mean_absolute_error(true[known], guess[known]))
    by_target = [sk.r2_score(true[rows, j], guess[rows, j]) for j, rows in enumerate(known.T)]
    assert [found.target(j).r2 for j in range(3)] == pytest.approx(by_target)
    assert found.r2 == pytest.approx(np.mean(by_target))
    assert found.baseline("mae") == pytest.approx(np.abs(true - [1, 2, 3])[known].mean())


def test_r2_is_undefined_for_a_target_that_never_varies():
    found = RegressionMetrics(Scores(np.zeros((3, 1)), "values", 1), np.full((3, 1), 0.1))
    assert np.isnan(found.r2)
    assert found.mae == pytest.approx(0.1)


@seeds
@pytest.mark.parametrize("n_classes", [2, 4])
def test_evaluate_metrics_agrees_with_sklearn_on_classes(seed, n_classes):
    random = np.random.default_rng(seed)
    labels, mask = random.integers(n_classes, size=120), random.random(120) < 0.7
    logits = torch.tensor(np.eye(n_classes)[labels] + random.normal(size=(120, n_classes)))
    true, chances = labels[mask], logits.softmax(1).numpy()[mask]
    for name, score in COUNTED.items():
        expected = score(true, chances.argmax(axis=1), average="binary" if n_classes == 2 else "macro")
        assert evaluate_metrics(logits, labels, mask, name) == pytest.approx(expected, abs=1e-9)
    expected = sk.average_precision_score(true, chances[:, 1] if n_classes == 2 else chances)
    assert evaluate_metrics(logits, labels, mask, "average_precision") == pytest.approx(expected, abs=1e-9)


@seeds
def test_evaluate_metrics_agrees_with_sklearn_on_several_labels_and_on_numbers(seed):
    random = np.random.default_rng(seed)
    labels, rows = random.integers(2, size=(80, 3)), random.permutation(80)[:50]
    outputs = labels + random.normal(size=labels.shape)
    true, z = labels[rows], outputs[rows]
    expected = {name: score(true, z) for name, score in RANKED.items()}
    expected |= {name: score(true, z > 0, average="macro") for name, score in COUNTED.items()}
    expected |= {"mse": sk.mean_squared_error(true, z), "mae": sk.mean_absolute_error(true, z)}
    expected["rmse"] = expected["mse"] ** 0.5
    tensor = torch.tensor(outputs, requires_grad=True)
    assert {name: evaluate_metrics(tensor, labels, rows, name) for name in expected} == pytest.approx(expected)


def test_a_column_is_never_broadcast_and_minus_one_is_a_value():
    assert evaluate_metrics([[1], [2], [0]], [1, 2, -1], [True] * 3, "mse") == pytest.approx(1 / 3)
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(evaluate_metrics([1.0, 2.0], [np.nan, 2.0], [True, False], "rmse"))


@pytest.mark.parametrize(
    ("outputs", "labels", "metric", "message"),
    [
        ([[1, 2], [3, 4]], [1, 2], "mse", "shape"),
        ([np.nan, 1], [1, 2], "mae", "NaN"),
        ([1, 1], [np.inf, 2], "mae", "infinite"),
        ([[1, 2], [3, 4]], [[1, 1], [0, 1]], "accuracy", "no accuracy"),
        ([[1, 2], [3, 4]], [[1, 1], [-1, 1]], "f1", "include -1"),
        ([1, 2], [0.5, 1], "f1", "whole numbers"),
    ],
)
def test_bad_targets_are_refused(outputs, labels, metric, message):
    with pytest.raises(ValueError, match=message):
        evaluate_metrics(outputs, labels, [True, True], metric)
