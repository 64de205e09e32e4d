"""The best model of scikit-learn's that sees no edge.

A linear model alone would flatter the graph wherever features interact, as those of a table do. So it competes with
boosted trees or, where those would be slow, with a neural network.
"""

import warnings
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from bridge.analysis.baselines.item_features import FeatureRows
from bridge.analysis.baselines.tuning import Baseline, Tuning, as_scores, constant_answer
from bridge.core import Predictions, Scores, counted

MAX_TRAIN_CELLS = 2**25  # of the features. Beyond this, a seeded sample of train is used.
MAX_TREE_COLUMNS, MAX_TREE_CELLS = 2000, 5 * 10**7  # features, and cells of train, times the trees of one round
MAX_NETWORK_STEPS = 3 * 10**10  # weights, times the rows of all epochs
INVERSE_PENALTIES = (0.01, 0.1, 1, 10, 100)
ROUNDS = (10, 20, 40, 80, 160, 320)
HIDDEN_UNITS, MAX_EPOCHS = 128, 100
_BLOCK_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Model:
    """One estimator for all outputs, or one for each label or target."""

    estimators: list[Any]
    description: str


@dataclass(frozen=True, eq=False)
class Sample:
    """The scaled rows of train and val. Numeric targets are standardised."""

    run: Predictions
    x: np.ndarray
    y: np.ndarray
    x_val: np.ndarray
    centre: np.ndarray | float = 0.0
    spread: np.ndarray | float = 1.0

    @property
    def is_regression(self) -> bool:
        return self.run.task.kind == "regression"

    def trial(self, estimators: list[Any], description: str) -> tuple[Scores, Model]:
        model = Model(deepcopy(estimators), description)
        return as_scores(self.run, self.outputs(model, self.x_val)), model

    def outputs(self, model: Model, x: np.ndarray) -> np.ndarray:
        if self.is_regression:
            return np.column_stack([estimator.predict(x) for estimator in model.estimators]) * self.spread + self.centre
        if self.run.task.has_classes:
            return _probabilities(model.estimators[0], x, self.run.n_classes)
        if len(model.estimators) < self.run.n_classes:
            return model.estimators[0].predict_proba(x)
        return np.column_stack([_probabilities(estimator, x, 2)[:, 1] for estimator in model.estimators])


def features_only(tuning: Tuning, features_of: FeatureRows) -> Baseline:
    run, n_features = tuning.run, features_of(tuning.train[:1]).shape[1]
    train = np.sort(np.random.default_rng(0).permutation(tuning.train)[: MAX_TRAIN_CELLS // n_features])
    x, y = features_of(train), run.labels[train]
    # Standardising a bag of words would blow its rarest words up.
    scaler = (MaxAbsScaler if np.count_nonzero(x) < 0.2 * x.size else StandardScaler)(copy=False).fit(x)
    x, x_val = scaler.transform(x), scaler.transform(features_of(tuning.val))
    if run.task.kind == "regression":
        centre = constant_answer(run, train)
        spread = np.nan_to_num(y - centre).std(axis=0).clip(min=np.finfo(np.float32).tiny)
        sample = Sample(run, x, (y - centre) / spread, x_val, centre, spread)
    else:
        sample = Sample(run, x, y, x_val)

    n_trees = 1 if run.task.has_classes and run.n_classes == 2 else run.n_classes
    suits_trees = n_features * n_trees <= MAX_TREE_COLUMNS and x.size * n_trees <= MAX_TREE_CELLS
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # val judges each fit as it is
        warnings.filterwarnings("ignore", "The number of unique classes")
        best = tuning.best([(_linear(sample), 2), (_trees(sample), 2) if suits_trees else (_network(sample), 8)])

    step = max(1, _BLOCK_CELLS // n_features)
    blocks = np.split(np.arange(len(run.labels)), range(step, len(run.labels), step))
    values = np.concatenate([sample.outputs(best, scaler.transform(features_of(rows))) for rows in blocks])
    sampled = f", fitted on {len(train):,} of {len(tuning.train):,} rows" if len(train) < len(tuning.train) else ""
    return Baseline(as_scores(run, values), f"{best.description}{sampled}, chosen on {tuning.tuned_on}")


def _linear(sample: Sample) -> Iterator[tuple[Scores, Model]]:
    if sample.is_regression:
        return _path(sample, Ridge(), "alpha", [10 / c for c in INVERSE_PENALTIES], "ridge regression with alpha {:g}")
    estimator = LogisticRegression(max_iter=100, warm_start=True)
    return _path(sample, estimator, "C", INVERSE_PENALTIES, "logistic regression with C = {:g}")


def _trees(sample: Sample) -> Iterator[tuple[Scores, Model]]:
    estimator = (HistGradientBoostingRegressor if sample.is_regression else HistGradientBoostingClassifier)(
        min_samples_leaf=min(20, 2 + len(sample.x) // 50),
        l2_regularization=1.0,
        early_stopping=False,
        warm_start=True,
        random_state=0,
    )
    return _path(sample, estimator, "max_iter", ROUNDS, "{} rounds of boosted trees")


def _path(sample: Sample, estimator: Any, name: str, values: Any, words: str) -> Iterator[tuple[Scores, Model]]:
    """Fit at each value of one parameter. A label or target is fitted on the rows that have it."""
    columns = sample.y.reshape(len(sample.y), -1).T
    known = [slice(None) if np.isfinite(y).all() or np.isnan(y).all() else np.isfinite(y) for y in columns]
    targets = [np.nan_to_num(y[rows]) for y, rows in zip(columns, known, strict=True)]
    constant = DummyRegressor() if sample.is_regression else DummyClassifier()
    estimators = [clone(estimator if np.ptp(y) else constant) for y in targets]
    for value in values:
        for fitted, y, rows in zip(estimators, targets, known, strict=True):
            fitted.set_params(**{name: value} if np.ptp(y) else {}).fit(sample.x[rows], y)
        yield sample.trial(estimators, words.format(value))


def _network(sample: Sample) -> Iterator[tuple[Scores, Model]]:
    """All outputs are learnt together, so a blank counts as no label, or as the mean target."""
    run, (n_rows, n_features) = sample.run, sample.x.shape
    network = (MLPRegressor if sample.is_regression else MLPClassifier)(
        hidden_layer_sizes=(HIDDEN_UNITS,),
        alpha=0.01,
        batch_size=min(n_rows, 32 + n_rows // 20, 512),
        learning_rate_init=0.003,
        random_state=np.random.RandomState(0),
    )
    y = np.nan_to_num(sample.y[:, 0] if sample.y.shape[1:] == (1,) else sample.y)
    options = {} if sample.is_regression else {"classes": np.arange(max(run.n_classes, 2))}
    n_epochs = MAX_NETWORK_STEPS // (n_rows * (n_features + run.n_classes) * HIDDEN_UNITS)
    for epoch in range(1, 1 + min(max(n_epochs, 5), MAX_EPOCHS)):
        network.partial_fit(sample.x, y, **options)
        yield sample.trial([network], f"a neural network after {counted(epoch, 'epoch')}")


def _probabilities(classifier: Any, x: np.ndarray, n_classes: int) -> np.ndarray:
    """A class that train lacks gets 0."""
    probabilities = np.zeros((len(x), n_classes))
    probabilities[:, classifier.classes_.astype(np.int64)] = classifier.predict_proba(x)
    return probabilities
