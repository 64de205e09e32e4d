"""Labels and targets that are no labels. scikit-learn, on the rows that do have one, gives the answers."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import bridge
from bridge.core import Dataset, EdgeTable, Graph, MissingError, NodeTable, Targets
from bridge.datasets.splits import SplitChoice
from bridge.evaluation.scoring import score_arrays, score_file
from bridge.io.predictions.layout import Layout
from bridge.io.source import Source
from bridge.metrics.by_split import metrics_by_split
from tests.io.refusals import asks_for

N, RANDOM = 150, np.random.default_rng(0)
KNOWN = RANDOM.random(N) < 0.7
BINARY, THREE = RANDOM.integers(2, size=N), RANDOM.integers(3, size=N)
P = 1 / (1 + np.exp(1 - 2 * BINARY - RANDOM.normal(size=N)))
LOGITS = 1.5 * np.eye(3)[THREE] + RANDOM.normal(size=(N, 3))
RIGHT = LOGITS.argmax(axis=1) == THREE
SPEED = RANDOM.uniform(40, 70, size=(N, 3))
GUESS = SPEED + RANDOM.normal(0, 3, size=(N, 3))
TICKS, PRESENT = RANDOM.integers(2, size=(N, 3)), RANDOM.random((N, 3)) < 0.7
TICK_LOGITS = 2 * TICKS - 1 + RANDOM.normal(size=(N, 3))
KNOWN_AUC = sk.roc_auc_score(BINARY[KNOWN], P[KNOWN])
PRESENT_AUC = np.mean([sk.roc_auc_score(TICKS[at, j], TICK_LOGITS[at, j]) for j, at in enumerate(PRESENT.T)])
PRESENT_MAE = sk.mean_absolute_error(SPEED[PRESENT], GUESS[PRESENT])


def table(layout=None, split=None, **columns):
    source = Source("p.csv", pd.DataFrame(columns).to_csv(index=False).encode())
    return score_file(source, layout=layout or Layout(), split=split or SplitChoice())


def arrays(layout=None, graph=None, **named):
    return score_arrays(named, "p.npz", graph, layout=layout or Layout())


def spelled(words, classes, code):
    return np.where(KNOWN, np.array(words)[classes], code)


@pytest.mark.parametrize(
    "code", ["unknown", "UNK", "?", "Unlabeled", "not labelled", "missing", "-", "NA", "None", "-100", "-999", "255"]
)
def test_words_and_codes_for_unknown_are_left_out_of_two_classes(code):
    for words in [("0", "1"), ("no", "yes")][: 1 if code == "255" else 2]:
        run = table(label=spelled(words, BINARY, code), prob=P)
        assert (metrics_by_split(run)["all"].n, metrics_by_split(run)["all"].roc_auc) == (
            KNOWN.sum(),
            pytest.approx(KNOWN_AUC),
        )
        assert not run.origin.warnings


def test_unknown_is_a_class_where_the_model_scores_or_predicts_it():
    words = np.array(["bird", "frog", "unknown"])
    scores = {f"logit_{word}": column for word, column in zip(words, LOGITS.T, strict=True)}
    for model in (scores, dict(zip(words, LOGITS.T, strict=True)), {"pred": words[LOGITS.argmax(axis=1)]}):
        assert metrics_by_split(table(label=words[THREE], **model))["all"].accuracy == RIGHT.mean()
    listed = table(Layout(class_names=tuple(words)), label=words[THREE], **pd.DataFrame(LOGITS).add_prefix("logit_"))
    assert metrics_by_split(listed)["all"].accuracy == RIGHT.mean()


def test_unknown_is_unlabelled_where_the_model_has_no_such_class_unless_the_user_objects():
    words = np.array(["bird", "frog", "newt"])
    labels, predicted = spelled(words, THREE, "unknown"), words[LOGITS.argmax(axis=1)]
    for model in ({f"logit_{word}": LOGITS[:, i] for i, word in enumerate(words)}, {"pred": predicted}):
        run = table(label=labels, **model)
        assert (run.class_names, metrics_by_split(run)["all"].accuracy) == (tuple(words), RIGHT[KNOWN].mean())
    counted = table(Layout(missing=("none",)), label=labels, pred=predicted)
    assert metrics_by_split(counted)["all"].accuracy == sk.accuracy_score(labels, predicted)


@pytest.mark.parametrize("tick", ["+", "Y", "yes", "x", "1"])
def test_a_dash_beside_one_tick_is_the_negative_class(tick):
    words = np.array(["-", tick])
    assert metrics_by_split(table(label=words[BINARY], prob=P))["all"].roc_auc == pytest.approx(
        sk.roc_auc_score(BINARY, P)
    )
    hard = metrics_by_split(table(label=words[BINARY], pred=words[(P > 0.5).astype(int)]))["all"]
    assert (hard.n, hard.value("f1")) == (N, pytest.approx(sk.f1_score(BINARY, P > 0.5)))


@pytest.mark.parametrize("words", [("AS", "EU", "NA"), ("Mild", "None", "Severe"), ("+", "-", "0")])
def test_words_that_are_classes_in_their_company_stay(words):
    labels, predicted = np.array(words)[THREE], np.array(words)[LOGITS.argmax(axis=1)]
    assert metrics_by_split(table(label=labels, pred=predicted))["all"].accuracy == RIGHT.mean()


@pytest.mark.parametrize(
    "codes", [(10, 20, 30), (2019, 2020, 2021), (1, 2, 3), (0, 50, 100), (-5, 0, 5), (-100, 0, 100)]
)
def test_numbers_that_do_not_count_from_zero_name_the_classes(codes):
    labels, predicted = np.array(codes)[THREE], np.array(codes)[LOGITS.argmax(axis=1)]
    for run in (arrays(y=labels, logits=LOGITS), table(y_true=labels, y_pred=predicted)):
        assert (run.task.kind, run.class_names) == ("classification", tuple(map(str, codes)))
        assert metrics_by_split(run)["all"].value("f1") == pytest.approx(
            sk.f1_score(labels, predicted, average="macro")
        )
    with asks_for("--class-names"):
        arrays(y=labels, logits=LOGITS[:, [1, 2, 0]])


def test_minus_one_beside_a_column_that_no_label_has_is_asked_about():
    with asks_for("--missing=-1"):
        arrays(y=THREE - 1, logits=LOGITS)
    assert (
        metrics_by_split(arrays(Layout(missing=("none",)), y=THREE - 1, logits=LOGITS))["all"].accuracy == RIGHT.mean()
    )
    assert metrics_by_split(arrays(Layout(missing=("-1",)), y=THREE - 1, logits=LOGITS))["all"].n == (THREE > 0).sum()
    predicted = LOGITS.argmax(axis=1) - 1
    with asks_for("--missing none"):
        table(y=THREE - 1, pred=predicted)
    assert (
        metrics_by_split(table(Layout(missing=("none",)), y=THREE - 1, pred=predicted))["all"].accuracy == RIGHT.mean()
    )


@pytest.mark.parametrize("stray", [2, -7, 0.5, 123456, "to do"])
def test_any_label_may_stand_on_a_row_in_no_split(stray):
    labels, parts = (
        [int(label) if known else stray for label, known in zip(BINARY, KNOWN, strict=True)],
        np.where(KNOWN, "test", ""),
    )
    split_file = Source("split.csv", pd.DataFrame({"id": range(N), "split": parts}).to_csv(index=False).encode())
    for model in ({"prob": P}, {"pred": (P > 0.5).astype(int)}):
        own = score_file(
            Source("p.csv", pd.DataFrame({"label": labels, "split": parts} | model).to_csv(index=False).encode())
        )
        for run in (own, table(None, SplitChoice(file=split_file), label=labels, **model)):
            assert metrics_by_split(run)["test"].value("f1") == pytest.approx(
                sk.f1_score(BINARY[KNOWN], P[KNOWN] > 0.5)
            )


def test_a_class_that_only_rows_in_no_split_have_keeps_its_labels():
    run = arrays(y=THREE, logits=LOGITS, test_mask=THREE < 2)
    np.testing.assert_array_equal(run.labels, THREE)


def test_a_code_of_the_users_own_is_asked_for_and_heeded():
    labels = np.where(KNOWN, BINARY, 2)
    with asks_for("--missing"):
        table(label=labels, prob=P)
    assert metrics_by_split(table(Layout(missing=("2",)), label=labels, prob=P))["all"].roc_auc == pytest.approx(
        KNOWN_AUC
    )
    with pytest.raises(MissingError):
        table(Layout(missing=("2",)), prob=P)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("code", [-999, -9999, -999.9, -99, -1, -777, 9999, 1e20, 0])
def test_codes_among_numeric_targets_are_left_out(code, dtype):
    run = arrays(y_true=np.where(PRESENT, SPEED, code).astype(dtype), y_pred=GUESS)
    assert (metrics_by_split(run)["all"].mae, run.origin.warnings) == (pytest.approx(PRESENT_MAE, rel=1e-5), ())


def test_words_among_numeric_targets_are_left_out():
    run = table(y_true=np.where(KNOWN, SPEED[:, 0].astype(str), "unknown"), y_pred=GUESS[:, 0])
    assert metrics_by_split(run)["all"].mae == pytest.approx(sk.mean_absolute_error(SPEED[KNOWN, 0], GUESS[KNOWN, 0]))


@pytest.mark.parametrize("seed", range(5))
def test_real_zeros_and_real_extremes_are_counted(seed):
    random = np.random.default_rng(seed)
    rain = np.where(random.random(400) < 0.4, 0, random.gamma(1, 10, 400)).round(1)
    wage = np.where(random.random(400) < 0.2, 0, random.normal(50, 5, 400))
    counts, returns = random.poisson(5, 400), random.normal(0, 60, 400).clip(min=-100).round()
    cases = [(true, true + random.normal(0, 2, 400)) for true in (rain, wage, returns, random.integers(-10, 11, 400))]
    for true, predicted in [*cases, (rain, np.full(400, rain.mean())), (counts, np.full(400, 5.0))]:
        run = arrays(Layout(task="regression"), y_true=true, y_pred=predicted)
        assert metrics_by_split(run)["all"].mae == pytest.approx(sk.mean_absolute_error(true, predicted))


def test_zeros_within_the_range_that_the_model_misses_are_asked_about():
    true, predicted = np.where(KNOWN, SPEED[:, 0] - 55, 0), (SPEED[:, 0] - 55) + 0.1 * (GUESS - SPEED)[:, 0]
    with asks_for("--missing=0", "--missing none"):
        table(y_true=true, y_pred=predicted)
    for missing, rows in (("0", KNOWN), ("none", slice(None))):
        found = metrics_by_split(table(Layout(missing=(missing,)), y_true=true, y_pred=predicted))["all"].mae
        assert found == pytest.approx(sk.mean_absolute_error(true[rows], predicted[rows]))


@pytest.mark.parametrize(
    "mask",
    [
        {"w": PRESENT * 1.7},
        {"weights": PRESENT * 1.0},
        {"mask": PRESENT},
        {"mask": ~PRESENT},
        {"label_mask": PRESENT},
        {"is_valid": PRESENT},
        {"missing": ~PRESENT},
    ],
)
def test_cells_that_a_matrix_marks_as_missing_are_left_out(mask):
    assert metrics_by_split(arrays(y=TICKS * PRESENT, logits=TICK_LOGITS, **mask))["all"].value(
        "roc_auc"
    ) == pytest.approx(PRESENT_AUC)
    run = arrays(y=(SPEED - 55) * PRESENT, pred=GUESS - 55, **mask)
    assert metrics_by_split(run)["all"].mae == pytest.approx(PRESENT_MAE)


def test_masks_may_be_columns_and_a_weight_that_marks_nothing_is_only_a_column():
    parts = {"label": TICKS * PRESENT, "logit": TICK_LOGITS, "mask": PRESENT.astype(int)}
    run = table(**{f"{word}_{name}": values[:, j] for word, values in parts.items() for j, name in enumerate("abc")})
    assert metrics_by_split(run)["all"].value("roc_auc") == pytest.approx(PRESENT_AUC)
    assert metrics_by_split(table(label=BINARY * KNOWN, prob=P, w=KNOWN * 1.5))["all"].roc_auc == pytest.approx(
        KNOWN_AUC
    )
    for weight in (KNOWN * SPEED[:, 0], BINARY):
        assert metrics_by_split(table(label=BINARY, prob=P, weight=weight))["all"].n == N
    assert metrics_by_split(arrays(y=BINARY, prob=P, label_mask=KNOWN, test_mask=~KNOWN))["test"].n == (~KNOWN).sum()


def test_codes_among_several_labels():
    assert metrics_by_split(arrays(y=np.where(PRESENT, TICKS, -100), logits=TICK_LOGITS))["all"].value(
        "roc_auc"
    ) == pytest.approx(PRESENT_AUC)
    for labels, code in ((np.where(PRESENT, TICKS, -1), "-1"), ((2 * TICKS - 1) * PRESENT, "0")):
        with asks_for("--missing=-1", "--missing 0"):
            arrays(y=labels, logits=TICK_LOGITS)
        found = metrics_by_split(arrays(Layout(missing=(code,)), y=labels, logits=TICK_LOGITS))["all"]
        assert found.value("roc_auc") == pytest.approx(PRESENT_AUC)


def test_a_files_mask_holds_against_a_dataset_with_the_same_fillers():
    targets = Targets("multilabel", (TICKS * PRESENT).astype(float), ("a", "b", "c"))
    graph = Dataset("toy", Graph.of(NodeTable(np.arange(N)), EdgeTable(np.array([[0], [1]]))), targets)
    for labels in ({}, {"y": TICKS * PRESENT}):
        run = arrays(None, graph, logits=TICK_LOGITS, w=PRESENT * 1.0, **labels)
        assert metrics_by_split(run)["all"].value("roc_auc") == pytest.approx(PRESENT_AUC)


def test_an_export_may_hold_the_index_that_torch_ignores(tmp_path):
    path = bridge.export(tmp_path / "outputs", LOGITS, np.where(KNOWN, THREE, -100))
    assert metrics_by_split(score_file(Source.at(path)))["all"].accuracy == RIGHT[KNOWN].mean()
