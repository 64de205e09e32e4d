import numpy as np
import pytest
from scipy import stats

from benchmarks import coverage_cases as cases
from bridge.analysis.comparison import Difference
from bridge.analysis.paired_tests import paired_test
from bridge.core import Scores
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.regression import RegressionMetrics
from tests.runs import make_run


def with_errors(errors):
    labels = np.linspace(-5, 5, len(errors))[:, None]
    return RegressionMetrics(Scores(labels + errors[:, None], "values", 1), labels)


@pytest.mark.parametrize(
    "case",
    [
        lambda signal: cases.classes((60, 60), signal),
        lambda signal: cases.classes((40, 40, 40), signal),
        lambda signal: cases.links(300, 300, signal),
        lambda signal: cases.links(60, 1200, signal, 60),
        lambda signal: cases.several_labels(200, (0.5, 0.2), signal),
    ],
)
def test_a_clearly_better_model_is_found_in_either_order(case):
    a, b = (case(signal).draw(np.random.default_rng(0))[i] for i, signal in enumerate((1, 3)))
    for metric in set(a.task.metrics) - {"accuracy"}:
        p, _ = paired_test(a, b, np.arange(a.n), metric)
        assert p < 0.05, metric
        assert paired_test(b, a, np.arange(a.n), metric)[0] < 0.05, metric


@pytest.mark.parametrize("metric", RegressionMetrics.task.metrics)
def test_errors_that_are_half_as_large_again_are_found(metric):
    errors = np.random.default_rng(0).normal(size=(2, 300))
    assert paired_test(with_errors(errors[0]), with_errors(1.5 * errors[1]), np.arange(300), metric)[0] < 0.05


def test_a_lead_that_one_more_large_error_would_undo_is_not_believed():
    steady, erratic = np.ones(200), np.r_[np.full(196, 0.6), 2, 2.5, 3, 5]
    assert stats.ttest_rel(steady**2, erratic**2).pvalue < 0.05
    p, method = paired_test(with_errors(steady), with_errors(erratic), np.arange(200), "rmse")
    assert p > 0.05
    assert "unseen rows" in method


def test_a_sample_that_is_too_small_has_no_test_and_says_why():
    a, b = cases.regression(30, "normal").draw(np.random.default_rng(0))
    found = Difference(a.rmse, b.rmse, *paired_test(a, b, np.arange(30), "rmse"), "rmse")
    assert found.sentence.endswith("these nodes allow no test (fewer than 50 rows)")


def test_the_jackknife_gives_one_p_whichever_run_comes_first():
    a, b = (metrics_by_split(make_run(900, model_seed=seed, signal=1.5 + seed / 4))["test"] for seed in range(2))
    rows = np.arange(a.n)
    assert paired_test(a, b, rows, "f1") == paired_test(b, a, rows, "f1")
