"""What score, evaluate and train do with a finished run."""

from argparse import Namespace
from collections.abc import Mapping, Sequence

import pandas as pd

from bridge.cli.destinations import write
from bridge.cli.terminal import say, say_table, tell
from bridge.core import Predictions
from bridge.core.predictions import TRUST_MEANINGS
from bridge.evaluation.results import Results
from bridge.evaluation.stated_figures import Stated, check_directions, parse_stated, shortfalls
from bridge.evaluation.unsettled import at_threshold
from bridge.views.tables import model_tables, question_tables, run_tables, task_tables
from bridge.workspace.runs import save_run

MAX_DETAIL_ROWS = 30


def checked_floors(options: Namespace) -> list[Stated]:
    """Read --min, and refuse a faulty --min or --max before the work starts."""
    floors = [parse_stated(text) for text in options.min]
    check_directions(floors, _ceilings(options))
    return floors


def _ceilings(options: Namespace) -> list[Stated]:
    return [parse_stated(text) for text in options.max]


def deliver(
    run: Predictions,
    options: Namespace,
    floors: Sequence[Stated],
    *,
    files: Mapping[str, tuple[str, bytes]] | None = None,
    checkpoint: bytes | None = None,
) -> int:
    """`files` holds a path and its content for each further output flag. `checkpoint` is kept with a saved run."""
    run, ceilings = at_threshold(run, options.threshold), _ceilings(options)
    results, failures = Results(run), shortfalls(run, [*floors, *ceilings])
    if options.save is not None:
        tell(f"Saved as run {save_run(run, options.save, checkpoint)}.")
    for flag, (path, content) in (files or {}).items():
        write(flag, path, content)
    if options.report:
        from bridge.views.report import report_html

        write("--report", options.report, report_html(results).encode())
    if options.json:
        print(results.as_json())
    else:
        _say_results(results)
    mismatches = [str(warning) for warning in run.origin.warnings if warning.code == "expect"]
    for line in (*mismatches, *failures):
        tell(f"bridge-eval: {line}")
    return int(bool(mismatches or failures))


def _say_results(results: Results) -> None:
    run = results.run
    say(run.origin.name, *run_tables.provenance(run), f"Trust: {run.origin.trust}. {TRUST_MEANINGS[run.origin.trust]}")
    if run.origin.model:
        for table in (model_tables.layer_table(run), model_tables.recipe_table(run)):
            if not table.empty:
                _say_frame(table)
    if run.is_unsettled:
        _say_questions(run)
    else:
        _say_metrics(results)
    say(*(f"Warning ({warning.code}): {warning}" for warning in results.warnings))


def _say_questions(run: Predictions) -> None:
    _say_frame(question_tables.range_table(run, digits=4))
    say(question_tables.why_unsettled(run), "")
    for question in run.origin.questions:
        say(question.text, question.look_for)
        _say_frame(question_tables.answer_table(run, question, digits=4))
    if run.origin.model:
        say(question_tables.expect_hint(run))


def _say_metrics(results: Results) -> None:
    run = results.run
    _say_frame(run_tables.split_table(results, digits=4, n_intervals=2))
    if run.origin.threshold is not None:
        say(f"Thresholds on {run.main_split}:")
        _say_frame(task_tables.threshold_table(results, run.main_split))
    if details := task_tables.details(run, run.main_split):
        say(f"{details.title}:")
        _say_frame(details.texts.head(MAX_DETAIL_ROWS))
        if len(details.texts) > MAX_DETAIL_ROWS:
            say(f"The first {MAX_DETAIL_ROWS} are listed; --json has all.")
        say(details.remark)
    say(*task_tables.remarks(run))


def _say_frame(table: pd.DataFrame) -> None:
    say_table(list(table), table.to_numpy().tolist())
