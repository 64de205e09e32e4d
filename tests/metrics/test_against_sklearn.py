import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax
from sklearn import metrics as sk

from bridge.core import Scores
from bridge.core.scores import ranking_keys
from bridge.metrics.classification import Metrics
from bridge.metrics.ranking import Ranked, macro_roc_curve


def close(expected):
    return pytest.approx(expected, abs=1e-9, nan_ok=True)


def random_case(seed):
    """Return our metrics and the probabilities. Rows repeat, so scores tie, and some classes are rare or absent."""
    random = np.random.default_rng(seed)
    n, k = random.choice([8, 40, 300]), random.choice([2, 2, 3, 7])
    distinct = random.normal(size=(random.choice([3, n]), k))
    logits = distinct[random.integers(len(distinct), size=n)]
    labels = random.choice(k, size=n, p=random.dirichlet(np.ones(k)))
    labels[:2] = 0, 1
    probabilities = softmax(logits, axis=1)
    forms = [Scores(logits, "logits", k), Scores(probabilities, "probabilities", k)]
    if k == 2:
        margin = logits[:, 1:] - logits[:, :1]
        forms += [Scores(margin, "logits", 2), Scores(expit(margin), "probabilities", 2)]
    return Metrics(forms[seed % len(forms)], labels), probabilities


@pytest.mark.parametrize("seed", range(40))
def test_ranking_metrics_and_log_loss(seed):
    ours, probabilities = random_case(seed)
    labels, k = ours.labels, probabilities.shape[1]
    classes = [1] if k == 2 else np.unique(labels)
    assert ours.roc_auc == close(np.mean([sk.roc_auc_score(labels == c, probabilities[:, c]) for c in classes]))
    precisions = [sk.average_precision_score(labels == c, probabilities[:, c]) for c in classes]
    assert ours.average_precision == close(np.mean(precisions))
    assert ours.log_loss == close(sk.log_loss(labels, probabilities, labels=range(k)))
    assert ours.scores.confidence == close(probabilities.max(axis=1))


@pytest.mark.parametrize("seed", range(40))
def test_counting_metrics(seed):
    ours, probabilities = random_case(seed)
    labels, predicted, classes = ours.labels, probabilities.argmax(axis=1), range(probabilities.shape[1])
    assert ours.accuracy == close(sk.accuracy_score(labels, predicted))
    np.testing.assert_array_equal(ours.confusion.counts, sk.confusion_matrix(labels, predicted, labels=classes))
    per_class = ours.confusion.precision, ours.confusion.recall, ours.confusion.f1
    options = {"labels": classes, "zero_division": np.nan}
    np.testing.assert_allclose(per_class, sk.precision_recall_fscore_support(labels, predicted, **options)[:3], 0, 1e-9)
    overall = {"average": "binary", **options} if len(classes) == 2 else {"average": "macro", "zero_division": 0}
    expected = sk.precision_recall_fscore_support(labels, predicted, **overall)[:3]
    assert [ours.value(name) for name in ("precision", "recall", "f1")] == close(list(expected))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_macro_averages_are_sklearns_defaults_where_classes_are_never_predicted_absent_or_both():
    labels, predicted = np.array([0, 0, 1, 1, 2, 2]), np.array([0, 3, 1, 0, 1, 1])
    ours = Metrics(Scores(np.eye(5)[predicted], "logits", 5), labels)
    expected = sk.precision_recall_fscore_support(labels, predicted, average="macro")[:3]
    assert [ours.value(name) for name in ("precision", "recall", "f1")] == close(list(expected))


@pytest.mark.parametrize("scale", [1, 40, 2000])
def test_ranking_keys_follow_the_log_odds_at_any_scale(scale):
    logits = scale * np.random.default_rng(0).normal(size=(40_000, 5))
    log_odds = np.array([logits[:, c] - logsumexp(np.delete(logits, c, axis=1), axis=1) for c in range(5)])
    np.testing.assert_array_equal(ranking_keys(logits).argsort(axis=1), log_odds.argsort(axis=1))


def test_rows_that_differ_by_a_shift_or_by_the_order_of_the_other_columns_stay_tied():
    random = np.random.default_rng(0)
    for row in random.integers(-8, 9, size=(50, 40)) / 4:
        twins = [np.r_[row[0], random.permutation(row[1:])] + shift for shift in range(-20, 20)]
        assert len(np.unique(ranking_keys(np.array(twins, dtype=np.float32))[0])) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("n_classes", "prevalence"), [(2, 0.3), (2, 0.6), (3, 0.5)])
def test_work_that_is_spread_over_threads_gives_sklearns_auc_with_ties(n_classes, prevalence):
    random = np.random.default_rng(0)
    labels = random.binomial(n_classes - 1, prevalence, 500_000)
    counts = random.integers(1, 30, (len(labels), n_classes)) + 9 * np.eye(n_classes)[labels]
    probabilities = counts / counts.sum(axis=1, keepdims=True)
    expected = sk.roc_auc_score(labels, probabilities[:, 1] if n_classes == 2 else probabilities, multi_class="ovr")
    assert Metrics(Scores(probabilities, "probabilities", n_classes), labels).roc_auc == close(expected)


def test_the_log_of_a_zero_probability_ranks_last():
    probabilities = np.array([[1, 0, 0], [0.5, 0.5, 0], [0, 0.2, 0.8], [0.1, 0.6, 0.3], [0, 0, 1]])
    labels = np.array([0, 1, 1, 2, 2])
    with np.errstate(divide="ignore"):
        ours = Metrics(Scores(np.log(probabilities), "logits", 3), labels)
    assert ours.roc_auc == close(sk.roc_auc_score(labels, probabilities, multi_class="ovr"))


def test_ties_go_to_the_lowest_class():
    assert Scores(np.array([[1.0, 2, 2]]), "logits", 3).predicted == [1]
    assert Scores(np.array([[0.0]]), "logits", 2).predicted == [0]
    assert Scores(np.array([[0.5]]), "probabilities", 2).predicted == [0]


def test_hard_predictions_have_no_ranking_metrics():
    ours = Metrics(Scores(np.array([[0.0], [1], [1]]), "classes", 2), np.array([0, 1, 0]))
    assert ours.accuracy == close(2 / 3)
    assert np.isnan([ours.roc_auc, ours.average_precision, ours.log_loss]).all()


def test_thinned_curves_lie_on_the_full_ones_and_keep_the_exact_area():
    random = np.random.default_rng(0)
    labels = random.random(5000) < 0.3
    values = (random.normal(size=5000) + labels).round(2)
    ranked = Ranked(np.sort(values[labels]), np.sort(values[~labels]))
    roc, precision_recall = ranked.roc_curve(), ranked.precision_recall_curve()
    false_rates, true_rates, _ = sk.roc_curve(labels, values, drop_intermediate=False)
    assert set(zip(roc.x, roc.y, strict=True)) <= set(zip(false_rates, true_rates, strict=True))
    assert (roc.x[-1], roc.y[-1]) == (1, 1)
    precisions, recalls, _ = sk.precision_recall_curve(labels, values)
    drawn = zip(precision_recall.x[1:], precision_recall.y[1:], strict=True)
    assert set(drawn) <= set(zip(recalls, precisions, strict=True))
    assert roc.area == macro_roc_curve([ranked]).area == close(sk.roc_auc_score(labels, values))
