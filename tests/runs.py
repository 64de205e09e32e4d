"""Seeded synthetic runs for tests."""

from dataclasses import replace
from functools import partial

import numpy as np

from bridge.core import Candidate, Option, Origin, Predictions, Question, Scores
from bridge.core.questions import OWN_SPLIT, SPLIT
from bridge.core.task import LINK_CLASSES


def make_run(
    n_nodes=300, n_classes=3, *, seed=0, model_seed=0, signal=2.0, kind="logits", name="model", origin=None, **fields
):
    """Build a run on a homophilous graph with a 40/20/40 split.

    `seed` fixes the graph, labels and split, so runs that differ only in `model_seed` or `signal` can be compared.
    `signal` is added to the true class's logit, over unit noise. `origin` is a dict of Origin's fields, and any
    other keyword replaces that field of Predictions, such as `edges=None` or `columns={...}`.
    """
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(n_nodes) % n_classes)
    parts = np.split(random.permutation(n_nodes), [int(0.4 * n_nodes), int(0.6 * n_nodes)])
    splits = {split: np.sort(rows) for split, rows in zip(("train", "val", "test"), parts, strict=True)}
    edges = random.integers(n_nodes, size=(2, 6 * n_nodes))
    edges = edges[:, (labels[edges[0]] == labels[edges[1]]) | (random.random(edges.shape[1]) < 0.2)]
    labels, splits = fields.pop("labels", labels), fields.pop("splits", splits)

    noise = np.random.default_rng([seed, model_seed, 1])
    logits = noise.normal(size=(n_nodes, n_classes)) + signal * (labels[:, None] == np.arange(n_classes))
    values = {
        "logits": logits.astype(np.float32),
        "probabilities": np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True),
        "classes": logits.argmax(axis=1)[:, None].astype(float),
    }[kind]
    run = Predictions(
        scores=Scores(values, kind, n_classes),
        labels=labels,
        splits=splits,
        ids=np.arange(n_nodes),
        class_names=tuple(f"class {c}" for c in range(n_classes)),
        origin=Origin(name, "scored", "synthetic", "the split in synthetic", 0),
        train_nodes=splits.get("train", np.zeros(0, dtype=np.int64)),
        edges=edges,
        embeddings=(logits @ noise.normal(size=(n_classes, 8)) + noise.normal(size=(n_nodes, 8))).astype(np.float32),
    )
    return replace(run, **fields).with_origin(**origin or {})


SIGNALS = {("yes", "relu"): 2.0, ("yes", "elu"): 2.6, ("no", "relu"): 0.6, ("no", "elu"): 1.2}
RECIPE_QUESTIONS = (
    Question(
        "self_loops",
        "Did your script add self-loops?",
        "Look for dgl.add_self_loop.",
        (Option("yes", "Yes", "--self-loops"), Option("no", "No", "--no-self-loops")),
    ),
    Question(
        "activation",
        "Which activation is between the layers?",
        "Look in forward.",
        (Option("relu", "ReLU", "--activation relu"), Option("elu", "ELU", "--activation elu")),
    ),
)
SPLIT_QUESTION = Question(
    SPLIT,
    "Which split did your script train on?",
    "Look for train_mask.",
    (
        Option("0", "The split of synthetic", "--split-index 0"),
        Option(OWN_SPLIT, "A split of its own", "--splits FILE"),
    ),
)


def make_unsettled(*arguments, signals=SIGNALS, **options):
    """`make_run`'s run, with a reading for each pair of answers in `signals`, the likeliest first."""
    candidates = []
    for (loops, activation), signal in signals.items():
        model = {
            "layers": [{"name": "conv", "type": "GraphConv", "in": 8, "out": 3, "activation": activation}],
            "recipe": {"feature_norm": "row", "self_loops": loops == "yes", "activation": activation},
            "sources": dict.fromkeys(("feature_norm", "self_loops", "activation"), "inferred"),
            "train_loss": 1 / signal,
            "val_loss": 2 / signal,
            "alternatives": [],
        }
        description = f"{'self-loops' if loops == 'yes' else 'no self-loops'}, {activation}"
        scores = make_run(*arguments, signal=signal, **options).scores
        candidates.append(Candidate({"self_loops": loops, "activation": activation}, description, scores, model))
    run = replace(make_run(*arguments, **options), scores=candidates[0].scores, candidates=tuple(candidates))
    return run.with_origin(trust="unsettled", questions=RECIPE_QUESTIONS, model=candidates[0].model)


