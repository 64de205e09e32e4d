"""What score, evaluate and train do with a finished run."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from bridge.analysis.threshold_rules import parse_threshold
from bridge.cli.audit import audit_files, requests_of
from bridge.cli.destinations import File, check_destinations, input_paths, write
from bridge.cli.mlflow import check_logging, is_logged, log_conclusion
from bridge.cli.terminal import say, tell
from bridge.core import InputError, Predictions
from bridge.core.predictions import TRUST_MEANINGS
from bridge.datasets.catalogue import find_entry
from bridge.evaluation.gate.rules import Gate
from bridge.evaluation.gate.verdict import Verdict
from bridge.evaluation.headline import with_metric
from bridge.evaluation.provenance import with_files
from bridge.evaluation.results import Results, strict_json
from bridge.evaluation.unsettled import at_threshold
from bridge.io.folders import listing
from bridge.io.source import Source
from bridge.metrics.table import metric_named
from bridge.views.audit import audit_lines
from bridge.views.conclusion import Conclusion
from bridge.views.tables import model_tables, question_tables, run_tables, task_tables, top_tables
from bridge.views.tables.over_time import over_time_lines
from bridge.views.tables.slice_tables import slice_lines
from bridge.views.verdict import verdict_table

MAX_DETAIL_ROWS = 30


def check_outputs(options: Namespace) -> None:
    """Refuse a faulty threshold, limit or destination before the work starts."""
    if options.threshold is not None:
        parse_threshold(options.threshold)
    if options.metric is not None:
        metric_named(options.metric)
    gate_of(options)
    if options.command != "compare":
        requests_of(options)
    if not (options.rows or options.report or vars(options).get("summary") or is_logged(options)):
        raise InputError("--no-rows is about the report, and none is written.", "Name one.", options=["--report"])
    check_destinations(options)
    if is_logged(options):
        check_logging(options)


def gate_of(options: Namespace) -> Gate | None:
    is_asked = options.gate or options.min or options.max or options.allow or vars(options).get("summary")
    return Gate.parse(options.min, options.max, options.allow) if is_asked else None


def conclude(run: Predictions, options: Namespace, files: Iterable[File] = ()) -> Conclusion:
    """Judge a run, save it, write its files, the further `files` too, and log it."""
    conclusion = _written(run, options, files)
    if is_logged(options):
        log_conclusion(conclusion, options)
    return conclusion


def _written(
    run: Predictions, options: Namespace, files: Iterable[File], checkpoint: bytes | None = None
) -> Conclusion:
    """A saved run keeps `checkpoint`."""
    run = with_metric(at_threshold(run, options.threshold), options.metric)
    if options.report or options.save is not None or is_logged(options):
        run = with_files(run, input_files(run, input_paths(options)))
    results, requests, gate = Results(run), requests_of(options), gate_of(options)
    conclusion = Conclusion(results, requests, gate.judge(results, requests) if gate else None, options.command_line)
    files = [*files, *audit_files(results, options)]
    if options.save is not None:
        from bridge.cli.saving import save

        conclusion = replace(conclusion, saved_id=save(run, options.save, checkpoint))
    for flag, path, content in files:
        write(flag, path, content)
    if options.report:
        write("--report", options.report, conclusion.report_html(rows=options.rows).encode())
    return conclusion


def deliver(run: Predictions, options: Namespace, files: Iterable[File] = (), checkpoint: bytes | None = None) -> int:
    """Do as `conclude`, and return the exit status. The result is printed first, since a store can be down."""
    conclusion = _written(run, options, files, checkpoint)
    try:
        return _print(conclusion, options)
    finally:
        if is_logged(options):
            log_conclusion(conclusion, options)


def _print(conclusion: Conclusion, options: Namespace) -> int:
    if options.json:
        print(strict_json(conclusion.as_record()))
    else:
        _say_results(conclusion.results)
        say(*slice_lines(conclusion.results, conclusion.requests.by))
        say(*audit_lines(conclusion.results, conclusion.requests))
    return max(announce_mismatches(conclusion.results.run), announce(conclusion.verdict, options))


def announce_mismatches(run: Predictions) -> int:
    """Give each --expect that is not met on standard error, and return the exit status."""
    mismatches = [warning for warning in run.origin.warnings if warning.code == "expect"]
    for warning in mismatches:
        tell(f"bridge-eval: {warning}")
    return int(bool(mismatches))


def announce(verdict: Verdict | None, options: Namespace) -> int:
    """Show a verdict, give each failure on standard error, and return the exit status."""
    if verdict is None:
        return 0
    if not options.json:
        say("", verdict.sentence, verdict_table(verdict))
    for outcome in verdict.failures:
        waiver = f" If that is as intended, add --allow {outcome.leak}." if outcome.leak else ""
        if outcome.rule != "expect":  # which is told with or without a gate
            tell(f"bridge-eval: {'' if outcome.run is None else f'{outcome.run}: '}{outcome.reason}{waiver}")
    return int(not verdict.passed)


def input_files(run: Predictions, names: Iterable[str]) -> Iterator[Source]:
    """A folder that is only named like the run's built-in dataset was not read, and nor were reports in any."""
    for name in names:
        if (path := Path(name).expanduser()).is_dir():
            if not (entry := find_entry(name)) or entry.name != run.origin.dataset:
                yield from (file for file in listing(path) if file.suffix not in (".html", ".md"))
        elif path.is_file():
            yield Source(path.name, path, is_listed=True)


def _say_results(results: Results) -> None:
    run = results.run
    say(run.origin.name, *run_tables.provenance(run), f"Trust: {run.origin.trust}. {TRUST_MEANINGS[run.origin.trust]}")
    say(*model_tables.titled_tables(run).values())
    if run.is_unsettled:
        _say_questions(run)
    else:
        _say_metrics(results, run.main_split)
    say(*(f"Warning ({warning.code}): {warning}" for warning in results.warnings))


def _say_questions(run: Predictions) -> None:
    say(run_tables.range_table(run, digits=4), question_tables.why_unsettled(run), "")
    for question in run.origin.questions:
        say(question.text, question.look_for, question_tables.answer_table(run, question, digits=4))
    if run.origin.model:
        say(question_tables.expect_hint(run))


def _say_metrics(results: Results, split: str) -> None:
    say(run_tables.split_table(results, digits=4, n_intervals=2))
    if results.run.origin.threshold is not None:
        say(f"Thresholds on {split}:", task_tables.threshold_table(results, split))
        say(*task_tables.alert_remarks(results.run, split), "")
    if top_tables.is_top_telling(results.run, split) and len(table := top_tables.top_table(results, split, digits=4)):
        say(f"{top_tables.top_title(results.run, split)}:", table, top_tables.top_remark(results.run, split), "")
    if details := task_tables.details(results.run, split):
        say(f"{details.title}:", details.texts.head(MAX_DETAIL_ROWS))
        if len(details.table) > MAX_DETAIL_ROWS:
            say(f"The first {MAX_DETAIL_ROWS} are listed; --json has all.")
        say(details.remark)
    say(*over_time_lines(results, split))
    say(*task_tables.remarks(results.run))
