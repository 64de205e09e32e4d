import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as oracle

from bridge.analysis.over_time import over_time
from bridge.cli import main
from bridge.evaluation.results import Results
from bridge.metrics.by_split import metrics_on
from bridge.views.figures.over_time import over_time_figure
from bridge.views.report import report_html
from bridge.views.tables.over_time import period_values, verdict
from tests.runs import TASKS, make_links, make_run, make_unsettled, with_logits
from tests.timed import payments, scored

TABLE = payments(missed_month=12)
N_MISSED = TABLE["is_fraud"][TABLE["date"].dt.month == 12].sum()


def test_each_month_has_scikit_learns_values_within_its_intervals():
    found = over_time(scored(TABLE))
    months = TABLE.groupby(TABLE["date"].dt.strftime("%Y-%m"))
    assert [point.label for point in found.points] == list(months.groups)
    for point, (_, month) in zip(found.points, months, strict=True):
        labels, scores = month["is_fraud"], month["fraud_score"]
        assert (point.n, point.n_positives) == (len(month), labels.sum())
        assert point.values["roc_auc"] == pytest.approx(oracle.roc_auc_score(labels, scores))
        assert point.values["recall"] == pytest.approx(oracle.recall_score(labels, scores > 0.5))
        assert point.values["average_precision"] == pytest.approx(oracle.average_precision_score(labels, scores))
        for name, ends in point.intervals.items():
            assert np.isnan(point.values[name]) or ends.low <= point.values[name] <= ends.high


def test_a_period_of_several_classes_can_be_worse_in_recall():
    run = make_run(3000, times=np.arange(3000) // 750 * 1.0, origin={"metric": "recall"})
    run = with_logits(run, run.scores.values * (run.times < 3)[:, None])
    assert "time 3, with recall 0.333 against" in verdict(over_time(run), run)
    assert "positives found" not in over_time_figure(over_time(run), "recall").to_json()


@pytest.mark.parametrize("table", [TABLE, TABLE.drop(columns="split")], ids=["split", "no split"])
def test_a_month_in_which_no_fraud_is_caught_stands_out_alone(table):
    found = over_time(scored(table))
    assert [(point.label, point.n_found, point.values["recall"]) for point in found.worse] == [("2024-12", 0, 0)]
    assert np.isnan(found.worse[0].values["precision"])
    (ringed,) = [trace for trace in over_time_figure(found, "recall").data if "worse" in trace.name]
    assert (round(ringed.x[0]), ringed.y) == (11, (0,))


@pytest.mark.slow
def test_a_steady_model_seldom_has_a_worse_period():
    runs = (make_run(600, 2, seed=seed, signal=1.5, edges=None, times=np.arange(600.0) // 50) for seed in range(30))
    assert sum(bool(over_time(run).worse) for run in runs) <= 2


def test_the_terminal_the_json_and_the_report_all_show_that_month(tmp_path, capsys):
    TABLE.to_csv(path := tmp_path / "scores.csv", index=False)
    words = f"2024-12, with recall 0.000 (0 of {N_MISSED} positives found)"
    main(["score", str(path)])
    assert words in " ".join(capsys.readouterr().out.split())
    main(["score", str(path), "--json"])
    record = json.loads(capsys.readouterr().out)["over_time"]
    december = record["splits"]["test"][-1]
    assert (record["period"], december["start"], december["recall"], december["precision"]) == (
        "month",
        "2024-12-01",
        0,
        None,
    )
    assert "recall" in december["worse"]
    assert words in report_html(Results(scored(TABLE)))


@pytest.mark.parametrize("make", TASKS.values(), ids=TASKS)
def test_every_task_is_followed_by_its_own_metrics(make):
    run = make(times=np.arange(300.0) // 150, splits={"test": np.arange(300)})
    found = over_time(run)
    last, rows = found.points[-1], np.arange(150, 300)
    assert not np.isnan(last.values[run.task.item_metric if run.task.has_classes else run.headline_metric])
    for name, value in last.values.items():
        assert value == pytest.approx(metrics_on(run, rows).value(name), nan_ok=True)
    assert len(period_values(found)) == 2


@pytest.mark.parametrize("groups", [None, np.arange(600) % 30], ids=["shared", "in groups"])
def test_undated_negatives_are_the_rivals_of_every_period(groups):
    run = make_links(600, splits={"all": np.arange(600)}, groups=groups)
    is_late = (run.labels == 1) & (np.arange(600) % 30 < 20) & (np.arange(600) >= 300)
    found = over_time(replace(run, times=np.where(run.labels == 1, is_late, np.nan)))
    rivals = (run.labels == 0) & (True if groups is None else np.isin(groups, groups[is_late]))
    expected = metrics_on(run, np.flatnonzero(is_late | rivals))
    assert (found.points[1].n, found.n_undated) == (expected.n, 0)
    assert found.points[1].values["mrr"] == pytest.approx(expected.value("mrr"))


def test_links_are_held_against_one_split_since_two_would_double_their_rivals():
    run = make_links(900, times=np.arange(900.0) % 3, groups=np.arange(900) % 10)
    found = over_time(run)
    assert (found.reference, found.overall["mrr"]) == ("test", metrics_on(run, run.splits["test"]).value("mrr"))


def test_a_period_with_too_few_rows_is_undefined_and_undated_rows_are_counted():
    run = make_run(splits={"all": np.arange(300)}, times=np.r_[[1.0] * 290, [2] * 4, [np.nan] * 6])
    found = over_time(run)
    assert [point.n for point in found.points] == [290, 4]
    assert np.isnan(list(found.points[1].values.values())).all()
    assert found.n_undated == 6


@pytest.mark.parametrize(
    ("step", "unit", "first"),
    [
        ("10 D", "year", "2024"),
        ("1 D", "month", "2024-01"),
        ("4 h", "week", "week of 2024-01-01"),
        ("20 m", "day", "2024-01-03"),
        ("2 m", "hour", "2024-01-03 00:00"),
    ],
)
def test_the_periods_suit_the_span(step, unit, first):
    count, code = step.split()
    times = np.datetime64("2024-01-03", "s") + np.arange(300) * np.timedelta64(int(count), code)
    periods = over_time(make_run(times=times)).periods
    assert (periods.unit, periods.labels[0]) == (unit, first)


def test_many_steps_are_joined_in_round_ranges():
    found = over_time(make_run(splits={"all": np.arange(300)}, times=np.arange(300.0) + 5))
    assert [(point.label, point.n) for point in found.points[:2]] == [("0 to 19", 15), ("20 to 39", 20)]


def test_there_is_nothing_without_times_or_while_unsettled():
    for run in (make_run(), make_run(times=np.ones(300)), replace(make_unsettled(), times=np.arange(300.0))):
        assert json.loads(Results(run).as_json())["over_time"] is None