def with_split_question(run):
    return run.with_origin(trust="unsettled", questions=(SPLIT_QUESTION, *run.origin.questions))


def with_logits(run, logits):
    """The same nodes, scored by another model."""
    return replace(run, scores=Scores(np.asarray(logits), "logits", run.n_classes))


def with_rows(run, rows):
    """The run as a file would give it that holds only these rows, in this order, and no graph."""
    splits = {split: np.flatnonzero(np.isin(rows, part)) for split, part in run.splits.items()}
    return replace(
        run,
        scores=run.scores.take(rows),
        labels=run.labels[rows],
        splits={split: part for split, part in splits.items() if len(part)},
        ids=run.ids[rows],
        train_nodes=np.flatnonzero(np.isin(rows, run.train_nodes)),
        edges=None,
        embeddings=None,
        columns={name: values[rows] for name, values in run.columns.items()},
    )


def make_regression(n=300, k=1, *, seed=0, model_seed=0, noise=0.5, blanks=0.0, **fields):
    """A run on `make_run`'s graph and split, with k normal targets of which a share is blank."""
    random = np.random.default_rng([seed, 2])
    labels = random.normal(3, 1, size=(n, k))
    values = labels + noise * np.random.default_rng([seed, model_seed, 3]).normal(size=(n, k))
    labels[:, 1:][random.random((n, k - 1)) < blanks] = np.nan
    return _with_targets("regression", Scores(values, "values", k), labels, "target", seed, fields)


def make_multilabel(n=300, k=4, *, seed=0, model_seed=0, signal=1.5, blanks=0.0, **fields):
    random = np.random.default_rng([seed, 2])
    labels = (random.random((n, k)) < np.linspace(0.5, 0.15, k)).astype(float)
    logits = signal * (labels - 0.5) + np.random.default_rng([seed, model_seed, 3]).normal(size=(n, k))
    labels[:, 1:][random.random((n, k - 1)) < blanks] = np.nan
    return _with_targets("multilabel", Scores(logits, "logits", k), labels, "label", seed, fields)


def make_links(n=300, *, seed=0, model_seed=0, signal=2.0, **fields):
    """Distinct pairs among 100 nodes, of which half are links."""
    run = make_run(n, 2, seed=seed)
    pairs = np.random.default_rng([seed, 2]).permutation(np.column_stack(np.triu_indices(max(100, n // 10), 1)))[:n]
    logits = signal * (run.labels - 0.5) + np.random.default_rng([seed, model_seed, 3]).normal(size=n)
    own = {"scores": Scores(logits[:, None], "logits", 2), "ids": pairs, "class_names": LINK_CLASSES, "level": "edge"}
    return make_run(n, 2, seed=seed, **own | {"edges": None, "embeddings": None} | fields)


def _with_targets(task, scores, labels, word, seed, fields):
    names = tuple(f"{word} {j}" for j in range(scores.n_classes))
    run = replace(make_run(len(labels), seed=seed), target_kind=task, scores=scores, labels=labels, class_names=names)
    origin = fields.pop("origin", {})
    return replace(run, **fields).with_origin(**origin)


TASKS = {
    "regression": make_regression,
    "three targets": partial(make_regression, k=3, blanks=0.2),
    "multilabel": partial(make_multilabel, blanks=0.2),
    "two labels": partial(make_multilabel, k=2),
    "links": make_links,
    "grouped links": partial(make_links, groups=np.arange(300) % 10),
    "numbered links": partial(make_links, ids=np.arange(300)),
    "edge classes": partial(make_run, level="edge", ids=make_links().ids, edges=None, embeddings=None),
    "graph classes": partial(make_run, level="graph", edges=None),
    "graph targets": partial(make_regression, k=2, level="graph", edges=None, embeddings=None),
}
