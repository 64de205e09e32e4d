"""Outputs for one split alone, in a graph whose ids are not its row numbers."""

import numpy as np
import pytest
from sklearn.metrics import accuracy_score

from bridge.evaluation.scoring import score_arrays
from bridge.io.predictions.answers import ReadContext
from bridge.io.predictions.layout import Layout
from bridge.io.predictions.reader import infer_schema, read
from bridge.metrics.by_split import metric_value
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


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
def test_a_mask_marks_the_rows_of_the_dataset(ids):
    around = ReadContext("classification", n_nodes=90, node_ids=ids)
    outputs = read(infer_schema({"logits": LOGITS, "test_mask": MASK}, Layout(), around))
    assert outputs.ids.tolist() == ids[ROWS].tolist()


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
