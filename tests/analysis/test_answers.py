import numpy as np

from bridge.analysis.nodes import answers
from bridge.evaluation.scoring import score_arrays


def test_each_rows_labels_are_spelled_in_order_however_many_there_are():
    names, random = [f"tag {j}" for j in range(19)], np.random.default_rng(0)
    labels, logits = (random.random((200, 19)) < 0.15).astype(int), random.normal(size=(200, 19)) - 1
    run = score_arrays({"logits": logits, "labels": labels, "class_names": np.array(names, "T")}, "tags.npz")
    columns, _ = answers(run, np.arange(200))
    for column, chosen in (("true", labels == 1), ("predicted", logits > 0)):
        expected = [", ".join(names[j] for j in np.flatnonzero(row)) or "(none)" for row in chosen]
        assert columns[column].tolist() == expected
        assert "(none)" in expected
