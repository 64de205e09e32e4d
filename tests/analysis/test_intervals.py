from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import average_precision_score, f1_score, r2_score, roc_auc_score

from benchmarks import coverage_cases as cases
from bridge.analysis.intervals import interval, item_interval, proportion_interval, wilson
from bridge.analysis.resampling import auc_influence, error_influence, label_influence
from bridge.analysis.skewed_means import ratio_ends
from bridge.core import InputError, Scores
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.classification import Metrics
from bridge.metrics.links import LinkMetrics
from tests.runs import make_run


def sample(case, seed=0):
    return case.draw(np.random.default_rng(seed))[0]


def ends(found):
    return found.low, found.high


def binary(scores, labels):
    return Metrics(Scores(np.array(scores, dtype=float)[:, None], "logits", 2), np.array(labels, dtype=int))


@pytest.mark.parametrize(("n_right", "n"), [(0, 1), (0, 30), (30, 30), (7, 20), (773, 1000)])
def test_wilson_agrees_with_scipy(n_right, n):
    expected, found = stats.binomtest(n_right, n).proportion_ci(method="wilson"), wilson(n_right, n)
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize(("n_right", "n"), [(0, 1), (1, 30), (29, 30), (30, 30), (7, 20), (2, 1000)])
def test_a_small_count_also_reaches_scipys_exact_interval(n_right, n):
    test = stats.binomtest(n_right, n)
    lows, highs = zip(test.proportion_ci(method="wilson"), test.proportion_ci(0.93, "exact"), strict=True)
    assert ends(proportion_interval(n_right, n)) == pytest.approx((min(lows), max(highs)), abs=1e-9)


def test_a_large_count_has_wilsons_interval():
    assert proportion_interval(773, 1000) == wilson(773, 1000)


@pytest.mark.parametrize("seed", range(5))
def test_delong_agrees_with_a_table_of_all_pairs_even_with_ties(seed):
    random = np.random.default_rng(seed)
    labels = (random.random(400) < 0.3).astype(int)
    scores = np.round(random.normal(size=400) + labels, 1)
    wins = (np.sign(scores[labels == 1, None] - scores[labels == 0]) + 1) / 2
    auc, variance = wins.mean(), sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    expected = special.expit(stats.norm.interval(0.95, special.logit(auc), np.sqrt(variance) / (auc * (1 - auc))))
    found = interval(binary(scores, labels), "roc_auc")
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-12)
    assert found.method == "DeLong"


def test_a_perfect_ranking_is_not_certain_and_one_slip_does_not_make_it_surer():
    labels = np.repeat([0, 1], 30)
    perfect = interval(binary(np.arange(60), labels), "roc_auc")
    slipped = interval(binary(np.r_[np.arange(29), 30, 29, np.arange(31, 60)], labels), "roc_auc")
    assert 0.9 < slipped.low < perfect.low < 0.99
    assert perfect.high == 1


def test_the_interval_of_macro_auc_matches_a_bootstrap_that_ranks_every_resample():
    metrics = sample(cases.classes((150, 100, 50), 1.0))
    draws = np.random.default_rng(0).integers(metrics.n, size=(1500, metrics.n))
    aucs = [Metrics(metrics.scores.take(rows), metrics.labels[rows]).roc_auc for rows in draws]
    assert np.linalg.norm(auc_influence(metrics)) == pytest.approx(np.std(aucs), rel=0.06)
    assert ends(interval(metrics, "roc_auc")) == pytest.approx(tuple(np.quantile(aucs, [0.025, 0.975])), abs=0.01)


@pytest.mark.parametrize(
    ("metric", "score"),
    [
        ("roc_auc", roc_auc_score),
        ("average_precision", average_precision_score),
        ("f1", lambda labels, logits: f1_score(labels, logits > 0, average="macro")),
        ("r2", r2_score),
    ],
)
def test_a_rows_influence_is_what_scikit_learn_loses_without_it(metric, score):
    of_r2 = metric == "r2"
    metrics = sample(
        cases.regression(600, "normal", n_targets=2) if of_r2 else cases.several_labels(600, (0.5, 0.3), 1)
    )
    labels, values = metrics.labels, metrics.scores.values
    whole = score(labels, values)
    lost = [whole - score(np.delete(labels, row, 0), np.delete(values, row, 0)) for row in range(20)]
    influence = (error_influence if of_r2 else label_influence)(metrics, metric)
    np.testing.assert_allclose(influence[:20], lost, atol=0.1 * np.std(lost))


@pytest.mark.parametrize("seed", range(3))
def test_the_ends_of_a_ratio_are_those_of_a_bayesian_bootstrap_that_is_drawn(seed):
    random = np.random.default_rng(seed)
    errors, counts = random.lognormal(size=80), random.integers(1, 4, size=80).astype(float)
    weights = random.exponential(size=(20_000, 81))
    low, high = (weights @ np.r_[errors, unseen] / (weights @ np.r_[counts, 2]) for unseen in (0, 30))
    expected = np.quantile(low, 0.025), np.quantile(high, 0.975)
    assert ratio_ends(errors, counts, (0, 2), (30, 2)) == pytest.approx(expected, rel=0.04)


