"""We number a graph's named labels in sorted order. A script may have numbered them as they came, or in any way."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bridge.core import UNLABELLED, AmbiguousError, Dataset, Run, Scores, Targets, some
from bridge.io.predictions.fit import CLEAR, MIN_ROWS, best_order, order_fits
from bridge.metrics.classification import Metrics

CLEAR_GAIN = 10.0  # in log-likelihood, by which another order must fit better
CONVINCING_AUC, CLEAR_LEAD = 0.8, 0.1  # the latter in ROC AUC too
TRAINED_LOSS = 0.9  # of a uniform guess's. An untrained model ranks some order well by luck, but its loss is no lower.


def in_models_order(run_on: Callable[[Dataset], Run], dataset: Dataset, *, may_be_untrained: bool = True) -> Run:
    """Score a model, and again if the labels outside test show that its outputs are in another order.

    An untrained model fits some order by luck, so one that may be is asked about only where that halves its mistakes.
    """
    run = run_on(dataset)
    if not dataset.class_order_is_assumed:
        return run
    counted = np.concatenate(list(run.splits.values()))
    outside = np.setdiff1d(counted, run.splits.get("test", []))
    rows = outside if len(outside) else counted
    before = _metrics(run, rows)
    fits = order_fits(before.scores, before.labels)
    # Against two classes in the wrong order, a search finds some wrong recipe that ranks a little above chance.
    if fits and not (run.n_classes == 2 and run.origin.model and before.roc_auc < CONVINCING_AUC):
        return run
    outputs = np.array([1, 0]) if fits else best_order(before.scores, before.labels)
    class_names = tuple(run.class_names[number] for number in np.argsort(outputs))
    labels = np.r_[outputs, UNLABELLED][run.labels]
    other = run_on(dataset.with_targets(Targets("classification", labels, class_names)))
    if fits and _metrics(other, rows).roc_auc < before.roc_auc + CLEAR_LEAD:
        return run
    if len(outside) and run.scores.has_probabilities:
        loss = _metrics(other, outside).log_loss
        if loss < TRAINED_LOSS * math.log(run.n_classes) and (before.log_loss - loss) * len(outside) > CLEAR_GAIN:
            note = f"the labels outside test show that the outputs are in the order {some(class_names, 12)}"
            ordered = in_order(other, outputs).with_notes(note)
            return replace(ordered, dataset=run.dataset)
    n_wrong, n_left = (int((~_metrics(scored, counted).right).sum()) for scored in (run, other))
    is_clear = n_wrong - n_left > CLEAR * math.sqrt(n_wrong + n_left)
    # Few rows make nothing clear, but nor do they vouch for an order in which the model knows nothing.
    is_at_chance = len(counted) >= MIN_ROWS and len(counted) - n_wrong <= np.bincount(run.labels[counted]).max()
    if (n_left < n_wrong / 2 and (is_clear or is_at_chance)) or (is_clear and not may_be_untrained):
        raise AmbiguousError(
            f"{dataset.name} does not say how its classes were numbered, and {run.origin.name} fits the order "
            f"{some(class_names, 12)} better than {some(run.class_names, 12)}.",
            "Give the graph's labels as your script numbered them or, for predictions, list the classes in order.",
            options=["--class-names"],
        )
    return run


def in_order(run: Run, order: np.ndarray) -> Run:
    """`order` holds the model's output for each of the dataset's classes or targets."""

    def ordered(scores: Scores) -> Scores:
        is_one_score = scores.values.shape[1] < len(order)
        return scores.swapped() if is_one_score else replace(scores, values=scores.values[:, order])

    labels = np.r_[np.argsort(order), UNLABELLED][run.labels] if run.labels.ndim == 1 else run.labels[:, order]
    targets, dataset = Targets(run.target_kind, labels, tuple(run.class_names[output] for output in order)), run.dataset
    if dataset is not None:
        dataset = replace(dataset, edge_targets=targets) if run.level == "edge" else dataset.with_targets(targets)
    return replace(
        run,
        dataset=dataset,
        scores=ordered(run.scores),
        labels=labels,
        class_names=targets.names,
        candidates=tuple(replace(candidate, scores=ordered(candidate.scores)) for candidate in run.candidates),
    )


def _metrics(run: Run, rows: np.ndarray) -> Metrics:
    return Metrics(run.scores.take(rows), run.labels[rows])
