"""--min and --max on any number, slice or bound, and the leaks that fail every gate."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

from bridge.analysis.copies import copied_rows
from bridge.evaluation.gate.limits import parse_limit, parse_limits
from bridge.evaluation.gate.measuring import limit_outcome
from bridge.evaluation.gate.rules import Gate
from bridge.evaluation.results import Results
from tests.fraud import payments
from tests.runs import make_multilabel, make_regression, make_run, make_unsettled, with_logits

TABLE = payments(0, n=4000, rate=0.2, signal=3).assign(income=lambda t: np.where(t.index % 2, "<=50K", "a:b"))
TEST = TABLE.query("split == 'test'").assign(flagged=lambda table: table.probability > 0.5)
ASIA = TEST.query("region == 'Asia'")


def recall(rows):
    return metrics.recall_score(rows.label, rows.flagged)


def wilson(rows):
    return proportion_confint((rows.flagged & rows.label).sum(), rows.label.sum(), method="wilson")


@pytest.fixture
def score(bridge_eval, tmp_path):
    def run(*flags, table=TABLE):
        table.to_csv(tmp_path / "p.csv", index=False)
        return bridge_eval("score", "p.csv", "--json", *flags)

    return run


@pytest.mark.parametrize(
    ("flag", "name", "expected"),
    [
        ("--max", "test.log_loss", metrics.log_loss(TEST.label, TEST.probability)),
        ("--max", "test.alerts", TEST.flagged.sum()),
        ("--min", "test.n:region", TEST.region.value_counts().min()),
        ("--min", "TEST.AP", metrics.average_precision_score(TEST.label, TEST.probability)),
        ("--min", "test.recall.low", wilson(TEST)[0]),
        ("--min", "test.recall_high", wilson(TEST)[1]),
        ("--min", "test.recall:region:Asia", recall(ASIA)),
        ("--min", "test.recall:Region=asia", recall(ASIA)),
        ("--min", "test.recall.low:region:Asia", wilson(ASIA)[0]),
        ("--min", "test.recall:income:<=50K", recall(TEST[TEST.income == "<=50K"])),
        ("--min", "test.recall:income:a:b", recall(TEST[TEST.income == "a:b"])),
        ("--min", "test.recall:region", min(recall(rows) for _, rows in TEST.groupby("region"))),
        ("--max", "test.log_loss:region:Asia", metrics.log_loss(ASIA.label, ASIA.probability)),
        ("--min", "test.precision:class:0", metrics.precision_score(TEST.label, TEST.flagged, pos_label=0)),
        ("--min", "test.per_class.f1", metrics.f1_score(TEST.label, TEST.flagged, average=None).min()),
    ],
)
def test_a_limit_is_met_on_one_side_of_the_true_value_only(score, flag, name, expected):
    below, above = (f"{name}={expected + step:.7f}" for step in (-1e-5, 1e-5))
    outcome = score(flag, below, flag, above)
    gates = outcome.json["gates"]
    assert [gate["passed"] for gate in gates] == [flag == "--min", flag == "--max"]
    assert [gate["rule"] for gate in gates] == [f"{flag[2:]} {text}" for text in (below, above)]
    assert [gate["value"] for gate in gates] == pytest.approx([expected] * 2, abs=1e-6)
    assert (outcome.status, outcome.json["passed"], outcome.err.count("\n")) == (1, False, 1)


def test_the_alerts_of_a_slice_include_its_unlabelled_rows(score):
    table = TABLE.assign(label=TABLE.label.where(TABLE.index % 3 == 0))
    limits = ("test.alerts:region=0", "test.alerts:region:Asia=0", "test.alerts:class:1=0")
    gates = score(*(part for limit in limits for part in ("--max", limit)), table=table).json["gates"]
    of_class = (TEST.flagged & (table.label[TEST.index] == 1)).sum()
    assert [gate["value"] for gate in gates] == [
        TEST.groupby("region").flagged.sum().max(),
        ASIA.flagged.sum(),
        of_class,
    ]


def test_ece_and_coverage_are_those_of_the_json_and_take_percent(score):
    record = score("--coverage", 0.8, "--min", "test.prediction_sets.coverage=90", "--max", "test.ece=50%").json
    test = record["splits"]["test"]
    found = [(gate["passed"], gate["value"]) for gate in record["gates"]]
    assert found == [(False, test["prediction_sets"]["coverage"]), (True, test["ece"])]


@pytest.mark.parametrize(
    ("limit", "why"),
    [
        ("test.recall:region:Atlantis=0", "Choose from Africa"),
        ("test.recall:planet=0", "cannot be sliced by 'planet'"),
        ("test.recall:class:2=0", "Choose from 0, 1"),
        ("test.recall:region=0", "undefined (there are no positives) for Africa"),
        ("all.recall=0", "no all split"),
    ],
)
def test_what_is_undefined_or_absent_meets_no_limit(score, limit, why):
    outcome = score("--min", limit, table=TABLE.query("region != 'Africa' or label == 0"))
    (gate,) = outcome.json["gates"]
    assert (outcome.status, gate["passed"], gate["value"]) == (1, False, None)
    assert why in gate["reason"]


@pytest.mark.parametrize(
    "flags",
    [
        "--min test.log_loss=0.3",
        "--max test.recall=0.3",
        "--max test.ece.high=0.1",
        "--min test.recall:=0.5",
        "--min test.recall<=0.5",
        "--min recall=0.5",
        "--min test.recall",
        "--max test.rmse=1",
        "--allow everything",
        "--no-rows",
    ],
)
def test_a_rule_that_cannot_hold_is_refused(score, flags):
    outcome = score(*flags.split())
    assert (outcome.status, outcome.out) == (2, "")


def test_a_reason_has_the_digits_that_show_why():
    run = make_run()
    value = limit_outcome(run, parse_limit("min", "test.roc_auc=0")).value
    reason = limit_outcome(run, parse_limit("min", f"test.roc_auc={value + 1e-7:.9f}")).reason
    assert float(reason.split()[2].rstrip(",")) < float(reason.split()[-1].rstrip("."))


def test_classes_labels_and_targets_have_limits_of_their_own():
    def value(run, text):
        return limit_outcome(run, parse_limits(text)[0]).value

    run, labels, targets = make_run(kind="probabilities"), make_multilabel(), make_regression(k=3)
    rows = run.splits["test"]
    areas = metrics.roc_auc_score(run.labels[rows], run.scores.values[rows], multi_class="ovr", average=None)
    assert value(run, "test.roc_auc:class=0") == pytest.approx(areas.min())
    f1 = metrics.f1_score(labels.labels[rows, 2], labels.scores.values[rows, 2] > 0)
    assert value(labels, "test.f1:label:label 2=0") == pytest.approx(f1)
    errors = metrics.mean_absolute_error(targets.labels[rows], targets.scores.values[rows], multioutput="raw_values")
    assert value(targets, "test.per_target.mae=9") == pytest.approx(errors.max())


@pytest.mark.parametrize(
    ("make", "name", "end"), [(make_regression, "test.mae", ".high"), (make_multilabel, "test.f1", ".low")]
)
def test_the_interval_of_one_target_draws_whole_groups(make, name, end):
    """Each row comes 10 times, so the groups hold no more than the distinct rows do."""
    plain = make(k=2, splits={"test": np.arange(300)})
    rows = np.arange(300) % 30
    repeated = replace(plain, scores=plain.scores.take(rows), labels=plain.labels[rows])

    def reach(run):
        where = f"{run.task.target_noun}:{run.class_names[0]}"
        bound, value = (limit_outcome(run, parse_limit(None, f"{name}{own}:{where}=1")).value for own in (end, ""))
        return abs(bound - value)

    assert reach(replace(repeated, groups=rows)) > 2 * reach(repeated)


def test_the_interval_of_a_slice_is_that_of_the_json(score):
    table = TABLE.assign(site=TABLE.index % 7, day=TABLE.index // 40)
    flags = ("--groups", "site", "--time", "day", "--metric", "accuracy", "--by", "region")
    record = score(*flags, "--min", "test.accuracy.low:region:Asia=0", table=table).json
    (asia,) = (part for part in record["slices"] if part["value"] == "Asia")
    assert record["gates"][0]["value"] == asia["intervals"]["accuracy"][0]


def test_a_slice_of_an_unsettled_run_is_held_to_its_worst_reading():
    run = make_unsettled(columns={"side": np.arange(300) % 2})
    rows = run.splits["test"][run.splits["test"] % 2 == 1]
    worst = min(np.mean(one.scores.values[rows].argmax(axis=1) == run.labels[rows]) for one in run.candidates)
    assert limit_outcome(run, parse_limit("min", "test.accuracy:side:1=0")).value == pytest.approx(worst)


TRAIN, IS_TRAIN = TABLE.query("split == 'train'"), TABLE.split == "train"
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(TABLE.index % 300, "D")
LEAKS = {
    "test is train": ("overlap", TABLE.drop(columns="split").assign(train_mask=IS_TRAIN, test_mask=IS_TRAIN)),
    "one row in both": (
        "overlap",
        TABLE.drop(columns="split").assign(train_mask=TABLE.index <= 2000, test_mask=TABLE.index >= 2000),
    ),
    "train scored twice": ("copies", pd.concat([TRAIN, TRAIN.assign(split="test")]).drop(columns="id")),
    "some rows twice": ("copies", pd.concat([TABLE, TRAIN[:40].assign(split="test")]).drop(columns="id")),
    "a random split of dated rows": ("future", TABLE.assign(date=DAYS)),
    "groups in both": ("shared_groups", TABLE.assign(group=TABLE.index % 50)),
}


@pytest.mark.parametrize("case", LEAKS)
def test_a_leak_fails_any_gate_unless_its_kind_is_allowed(score, case):
    kind, table = LEAKS[case]
    flags = ["--groups", "group"] if kind == "shared_groups" else []
    for gate in (["--gate"], ["--min", "test.accuracy=0.5", "--allow", "split"]):
        outcome = score(*flags, *gate, table=table)
        assert [gate["rule"] for gate in outcome.json["gates"] if not gate["passed"]] == [f"no leak ({kind})"]
        assert (outcome.status, f"--allow {kind}" in outcome.err) == (1, True)
    allowed, plain = score(*flags, "--allow", kind, table=table), score(*flags, table=table)
    assert (allowed.status, "allowed" in allowed.json["gates"][0]["reason"]) == (0, True)
    assert (plain.status, "gates" in plain.json) == (0, False)


def test_a_split_that_is_dealt_anew_over_train_rows_fails(score):
    assert score("--gate").json["gates"] == []
    assert [gate["rule"] for gate in score("--gate", "--split-seed", 1).json["gates"]] == ["no leak (split)"]


def test_edges_from_the_test_period_fail_and_twins_do_not():
    run = make_run()
    times = np.zeros(300)
    times[run.splits["val"]], times[run.splits["test"]] = 1, 2
    assert [found.leak for found in Gate().judge(Results(make_run(times=times))).failures] == ["future_edges"]
    star = Results(make_run(edges=np.array([np.arange(1500) % 5, np.arange(1500) // 5])))
    assert "duplicates" in [warning.code for warning in star.warnings]
    assert Gate().judge(star).passed


@pytest.mark.parametrize("n", [60, 600, 60_000])
def test_rounded_scores_and_twins_are_no_copies(n):
    run, random = make_run(n, 2), np.random.default_rng(0)
    for digits in range(1, 7):
        assert copied_rows(with_logits(run, run.scores.values[:, :1].round(digits))) is None
    for share in (0.02, 0.2, 0.6):  # of the rows, which repeat another row of their class
        twins = np.where(random.random(n) < share, random.integers(n, size=n), np.arange(n))
        twins = np.where(run.labels[twins] == run.labels, twins, np.arange(n))
        assert copied_rows(with_logits(run, run.scores.values[twins])) is None
