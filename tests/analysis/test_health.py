import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier

from bridge.analysis.health import health_checks
from bridge.core import Origin, Scores
from bridge.core.scores import logit_scores
from bridge.datasets.loading import open_dataset
from bridge.datasets.splits import choose_split
from bridge.evaluation.on_graph import predictions_on
from tests.runs import make_run, with_logits, with_rows

cached_dataset = cache(open_dataset)
RARE = (np.arange(1000) % 5 == 0).astype(int)
BY_AUC = {"dataset": "minesweeper"}


def warnings(run):
    return {warning.code: str(warning) for warning in health_checks(run)}


def run_on(name, logits, split_index=0):
    dataset = cached_dataset(name)
    return predictions_on(dataset, choose_split(dataset, split_index), logit_scores(logits), Origin("model", "scored"))


@pytest.mark.parametrize("kind", ["logits", "probabilities", "classes"])
@pytest.mark.parametrize(("n_classes", "signal"), [(2, 0.8), (2, 9), (7, 1), (40, 3)])
def test_a_sound_model_raises_no_warning(kind, n_classes, signal):
    for seed in range(5):
        run = make_run(1000, n_classes, kind=kind, signal=signal, seed=seed)
        assert warnings(run) == warnings(with_rows(run, run.splits["test"])) == {}


@pytest.mark.slow
def test_of_the_reference_models_only_two_badly_overfitted_ones_raise_a_warning(shared):
    found = {}
    for case in json.loads((shared / "cases/expected.json").read_text()):
        if case["reference_logits"]:
            logits = np.load(shared / "cases" / case["reference_logits"])
            found[case["file"].split("/")[-1]] = list(warnings(run_on(case["dataset"], logits, case["split_index"])))
    assert len(found) >= 16
    expected = {"citeseer_mlp.pt": ["gap"], "chameleon_filtered_dgl_sage_mean.pt": ["gap"]}
    assert {name: kinds for name, kinds in found.items() if kinds} == expected


@pytest.mark.slow
@pytest.mark.parametrize(("name", "warned"), [("chameleon", True), ("chameleon_filtered", False)])
def test_duplicates_are_reported_for_chameleon_alone(shared, name, warned):
    found = warnings(run_on(name, np.eye(5)[cached_dataset(name).labels]))
    assert list(found) == (["duplicates"] if warned else [])
    assert not warned or "208 of the 456 test nodes" in found["duplicates"]


def test_overlap_is_seen_even_when_the_file_holds_only_test_rows():
    run = make_run(splits={"test": np.arange(100, 300)}, train_nodes=np.arange(103))
    assert "train and test share 3 nodes" in warnings(run)["overlap"]


def test_a_class_missing_from_train_is_named():
    labels = np.r_[np.arange(100) % 2, np.arange(200) % 3]
    run = make_run(labels=labels, splits={"train": np.arange(100), "test": np.arange(100, 300)})
    assert "class 2" in warnings(run)["missing_class"]


def test_a_good_ranking_that_never_crosses_one_half_is_judged_by_its_headline_metric():
    run = make_run(1000, 2, labels=RARE)
    run = with_logits(run, run.scores.values - [0, 20])
    assert list(warnings(run)) == ["threshold"]
    (warning,) = health_checks(run)
    assert ("ranks well" in warning.message, warning.hint) == (True, "Choose another threshold.")
    assert warning.options == ("--threshold",)
    assert warnings(run.with_origin(**BY_AUC)) == {}


def test_no_threshold_is_advised_for_scores_that_are_noise():
    run = with_logits(make_run(1000, 2, labels=RARE), np.random.default_rng(0).normal(-5, size=(1000, 1)))
    assert list(warnings(run)) == ["baseline", "collapse"]


def test_constant_scores_are_a_collapse_by_any_metric():
    run = with_logits(make_run(1000, 2, labels=RARE, origin=BY_AUC), np.full((1000, 1), -1.0))
    assert list(warnings(run)) == ["baseline", "collapse"]


def test_predicting_a_very_common_class_correctly_is_no_collapse():
    assert warnings(make_run(1000, 2, signal=9, labels=(np.arange(1000) % 40 == 0).astype(int))) == {}


