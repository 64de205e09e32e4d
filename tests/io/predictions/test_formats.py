"""Write random predictions in every format and layout, read them back, and damage them."""

import contextlib
import io
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
from scipy.special import expit, log_softmax, softmax
from sklearn.metrics import roc_auc_score

from bridge.core import InputError
from bridge.evaluation.scoring import score_file
from bridge.io.source import Source
from bridge.metrics.by_split import metrics_by_split

WORDS = ["Theory", "case based", "Ünïcode", "NA", "b,c", "Rule_Learning", "zebra", "x1", "Ant", "q", "Q", "None"]


@dataclass
class Truth:
    logits: np.ndarray
    labels: np.ndarray
    split: np.ndarray  # 0, 1, 2 for train, val, test; 3 for none


def random_truth(random):
    n, k = random.integers(60, 90), random.choice([2, 3, 12])
    labels = random.integers(-1, k, size=n)
    labels[:k] = range(k)
    return Truth(random.normal(size=(n, k)) + np.eye(k)[labels], labels, random.integers(4, size=n))


def pick(random, *options):
    return options[random.integers(len(options))]


def random_scores(truth, random):
    """Return a usual name and the (n, k) or (n,) scores."""
    z = truth.logits
    forms = [(pick(random, "logit", "logits", "out"), z), (pick(random, "log_prob", "score"), log_softmax(z, axis=1))]
    forms += [(pick(random, "prob", "probs", "y_proba", "pred"), softmax(z, axis=1))]
    if z.shape[1] == 2:
        forms += [("logit", z[:, 1] - z[:, 0]), (pick(random, "score", "probability"), expit(z[:, 1] - z[:, 0]))]
    return pick(random, *forms)


def random_arrays(truth, random):
    name, scores = random_scores(truth, random)
    as_floats = np.where(truth.labels < 0, np.nan, truth.labels)
    labels = pick(random, truth.labels, truth.labels[:, None], as_floats)
    arrays = {name: scores, pick(random, "labels", "y", "y_true", "target"): labels}
    spelling, convert = pick(
        random, ("{}_mask", np.array), ("mask_{}", np.uint8), ("{}_idx", np.flatnonzero), ("idx_{}", np.flatnonzero)
    )
    parts = ["train", pick(random, "val", "valid"), "test"]
    return arrays | {spelling.format(part): convert(truth.split == i) for i, part in enumerate(parts)}


def random_frame(truth, random):
    name, scores = random_scores(truth, random)
    n, k = truth.logits.shape
    labels = pd.Series(truth.labels).where(truth.labels >= 0, pick(random, -1, np.nan))
    form = "single" if scores.ndim == 1 else pick(random, "numbered", "list", "named")
    columns = {name: scores.tolist()}
    if form == "numbered":
        joint = pick(random, "_", "", " ", "_class_")
        columns = {f"{name}{joint}{c}": scores[:, c] for c in range(k)}
    elif form == "named":
        columns = {f"{name}_{WORDS[c]}": scores[:, c] for c in range(k)}
        labels = [WORDS[label] if label >= 0 else None for label in truth.labels]
    columns[pick(random, "label", "Label", "y_true", "True Label")] = labels
    if random.random() < 0.7:
        words = pick(random, ["train", "val", "test", None], ["Training", "Validation", "TEST", "unused"])
        columns[pick(random, "split", "Set", "which")] = [words[i] for i in truth.split]
    else:
        columns |= {f"is_{part}": truth.split == i for i, part in enumerate(["train", "val", "test"])}
    ids = pick(random, {"node_id": np.arange(n) * 3}, {"ID": [f"n{i}" for i in range(n)]}, {})
    frame = pd.DataFrame({**columns, **ids, "age": random.random(n), "city": random.choice(["a b", "c"], n)})
    return frame.iloc[random.permutation(n), random.permutation(frame.shape[1])]


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


ARRAY_FORMATS = {
    "plain.npz": lambda arrays: written(lambda f: np.savez(f, **arrays)),
    "compressed.npz": lambda arrays: written(lambda f: np.savez_compressed(f, **arrays)),
    "dict.pt": lambda arrays: written(lambda f: torch.save({k: torch.tensor(v) for k, v in arrays.items()}, f)),
    "tensors.safetensors": safetensors.numpy.save,
    "lists.json": lambda arrays: json.dumps({k: v.tolist() for k, v in arrays.items()}, indent=1).encode(),
}
TABLE_FORMATS = {
    "plain.csv": lambda frame: frame.to_csv(index=False).encode(),
    "index.csv": lambda frame: frame.to_csv().encode(),
    "reset.csv": lambda frame: frame.reset_index().to_csv().encode(),
    "german.csv": lambda frame: frame.to_csv(index=False, sep=";", decimal=",").encode(),
    "windows.csv": lambda frame: frame.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig"),
    "titled.csv": lambda frame: f"Run 3, GCN\n\n{frame.to_csv(index=False)}\n\n".encode(),
    "tabs.tsv": lambda frame: frame.to_csv(index=False, sep="\t").encode(),
    "table.parquet": lambda frame: frame.to_parquet(),
    "lines.jsonl": lambda frame: frame.to_json(orient="records", lines=True, double_precision=15).encode(),
    "records.json": lambda frame: frame.to_json(orient="records", double_precision=15).encode(),
    "book.xlsx": lambda frame: written(lambda f: frame.to_excel(f, startrow=2, startcol=1)),
}


def random_file(name, truth, random):
    if name in ARRAY_FORMATS:
        return ARRAY_FORMATS[name](random_arrays(truth, random))
    return TABLE_FORMATS[name](random_frame(truth, random))


@pytest.mark.parametrize("name", [*ARRAY_FORMATS, *TABLE_FORMATS])
@pytest.mark.slow
def test_random_predictions_read_back(name):
    for seed in range(10):
        random = np.random.default_rng([seed, *name.encode()])
        truth = random_truth(random)
        run = score_file(Source(name, random_file(name, truth, random)))
        assert list(metrics_by_split(run)) == ["train", "val", "test"], seed
        assert not run.origin.warnings, seed
        for i, metrics in enumerate(metrics_by_split(run).values()):
            rows = (truth.split == i) & (truth.labels >= 0)
            labels, probabilities = truth.labels[rows], softmax(truth.logits[rows], axis=1)
            auc = np.mean([roc_auc_score(labels == c, probabilities[:, c]) for c in np.unique(labels)] if i == 2 else 0)
            assert (metrics.n, metrics.accuracy) == (rows.sum(), np.mean(probabilities.argmax(1) == labels)), seed
            assert i < 2 or metrics.roc_auc == pytest.approx(auc, abs=1e-9), seed


def damaged(content, random):
    at, length = random.integers(len(content)), random.integers(1, 30)
    noise = pick(random, random.bytes(length), random.choice(list(b'0123456789,;.-"\n []e'), length).astype("u1").data)
    return pick(
        random,
        content[:at],
        content[at:],
        content[:at] + content[at + length :],
        content[:at] + bytes(noise) + content[at:],
        content[:at] + bytes(noise[:1]) + content[at + 1 :],
    )


@pytest.mark.parametrize("name", [*ARRAY_FORMATS, *TABLE_FORMATS])
@pytest.mark.slow
def test_a_damaged_file_gives_a_result_or_an_input_error(name):
    random = np.random.default_rng(list(name.encode()))
    for _ in range(3):
        content = random_file(name, random_truth(random), random)
        for _ in range(12):
            with contextlib.suppress(InputError):
                run = score_file(Source(name, damaged(content, random)))
                assert all(0 <= metrics.accuracy <= 1 for metrics in metrics_by_split(run).values())
