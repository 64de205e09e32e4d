"""Which score column is which class, which column is the truth, and which two name a pair."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import bridge
from bridge.core import InputError
from bridge.evaluation.results import Results
from bridge.evaluation.scoring import score_arrays, score_file
from bridge.io.predictions.layout import Layout
from bridge.io.source import Source
from bridge.metrics.by_split import metric_value, metrics_by_split
from tests.io.refusals import asks_for

N, RANDOM = 200, np.random.default_rng(0)
THREE, HAS = RANDOM.integers(3, size=N), RANDOM.integers(2, size=N)
LOGITS = 1.5 * np.eye(3)[THREE] + RANDOM.normal(size=(N, 3))
SOFTMAX = np.exp(LOGITS) / np.exp(LOGITS).sum(axis=1, keepdims=True)
TOP = LOGITS.argmax(axis=1)
P = 1 / (1 + np.exp(1 - 2 * HAS - RANDOM.normal(size=N)))
U, V = np.divmod(RANDOM.choice(900, N, replace=False), 30)


def scored(columns, **layout):
    return score_file(Source("p.csv", pd.DataFrame(columns).to_csv(index=False).encode()), layout=Layout(**layout))


def named(names, values):
    return dict(zip(names, values.T, strict=True))


def slow_mrr(scores):
    negatives = scores[HAS == 0]
    return np.mean([1 / (1 + (negatives > s).sum() + (negatives == s).sum() / 2) for s in scores[HAS == 1]])


@pytest.mark.parametrize(("word", "values"), [("logit", LOGITS), ("prob", SOFTMAX)])
@pytest.mark.parametrize("rows", [THREE >= 0, THREE < 2])
def test_a_named_column_beside_numbered_ones_is_a_class(word, values, rows):
    columns = named([f"{word}_other", f"{word}_1", f"{word}_0"], values[rows, ::-1])
    summaries = {f"{word}_max": values[rows].max(axis=1), f"{word}_of_pick": values[rows].max(axis=1)}
    run = scored({"label": THREE[rows]} | columns | summaries)
    assert (run.class_names, metrics_by_split(run)["all"].accuracy) == (
        ("0", "1", "other"),
        (TOP == THREE)[rows].mean(),
    )


@pytest.mark.parametrize("names", [("prob_other", "prob_1"), ("prob_0", "prob_other")])
def test_one_numbered_column_beside_a_named_one_keeps_its_number(names):
    columns = named(names[::-1], np.column_stack([P, 1 - P]))
    assert metrics_by_split(scored({"label": HAS} | columns))["all"].value("f1") == pytest.approx(
        sk.f1_score(HAS, P > 0.5)
    )


def test_a_class_that_no_row_has_keeps_its_bare_column():
    rows = THREE < 2
    run = scored({"label": np.array(["cat", "dog"])[THREE[rows]]} | named(["cat", "dog", "eel"], SOFTMAX[rows]))
    assert metrics_by_split(run)["all"].accuracy == (TOP == THREE)[rows].mean()


@pytest.mark.parametrize(
    "classes",
    [
        ("<=50K", ">50K"),
        ("<5", ">=5"),
        ("-", "+"),
        ("A-", "A+"),
        ("(0, 10]", "(10, 20]"),
        ("<50%", ">50%"),
        ("C#", "C++"),
    ],
)
def test_classes_keep_their_signs(classes):
    labels = np.array(classes)[HAS]
    for columns in ({f"prob_{classes[1]}": P, f"prob_{classes[0]}": 1 - P}, {f"prob_{classes[0]}": 1 - P}):
        run = scored({"label": labels} | columns)
        assert (set(run.class_names), metrics_by_split(run)["all"].accuracy) == (
            set(classes),
            sk.accuracy_score(HAS, P > 0.5),
        )


def test_targets_that_differ_only_in_a_sign_are_paired_by_it():
    other = (THREE == 0).astype(int)
    run = scored({"label_CD4+": HAS, "label_CD4-": other, "prob_CD4-": SOFTMAX[:, 0], "prob_CD4+": P})
    expected = (sk.roc_auc_score(HAS, P) + sk.roc_auc_score(other, SOFTMAX[:, 0])) / 2
    assert metrics_by_split(run)["all"].value("roc_auc") == pytest.approx(expected)


def test_numbered_labels_that_go_against_the_order_of_named_columns_are_asked_about():
    columns = {"label": THREE} | named(["prob_eel", "prob_cat", "prob_dog"], SOFTMAX[:, [2, 0, 1]])
    with asks_for("--class-names", match="eel, cat, dog"):
        scored(columns)
    assert metrics_by_split(scored(columns, class_names=("cat", "dog", "eel")))["all"].accuracy == (TOP == THREE).mean()


def test_a_lone_score_of_unclear_class_is_oriented_only_where_its_name_allows():
    for scores in (P, 1 - P):
        assert metrics_by_split(scored({"label": HAS, "prob_0": scores}))["all"].roc_auc == pytest.approx(
            sk.roc_auc_score(HAS, P)
        )
    with asks_for("--class-names", match="'prob_benign'"):
        scored({"label": HAS, "prob_benign": 1 - P})
    assert metrics_by_split(scored({"label": HAS, "prob": 1 - P}))["all"].roc_auc == pytest.approx(
        sk.roc_auc_score(HAS, 1 - P)
    )


@pytest.mark.parametrize("name", ["target", "class", "label", "y"])
@pytest.mark.parametrize(
    ("answers", "scores"), [(TOP, named(["p0", "p1", "p2"], SOFTMAX)), (P > 0.5, {"prob": P}), (P > 0.3, {"prob": P})]
)
def test_labels_that_only_repeat_the_predictions_are_refused_unless_chosen(name, answers, scores):
    with asks_for("--labels", "--dataset"):
        scored({name: answers.astype(int)} | scores)
    assert metrics_by_split(scored({name: answers.astype(int)} | scores, labels=name))["all"].n == N


def test_predictions_filled_in_as_test_labels_are_refused():
    is_test = np.arange(N) >= 40
    with asks_for("--labels", "--dataset"):
        scored({"label": np.where(is_test, P > 0.5, HAS), "prob": P, "split": np.where(is_test, "test", "train")})


def test_a_model_may_be_perfect():
    assert metrics_by_split(scored({"y_true": TOP} | named(["p0", "p1", "p2"], SOFTMAX)))["all"].accuracy == 1
    assert metrics_by_split(scored({"label": HAS, "prob": 0.8 * HAS + 0.2 * P}))["all"].accuracy == 1


@pytest.mark.parametrize(
    "ends",
    [
        "row,col",
        "id1,id2",
        "ID_A,ID_B",
        "i,j",
        "node_id_1,node_id_2",
        "drug1,drug2",
        "Protein A,Protein B",
        "sender,receiver",
        "user_id,item_id",
        "userId,movieId",
        "drug,disease",
        "student_id,course_id",
        "src_node_id,dst_node_id",
    ],
)
def test_links_are_known_under_other_headers(ends):
    run = scored(named(ends.split(","), np.column_stack([U, V])) | {"label": HAS, "score": P})
    assert (run.task.level, metrics_by_split(run)["all"].value("mrr")) == ("edge", pytest.approx(slow_mrr(P)))


@pytest.mark.parametrize(
    "columns",
    [
        {"node_id": np.arange(N), "row": U, "col": V},
        {"id": np.arange(N), "row": U, "col": V},
        {"patient_id": np.arange(N), "hospital_id": U},
        {"customer": np.arange(N), "product": U},
        {"x1": U, "x2": V},
        {"age_1": U, "age_2": V},
        {"a": U % 2, "b": V % 2},
    ],
)
def test_other_whole_numbers_are_no_pairs(columns):
    assert scored(columns | {"label": HAS, "score": P}).task.level == "node"


def test_a_user_is_not_the_item_of_the_same_number():
    split = np.where(U < V, "train", "test")
    run = scored({"user_id": U, "item_id": V, "label": HAS, "score": P, "split": split})
    assert "overlap" not in [warning.code for warning in Results(run).warnings]


@pytest.mark.parametrize(
    ("columns", "class_names"),
    [
        ({"label": HAS, "score": P}, ("strangers", "friends")),
        ({"label": np.array(["strangers", "friends"])[HAS], "score": P}, ("strangers", "friends")),
        ({"label": HAS, "prob_strangers": 1 - P, "prob_friends": P}, ()),
        ({"label": np.array(["non-edge", "edge"])[HAS], "prob_edge": P, "prob_non-edge": 1 - P}, ()),
    ],
)
def test_links_with_named_classes_keep_their_names_and_their_ranks(columns, class_names):
    run = scored({"source": U, "target": V} | columns, class_names=class_names)
    assert metrics_by_split(run)["all"].value("mrr") == pytest.approx(slow_mrr(P))
    assert run.class_names[1] in ("friends", "edge")


def test_exported_links_may_name_their_classes(tmp_path):
    path = bridge.export(tmp_path / "links", P, HAS, pairs=(U, V), class_names=["strangers", "friends"])
    assert metrics_by_split(score_file(Source.at(path)))["all"].value("mrr") == pytest.approx(slow_mrr(P))


@pytest.mark.parametrize("name", ["score", "pred"])
@pytest.mark.parametrize("top", [1, 3])
def test_whole_link_scores_rank_with_their_ties(name, top):
    scores = (top * P).round().astype(int)
    found = metrics_by_split(scored({"source": U, "target": V, "label": HAS, name: scores}))["all"]
    assert (found.value("mrr"), found.roc_auc) == pytest.approx((slow_mrr(scores), sk.roc_auc_score(HAS, scores)))
    apart = score_arrays({"pos_score": scores[HAS == 1], "neg_score": scores[HAS == 0]}, "p.npz")
    assert metrics_by_split(apart)["all"].value("mrr") == pytest.approx(slow_mrr(scores))


@pytest.mark.parametrize(("no", "yes"), [("not fraud", "fraud"), ("non-spam", "Spam"), ("<=50K", ">50K")])
def test_the_class_that_the_other_denies_is_the_positive_one(no, yes):
    labels = np.where(HAS, yes, no)
    for columns in ({f"prob_{yes}": P, f"prob_{no}": 1 - P}, {"pred": np.where(P > 0.5, yes, no)}):
        run = scored({"label": labels, **columns})
        assert run.class_names == (no, yes)
        assert metric_value(run, "all", "f1") == pytest.approx(sk.f1_score(HAS, P > 0.5))
    assert scored({"label": labels, **columns}, class_names=(yes, no)).class_names == (yes, no)


def test_values_that_could_be_thousands_or_decimals_are_refused():
    values = [f"{1200 + 31 * i:,}" for i in range(N)]
    with pytest.raises(InputError, match="'y_true' holds text such as '1,200'"):
        scored({"y_true": values, "y_pred": values[::-1]})
