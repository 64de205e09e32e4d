"""What compare and sweep share: the setting of their files, and what they say of unsettled runs and of warnings."""

import shlex
from argparse import Namespace
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from bridge.cli.inputs import optional_dataset, optional_script, recipe_choices, split_choice
from bridge.cli.terminal import say
from bridge.core import Option, Question, counted, some
from bridge.core.questions import SPLIT
from bridge.datasets.splits import first_split_number
from bridge.evaluation.opening import absolute, check_recipe_is_taken, short_names
from bridge.evaluation.results import question_record
from bridge.evaluation.sweep import Setting
from bridge.io.source import Source
from bridge.metrics.table import metric_named
from bridge.views.tables.question_tables import Unsettled, next_questions, unsettled_table


def files_among(references: Iterable[str]) -> dict[str, Path]:
    """The others name saved runs."""
    return {reference: path for reference in references if (path := absolute(reference)).is_file()}


@contextmanager
def shared_setting(options: Namespace, files: Mapping[str, Path]) -> Iterator[Setting]:
    """What cannot be used is refused once, and not for each file. A script stays captured until the block ends."""
    with optional_script(options) as script:
        choices = recipe_choices(options)
        check_recipe_is_taken((Source(name, path) for name, path in files.items() if path.stat().st_size), choices)
        metric = None if options.metric is None else metric_named(options.metric)
        dataset, split = optional_dataset(options), split_choice(options)
        yield Setting(dataset, split, choices, first_split_number(files, dataset, split.file), script, metric)


@contextmanager
def sources_in_setting(options: Namespace, paths: Mapping[str, Path]) -> Iterator[tuple[dict[str, Source], Setting]]:
    """Each source keeps its key in `paths`, and is named by as many folders as tell it from the others."""
    names = short_names(paths.values())
    with shared_setting(options, {name: path for path, name in names.items()}) as setting:
        yield {reference: Source(names[path], path) for reference, path in paths.items()}, setting


def range_record(ranges: Mapping[str, object], questions: Sequence[Question]) -> dict[str, Any]:
    """The keys that say, in JSON, what is open about one run."""
    return {"ranges": ranges, "questions": [*map(question_record, questions)]}


def say_warnings(warnings: Sequence[Mapping[str, str]]) -> None:
    say(*map("Warning ({kind}) on {run}: {message}".format_map, warnings))


def say_unsettled(runs: Sequence[Unsettled], *, saved: Collection[str] = (), is_one_model: bool = False) -> None:
    """`saved` names the runs that came from the workspace. The epochs of one model are in a table already."""
    if runs and not is_one_model:
        say("", f"{counted(len(runs), 'unsettled run')}, with no rank:", unsettled_table(runs))
    for question, names in next_questions(runs):
        answers = pd.DataFrame({"Answer": option.label, "Flag": _flag(question, option)} for option in question.options)
        say(f"{some(names)}: {question.text}", question.look_for, answers)
    if any(run.name in saved for run in runs):
        say("To settle a saved run, evaluate or score its file again, with the flag and --save NAME.")
    if all(run.name in saved for run in runs):
        return
    if is_one_model:
        say("Add the flag to this command. It holds for every epoch.")
    else:
        say("If every file came from one script, add the flag to this command. It holds for them all.")
        say("Otherwise, evaluate or score the file alone, with the flag and --save NAME, and compare the saved runs.")


def _flag(question: Question, option: Option) -> str:
    """Of a recipe's flags, these commands take only --set."""
    is_recipe = question.setting != SPLIT and not option.dataset
    return f"--set {question.setting}={shlex.quote(option.value)}" if is_recipe else option.flag
