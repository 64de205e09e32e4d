"""An unsettled run in words: its ranges, its questions, and the result that each answer gives."""

import pandas as pd

from bridge.core import Option, Predictions, Question
from bridge.evaluation.unsettled import Range, answer_ranges, ranges
from bridge.metrics.by_split import metric_value, metrics_by_split
from bridge.metrics.table import METRICS
from bridge.views.tables.run_tables import figure_title, headline_order

IN_DOUBT = "unsettled"


def shown_value(run: Predictions, split: str, metric: str, digits: int = 3) -> str:
    """Write a metric's value, or its range where it is in doubt."""
    if run.lacks_range:
        return IN_DOUBT
    if found := ranges(run, split, [metric]):
        return shown_range(found[metric], metric, digits)
    return METRICS[metric].shown(metric_value(run, split, metric), digits)


def shown_range(ends: Range, metric: str, digits: int = 3) -> str:
    """
    >>> shown_range((0.47, 0.488), "accuracy"), shown_range((0.47, 0.4701), "accuracy")
    ('0.470 to 0.488', '0.470')
    """
    return " to ".join(dict.fromkeys(METRICS[metric].shown(end, digits) for end in ends))


def why_unsettled(run: Predictions) -> str:
    if run.origin.questions[0].is_open_ended:
        return (
            "No result is shown until the graph is known. This model's result depends on the direction of the edges, "
            f"and {run.origin.dataset} does not hold the directions that the libraries give them."
        )
    if run.is_split_in_doubt:
        return (
            f"No result is shown until the split is known, since a model scores too well on {run.task.noun}s that it was "
            "trained on."
        )
    return (
        "The weights do not record everything that the script did. Each range spans the results of the "
        f"{len(run.candidates)} readings that fit them."
    )


def range_table(run: Predictions, digits: int = 3) -> pd.DataFrame:
    return pd.DataFrame(
        {"Split": split, "n": f"{metrics.n:,}"}
        | {METRICS[metric].title: shown_value(run, split, metric, digits) for metric in metrics.main}
        for split, metrics in metrics_by_split(run).items()
    )


def answer_results(run: Predictions, question: Question, option: Option, split: str, digits: int = 3) -> dict[str, str]:
    """Write the result that an answer gives, by each metric's title. There is none while the run `lacks_range`."""
    found = answer_ranges(run, question, option, split)
    return {
        figure_title(split, metric): shown_range(found[metric], metric, digits)
        for metric in headline_order(run)
        if metric in found
    }


def answer_table(run: Predictions, question: Question, digits: int = 3) -> pd.DataFrame:
    rows = [
        {"Answer": option.label, **answer_results(run, question, option, run.main_split, digits), "Flag": option.flag}
        for option in question.options
    ]
    return pd.DataFrame(rows).fillna("")


def expect_hint(run: Predictions) -> str:
    return (
        "If your script printed its result, that may settle it too: "
        f"--expect {run.main_split}.{run.headline_metric}=VALUE."
    )


def question_lines(run: Predictions) -> list[str]:
    """Write each question on one line, with the flags that answer it."""
    return [
        f"{question.text} Answer with {' or '.join(option.flag for option in question.options)}."
        for question in run.origin.questions
    ]
