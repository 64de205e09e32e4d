"""Run a script by itself, and score what it says that it got with scikit-learn."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import accuracy_score, mean_absolute_error, roc_auc_score

from bridge.metrics.by_split import metric_value


def train(script, *arguments):
    return subprocess.run([sys.executable, script, *arguments], check=True, capture_output=True, text=True).stdout


def true_results(name="model"):
    with np.load(f"{name}.truth.npz") as truth:
        outputs, labels = truth["outputs"].astype(float), truth["labels"]
    if outputs.shape == labels.shape:
        is_yes_or_no = np.isin(labels, (0, 1)).all()
        found = {"roc_auc": roc_auc_score} if is_yes_or_no else {"mae": mean_absolute_error}
        return {"n": len(labels)} | {metric: score(labels, outputs) for metric, score in found.items()}
    shares = outputs if np.allclose(outputs.sum(axis=1), 1) else softmax(outputs, axis=1)
    roc_auc = roc_auc_score(labels, shares / shares.sum(axis=1, keepdims=True), multi_class="ovr")
    return {"n": len(labels), "accuracy": accuracy_score(labels, outputs.argmax(axis=1)), "roc_auc": roc_auc}


def assert_is_true(run, name="model"):
    truth = true_results(name)
    found = {
        metric: len(run.splits["test"]) if metric == "n" else metric_value(run, "test", metric) for metric in truth
    }
    assert found == pytest.approx(truth, abs=2e-4)
