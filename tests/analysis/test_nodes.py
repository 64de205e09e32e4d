import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import softmax

from bridge.analysis.nodes import class_probabilities, find_node, node_table, row_name, rows_in_cell
from bridge.analysis.thresholds import with_threshold
from bridge.core import AmbiguousError, MissingError
from bridge.metrics.by_split import metrics_by_split
from tests.runs import make_links, make_run, with_logits

TEXT = np.dtypes.StringDType()


def test_the_table_leads_with_confident_mistakes_and_keeps_each_row_whole():
    run = make_run(ids=np.arange(300) * 10, columns={"true": np.arange(300).astype(TEXT)})
    table = node_table(run, run.splits["test"])
    probabilities = softmax(run.scores.values.astype(float), axis=1)
    right = probabilities.argmax(axis=1) == run.labels
    rows = sorted(run.splits["test"], key=lambda row: (right[row], -probabilities[row].max()))
    assert table.index.tolist() == rows
    assert table["node"].tolist() == [10 * row for row in rows]
    assert table["true"].tolist() == [f"class {c}" for c in run.labels[rows]]
    assert table["true (column)"].tolist() == [str(row) for row in rows]
    assert table["right"].tolist() == right[rows].tolist()
    np.testing.assert_allclose(table["confidence"], probabilities[rows].max(axis=1))
    assert pa.Table.from_pandas(table).num_rows == 120


def test_a_node_with_no_label_or_no_scores_is_neither_right_nor_wrong():
    run = make_run(4, labels=np.array([-1, 0, 1, 2]), splits={"train": np.array([2, 3]), "test": np.array([3])})
    table = node_table(with_logits(run, [[1, 0, 0], [np.nan] * 3, [0, 1, 0], [1, 0, 0]]), np.arange(4))
    assert table.index.tolist() == [3, 2, 0, 1]
    assert table["right"].tolist() == [False, True, pd.NA, pd.NA]
    assert table["split"].tolist()[:2] == ["train, test", "train"]
    assert pd.isna([table["true"][0], table["predicted"][1], table["confidence"][1], table["split"][0]]).all()


def test_the_table_has_only_the_columns_that_apply_even_when_empty():
    table = node_table(make_run(kind="classes", edges=None), [])
    assert table.columns.tolist() == ["node", "split", "true", "predicted", "right"]


@pytest.mark.parametrize("threshold", [None, 0.9])
def test_each_cell_leads_to_the_nodes_that_it_counts(threshold):
    run = with_threshold(make_run(n_classes=2, signal=1), threshold)
    counts = metrics_by_split(run)["test"].confusion.counts
    for true, predicted in itertools.product(range(2), repeat=2):
        table = node_table(run, rows_in_cell(run, "test", true, predicted))
        assert len(table) == counts[true, predicted]
        assert set(zip(table["true"], table["predicted"], strict=True)) == {(f"class {true}", f"class {predicted}")}


def test_a_node_is_found_by_its_id_and_never_by_its_row():
    assert find_node(make_run(ids=np.arange(300) + 1000), " 1007 ") == 7
    assert find_node(make_run(3, ids=np.array(["7", "007", "é"], dtype=TEXT)), "007") == 1
    with pytest.raises(MissingError, match="no node '7'"):
        find_node(make_run(ids=np.arange(300) + 1000), "7")


def test_a_pair_that_comes_again_is_never_taken_for_its_first_row():
    run = make_links(4, ids=np.array([[3, 7], [1, 2], [3, 7], [1, 2]]), labels=np.array([0, 1, 1, 1]))
    run = with_logits(run, np.ones((4, 1)))
    with pytest.raises(AmbiguousError, match="2 rows"):
        find_node(run, "3,7")
    assert (find_node(run, "3,7#2"), find_node(run, "1,2")) == (2, 1)
    assert [find_node(run, row_name(run, row)) for row in range(4)] == [0, 1, 2, 3]
    with pytest.raises(MissingError):
        find_node(run, "3,7#3")


def test_class_probabilities_cover_every_class():
    run = with_logits(make_run(2, 2), [[np.log(3)], [np.nan]])
    np.testing.assert_allclose(class_probabilities(run, 0), [0.25, 0.75])
    assert np.isnan([*class_probabilities(run, 1), *class_probabilities(make_run(kind="classes"), 0)]).all()
