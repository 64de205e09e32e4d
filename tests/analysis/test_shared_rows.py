from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from statsmodels.stats.contingency_tables import mcnemar

from bridge.analysis.comparison import compare
from bridge.analysis.pairing import split_key
from bridge.analysis.series import leaderboard
from bridge.analysis.sketches import joined_keys, row_sketch
from bridge.core import MismatchError
from bridge.evaluation.ranking import rank_runs
from bridge.evaluation.results import Results
from bridge.views.tables.comparison_tables import paired_nodes
from tests.runs import TASKS, make_links, make_multilabel, make_regression, make_run, with_rows

A, B = make_run(signal=1, name="a"), make_run(model_seed=1, name="b")
TEST = A.splits["test"]


def is_right(run):
    return run.scores.values.argmax(axis=1) == run.labels


def relabelled(run, rows):
    labels = run.labels.copy()
    labels[rows] = (labels[rows] + 1) % run.n_classes
    return replace(run, labels=labels)


def without_ids(run):
    return replace(run, ids=np.arange(len(run.ids)), edges=None).with_origin(dataset=None)


def left_out(found):
    return [(part.run, part.reason, part.ids.astype(int).tolist()) for part in found.left_out]


def test_runs_are_tested_on_what_they_share_and_the_rest_is_named():
    splits = {"train": np.r_[B.train_nodes, TEST[:9]], "test": np.r_[TEST[5:], B.splits["val"][:2]]}
    b = relabelled(replace(B, splits=splits, train_nodes=splits["train"]), TEST[-3:])
    found, kept = compare(A, with_rows(b, np.random.default_rng(0).permutation(300)), "test"), TEST[9:-3]
    assert [(run, reason, sorted(ids)) for run, reason, ids in left_out(found)] == [
        ("a", "not_shared", TEST[:5].tolist()),
        ("b", "not_shared", B.splits["val"][:2].tolist()),
        ("b", "label_differs", TEST[-3:].tolist()),
        ("b", "trained_on", TEST[5:9].tolist()),
    ]
    table, accuracy = np.bincount(2 * is_right(A)[kept] + is_right(B)[kept]).reshape(2, 2), found.difference("accuracy")
    assert (found.n, accuracy.a, accuracy.b) == (len(kept), is_right(A)[kept].mean(), is_right(B)[kept].mean())
    assert accuracy.p == pytest.approx(mcnemar(table).pvalue)


def test_a_leak_that_both_runs_have_favours_neither():
    a, b = (replace(run, train_nodes=np.r_[run.train_nodes, TEST[:9]]) for run in (A, B))
    assert compare(a, b, "test").n == len(TEST)


def test_a_leaderboard_ranks_all_runs_on_the_same_rows():
    runs = {"a": A, "b": replace(B, splits={"test": TEST[10:]}), "c": replace(B, splits={"test": TEST[:-20]})}
    board = leaderboard(runs, "test")
    assert board["n"].tolist() == [len(TEST) - 30] * 3
    assert board.loc["a", "accuracy"] == is_right(A)[TEST[10:-20]].mean()


def test_runs_are_ranked_by_their_headline_though_positives_are_less_rare_on_the_shared_rows():
    labels = (np.arange(2000) % 8 == 0) * (np.arange(2000) < 1000) * 1
    a = make_run(2000, 2, labels=labels, splits={"test": np.arange(1500)})
    b = make_run(2000, 2, labels=labels, splits={"test": np.r_[:1000, 1500:2000]}, model_seed=1)
    found = rank_runs({"a": Results(a), "b": Results(b)})
    expected = average_precision_score(labels[:1000], np.diff(a.scores.values[:1000])[:, 0])
    assert (found.metric, found.board.loc["a", "average_precision"]) == ("average_precision", pytest.approx(expected))


@pytest.mark.parametrize("make", TASKS.values(), ids=TASKS)
def test_every_task_is_compared_as_if_the_other_rows_were_not_there(make):
    a, b = make(), make(model_seed=1)
    fewer = {"test": a.splits["test"][7:]}
    found, expected = (
        compare(a, replace(b, splits=fewer), "test"),
        compare(*(replace(run, splits=fewer) for run in (a, b)), "test"),
    )
    assert repr(found.differences) == repr(expected.differences)


def test_row_numbers_are_ids_only_in_files_of_one_length_whose_labels_agree():
    a, shorter = without_ids(A), without_ids(with_rows(B, np.arange(290)))
    assert compare(a, replace(without_ids(B), splits={"test": TEST[4:]}), "test").n == len(TEST) - 4
    for other in (shorter, relabelled(without_ids(B), TEST[:1])):
        with pytest.raises(MismatchError, match="id column"):
            compare(a, other, "test")
    assert compare(a.with_origin(has_ids=True), shorter.with_origin(has_ids=True), "test").n == (TEST < 290).sum()


