import numpy as np
import pytest
from scipy import stats

from bridge.metrics.scores import Scores
from bridge.tables.task_tables import remarks
from tests.runs import make_multilabel, make_regression


def says_too_narrow(run):
    return any("too narrow" in line for line in remarks(run))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("degrees_of_freedom", "is_said"), [(3, True), (1e9, False)])
def test_heavy_tails_are_named_whatever_the_units_of_the_targets(seed, degrees_of_freedom, is_said):
    labels = make_regression(2000, 3).labels
    errors = np.random.default_rng(seed).standard_t([1e9, 1e9, degrees_of_freedom], labels.shape) * [1000, 1, 0.01]
    run = make_regression(2000, 3, scores=Scores(labels + errors, "values", 3))
    assert says_too_narrow(run) == is_said
    expected = stats.moment(errors[run.splits["test"], 2], [4, 2], center=0)
    assert run.metrics["test"].target(2).kurtosis == pytest.approx(expected[0] / expected[1] ** 2)


def test_a_label_with_few_positives_is_named():
    assert says_too_narrow(make_multilabel(80))
    assert not says_too_narrow(make_multilabel(1000))
