"""Files of links, graphs, regression and several labels, as people save them. scikit-learn gives the answers."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import bridge
from bridge import InputError
from bridge.cli import main
from bridge.evaluation.results import Results
from bridge.evaluation.scoring import score_file
from bridge.io.predictions.layout import Layout
from bridge.io.source import Source
from bridge.metrics.by_split import metrics_by_split
from bridge.report import report
from tests.graphs import communities
from tests.io.refusals import asks_for

N, RANDOM = 90, np.random.default_rng(0)
TRUE = RANDOM.normal([5, 50], [2, 20], size=(N, 2))
GUESS = TRUE + RANDOM.normal(0, [0.5, 5], size=(N, 2))
HAS = RANDOM.integers(2, size=(N, 3))
LOGITS = 2 * HAS - 1 + RANDOM.normal(size=(N, 3))
CHANCES = 1 / (1 + np.exp(-LOGITS))
U, V = RANDOM.permutation(np.column_stack(np.triu_indices(60, 1)))[:N].T
y, guess, has, logit, chance = TRUE[:, 0], GUESS[:, 0], HAS[:, 0], LOGITS[:, 0], CHANCES[:, 0]
COUNTS = RANDOM.integers(200, size=N)

ONE_TARGET = ("regression", "rmse", sk.root_mean_squared_error(y, guess))
TWO_TARGETS = ("regression", "mse", sk.mean_squared_error(TRUE, GUESS))
LABELS = ("multilabel", "roc_auc", sk.roc_auc_score(HAS, LOGITS))
TWO_CLASSES = ("classification", "roc_auc", sk.roc_auc_score(has, logit))


def columns(pattern, values):
    return {pattern.format(name): column for name, column in zip("abc", values.T, strict=False)}


def backwards(table):
    return dict(reversed(table.items()))


@pytest.fixture
def scored(tmp_path):
    """Save columns as a CSV, and anything else as arrays."""

    def score(content, graph=None, **choices):
        is_table = {np.shape(values) for values in content.values()} == {(N,)}
        path = tmp_path / ("outputs.csv" if is_table else "outputs.npz")
        pd.DataFrame(content).to_csv(path, index=False) if is_table else np.savez(path, **content)
        return score_file(Source.at(path), graph, layout=Layout(**choices))

    return score


@pytest.mark.parametrize(
    ("content", "level", "answer"),
    [
        ({"y_true": y, "y_pred": guess, "y_pred_upper": guess + 1}, "node", ONE_TARGET),
        ({"Actual Price": y, "Predicted Price": guess}, "node", ONE_TARGET),
        ({"area": TRUE[:, 1], "price": y, "price_pred": guess}, "node", ONE_TARGET),
        ({"pred_std": chance, "pred": guess, "target": y}, "node", ONE_TARGET),
        ({"y": y, "out": guess[:, None]}, "node", ONE_TARGET),
        ({"graph_id": np.arange(N), "y": y, "pred": guess}, "graph", ONE_TARGET),
        ({"src": U, "dst": V, "rating": y, "prediction": guess}, "edge", ONE_TARGET),
        (columns("true_{}", TRUE) | backwards(columns("pred_{}", GUESS)), "node", TWO_TARGETS),
        ({"y_true": TRUE, "y_pred": GUESS}, "node", TWO_TARGETS),
        ({"y": HAS, "logits": LOGITS}, "node", LABELS),
        ({"y_true": HAS > 0, "y_pred": LOGITS > 0, "y_score": CHANCES}, "node", LABELS),
        (columns("label_{}", HAS > 0) | backwards(columns("prob_{}", CHANCES)), "node", LABELS),
        (columns("NR-{}", HAS) | backwards(columns("NR-{}_pred", CHANCES)), "node", LABELS),
        (columns("{}", np.array(["no", "Yes"])[HAS]) | columns("logit_{}", LOGITS), "node", LABELS),
        ({"source": U, "target": V, "score": logit, "label": has}, "edge", TWO_CLASSES),
        ({"src": U, "dst": V, "prob": chance, "target": has > 0}, "edge", TWO_CLASSES),
        ({"edge_label_index": np.stack([U, V]), "edge_label": has, "out": logit, "y": U[:7]}, "edge", TWO_CLASSES),
        ({"pos_score": logit[has == 1], "neg_score": logit[has == 0]}, "edge", TWO_CLASSES),
        ({"neg_prob": 1 - chance, "pos_prob": chance, "logit": logit, "label": has}, "node", TWO_CLASSES),
        ({"source": U % 3, "target": has, "score": chance}, "node", TWO_CLASSES),
        ({"graph_id": np.arange(N), "label": has, "logit": logit}, "graph", TWO_CLASSES),
        ({"graph_id": np.arange(N) // 9, "label": has, "logit": logit}, "node", TWO_CLASSES),
    ],
)
def test_the_task_and_the_level_are_recognised(scored, content, level, answer):
    run, (task, metric, expected) = scored(content), answer
    assert (run.task.level, run.task.kind, run.origin.warnings) == (level, task, ())
    assert run.task.is_links == ((level, task) == ("edge", "classification"))
    assert metrics_by_split(run)["all"].value(metric) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("content", "cause", "option", "choices", "metric", "expected"),
    [
        (
            {"y": COUNTS % 5, "pred": guess},
            "ratings",
            "--task regression",
            {},
            "mae",
            sk.mean_absolute_error(COUNTS % 5, guess),
        ),
        ({"y": COUNTS, "pred": COUNTS + has}, "as for counts", "--task", {}, "mae", has.mean()),
        ({"y": y, "logits": guess}, "neither one class", "--task", {}, "mae", sk.mean_absolute_error(y, guess)),
        ({"y": 0.05 + 0.9 * has, "pred": has}, "two values", "--task regression", {}, "mae", 0.05),
        ({"pos_out": y, "neg_out": y - 99}, "pos_out", "--level edge", {"task": None, "level": "edge"}, "mrr", 1),
    ],
)
def test_an_unclear_task_is_asked_for(scored, content, cause, option, choices, metric, expected):
    with asks_for(option, match=cause):
        scored(content)
    run = scored(content, **{"task": "regression"} | choices)
    assert metrics_by_split(run)["all"].value(metric) == pytest.approx(expected)


def test_a_prediction_with_no_truth_leaves_the_other_targets_right(scored):
    run = scored(columns("true_{}", TRUE[:, :1]) | columns("pred_{}", GUESS))
    assert (metrics_by_split(run)["all"].rmse, run.origin.warnings) == (pytest.approx(ONE_TARGET[2]), ())


def test_rows_of_zeros_are_unlabelled_beside_a_softmax_and_negatives_beside_a_model_that_says_none(scored):
    ticks, noise = np.eye(3)[U % 3] * has[:, None], LOGITS - 2 * HAS + 1
    softmax = np.exp(LOGITS) / np.exp(LOGITS).sum(axis=1, keepdims=True)
    for classes in (
        scored({"y": ticks, "probs": softmax}),
        scored({"y": ticks, "logits": LOGITS}, task="classification"),
    ):
        assert metrics_by_split(classes)["all"].accuracy == sk.accuracy_score(
            (U % 3)[has == 1], LOGITS.argmax(axis=1)[has == 1]
        )
    logits = 4 * ticks - 2.5 + noise
    labels = scored({"y": ticks, "logits": logits})
    assert (labels.task.kind, metrics_by_split(labels)["all"].value("roc_auc")) == (
        "multilabel",
        pytest.approx(sk.roc_auc_score(ticks, logits)),
    )


def test_a_few_groups_of_many_true_pairs_are_for_slicing(scored):
    run = scored({"u": U, "v": V, "score": logit, "label": has, "group": (U + V) % 4})
    assert (run.groups, list(run.columns), run.origin.warnings) == (None, ["group"], ())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"y_true": ["#VALUE!", *y[1:]], "y_pred": guess}, "#VALUE!"),
        ({"y_true": y, "y_pred": np.r_[np.nan, guess[1:]]}, "NaN"),
        ({"y": y, "pred_gcn": guess, "pred_gat": guess + 1}, "one score for each target"),
        ({"y_true": TRUE, "y_pred": GUESS.T}, "one score for each target"),
        ({"y": HAS - (LOGITS < -2), "logits": LOGITS}, "Choose the task"),
        (columns("label_{}", HAS) | columns("prob_{}", CHANCES) | {"prob_c": ["x", *chance[1:]]}, "'prob_c'"),
        ({"source": U, "target": V, "score": chance}, "no labels for its pairs"),
        (columns("label_{}", HAS) | columns("prob_{}", CHANCES[:, :2]), "No partner was found for 'label_c'"),
        ({"mass": y, "mass_pred": guess, "Charge (C)": y, "charge_pred": guess}, "found for 'charge_pred'"),
        ({"y": np.eye(3)[U % 3] * has[:, None], "logits": LOGITS}, f"{(has == 0).sum()} rows of zeros"),
        ({"edge_index": np.stack([U, V]), "labels": has, "logits": logit}, "as many rows as edges"),
        ({"u": U, "v": V, "score": logit, "label": has, "group": np.arange(N) % 15}, "--groups"),
        ({"y": y, "area": TRUE[:, 1]}, "far from the true values"),
        ({"pos_score": y[:5], "neg_score": TRUE}, "shapes"),
    ],
)
def test_what_would_give_a_wrong_number_is_refused(scored, content, message):
    with pytest.raises(InputError, match=message):
        scored(content)


def test_a_lone_minus_one_is_a_value_in_regression(scored):
    true = np.r_[-1, np.nan, y[2:]]
    expected = sk.mean_absolute_error(np.delete(true, 1), np.delete(guess, 1))
    assert metrics_by_split(scored({"y": true, "pred": guess}))["all"].mae == pytest.approx(expected)


def test_each_true_pair_is_ranked_among_its_own_row_of_negatives_in_each_split(scored):
    run = scored(
        {
            "pos_test_pred": [0.5, 3.5],
            "neg_test_pred": [[1.5, 2.5], [1.5, 2.5]],
            "pos_valid_pred": [1.5, 9.5],
            "neg_valid_pred": [[1.5, 0.5], [8.5, 7.5]],
        }
    )
    assert metrics_by_split(run)["test"].value("mrr") == pytest.approx((1 / 3 + 1) / 2)
    assert metrics_by_split(run)["val"].value("mrr") == pytest.approx((1 / 1.5 + 1) / 2)
    assert json.loads(Results(run).as_json())["splits"]["test"]["ranked_within"] == "group"


def test_shuffled_rows_of_a_regression_take_the_graphs_split(scored):
    graph, order = communities(), np.random.default_rng(1).permutation(N)
    run, test = scored({"node_id": order, "y": y[order], "pred": guess[order]}, graph), graph.splits[0]["test"]
    assert metrics_by_split(run)["test"].mae == pytest.approx(sk.mean_absolute_error(y[test], guess[test]))
    with pytest.raises(InputError, match="Leave out the dataset"):
        scored({"graph_id": order, "y": y, "pred": guess}, graph)


@pytest.mark.parametrize(
    ("outputs", "labels", "options", "level", "answer"),
    [
        (guess, y, {}, "node", ONE_TARGET),
        (GUESS, TRUE, {"level": "graph", "class_names": ["mass", "charge"]}, "graph", TWO_TARGETS),
        (COUNTS + has, COUNTS, {"task": "regression"}, "node", ("regression", "mae", has.mean())),
        (LOGITS, HAS, {}, "node", LABELS),
        (logit, has, {"pairs": (U, V)}, "edge", TWO_CLASSES),
        (logit, has, {"level": "edge", "groups": U % 4}, "edge", TWO_CLASSES),
    ],
)
def test_an_export_is_scored_by_the_command(outputs, labels, options, level, answer, tmp_path, capsys):
    path = bridge.export(tmp_path / "outputs", outputs, labels, **options)
    assert main(["score", str(path), "--json"]) == 0
    printed, (task, metric, expected) = json.loads(capsys.readouterr().out), answer
    assert (printed["level"], printed["task"]) == (level, task)
    assert printed["splits"]["all"][metric] == pytest.approx(expected, abs=1e-9)


@pytest.mark.slow
def test_a_report_takes_the_task_too():
    assert "Task: graph regression." in report(COUNTS + has, COUNTS, task="regression", level="graph").html
