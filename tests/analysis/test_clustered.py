"""Intervals and tests that resample whole groups and periods."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks import clustered_cases as cases
from benchmarks import coverage
from bridge.analysis import jackknife
from bridge.analysis.comparison import compare
from bridge.analysis.health import health_checks
from bridge.analysis.intervals import interval
from bridge.analysis.paired_tests import paired_test
from bridge.analysis.slices import slices
from bridge.analysis.weak_slices import weakest_slices
from bridge.metrics.by_split import metrics_by_split
from tests.runs import TASKS, make_links, make_regression, make_run, with_logits, with_rows

ALL = {"all": np.arange(600)}
GROUPS = np.arange(600) // 40
EVERY_TASK = {"two classes": lambda **fields: make_run(300, 2, **fields), "classes": make_run, **TASKS}


def with_hard_groups(hard, groups=GROUPS, **fields):
    """The model is right but for the rows that are marked, where it guesses."""
    run = make_run(600, splits=ALL, edges=None, groups=groups, **fields)
    return with_logits(run, np.random.default_rng(0).normal(size=(600, 3)) + 3 * np.eye(3)[run.labels] * ~hard[:, None])


@pytest.mark.parametrize(
    ("make", "metric", "tolerance"),
    [
        (make_run, "accuracy", 1e-9),
        (make_run, "roc_auc", 0.1),
        (make_regression, "mae", 1e-9),
        (make_regression, "rmse", 0.1),
        (make_regression, "r2", 0.1),
        (TASKS["multilabel"], "average_precision", 0.2),
    ],
)
def test_influences_give_what_leaving_out_each_group_does(make, metric, tolerance):
    groups = np.sqrt(np.arange(600)).astype(int)
    metrics = metrics_by_split(replace(make(600), splits=ALL, groups=groups))["all"]
    slow = [metrics.value(metric) - metrics.take(np.flatnonzero(groups != g)).value(metric) for g in range(25)]
    found = jackknife.moves(metrics, metric, metrics.clusters.units[0]).values
    assert np.linalg.norm(found - slow) < tolerance * np.linalg.norm(slow)


def test_equal_groups_give_the_t_interval_of_their_means_with_the_jackknifes_margin():
    metrics = metrics_by_split(with_hard_groups(GROUPS % 3 == 0))["all"]
    means = metrics.right.reshape(15, 40).mean(axis=1)
    _, high = stats.t.interval(0.95, 14, means.mean(), stats.sem(means) * np.sqrt(15 / 14))
    found = interval(metrics, "accuracy")
    assert (found.high, found.method) == (pytest.approx(high), "Wilson, jackknife over groups")


@pytest.mark.parametrize("make", EVERY_TASK.values(), ids=EVERY_TASK)
def test_no_metric_is_surer_than_for_independent_rows(make):
    plain = [make(), make(model_seed=1)]
    clusters = {"times": np.arange(300.0) % 5} | ({} if plain[0].task.is_links else {"groups": np.arange(300) // 9})
    a, b, plain_a, plain_b = (
        metrics_by_split(run)["test"] for run in [*(replace(run, **clusters) for run in plain), *plain]
    )
    names = [
        name
        for name in a.names
        if not np.isnan(interval(plain_a, name).low) and name not in ("hits_at_20", "hits_at_50")
    ]
    assert len(names) >= 3
    for name in names:
        wide, narrow = interval(a, name), interval(plain_a, name)
        assert wide.low <= narrow.low <= a.value(name) <= narrow.high <= wide.high, name
        assert wide.method.endswith("periods")
        p, plain_p = (paired_test(*pair, np.arange(a.n), name)[0] for pair in ((a, b), (plain_a, plain_b)))
        assert plain_p <= p <= 1, name


def test_a_single_period_and_groups_of_one_row_leave_the_interval_as_it_is():
    plain = interval(metrics_by_split(make_run())["test"], "accuracy")
    found = interval(metrics_by_split(make_run(times=np.ones(300), groups=np.arange(300)))["test"], "accuracy")
    assert found == replace(plain, method=f"{plain.method}, within one period")


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "f1"])
def test_the_order_of_the_rows_changes_no_interval_and_no_test(metric):
    a, b = (metrics_by_split(with_hard_groups(GROUPS % k == 0, times=np.arange(600.0) % 31))["all"] for k in (3, 4))
    order = np.random.default_rng(0).permutation(600)
    shuffled = replace(b.take(order), clusters=b.clusters.take(order))
    assert interval(shuffled, metric).low == pytest.approx(interval(b, metric).low)
    assert paired_test(a, shuffled, np.argsort(order), metric)[0] == pytest.approx(
        paired_test(a, b, np.arange(600), metric)[0]
    )


def test_a_gain_in_two_groups_of_fifteen_could_be_chance_whichever_run_has_the_groups():
    a, b = with_hard_groups(GROUPS < 2), with_hard_groups(GROUPS < 0, groups=None)
    assert compare(replace(a, groups=None), b, "all").differences["accuracy"].p < 1e-6
    assert compare(a, b, "all").differences["accuracy"].p == pytest.approx(
        compare(b, a, "all").differences["accuracy"].p
    )
    assert not compare(a, b, "all").differences["accuracy"].significant


def test_a_wide_interval_over_two_periods_does_not_put_a_good_model_at_chance():
    run = make_links(600, splits=ALL, times=np.arange(600.0) // 300)
    run = with_logits(run, np.where(run.times[:, None], run.scores.values, 9 * (run.labels[:, None] - 0.5)))
    assert interval(metrics_by_split(run)["all"], "roc_auc").low < 0.5
    assert not health_checks(run)


def test_two_hard_groups_make_no_weak_slice_of_what_they_happen_to_share():
    run = with_hard_groups(GROUPS < 2, columns={"region": GROUPS // 5})
    assert [weak.slice.feature for weak in weakest_slices(replace(run, groups=None), "all")] == ["region"]
    assert not weakest_slices(run, "all")


def test_one_hard_site_or_stretch_of_time_is_still_found():
    sites, steps = GROUPS // 3, np.arange(600.0)
    by_site = with_hard_groups(sites == 1, groups=sites, columns={"site": sites})
    assert [weak.slice.label for weak in weakest_slices(by_site, "all")] == ["1"]
    assert slices(by_site, "all", "site")[1].interval.method == "Wilson, within one group"
    by_step = with_hard_groups(steps >= 480, groups=None, times=steps, columns={"step": steps})
    assert [weak.slice.label for weak in weakest_slices(by_step, "all")] == ["480 to 599"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    [
        cases.clustered("Rare positives", cases.Design(n_groups=5), n=1000),
        cases.clustered("Numbers", cases.Design(n_days=200, memory=0.8), n=1000),
        cases.clustered("Three labels", cases.Design(n_groups=30, is_uneven=True), n=600),
    ],
    ids=lambda case: case.title,
)
def test_intervals_hold_the_truth_where_those_of_rows_do_not(case):
    as_rows = coverage.simulate(cases.as_independent(case), 40)
    for metric, rates in coverage.simulate(case, 100).items():
        assert rates.coverage >= 0.9, metric
        assert rates.false_alarms <= 0.1, metric
        assert rates.width < 2.5, metric
    assert np.mean([rates.coverage for rates in as_rows.values()]) < 0.75


@pytest.mark.slow
@pytest.mark.parametrize("case", [cases.ANY_METRIC[1], cases.ANY_METRIC[3]], ids=lambda case: case.title)
def test_the_metrics_of_the_highest_scores_have_honest_intervals_and_tests(case):
    for metric, rates in coverage.simulate(case, 60).items():
        assert (rates.shown, rates.coverage >= 0.9, rates.false_alarms <= 0.1, rates.width < 2) == (
            1,
            True,
            True,
            True,
        ), metric


@pytest.mark.parametrize("make", [make_run, make_links])
def test_undated_rows_leave_an_interval_the_same_in_any_order_of_rows(make):
    run, random = make(600, signal=1), np.random.default_rng(0)
    times = np.where(random.random(600) < 0.5, np.nan, np.arange(600) % 8)
    found = []
    for rows in (np.arange(600), random.permutation(600), random.permutation(600)):
        metrics = metrics_by_split(replace(with_rows(run, rows), times=times[rows]))["test"]
        found.append([interval(metrics, name).low for name in ("accuracy", "roc_auc", "f1")])
    assert found[1:] == [pytest.approx(found[0])] * 2
