"""A file of predictions beside a user's own graph, where the two name or order things differently."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, roc_auc_score

from bridge.core import MismatchError
from bridge.datasets.own_graph import graph_from_arrays
from bridge.datasets.splits import SplitChoice
from bridge.evaluation.scoring import score_arrays
from bridge.io.predictions.layout import Layout
from bridge.io.source import Source
from bridge.metrics.by_split import metric_value
from tests.datasets.test_graph_tables import csv, given
from tests.io.refusals import asks_for
from tests.timed import scored

N, RANDOM = 200, np.random.default_rng(0)
ROWS = np.arange(N)
SPLIT = RANDOM.choice(["train", "val", "test"], N)
TEST = np.flatnonzero(SPLIT == "test")
LABELS, SHUFFLED = RANDOM.integers(3, size=N), RANDOM.permutation(N)
LOGITS = RANDOM.normal(size=(N, 3)) + np.where(SPLIT == "test", 1.5, 4)[:, None] * np.eye(3)[LABELS]
INNER = TEST[(TEST > 0) & (TEST < N - 1)]  # which are rows and ids alike, where the ids count from 1
OWN_IDS = pytest.mark.parametrize("ids", [ROWS + 1, SHUFFLED], ids=["from 1", "shuffled"])


def graph(ids=ROWS, **columns):
    return given({"nodes.csv": csv(node_id=ids, **columns), "edges.csv": csv(source=ids, target=np.roll(ids, 1))})


@pytest.mark.parametrize(
    ("labels", "scores"),
    [
        ({"label_spam": 0, "label_ad": 1, "label_rude": 2}, {"logit_rude": 2, "logit_spam": 0, "logit_ad": 1}),
        ({"y_spam": 0, "y_ad": 1, "y_rude": 2}, {"logit_rude": 2, "logit_other": 0, "logit_ad": 1}),
        ({"label_2": 2, "label_0": 0, "label_1": 1}, {"logit_0": 0, "logit_1": 1, "logit_2": 2}),
        ({"label_0": 0, "label_1": 1, "label_2": 2}, {"logit_1": 0, "logit_2": 1, "logit_3": 2}),
    ],
)
def test_scores_meet_the_graphs_columns_of_labels_by_name(labels, scores):
    random = np.random.default_rng(1)
    truth = random.integers(2, size=(N, 3))
    logits = 2 * truth - 1 + random.normal(size=(N, 3))
    dataset = graph(split=SPLIT, **{name: truth[:, j] for name, j in labels.items()})
    run = scored(pd.DataFrame({"node_id": ROWS, **{name: logits[:, j] for name, j in scores.items()}}), dataset)
    assert metric_value(run, "test", "roc_auc") == pytest.approx(roc_auc_score(truth[TEST], logits[TEST]))


def check_counts(run, rows):
    assert run.splits["test"].tolist() == rows.tolist()
    assert metric_value(run, "test", "accuracy") == pytest.approx(accuracy_score(LABELS[rows], LOGITS[rows].argmax(1)))


def splits_file(**arrays):
    np.savez(stream := io.BytesIO(), **arrays)
    return SplitChoice(file=Source("splits.npz", stream.getvalue()))


@OWN_IDS
@pytest.mark.parametrize("is_apart", [False, True], ids=["in the file", "in a file of splits"])
def test_a_list_that_could_be_ids_or_rows_is_settled_by_its_name_or_the_graphs_split(ids, is_apart):
    def run(dataset, **lists):
        arrays = {"node_id": ids, "logits": LOGITS, "y": LABELS}
        if is_apart:
            return score_arrays(arrays, "out.npz", dataset, split=splits_file(**lists))
        return score_arrays(arrays | lists, "out.npz", dataset)

    for dataset in (None, graph(ids, label=LABELS)):
        check_counts(run(dataset, test_ids=ids[INNER]), INNER)
        with asks_for(match="test_ids"):
            run(dataset, test_idx=INNER)
    for listed in (INNER, ids[INNER]):
        check_counts(
            run(graph(ids, label=LABELS, split=np.where(np.isin(ROWS, INNER), "test", "")), test_idx=listed), INNER
        )


@OWN_IDS
def test_beside_rows_with_no_ids_a_list_of_ids_is_not_read_as_rows(ids):
    arrays, split = {"logits": LOGITS, "test_ids": ids[INNER]}, np.where(np.isin(ROWS, INNER), "test", "")
    check_counts(score_arrays(arrays, "out.npz", graph(ids, label=LABELS, split=split)), INNER)
    check_counts(score_arrays({"logits": LOGITS, "test_idx": INNER}, "out.npz", graph(ids, label=LABELS)), INNER)
    with asks_for(match="Save masks"):
        score_arrays(arrays, "out.npz", graph(ids, label=LABELS))


def test_rows_in_the_order_of_the_ids_do_not_meet_nodes_in_the_order_of_their_files():
    edges, kept = csv(source=ROWS, target=np.roll(ROWS, 1)), ROWS[10:]
    some_labels = given({"edges.csv": edges, "labels.csv": csv(id=kept, label=LABELS[kept], split=SPLIT[kept])})
    shuffled = [graph(step * SHUFFLED, label=LABELS[SHUFFLED], split=SPLIT[SHUFFLED]) for step in (1, 7)]
    for dataset in (some_labels, *shuffled):
        for outputs in ({"logits": LOGITS}, {"pred": LOGITS.argmax(axis=1)}):
            with asks_for("--ids none", match="no ids"):
                score_arrays(outputs, "out.npz", dataset)


def test_rows_follow_a_shuffled_table_where_its_labels_or_the_user_say_so():
    check_counts(score_arrays({"logits": LOGITS}, "out.npz", graph(SHUFFLED, label=LABELS, split=SPLIT)), TEST)
    arrays, unlabelled = {"y_true": LOGITS[:, 0], "y_pred": LOGITS[:, 1]}, graph(SHUFFLED, split=SPLIT)
    with asks_for("--ids none"):
        score_arrays(arrays, "out.npz", unlabelled)
    run = score_arrays(arrays, "out.npz", unlabelled, layout=Layout(ids="none"))
    assert metric_value(run, "test", "mae") == pytest.approx(np.abs(LOGITS[TEST, 0] - LOGITS[TEST, 1]).mean())


def test_masks_with_no_ids_are_not_laid_over_a_shuffled_table():
    arrays, masks = {"node_id": SHUFFLED, "logits": LOGITS}, {"test_mask": SPLIT == "test"}
    with asks_for(match="splits.npz has no ids"):
        score_arrays(arrays, "out.npz", graph(SHUFFLED, label=LABELS), split=splits_file(**masks))
    split = splits_file(node_id=SHUFFLED, **masks)
    check_counts(score_arrays(arrays, "out.npz", graph(SHUFFLED, label=LABELS), split=split), TEST)


@OWN_IDS
@pytest.mark.parametrize("column", ["test_idx", "idx", "node_index", "Unnamed: 0", "node_id"])
def test_row_numbers_are_not_taken_for_ids(ids, column):
    dataset = graph(ids, label=LABELS, split=np.where(np.isin(ROWS, INNER), "test", ""))
    logits = {"test_logits" if column == "test_idx" else "logits": 9 * np.eye(3)[LABELS[INNER]] + LOGITS[INNER]}
    with asks_for(match="could hold row numbers"):
        score_arrays({**logits, column: INNER}, "out.npz", dataset)
    assert metric_value(score_arrays({**logits, column: ids[INNER]}, "out.npz", dataset), "test", "accuracy") == 1


@OWN_IDS
def test_the_targets_of_the_whole_graph_are_looked_up_by_its_ids(ids):
    truth, predicted = LOGITS[:, 0], LOGITS[INNER, 1]
    run = score_arrays({"test_pred": predicted, "test_ids": ids[INNER], "y": truth}, "out.npz", graph(ids))
    assert metric_value(run, "test", "mae") == pytest.approx(np.abs(truth[INNER] - predicted).mean())


@pytest.mark.parametrize("labels", [{}, {"label": LOGITS[:, 0]}], ids=["targets in the file", "targets in both"])
def test_a_regressions_own_split_is_not_mistaken_for_the_graphs(labels):
    table = pd.DataFrame({"y_true": LOGITS[:, 0], "y_pred": LOGITS[:, 1], "split": SPLIT})
    run = scored(table, graph(split=SPLIT[SHUFFLED], **labels))
    assert metric_value(run, "test", "mae") == pytest.approx(np.abs(LOGITS[TEST, 0] - LOGITS[TEST, 1]).mean())
    assert run.origin.split_index is None
    assert scored(table, graph(split=SPLIT, **labels)).origin.split_index == 0


def test_a_split_by_group_is_the_graphs_though_the_file_repeats_the_groups_of_some_nodes():
    groups, rows = SHUFFLED % 40, ROWS[:120]
    dataset, split = graph(label=LABELS, scaffold=groups), SplitChoice(by="group")
    arrays = {"node_id": rows, "logits": LOGITS[rows], "scaffold": groups[rows]}
    run = score_arrays(arrays, "out.npz", dataset, split=split)
    check_counts(run, np.intersect1d(split.on(dataset).parts["test"], rows))


def test_an_edge_index_that_could_hold_rows_or_ids_gives_no_graph():
    arrays, edges = {"node_id": SHUFFLED, "logits": LOGITS, "y": LABELS}, np.stack([ROWS, ROWS // 2])
    assert score_arrays({**arrays, "edge_index": edges}, "out.npz").edges is None
    assert score_arrays({**arrays, "edges": SHUFFLED[edges]}, "out.npz").edges.tolist() == edges.tolist()


IS_FRAUD = (LABELS == 0).astype(int)
CHANCE = 1 / (1 + np.exp(LOGITS[:, 1:].max(axis=1) - LOGITS[:, 0]))
WORDS = np.array(["legit", "fraud"])


@pytest.mark.parametrize(
    ("classes", "scores"),
    [
        (WORDS, {"prob_fraud": CHANCE}),
        (WORDS, {"prob_legit": 1 - CHANCE}),
        (WORDS, {"prob_1": CHANCE}),
        (WORDS, {"pred": WORDS[(CHANCE > 0.5).astype(int)]}),
        (np.array([1, 2]), {"prob_1": CHANCE}),
    ],
)
def test_a_score_keeps_its_class_where_the_file_numbers_its_labels_otherwise(classes, scores):
    run = scored(pd.DataFrame({"label": IS_FRAUD, **scores}), graph(label=classes[IS_FRAUD], split=SPLIT))
    assert metric_value(run, "test", "accuracy") == pytest.approx(accuracy_score(IS_FRAUD[TEST], CHANCE[TEST] > 0.5))


def test_prob_1_beside_the_classes_1_and_2_is_asked_about_unless_it_fits_the_first():
    dataset = graph(label=1 + IS_FRAUD, split=SPLIT)
    with asks_for("--class-names"):
        scored(pd.DataFrame({"prob_1": CHANCE}), dataset)
    with asks_for("--class-names"):
        scored(pd.DataFrame({"prob_1": 1 - CHANCE, "label": IS_FRAUD}), dataset)
    run = scored(pd.DataFrame({"prob_1": 1 - CHANCE}), dataset)
    assert metric_value(run, "test", "roc_auc") == pytest.approx(roc_auc_score(IS_FRAUD[TEST], CHANCE[TEST]))


ANIMALS = np.array(["dog", "ant", "cat"])  # as a script numbered them


def test_labels_by_name_do_not_say_how_predicted_classes_are_numbered():
    table = pd.DataFrame({"y_true": ANIMALS[LABELS], "pred": LOGITS.argmax(axis=1)})
    dataset = graph(label=ANIMALS[LABELS], split=SPLIT)
    with asks_for("--class-names", match="dog, ant, cat"):
        scored(table, dataset)
    check_counts(scored(table, dataset, class_names=tuple(ANIMALS.tolist())), TEST)


def test_a_weak_models_outputs_for_test_alone_are_not_counted_in_an_order_that_they_do_not_fit():
    random, rows = np.random.default_rng(0), np.arange(1000)
    labels = random.integers(3, size=1000)
    logits = random.normal(size=(1000, 3)) + 0.6 * np.eye(3)[labels]
    with asks_for("--class-names", match="dog, ant, cat"):
        score_arrays({"logits": logits, "test_mask": rows >= 0}, "out.npz", graph(rows, label=ANIMALS[labels]))


def test_the_rows_of_the_predicted_type_are_found_whatever_the_order_of_its_classes():
    everyone, blank = np.arange(2 * N), [""] * N
    types = ["paper"] * N + ["author"] * N
    nodes = csv(node_id=everyone, node_type=types, label=[*ANIMALS[LABELS], *blank], split=[*SPLIT, *blank])
    dataset = given({"nodes.csv": nodes, "edges.csv": csv(source=ROWS, target=ROWS + N)})
    check_counts(score_arrays({"logits": np.r_[LOGITS, LOGITS[SHUFFLED]]}, "out.npz", dataset), TEST)


def test_a_spare_output_beside_labels_from_1_is_class_0_only_if_it_is_never_predicted():
    dataset, spare = graph(label=1 + LABELS, split=SPLIT), np.full(N, -9.5)
    check_counts(score_arrays({"logits": np.c_[spare, LOGITS]}, "out.npz", dataset), TEST)
    with pytest.raises(MismatchError, match="4 score columns"):
        score_arrays({"logits": np.c_[LOGITS, spare]}, "out.npz", dataset)


@OWN_IDS
@pytest.mark.parametrize("types", [{}, {"node_type": (~np.isin(ROWS, INNER)).astype(int)}], ids=["plain", "typed"])
def test_a_graphs_list_is_asked_about_where_its_name_goes_against_its_edges(ids, types):
    nodes, ends = {"node_id": ids, "y": LABELS, **types}, np.stack([ROWS, np.roll(ROWS, 1)])
    by_rows, by_ids = {"edge_index": ends}, {"edges": ids[ends].T}
    for arrays in (by_rows | {"test_idx": INNER}, by_ids | {"test_ids": ids[INNER]}):
        dataset = graph_from_arrays(nodes | arrays, "graph.npz")
        assert dataset.ids[dataset.splits[0]["test"]].tolist() == ids[INNER].tolist()
    for arrays in (by_rows | {"test_ids": ids[INNER]}, by_ids | {"test_idx": INNER}):
        with asks_for(match="ids, or row numbers"):
            graph_from_arrays(nodes | arrays, "graph.npz")


def test_pairs_of_row_numbers_are_not_looked_up_by_id():
    pairs = np.c_[np.stack([ROWS, np.roll(ROWS, 1)]), np.stack([ROWS, np.roll(ROWS, 9)])]
    arrays = {"logit": LOGITS[:, :2].ravel(), "label": np.repeat([1, 0], N)}
    assert score_arrays({**arrays, "edge_label_index": SHUFFLED[pairs]}, "out.npz", graph(SHUFFLED)).level == "edge"
    with pytest.raises(MismatchError, match="row numbers"):
        score_arrays({**arrays, "edge_label_index": pairs}, "out.npz", graph(SHUFFLED))


def test_the_predicted_type_is_asked_for_where_the_graph_does_not_show_it():
    nodes = csv(node_id=[*ROWS, *ROWS], node_type=["paper"] * N + ["author"] * N)
    files = {"nodes.csv": nodes, "edges.csv": csv(source=ROWS, target=ROWS, source_type="author", target_type="paper")}
    table = pd.DataFrame({"node_id": ROWS, "y_true": LOGITS[:, 0], "y_pred": LOGITS[:, 1]})
    with asks_for("--node-type paper"):
        scored(table, given(files))
    assert scored(table, given(files, node_type="paper")).dataset.node_type == "paper"


def test_few_test_rows_at_chance_are_asked_about_where_another_order_halves_their_mistakes():
    labels = np.arange(N) % 3
    answers = np.where(np.arange(30) % 10 < 7, labels[:30] + 1, labels[:30]) % 3  # 70% right in another order, else 30%
    dataset = graph(label=np.array(["ant", "cat", "dog"])[labels], split=np.where(ROWS < 30, "test", "train"))
    with asks_for("--class-names"):
        score_arrays({"logits": 3 * np.eye(3)[answers], "node_id": ROWS[:30]}, "out.npz", dataset)
