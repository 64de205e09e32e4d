"""The unsettled runs among several: their ranges, and the questions that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from bridge.core import Predictions, Question
from bridge.evaluation.unsettled import Range, ranges
from bridge.metrics.by_split import metric_value, metrics_by_split
from bridge.metrics.table import METRICS
from bridge.views.tables.question_tables import IN_DOUBT, shown_range
from bridge.views.tables.run_tables import figure_title


@dataclass(frozen=True)
class Unsettled:
    """What is said of an unsettled run on one split. A sweep knows this much without reading the run's arrays."""

    name: str
    split: str
    values: Mapping[str, float]  # by metric, NaN where in doubt
    ranges: Mapping[str, Range]
    questions: Sequence[Question]

    def shown(self, metric: str) -> str:
        if any(question.leaves_no_range for question in self.questions):
            return IN_DOUBT
        if metric in self.ranges:
            return shown_range(self.ranges[metric], metric)
        return METRICS[metric].shown(self.values[metric])


def unsettled_among(runs: Mapping[str, Predictions], split: str) -> list[Unsettled]:
    found = []
    for name, run in runs.items():
        if run.is_unsettled:
            main = metrics_by_split(run)[split].main
            values = {metric: metric_value(run, split, metric) for metric in main}
            found.append(Unsettled(name, split, values, ranges(run, split, main), run.origin.questions))
    return found


def unsettled_table(runs: Sequence[Unsettled]) -> pd.DataFrame:
    rows = [
        {"Run": run.name} | {figure_title(run.split, key): run.shown(key) for key in run.values if key in METRICS}
        for run in runs
    ]
    return pd.DataFrame(rows).fillna("")


def next_questions(runs: Sequence[Unsettled]) -> list[tuple[Question, list[str]]]:
    """Return each run's most telling question, with the names of all the runs that ask it."""
    askers: dict[Question, list[str]] = {}
    for run in runs:
        askers.setdefault(run.questions[0], []).append(run.name)
    return list(askers.items())