@pytest.mark.parametrize("origin", [None, BY_AUC])
def test_memorising_train_is_a_gap_and_not_misalignment(origin):
    run = make_run(1000, 2, signal=0, origin=origin)
    logits = run.scores.values.copy()
    logits[run.train_nodes, run.labels[run.train_nodes]] += 9
    assert set(warnings(with_logits(run, logits))) - {"baseline"} == {"gap"}


@pytest.mark.parametrize(("n_classes", "signal"), [(7, 3), (2, 2)])
def test_test_rows_in_another_order_are_misaligned(n_classes, signal):
    run = make_run(2000, n_classes, signal=signal)
    rows, logits = run.splits["test"], run.scores.values.copy()
    logits[rows] = logits[np.roll(rows, 1)]
    assert "another order" in warnings(with_logits(run, logits))["misaligned"]


@pytest.mark.parametrize(("n_classes", "origin"), [(7, None), (2, None), (2, BY_AUC)])
def test_a_file_at_chance_throughout_is_told_to_check_its_order(n_classes, origin):
    run = make_run(2000, n_classes, signal=3, origin=origin)
    found = warnings(with_logits(run, np.roll(run.scores.values, 1, axis=0)))
    assert list(found) == ["baseline"]
    assert "same order" in found["baseline"]


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(("epochs", "scale"), [(1, 1), (30, 1), (300, 1), (1, 100), (2, 10)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_honest_mlp_at_chance_is_no_better_than_the_baseline_and_not_misaligned(n_classes, epochs, scale):
    """On features that were not scaled, it is sure of its answers before it has learnt anything."""
    run, features = make_run(600, n_classes), np.random.default_rng(1).normal(scale=scale, size=(600, 20))
    mlp = MLPClassifier((32,), learning_rate_init=0.01, max_iter=epochs, random_state=0)
    mlp.fit(features[run.train_nodes], run.labels[run.train_nodes])
    run = with_logits(run, np.log(mlp.predict_proba(features) + 1e-30))
    for saved in (run, with_rows(run, run.splits["test"])):
        assert set(warnings(saved)) - {"gap"} == {"baseline"}


def test_a_model_that_was_run_here_cannot_have_its_rows_in_another_order():
    run = make_run(2000, 7, signal=3, origin={"model": {"layers": []}})
    assert list(warnings(with_logits(run, np.roll(run.scores.values, 1, axis=0)))) == ["baseline"]


def test_few_nodes_at_chance_are_not_taken_for_swapped_classes():
    assert not any("misaligned" in warnings(make_run(100, 2, signal=0, seed=seed)) for seed in range(100))


@pytest.mark.parametrize(("order", "words"), [([1, 0], "swapped"), ([0, 1, 2, 4, 3], "class 3 as class 4")])
def test_columns_in_another_order_are_misaligned(order, words):
    run = make_run(1000, len(order))
    assert words in warnings(with_logits(run, run.scores.values[:, order]))["misaligned"]


def test_many_classes_with_few_nodes_do_not_suggest_a_renumbering():
    assert "misaligned" not in warnings(make_run(1000, 200, signal=2))


@pytest.mark.parametrize("origin", [None, BY_AUC])
@pytest.mark.parametrize("n_rows", [1, 50])
def test_a_split_of_one_class_raises_no_warning(n_rows, origin):
    run = make_run(n_classes=2, signal=9, origin=origin)
    rows = np.flatnonzero(run.labels)[:n_rows]
    assert warnings(replace(run, splits={"all": rows}, train_nodes=rows[:0])) == {}


def test_a_warning_names_its_flag_only_among_its_options():
    run = make_run(1000, 2, signal=0)
    log_odds = run.scores.ranking[1]
    truth = (log_odds + np.random.default_rng(0).normal(size=1000) > 0).astype(int)
    points = replace(run, scores=Scores(600 + 50 * log_odds[:, None], "scores", 2), columns={"outcome": truth})
    found = health_checks(points)
    options = {warning.code: warning.options for warning in found}
    assert (options["misaligned"], options["threshold"]) == (("--labels",), ("--threshold",))
    assert not any("--" in warning.message + warning.hint for warning in found)
