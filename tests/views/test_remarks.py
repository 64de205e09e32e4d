import pytest

from bridge.views.tables.task_tables import remarks
from tests.runs import make_multilabel, make_regression


def test_a_metric_that_has_no_interval_says_what_the_split_lacks():
    assert remarks(make_regression(150)) == [
        "RMSE on val has no interval, with fewer than 50 rows.",
        "R² on val has no interval, with fewer than 50 rows.",
    ]
    assert any("fewer than 5 positives or negatives" in line for line in remarks(make_multilabel(30)))


def test_a_large_run_lacks_no_interval():
    assert not any("interval" in line for run in (make_regression(), make_multilabel()) for line in remarks(run))


@pytest.mark.parametrize("metric", ["micro_f1", "label_accuracy"])
def test_a_headline_that_pools_the_labels_is_no_mean_over_them(metric):
    assert remarks(make_multilabel(origin={"metric": metric})) == ["ROC AUC is the mean over 4 of 4 labels."]
