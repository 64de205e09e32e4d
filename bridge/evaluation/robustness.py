"""Run a model again on damaged copies of its graph, and follow its main metric."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bridge.analysis.baselines.tuning import judged_metric, rescored
from bridge.analysis.perturbations import Perturbations
from bridge.core import Graph, InputError, MismatchError, Predictions
from bridge.core.progress import report_progress
from bridge.evaluation.rerunning import dataset_of, predictor_of
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.table import METRICS

SHARES = (0.0, 0.1, 0.25, 0.5, 0.75, 1.0)
N_DRAWS = 3
MANY_EDGES = 10**6  # from which draws hardly differ, and one is made
_AGREEMENT = 0.005  # between the run and its repeat, which a GPU or another device may round otherwise
Rerun = Callable[[Graph], np.ndarray]  # from a changed graph to the outputs for the run's rows


@dataclass(frozen=True, eq=False)
class Robustness:
    metric: str
    split: str
    curves: dict[str, np.ndarray]  # for each change, the metric as (n_draws, len(SHARES)); NaN where the model failed
    failure: str = ""  # why, the first time that it did

    @property
    def without_edges(self) -> float:
        return float(self.curves["edges_dropped"][0, -1]) if "edges_dropped" in self.curves else math.nan


def n_draws(run: Predictions) -> int:
    return 1 if run.edges is not None and run.edges.shape[1] > MANY_EDGES else N_DRAWS


def max_passes(run: Predictions) -> int:
    """One repeats the run. Dropping or masking everything needs no second draw."""
    return 1 + 3 * n_draws(run) * (len(SHARES) - 1) - 2 * (n_draws(run) - 1)


def robustness(run: Predictions) -> Robustness:
    """The labels, the split, the scored pairs and any threshold stay those of the run."""
    metric, split, failures = judged_metric(run), run.main_split, list[str]()
    graph, rerun = rerun_of(run)
    metrics, changes = metrics_by_split(run)[split], Perturbations(graph)

    def value_on(changed: Graph) -> float:
        scores = replace(run.scores, values=rerun(changed)[run.splits[split]])
        return rescored(metrics, scores).value(metric) if np.isfinite(scores.values).all() else math.nan

    passes = itertools.count(1)

    def attempt(changed: Graph) -> float:
        n_done = next(passes)
        report_progress(f"Pass {n_done + 1} of at most {max_passes(run)}", n_done / max_passes(run))
        try:
            return value_on(changed)
        except InputError as error:  # as a user's class of DGL's layers does on a node with no edge
            failures.append(error.diagnostic.message)
            return math.nan

    def curve(change: Callable[[float, int], Graph], *, ends_at_random: bool = False) -> np.ndarray:
        values = np.full((n_draws(run), len(SHARES)), metrics.value(metric))
        for seed in range(len(values)):
            for i, fraction in enumerate(SHARES[1:], 1):
                is_known = seed > 0 and fraction == 1 and not ends_at_random
                values[seed, i] = values[0, i] if is_known else attempt(change(fraction, seed))
        return values

    _check_repeats(run, metric, metrics.value(metric), value_on(graph))
    curves = {}
    if changes.has_links:
        curves["edges_dropped"] = curve(changes.dropped)
        curves["edges_rewired"] = curve(changes.rewired, ends_at_random=True)
    if changes.has_features:
        curves["features_masked"] = curve(changes.masked)
    return Robustness(metric, split, curves, failures[0] if failures else "")


def _check_repeats(run: Predictions, metric: str, value: float, again: float) -> None:
    name, shown = METRICS[metric].in_sentence, METRICS[metric].shown
    if math.isnan(value):
        why = metrics_by_split(run)[run.main_split].why_undefined(metric)
        raise InputError(f"There is no {name} to follow, since {why}.", "Choose another split.")
    if not math.isclose(value, again, rel_tol=_AGREEMENT, abs_tol=_AGREEMENT if METRICS[metric].is_fraction else 0):
        raise MismatchError(
            f"Run again on the unchanged graph, the model's {name} is {shown(again)} and not {shown(value)}.",
            "Check that it draws no random numbers in eval mode.",
        )


def rerun_of(run: Predictions) -> tuple[Graph, Rerun]:
    """Return the graph that the model is given, which lacks any held-out link, and a way to give it another."""
    from bridge.checkpoints.predictors import GraphPredictor, PairPredictor
    from bridge.evaluation.reloading import TrainedPredictor
    from bridge.models.devices import choose_device, on_device
    from bridge.training.prepared import Prepared

    predictor, dataset = predictor_of(run), dataset_of(run)
    device = "cpu" if (run.origin.device or "").startswith("CPU") else "auto"
    if isinstance(predictor, TrainedPredictor):
        # Its `predict` finds nodes and columns by their values, and takes labelled pairs from the edges. Both are
        # done once here, before either is changed.
        match, prepared = predictor.prepared_for(run, dataset)
        model, names = prepared.model(match.own.weights), prepared.problem.targets.names

        def rerun_trained(graph: Graph) -> np.ndarray:
            changed = Prepared(replace(prepared.problem, graph=graph), prepared.config, prepared.statistics)
            output, _ = on_device(partial(changed.predict, model), choose_device(device))
            return output.in_order_of(run.class_names, names).values

        return prepared.problem.graph, rerun_trained
    if isinstance(predictor, PairPredictor):
        dataset = predictor.links.shown(dataset, "test")
    elif isinstance(predictor, GraphPredictor):  # masking would hide which columns it takes
        dataset = predictor.inputs(dataset, choose_device("cpu"), False).dataset

    def rerun(graph: Graph) -> np.ndarray:
        output = predictor.predict(replace(dataset, graph=graph), device)
        return output.in_order_of(run.class_names, dataset.class_names).values

    return dataset.graph, rerun
