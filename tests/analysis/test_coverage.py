"""Short, seeded runs of the coverage benchmark, on the samples that the textbook methods fail."""

import numpy as np
import pytest
from scipy import stats

from benchmarks import coverage
from benchmarks import coverage_cases as cases
from bridge.analysis.intervals import Interval, wilson

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("n", [1, 2, 5, 20, 41, 60, 150])
def test_accuracy_meets_both_targets_at_its_worst(n):
    assert coverage.accuracy_rates(n).are_met


@pytest.mark.parametrize(
    ("case", "trials"),
    [
        (cases.classes((5, 5), 1), 300),
        (cases.classes((50, 50), 3.3), 300),
        (cases.classes((60, 30, 10), 1.5), 200),
        (cases.several_labels(100, (0.5, 0.3, 0.2, 0.1, 0.05), 1.5), 150),
        (cases.regression(100, "Student's t(3)"), 200),
        (cases.unlike_errors(50, "log-normal"), 200),
        (cases.links(50, 50, 2), 100),
        (cases.links(120, 600, 1.5, 12), 100),
    ],
    ids=lambda value: getattr(value, "title", value),
)
def test_intervals_hold_the_truth_and_equal_models_are_seldom_said_to_differ(case, trials):
    for metric, rates in coverage.simulate(case, trials).items():
        assert rates.shown > 0.9, metric
        assert rates.coverage >= 0.93, metric
        assert rates.false_alarms <= 0.06, metric


def test_the_benchmark_fails_wilsons_plain_interval(monkeypatch):
    monkeypatch.setattr(coverage, "proportion_interval", wilson)
    assert coverage.accuracy_rates(100).coverage < 0.85


def test_the_benchmark_fails_a_textbook_interval_on_heavy_tails(monkeypatch):
    def textbook(metrics, _):
        squares = metrics.residuals.ravel() ** 2
        return Interval(*np.sqrt(np.abs(stats.norm.interval(0.95, squares.mean(), stats.sem(squares)))), "normal")

    monkeypatch.setattr(coverage, "interval", textbook)
    assert not coverage.simulate(cases.regression(500, "Student's t(3)"), 100)["rmse"].are_met
