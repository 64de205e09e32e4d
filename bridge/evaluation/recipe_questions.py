"""Compare the plausible readings of a checkpoint, and find the fewest questions that leave one result."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bridge.checkpoints.recipe import question
from bridge.core import Dataset, Option, Predictions, Question, Run
from bridge.core.questions import JUDGED_METRICS, TOLERANCE
from bridge.metrics.by_split import metrics_by_split

LOADERS = {"pyg": "PyG", "dgl": "DGL"}


def recipe_questions(run: Predictions) -> list[Question]:
    """Return nothing where the readings agree to within a point, and otherwise the most telling question first."""
    if len(run.candidates) < 2:
        return []
    # Where positives are rare, accuracy hardly shows which rows a threshold flags.
    of_threshold = () if run.origin.threshold is None else ("precision", "recall")
    metrics = dict.fromkeys([*JUDGED_METRICS, run.headline_metric, *of_threshold])
    results = np.array(
        [
            [metrics_by_split(candidate)[run.main_split].value(metric) for metric in metrics]
            for candidate in run.candidate_runs
        ]
    )
    answers = [candidate.settings for candidate in run.candidates]
    unasked, asked = list(answers[0]), list[str]()
    while unasked and _disagreement(results, answers, asked):
        askable = [name for name in unasked if _applies(run, name, asked)] or unasked
        asked.append(min(askable, key=lambda name: _disagreement(results, answers, [*asked, name])))
        unasked.remove(asked[-1])
    return [question(name, dict.fromkeys(given[name] for given in answers)) for name in asked]


def _applies(run: Predictions, name: str, asked: Sequence[str]) -> bool:
    """Alpha is not asked of someone who more likely has no APPNP, until that has been asked."""
    groups = defaultdict(list)
    for candidate in run.candidates:
        has_it = name in candidate.model.get("recipe", {name})
        groups[tuple(candidate.settings[other] for other in asked)].append(has_it)
    return any(has_it[0] for has_it in groups.values())


def _disagreement(results: np.ndarray, answers: Sequence[dict[str, str]], asked: Sequence[str]) -> float:
    """Add up how far each reading is from the likeliest one that has the same answers. Likelier ones count more."""
    groups = defaultdict(list)
    for position, given in enumerate(answers):
        groups[tuple(given[name] for name in asked)].append(position)
    total = 0.0
    for first, *others in groups.values():
        distances = np.nan_to_num(np.abs(results[others] - results[first])).max(axis=1, initial=0)
        total += float(np.where(distances > TOLERANCE + 1e-9, distances, 0).sum()) / (1 + first)
    return total


def with_recipe_questions(run: Run) -> Run:
    questions = recipe_questions(run)
    return run.with_origin(trust="unsettled", questions=tuple(questions)) if questions else run


def with_loader_question(run: Run, dataset: Dataset) -> Run:
    """Ask first which graph a model saw, where the libraries load a directed one that our file does not hold.

    The file's edges taken one way only show whether direction matters to the model. They give no range.
    """
    if not any(asked.setting == "mirror_edges" for asked in run.origin.questions):
        return run
    plain = question("mirror_edges", ["yes", "no"])
    loaders = [
        Option(name, f"Directed, from {library}'s loader", f"--dataset {dataset.name}-{name}", f"{dataset.name}-{name}")
        for name, library in LOADERS.items()
    ]
    look_for = f"The loaders of PyG and DGL give {dataset.name} as a directed graph. {plain.look_for}"
    options = (plain.options[0], *loaders, plain.options[1])
    first = replace(plain, look_for=look_for, options=options, is_open_ended=True)
    return run.with_origin(questions=(first, *(q for q in run.origin.questions if q.setting != first.setting)))
