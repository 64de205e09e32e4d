"""What compare and sweep print about the runs that take no rank."""

import shlex
from collections.abc import Collection, Sequence
from typing import Any

from bridge.cli.terminal import say, say_table
from bridge.core import Option, Question, counted, some
from bridge.core.questions import SPLIT
from bridge.views.tables.unsettled_runs import Unsettled, next_questions, unsettled_table


def question_records(questions: Sequence[Question]) -> list[dict[str, Any]]:
    return [
        {
            "setting": question.setting,
            "options": [option.value for option in question.options],
            "text": question.text,
            "look_for": question.look_for,
        }
        for question in questions
    ]


def say_unsettled(runs: Sequence[Unsettled], *, saved: Collection[str] = (), is_one_model: bool = False) -> None:
    """`saved` names the runs that came from the workspace. The epochs of one model are in a table already."""
    if not runs:
        return
    if not is_one_model:
        table = unsettled_table(runs)
        say("", f"{counted(len(runs), 'unsettled run')}, with no rank:")
        say_table(list(table), table.to_numpy().tolist())
    for question, names in next_questions(runs):
        say(f"{some(names)}: {question.text}", question.look_for)
        say_table(["Answer", "Flag"], [(option.label, _flag(question, option)) for option in question.options])
    if any(run.name in saved for run in runs):
        say("To settle a saved run, evaluate or score its file again, with the flag and --save NAME.")
    if all(run.name in saved for run in runs):
        return
    if is_one_model:
        say("Add the flag to this command. It holds for every epoch.")
    else:
        say(
            "If every file came from one script, add the flag to this command. It holds for them all.",
            "Otherwise, evaluate or score the file alone, with the flag and --save NAME, and compare the saved runs.",
        )


def _flag(question: Question, option: Option) -> str:
    """Of a recipe's flags, these commands take only --set."""
    if question.setting == SPLIT or option.dataset:
        return option.flag
    return f"--set {question.setting}={shlex.quote(option.value)}"
