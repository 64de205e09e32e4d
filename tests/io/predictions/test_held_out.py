"""Outputs for one split alone, in a graph whose ids are not its row numbers."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import accuracy_score

from bridge.evaluation.scoring import score_arrays
from bridge.io.predictions.layout import Layout
from bridge.metrics.by_split import metric_value
from tests.graphs import communities
from tests.io.refusals import asks_for

RANDOM = np.random.default_rng(0)
LABELS, SHUFFLED = RANDOM.integers(3, size=90), RANDOM.permutation(90)
ROWS = np.arange(40, 80)
MASK = np.isin(np.arange(90), ROWS)
LOGITS = RANDOM.normal(size=(40, 3)) + 2 * np.eye(3)[LABELS[ROWS]]
IDS = {
    "from 1": np.arange(1, 91),
    "shuffled": SHUFFLED,
    "far apart": 1000 + 7 * SHUFFLED,
    "names": "n" + SHUFFLED.astype(np.dtypes.StringDType()),
}


def check_counts_the_test_nodes(ids, **split):
    run = score_arrays({"logits": LOGITS, "y": LABELS, "node_id": ids, **split}, "out.npz")
    assert run.ids[run.splits["test"]].tolist() == ids[ROWS].tolist()
    assert metric_value(run, "test", "accuracy") == pytest.approx(accuracy_score(LABELS[ROWS], LOGITS.argmax(axis=1)))


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
def test_a_mask_and_a_list_of_ids_go_by_the_ids_in_the_file(ids):
    check_counts_the_test_nodes(ids, test_mask=MASK)
    check_counts_the_test_nodes(ids, test_ids=ids[ROWS])


@pytest.mark.parametrize("ids", [IDS["far apart"], IDS["names"], np.arange(90)])
def test_a_list_of_indices_is_read_in_the_one_way_that_fits(ids):
    check_counts_the_test_nodes(ids, test_idx=ROWS)
    check_counts_the_test_nodes(ids, test_idx=ids[ROWS])


def test_a_list_that_could_be_ids_or_rows_is_asked_about():
    with asks_for(match="test_ids"):
        score_arrays({"logits": LOGITS, "y": LABELS, "node_id": SHUFFLED, "test_idx": ROWS}, "out.npz")


def graph_with(ids, test=ROWS):
    splits = ({"train": np.arange(20), "test": test},)
    return replace(communities().with_classes(LABELS).with_nodes(ids=ids), splits=splits)


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
@pytest.mark.parametrize("labels", [{}, {"y": LABELS}], ids=["no labels", "all the labels"])
def test_masks_ids_and_rows_all_find_the_test_nodes_of_a_dataset(ids, labels):
    for split in ({"test_mask": MASK}, {"test_ids": ids[ROWS]}, {"test_idx": ids[ROWS]}, {"test_idx": ROWS}):
        run = score_arrays({"logits": LOGITS, **labels, **split}, "out.npz", graph_with(ids))
        assert run.splits["test"].tolist() == ROWS.tolist()
        assert metric_value(run, "test", "accuracy") == pytest.approx(accuracy_score(LABELS[ROWS], LOGITS.argmax(1)))


def test_a_list_that_is_no_split_of_the_dataset_as_ids_or_as_rows_is_asked_about():
    with asks_for(match="test_ids"):
        score_arrays({"logits": LOGITS, "test_idx": ROWS}, "out.npz", graph_with(SHUFFLED, ROWS + 1))


@pytest.mark.parametrize(("scores", "labels"), [("val_logits", "y_test"), ("train_logits", "y_test")])
def test_the_scores_of_one_split_do_not_meet_the_labels_of_another(scores, labels):
    arrays = {scores: LOGITS, labels: LABELS[ROWS]}
    with asks_for("--labels", match="different splits"):
        score_arrays(arrays, "out.npz")
    run = score_arrays(arrays, "out.npz", layout=Layout(labels=labels))
    assert metric_value(run, run.main_split, "accuracy") == pytest.approx(
        accuracy_score(LABELS[ROWS], LOGITS.argmax(1))
    )


OTHER_LOGITS, OTHER_LABELS = LOGITS[::-1], LABELS[:40]
BESIDE_ANOTHER_SPLIT = {
    "y_val": {"logits": LOGITS, "y_test": LABELS[ROWS], "y_val": OTHER_LABELS},
    "val_y": {"logits": LOGITS, "y": LABELS, "val_y": OTHER_LABELS},
    "val_logits": {"test_logits": LOGITS, "y": LABELS, "val_logits": OTHER_LOGITS},
    "logits": {"logits_test": LOGITS, "y": LABELS, "logits": OTHER_LOGITS},
}


@pytest.mark.parametrize(("unused", "arrays"), BESIDE_ANOTHER_SPLIT.items(), ids=BESIDE_ANOTHER_SPLIT)
def test_the_arrays_of_another_split_of_that_size_are_not_used(unused, arrays):
    run = score_arrays({**arrays, "test_mask": MASK}, "out.npz")
    assert metric_value(run, "test", "accuracy") == pytest.approx(accuracy_score(LABELS[ROWS], LOGITS.argmax(axis=1)))
    assert f"not used: {unused}" in run.origin.notes


def test_the_ids_of_another_split_are_not_those_of_the_graph():
    run = score_arrays({"logits": LOGITS, "y": LABELS, "test.idx": ROWS, "train.idx": SHUFFLED[:85]}, "out.npz")
    assert run.ids.tolist() == ROWS.tolist()
