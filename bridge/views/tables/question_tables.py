"""Unsettled runs in words: their ranges, their questions, and the result that each answer gives."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from bridge.core import Option, Predictions, Question
from bridge.evaluation.unsettled import Range, answer_ranges, ranges
from bridge.metrics.by_split import metric_value
from bridge.metrics.table import METRICS
from bridge.views.tables.run_tables import UNSETTLED, headline_order, metric_title, shown_range


class Unsettled(NamedTuple):
    """What is said of an unsettled run on one split. A sweep knows this much without reading the run's arrays."""

    name: str
    split: str
    values: Mapping[str, float]  # by metric, NaN where in doubt
    ranges: Mapping[str, Range]
    questions: Sequence[Question]

    def shown(self, metric: str) -> str:
        lacks_range = any(question.leaves_no_range for question in self.questions)
        return UNSETTLED if lacks_range else shown_range(self.ranges.get(metric, [self.values[metric]]), metric)


def unsettled_among(runs: Mapping[str, Predictions], split: str) -> list[Unsettled]:
    found = []
    for name, run in runs.items():
        if run.is_unsettled:
            values = {metric: metric_value(run, split, metric) for metric in run.task.metrics}
            found.append(Unsettled(name, split, values, ranges(run, split, values), run.origin.questions))
    return found


def unsettled_table(runs: Sequence[Unsettled]) -> pd.DataFrame:
    return pd.DataFrame(
        {"Run": run.name} | {metric_title(run.split, key): run.shown(key) for key in run.values if key in METRICS}
        for run in runs
    ).fillna("")


def next_questions(runs: Sequence[Unsettled]) -> list[tuple[Question, list[str]]]:
    """Return each run's most telling question, with the names of all the runs that ask it."""
    questions = dict.fromkeys(run.questions[0] for run in runs)
    return [(question, [run.name for run in runs if run.questions[0] == question]) for question in questions]


def why_unsettled(run: Predictions) -> str:
    if run.origin.questions[0].is_open_ended and not run.has_unknowable_split:
        return (
            "No result is shown until the graph is known. This model's result depends on the direction of the edges, "
            f"and {run.origin.dataset} does not hold the directions that the libraries give them."
        )
    if run.has_split_question:
        return (
            f"No result is shown until the split is known, since a model scores too well on {run.task.noun}s that it "
            "was trained on."
        )
    return (
        "The weights do not record everything that the script did. Each range spans the results of the "
        f"{len(run.candidates)} readings that fit them."
    )


def answer_results(run: Predictions, question: Question, option: Option, split: str, digits: int = 3) -> dict[str, str]:
    """Write the result that an answer gives, by each metric's title. There is none while the run `lacks_range`."""
    found = answer_ranges(run, question, option, split)
    metrics = [metric for metric in headline_order(run) if metric in found]
    return {metric_title(split, metric): shown_range(found[metric], metric, digits) for metric in metrics}


def answer_table(run: Predictions, question: Question, digits: int = 3) -> pd.DataFrame:
    return pd.DataFrame(
        {"Answer": option.label, **answer_results(run, question, option, run.main_split, digits), "Flag": option.flag}
        for option in question.options
    ).fillna("")


def expect_hint(run: Predictions) -> str:
    flag = f"--expect {run.main_split}.{run.headline_metric}=VALUE"
    if run.has_unknowable_split:
        return ""
    if "recipe" not in (run.origin.model or {}):
        return f"If your script printed its result, that may settle it too: {flag}."
    return f"With --script train.py, your script answers for you. The result that it printed may too: {flag}."
