"""bridge-eval compare"""

from argparse import Namespace
from collections.abc import Mapping

from bridge.cli import compare_across
from bridge.cli.destinations import input_paths, write
from bridge.cli.outputs import announce, check_outputs, gate_of, input_files
from bridge.cli.rankings import files_among, say_unsettled, say_warnings, sources_in_setting
from bridge.cli.saving import saved_run
from bridge.cli.table_runs import check_flags_of_files
from bridge.cli.terminal import say
from bridge.core import InputError, Predictions
from bridge.evaluation.provenance import with_files
from bridge.evaluation.results import Results, strict_json
from bridge.io.source import Source
from bridge.views.compared import Compared
from bridge.views.tables.comparison_tables import ranking_lines
from bridge.views.tables.question_tables import unsettled_among


def run(options: Namespace) -> int:
    if compare_across.is_wanted(options):
        return compare_across.run(options)
    found = compared(options)
    if options.json:
        print(strict_json(found.as_record()))
    else:
        runs = {name: own.run for name, own in found.results.items()}
        say(*ranking_lines(found.ranking, found.results))
        say_unsettled(unsettled_among(runs, found.ranking.split), saved=runs.keys() - files_among(runs))
        say_warnings(found.warning_records())
    return announce(found.verdict, options)


def compared(options: Namespace, opened: Mapping[str, Predictions] | None = None) -> Compared:
    """Compare the runs, and write the files. `opened` holds those of `options.runs` that are in memory."""
    if len(set(options.runs)) < max(2, len(options.runs)):
        raise InputError("A comparison needs two or more different runs.", "Name each once.")
    check_outputs(options)
    runs = {**(opened or {}), **_files(options, opened or {})}
    found = Compared.of(
        {name: Results(runs.get(name) or saved_run(name)) for name in options.runs},
        options.on,
        threshold=options.threshold,
        metric=options.metric,
        by=options.by,
        gate=gate_of(options),
        command=options.command_line,
    )
    if options.report:
        write("--report", options.report, found.report_html(rows=options.rows).encode())
    if options.summary:
        write("--summary", options.summary, found.summary_markdown(rows=options.rows).encode())
    return found


def _files(options: Namespace, opened: Mapping[str, Predictions]) -> dict[str, Predictions]:
    paths = files_among(name for name in options.runs if name not in opened)
    check_flags_of_files(options, bool(paths or opened))
    with sources_in_setting(options, paths) as (sources, setting):
        runs = {reference: setting.open(source) for reference, source in sources.items()}
    if not (options.report and runs):
        return dict(runs)
    shared = [
        *input_files(next(iter(runs.values())), (name for name in input_paths(options) if name not in options.runs))
    ]
    return {name: with_files(run, [Source.at(paths[name]), *shared]) for name, run in runs.items()}
