"""Tables of two classes as people keep them, which could be misread without a word."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, roc_auc_score

from bridge.analysis.nodes import node_table
from bridge.analysis.thresholds import with_threshold
from bridge.core import AmbiguousError, InputError
from bridge.evaluation.results import Results
from bridge.evaluation.scoring import score_file
from bridge.io.predictions.layout import Layout
from bridge.io.source import Source
from bridge.metrics.by_split import metrics_by_split
from bridge.views.tables.task_tables import remarks
from tests.io.refusals import asks_for

N, RANDOM = 301, np.random.default_rng(0)
TRUTH = (RANDOM.random(N) < 0.15).astype(int)
P = (1 / (1 + np.exp(2 - 2.5 * TRUTH - RANDOM.normal(size=N)))).round(3)
COIN = RANDOM.integers(2, size=N)
TABLE = pd.DataFrame({"Claim": [f"C{i}" for i in range(N)], "Actual": TRUTH, "Score": P})


def scored(table, **layout):
    return score_file(Source("claims.csv", table.to_csv(index=False).encode()), layout=Layout(**layout))


def warned(run):
    return " ".join(warning.message for warning in Results(run).warnings)


@pytest.mark.parametrize("top", [5, 100, 850])
@pytest.mark.parametrize(("name", "chosen"), [("Score", ()), ("Points", ("Points",))])
def test_points_beside_two_classes_are_ranked(top, name, chosen):
    points = (top * P).round().astype(int)
    run = scored(TABLE.drop(columns="Score").assign(**{name: points}), scores=chosen)
    assert metrics_by_split(run)["all"].roc_auc == pytest.approx(roc_auc_score(TRUTH, points))
    assert np.isnan(metrics_by_split(run)["all"].accuracy)
    assert any("--threshold" in warning.options for warning in Results(run).warnings)


def test_points_can_be_read_as_percent():
    points = (100 * P).round().astype(int)
    run = scored(TABLE.assign(Score=points), kind="probabilities")
    assert metrics_by_split(run)["all"].accuracy == accuracy_score(TRUTH, points > 50)


def test_predicted_classes_stay_classes_where_the_labels_happen_to_have_two():
    run = scored(TABLE.drop(columns="Score").assign(guess_class=np.arange(N) % 4), scores=("guess_class",))
    assert metrics_by_split(run)["all"].accuracy == accuracy_score(TRUTH, np.arange(N) % 4)


def test_a_lone_column_named_test_is_asked_about():
    table = TABLE.assign(Test=np.array(["No", "Yes"])[COIN])
    with pytest.raises(AmbiguousError, match=f"only {COIN.sum()} of the {N} rows"):
        scored(table)
    assert metrics_by_split(scored(table, split_column="none"))["all"].n == N
    for run in (scored(table, split_column="Test"), scored(table.rename(columns={"Test": "is_test"}))):
        assert metrics_by_split(run)["test"].accuracy == accuracy_score(TRUTH[COIN == 1], P[COIN == 1] > 0.5)


@pytest.mark.parametrize(("tick", "class_names"), [("1", ()), ("yes", ()), ("x", ()), ("x", ("no", "x"))])
def test_labels_that_mark_only_the_positives_are_asked_about(tick, class_names):
    table = TABLE.assign(Actual=np.where(TRUTH, tick, ""))
    with asks_for("--missing none", "--missing empty", match=f"is empty in {N - TRUTH.sum()} cells"):
        scored(table, class_names=class_names)
    found = metrics_by_split(scored(table, class_names=class_names, missing=("none",)))["all"]
    assert (found.n, found.roc_auc) == (N, pytest.approx(roc_auc_score(TRUTH, P)))


def test_blanks_are_unlabelled_beside_two_values_or_where_the_user_says_so():
    assert metrics_by_split(scored(TABLE.assign(Actual=np.where(COIN, TRUTH.astype(str), ""))))["all"].n == COIN.sum()
    assert (
        metrics_by_split(scored(TABLE.assign(Actual=np.where(TRUTH, "1", "")), missing=("empty",)))["all"].n
        == TRUTH.sum()
    )


@pytest.mark.parametrize("words", [("0", "1"), ("genuine", "Fraud")])
def test_the_column_that_the_scores_fit_is_named(words):
    table = TABLE.drop(columns="Actual").assign(Class=COIN, Flagged=P > 0.5)
    assert "say little of the labels" not in warned(scored(table))
    said = warned(scored(table.assign(Fraud=np.array(words)[TRUTH])))
    assert f"but much of 'Fraud' ({roc_auc_score(TRUTH, P):.3f})" in said


@pytest.mark.parametrize(
    "last", [("", TRUTH.sum(), P.mean()), ("Gesamt", TRUTH.sum(), None), ("Fraud rate", TRUTH.mean(), P.mean())]
)
def test_a_row_of_totals_is_known_under_any_title(last):
    found = metrics_by_split(scored(pd.DataFrame([*TABLE.to_numpy().tolist(), last], columns=TABLE.columns)))["all"]
    assert (found.n, found.roc_auc) == (N, pytest.approx(roc_auc_score(TRUTH, P)))


@pytest.mark.parametrize("name", ["claims.csv", "claims.parquet", "claims.jsonl"])
def test_rounded_totals_and_means_are_left_out_in_any_format(name, tmp_path):
    summaries = [("Total", TRUTH.sum(), P.sum().round(1)), ("Average", TRUTH.mean().round(4), P.mean().round(4))]
    table, path = pd.DataFrame([*TABLE.to_numpy().tolist(), *summaries], columns=TABLE.columns), tmp_path / name
    writers = {
        ".csv": table.to_csv,
        ".parquet": table.to_parquet,
        ".jsonl": partial(table.to_json, orient="records", lines=True),
    }
    writers[path.suffix](path, index=False)
    run = score_file(Source.at(path))
    assert (metrics_by_split(run)["all"].n, metrics_by_split(run)["all"].accuracy) == (
        N,
        accuracy_score(TRUTH, P > 0.5),
    )
    assert "2 rows of totals left out" in run.origin.notes


def test_a_last_id_that_is_the_mean_of_the_others_is_no_total():
    ids = np.r_[np.delete(np.arange(N), N // 2), N // 2]
    words = np.array(["no", "yes"])
    assert metrics_by_split(scored(pd.DataFrame({"id": ids, "label": words[TRUTH], "pred": words[COIN]})))["all"].n == N


@pytest.mark.parametrize(
    ("labels", "said", "option", "class_names"),
    [
        (TRUTH + 1, "go up to 2", "--class-names 1,2", ("1", "2")),
        (
            np.array(["Repaid", "Default"])[TRUTH],
            "the score of Default or of Repaid",
            "--class-names",
            ("Repaid", "Default"),
        ),
    ],
)
def test_the_option_that_a_refusal_names_works(labels, said, option, class_names):
    with pytest.raises(InputError, match=said) as raised:
        scored(TABLE.assign(Actual=labels))
    assert option in raised.value.diagnostic.options
    found = metrics_by_split(scored(TABLE.assign(Actual=labels), class_names=class_names))["all"].roc_auc
    assert found == pytest.approx(roc_auc_score(TRUTH, P))


def test_refusals_name_the_third_label_and_the_likely_column():
    with pytest.raises(InputError, match=r"No, Pending, Yes\. Correct or empty"):
        scored(TABLE.assign(Actual=["Pending", *np.array(["No", "Yes"])[TRUTH[1:]]]))
    with pytest.raises(InputError, match=r"they may be 'Readmitted'\."):
        scored(TABLE.rename(columns={"Actual": "Readmitted"}))


def test_a_probability_of_something_is_a_score_but_that_of_the_winner_is_not():
    assert warned(scored(TABLE.rename(columns={"Score": "Defect probability"}))) == ""
    for name in ("Max probability", "best_prob"):
        with asks_for("--scores", match="confidence in the predicted class"):
            scored(TABLE.rename(columns={"Score": name}))


def test_the_users_digits_and_the_price_of_a_low_threshold_are_shown():
    run = with_threshold(scored(TABLE), 0.1)
    assert node_table(run, np.arange(N)).sort_index()["probability of 1"].tolist() == P.tolist()
    assert accuracy_score(TRUTH, P > 0.1) < 1 - TRUTH.mean()
    assert "gives up accuracy" in " ".join(remarks(run))
    assert "gives up accuracy" not in " ".join(remarks(scored(TABLE)))
