import numpy as np
import pytest
from scipy import special, stats

from bridge.analysis.intervals import auc_influence, bootstrap_auc, interval, wilson
from bridge.errors import InputError
from bridge.metrics.classification import Metrics
from bridge.metrics.scores import Scores
from tests.analysis.coverage import (
    auc_coverage,
    coverage,
    false_alarms,
    links,
    regression,
    sample,
    several_labels,
    wilson_coverage,
)
from tests.runs import make_run


def binary(scores, labels):
    return Metrics(Scores(np.array(scores, dtype=float)[:, None], "logits", 2), np.array(labels, dtype=int))


@pytest.mark.parametrize(("n_right", "n"), [(0, 1), (0, 30), (30, 30), (7, 20), (773, 1000)])
def test_wilson_agrees_with_scipy(n_right, n):
    expected, found = stats.binomtest(n_right, n).proportion_ci(method="wilson"), wilson(n_right, n)
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_delong_agrees_with_a_table_of_all_pairs_even_with_ties(seed):
    random = np.random.default_rng(seed)
    labels = (random.random(150) < 0.3).astype(int)
    scores = np.round(random.normal(size=150) + labels, 1)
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


def test_the_bootstrap_matches_one_that_ranks_every_resample():
    random = np.random.default_rng(0)
    metrics = sample(random, (150, 100, 50), 1.0)
    draws = random.integers(metrics.n, size=(1500, metrics.n))
    aucs = [Metrics(metrics.scores.take(rows), metrics.labels[rows]).roc_auc for rows in draws]
    found = interval(metrics, "roc_auc")
    assert np.linalg.norm(auc_influence(metrics)) == pytest.approx(np.std(aucs), rel=0.06)
    assert (found.low, found.high) == pytest.approx(tuple(np.quantile(aucs, [0.025, 0.975])), abs=0.01)


def test_the_bootstrap_of_a_large_run_is_repeatable_in_any_row_order_and_has_the_right_width():
    metrics = sample(np.random.default_rng(0), (9000, 5000, 1000), 1.0)
    rows = np.random.default_rng(1).permutation(metrics.n)
    found, shuffled = bootstrap_auc(metrics), bootstrap_auc(Metrics(metrics.scores.take(rows), metrics.labels[rows]))
    assert (found.low, found.high) == pytest.approx((shuffled.low, shuffled.high), abs=1e-12)
    assert found.high - found.low == pytest.approx(3.92 * np.linalg.norm(auc_influence(metrics)), rel=0.08)


def test_wilson_covers_the_truth():
    assert 0.94 < wilson_coverage(200, 0.8) < 0.96


@pytest.mark.parametrize(
    ("sizes", "signal", "trials"), [((160, 40), 1.5, 1000), ((50, 50), 3.3, 1000), ((60, 30, 10), 1.5, 400)]
)
def test_auc_intervals_cover_the_truth(sizes, signal, trials):
    assert 0.92 < auc_coverage(sizes, signal, trials)[1] < 0.985


@pytest.mark.parametrize(
    ("metrics", "metric"),
    [
        (binary([], []), "accuracy"),
        (binary([], []), "roc_auc"),
        (binary([1, 2, 3], [1, 1, 1]), "roc_auc"),
        (binary([1, 2, 3], [0, 0, 1]), "roc_auc"),
        (binary([1, 2, 3], [0, 1, 1]), "roc_auc"),
        (make_run(kind="classes").metrics["test"], "roc_auc"),
    ],
)
def test_an_undefined_interval_has_nan_ends(metrics, metric):
    found = interval(metrics, metric)
    assert np.isnan([found.low, found.high]).all()


def test_an_unknown_metric_is_refused():
    with pytest.raises(InputError, match="f1"):
        interval(binary([1], [1]), "f1")


@pytest.fixture
def few_resamples(monkeypatch):
    monkeypatch.setattr("bridge.analysis.bootstrap._LINK_WORK", 1)
    monkeypatch.setattr("bridge.analysis.bootstrap.RESAMPLES", 400)


@pytest.mark.parametrize(
    ("draw", "size"), [(links, (100, 3)), (links, (60, 2, 20)), (several_labels, (600,)), (regression, (300,))]
)
def test_the_intervals_of_other_tasks_hold_the_truth(few_resamples, draw, size):
    assert min(coverage(draw, size, 100).values()) >= 0.88


def test_equally_good_link_predictors_are_seldom_said_to_differ(few_resamples):
    assert false_alarms((100, 2.2), 150).max() <= 0.1


def test_the_interval_of_mrr_narrows_with_more_pairs_and_holds_its_figure(few_resamples):
    small, large = (links(np.random.default_rng(0), n, 1.0) for n in (50, 5000))
    few, many = interval(small, "mrr"), interval(large, "mrr")
    assert many.low < large.value("mrr") < many.high < many.low + (few.high - few.low) / 5
