"""A file of predictions beside a user's own graph, where the two name or order things differently."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bridge.metrics.by_split import metric_value
from tests.datasets.test_graph_tables import csv, given
from tests.timed import scored

N, RANDOM = 200, np.random.default_rng(0)
ROWS = np.arange(N)
SPLIT = RANDOM.choice(["train", "val", "test"], N)
TEST = np.flatnonzero(SPLIT == "test")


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
