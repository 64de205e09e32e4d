"""From the flags for further analyses to what they ask for, and to the files that they write."""

from argparse import Namespace

from bridge.analysis.hand_over import check_accuracy
from bridge.analysis.prediction_sets import USUAL_COVERAGE, check_level
from bridge.cli.destinations import File
from bridge.cli.terminal import tell
from bridge.evaluation.audit import Audit, Requests
from bridge.evaluation.results import Results
from bridge.evaluation.slice_records import asked_slices
from bridge.views.tables.audit_tables import label_error_rows, set_rows
from bridge.views.tables.spreadsheets import csv_bytes


def requests_of(options: Namespace) -> Requests:
    coverage, accuracy = options.coverage, options.hand_over
    if coverage is not None:
        check_level(coverage)
    elif options.coverage_by_class or options.save_sets is not None:
        coverage = USUAL_COVERAGE
    if accuracy is not None:
        check_accuracy(accuracy)
    return Requests(
        baselines=options.baselines,
        robustness=options.robustness,
        coverage=coverage,
        coverage_by_class=options.coverage_by_class,
        hand_over=accuracy,
        label_errors=options.save_label_errors is not None,
        by=tuple(options.by),
    )


def audit_files(results: Results, options: Namespace) -> list[File]:
    """Refuse what the run does not allow, and return the files to write."""
    requests, files = requests_of(options), []
    asked_slices(results, requests.by)
    if requests == Requests(by=requests.by):
        return []
    if results.run.is_unsettled and options.save_sets is None and options.save_label_errors is None:
        tell("The result is unsettled, so the further analyses wait for your answer.")
        return []
    (audit := Audit(results, requests)).check()
    if options.save_sets is not None:
        files.append(("--save-sets", options.save_sets, csv_bytes(set_rows(audit.sets))))
    if options.save_label_errors is not None:
        ranking = label_error_rows(audit.run, audit.label_errors)
        files.append(("--save-label-errors", options.save_label_errors, csv_bytes(ranking)))
    return files
