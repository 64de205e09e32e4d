import numpy as np
import pandas as pd
import pytest
import torch

import bridge
from bridge.evaluation.scoring import score_file
from bridge.io.source import Source
from bridge.metrics.by_split import metrics_by_split

LOGITS = [[2.0, 0.0], [0.0, 1.0], [3.0, 0.0], [0.0, 4.0], [1.0, 0.0]]
LABELS = [0, 1, 1, 1, 0]


def accuracies(run):
    return {name: (metrics.n, metrics.accuracy) for name, metrics in metrics_by_split(run).items()}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_export_keeps_everything_that_it_is_given(tmp_path, dtype):
    path = bridge.export(
        tmp_path / "run.v2",
        torch.tensor(LOGITS, dtype=dtype, requires_grad=True),
        torch.tensor(LABELS),
        train=torch.tensor([True, False, False, False, False]),
        val=[1],
        test=np.array([4, 2, 3]),
        edges=(torch.tensor([0, 1]), torch.tensor([3, 4])),
        class_names=["dog", "cat"],
    )
    assert path == tmp_path / "run.v2.npz"
    assert np.load(path, allow_pickle=False)["logits"].tolist() == LOGITS
    run = score_file(Source.at(path))
    assert accuracies(run) == {"train": (1, 1), "val": (1, 1), "test": (3, 2 / 3)}
    assert (run.class_names, run.edges.tolist(), run.origin.trust) == (("dog", "cat"), [[0, 1], [3, 4]], "scored")
    assert not run.origin.warnings


@pytest.mark.parametrize("labels", [pd.Series(["dog", "cat", "cat", None, "dog"]), [0, 1, 1, None, 0]])
def test_labels_may_be_names_or_missing(tmp_path, labels):
    path = bridge.export(tmp_path / "run.npz", LOGITS, labels, class_names=["dog", "cat"])
    assert accuracies(score_file(Source.at(path))) == {"all": (4, 0.75)}


def test_plain_savez_needs_nothing_of_ours(tmp_path):
    part = torch.tensor([0, 1, 2, 2, 2])
    masks = {"train_mask": part == 0, "val_mask": part == 1, "test_mask": part == 2}
    np.savez(tmp_path / "outputs.npz", logits=torch.tensor(LOGITS), labels=torch.tensor(LABELS), **masks)
    run = score_file(Source.at(tmp_path / "outputs.npz"))
    assert accuracies(run) == {"train": (1, 1), "val": (1, 1), "test": (3, 2 / 3)}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"labels": [0, 1]}, "5 rows of logits"),
        ({"test": [5]}, "index 5"),
        ({"test": np.ones((5, 10), dtype=bool)}, "several splits"),
        ({"edges": [[0, 1, 2], [1, 2, 9]]}, "9"),
        ({"class_names": ["one"]}, "1 class names for 2 classes"),
    ],
)
def test_a_mistake_is_reported_before_anything_is_written(tmp_path, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        bridge.export(tmp_path / "run.npz", LOGITS, **arguments)
    assert not (tmp_path / "run.npz").exists()