def test_unrelated_rare_labels_are_refused_though_most_agree():
    a, b = (make_run(3000, 2, labels=(np.arange(3000) % 50 == i).astype(np.int64)) for i in (0, 1))
    with pytest.raises(MismatchError, match="labels"):
        compare(a, b, "test")


RARE_CLASSES = np.random.default_rng(0).choice(4, 1000, p=[0.5, 0.44, 0.03, 0.03])
RARE_LABELS = (np.random.default_rng(0).random((1000, 4)) < [0.5, 0.4, 0.03, 0.03]) * 1.0
WITH_RARE_TARGETS = {
    "classes": lambda seed: make_run(1000, 4, model_seed=seed, labels=RARE_CLASSES),
    "labels": lambda seed: replace(make_multilabel(1000, model_seed=seed), labels=RARE_LABELS),
}


def with_last_two_swapped(run):
    order = np.array([0, 1, 3, 2])
    labels = order[run.labels] if run.task.has_classes else run.labels[:, order]
    scores = replace(run.scores, values=run.scores.values[:, order])
    return replace(run, labels=labels, scores=scores, class_names=tuple(run.class_names[i] for i in order))


@pytest.mark.parametrize("make", [*WITH_RARE_TARGETS.values(), lambda seed: make_regression(k=4, model_seed=seed)])
def test_classes_and_targets_in_another_order_are_matched_by_name(make):
    a, b = make(0), make(1)
    found, expected = compare(a, with_last_two_swapped(b), "test"), compare(a, b, "test")
    assert (found.n, found.left_out) == (len(a.splits["test"]), [])
    for metric, test in expected.differences.items():
        assert (found.differences[metric].b, found.differences[metric].p) == pytest.approx((test.b, test.p))
    if a.task.has_classes:
        table = paired_nodes(found, a.splits["test"]).sort_index()
        assert table["predicted (B)"].tolist() == [b.class_names[c] for c in b.scores.values[table.index].argmax(1)]


@pytest.mark.parametrize("make", WITH_RARE_TARGETS.values(), ids=WITH_RARE_TARGETS)
def test_rare_classes_in_another_order_with_no_names_to_tell_are_refused(make):
    a = make(0)
    with pytest.raises(MismatchError, match="the order of their"):
        compare(a, replace(with_last_two_swapped(make(1)), class_names=a.class_names), "test")


def test_two_classes_are_not_compared_with_three():
    a = make_run(300, 2)
    with pytest.raises(MismatchError, match="2 and 3 classes"):
        compare(a, make_run(300, 3, labels=a.labels), "test")


def test_links_with_no_negative_in_common_are_refused():
    a = make_links()
    with pytest.raises(MismatchError, match="no negative in common"):
        compare(a, replace(a, ids=a.ids + 1000 * (1 - a.labels)[:, None]), "test")


def twice_listed(**fields):
    """Rows 150 to 299 have the pairs and the labels of rows 0 to 149, and other scores."""
    run, again = make_links(), np.arange(300) % 150
    own = {"ids": run.ids[again], "labels": run.labels[again], "splits": {"test": np.arange(300)}}
    return replace(run, train_nodes=np.arange(0), **own | fields)


@pytest.mark.parametrize("rows", [np.random.default_rng(0).permutation(300), np.arange(150, 300)])
@pytest.mark.parametrize("told_by", ["relation", "time"])
def test_a_pair_that_comes_again_is_matched_by_its_relation_or_its_time(told_by, rows):
    turns = np.arange(300) // 150 * 1.0
    a = twice_listed(columns={"relation": turns}) if told_by == "relation" else twice_listed(times=turns)
    b = replace(with_rows(a, rows), times=None if a.times is None else turns[rows])
    assert compare(a, b, "test").rows_in_b(rows).tolist() == list(range(len(rows)))


def test_repeats_of_a_pair_keep_their_order_where_only_one_run_has_times():
    found = compare(twice_listed(times=np.arange(300.0)[::-1]), twice_listed(), "test")
    assert found.in_b.tolist() == list(range(300))


def test_sketches_join_the_runs_that_share_most_of_their_rows():
    a = make_run(3000, 2, labels=(np.arange(3000) % 20 == 0).astype(np.int64))
    test = a.splits["test"]
    retrained = with_rows(relabelled(replace(a, splits={"test": test[60:]}), test[-3:]), np.arange(3000)[::-1])
    as_text = replace(retrained, ids=retrained.ids.astype(np.dtypes.StringDType()), train_nodes=test[:1])
    runs = [
        a,
        replace(a, labels=np.roll(a.labels, 1)),
        retrained,
        as_text,
        replace(a, splits={"test": a.splits["val"]}),
    ]
    keys = [split_key(run, "test") for run in runs]
    assert joined_keys(keys, [row_sketch(run) for run in runs]) == [keys[i] for i in (0, 1, 0, 0, 4)]