def test_on_many_normal_errors_the_interval_of_rmse_is_close_to_the_exact_one():
    metrics = sample(cases.regression(20_000, "normal"))
    exact = metrics.rmse * np.sqrt(metrics.n / stats.chi2.ppf([0.975, 0.025], metrics.n))
    assert ends(interval(metrics, "rmse")) == pytest.approx(tuple(exact), abs=0.15 * np.ptp(exact))


@pytest.mark.parametrize("metric", ["rmse", "mae", "r2"])
@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_the_intervals_of_errors_follow_the_unit(metric, unit):
    metrics = sample(cases.regression(100, "log-normal"))
    scaled = replace(metrics, scores=Scores(metrics.scores.values * unit, "values", 1), labels=metrics.labels * unit)
    found = np.divide(ends(interval(scaled, metric)), 1 if metric == "r2" else unit)
    assert found == pytest.approx(ends(interval(metrics, metric)))


@pytest.mark.parametrize(
    "case",
    [
        cases.classes((90, 50, 10), 1),
        cases.several_labels(100, (0.5, 0.1), 1),
        cases.regression(100, "log-normal"),
        cases.links(50, 80, 2),
        cases.links(40, 400, 2, 20),
    ],
    ids=lambda case: case.title,
)
def test_an_interval_holds_its_value_in_any_order_of_the_rows(case):
    metrics = sample(case)
    rows = np.random.default_rng(1).permutation(metrics.n)
    groups = {"groups": metrics.groups[rows]} if metrics.is_grouped else {}
    shuffled = replace(metrics, scores=metrics.scores.take(rows), labels=metrics.labels[rows], **groups)
    for metric in metrics.task.metrics:
        low, high = ends(interval(metrics, metric))
        assert low < metrics.value(metric) < high
        assert ends(interval(shuffled, metric)) == pytest.approx((low, high))


@pytest.mark.parametrize("metric", LinkMetrics.task.metrics)
def test_repeating_the_true_pairs_of_each_group_makes_nothing_surer(metric):
    metrics = sample(cases.links(30, 600, 1.5, 30))
    rows = np.repeat(np.arange(metrics.n), np.where(metrics.labels | (metric in ("accuracy", "roc_auc")), 8, 1))
    repeated = LinkMetrics(metrics.scores.take(rows), metrics.labels[rows], groups=metrics.groups[rows])
    assert ends(interval(repeated, metric)) == pytest.approx(ends(interval(metrics, metric)), abs=0.005)


def test_the_interval_of_mrr_narrows_with_more_pairs():
    few, many = (np.ptp(ends(interval(sample(cases.links(n, n, 1)), "mrr"))) for n in (50, 5000))
    assert many < few / 5


@pytest.mark.parametrize(
    ("case", "metric", "why"),
    [
        (cases.classes((100, 4), 1), "roc_auc", "fewer than 5 rows in a class"),
        (cases.classes((100, 4, 4), 1), "roc_auc", "fewer than 5 rows in most classes"),
        (cases.several_labels(100, (0.02,) * 3, 1), "average_precision", "fewer than 5 positives or negatives"),
        (cases.regression(49, "normal"), "rmse", "fewer than 50 rows"),
        (cases.regression(49, "normal"), "r2", "fewer than 50 rows"),
        (cases.regression(9, "normal"), "mae", "fewer than 10 rows"),
        (cases.links(9, 100, 1), "mrr", "fewer than 10 true pairs"),
        (cases.links(9, 100, 1), "hits_at_25", "fewer than 10 true pairs"),
        (cases.links(90, 900, 1, 9), "accuracy", "fewer than 10 groups"),
    ],
)
def test_a_sample_that_is_too_small_has_no_interval_and_says_why(case, metric, why):
    found = interval(sample(case), metric)
    assert np.isnan(ends(found)).all()
    assert why in found.method


def test_a_slice_that_is_too_small_has_no_interval():
    metrics = sample(cases.regression(100, "normal"))
    assert [np.isnan(item_interval(metrics, np.arange(n)).low) for n in (9, 10)] == [True, False]


@pytest.mark.parametrize(
    ("metrics", "metric"),
    [
        (binary([], []), "accuracy"),
        (binary([], []), "roc_auc"),
        (binary([1, 2, 3], [1, 1, 1]), "roc_auc"),
        (binary([1, 2, 3], [0, 0, 1]), "roc_auc"),
        (binary([1, 2, 3], [0, 1, 1]), "roc_auc"),
        (metrics_by_split(make_run(kind="classes"))["test"], "roc_auc"),
    ],
)
def test_an_undefined_interval_has_nan_ends(metrics, metric):
    found = interval(metrics, metric)
    assert np.isnan([found.low, found.high]).all()


def test_an_unknown_metric_is_refused():
    with pytest.raises(InputError, match="rmse"):
        interval(binary([1], [1]), "rmse")
