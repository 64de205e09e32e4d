"""compare --across: a table of models over splits and seeds, or one training over its epochs."""

import atexit
import gc
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bridge.analysis.series import over_epochs
from bridge.analysis.table.entries import Entry
from bridge.analysis.table.grouping import grouped
from bridge.cli.destinations import check_destination, write
from bridge.cli.outputs import check_outputs
from bridge.cli.rankings import files_among, range_record, say_unsettled, say_warnings, sources_in_setting
from bridge.cli.saving import saved_run
from bridge.cli.table_runs import check_flags_of_files, judged, table_entries
from bridge.cli.terminal import say, tell
from bridge.core import InputError, Predictions, counted, some
from bridge.core.splits import main_split
from bridge.evaluation.headline import with_shared_metric
from bridge.evaluation.opening import open_epoch_runs
from bridge.evaluation.results import Results, strict_json, warning_record
from bridge.evaluation.unsettled import at_threshold
from bridge.views.tables import series_tables, table_wording
from bridge.views.tables.model_table import DIGITS, SUFFIXES, ModelTable, check_digits
from bridge.views.tables.question_tables import Unsettled, unsettled_among
from bridge.views.tables.table_formats import TERMINAL

_OF_A_TABLE = ("all", "tag", "table", "baselines", "all_splits")
_OF_PAIRS = ("gate", "min", "max", "allow", "summary", "report", "by")
_MAX_LISTED = 12  # pairs, warnings or models. Beyond that, the terminal gets a summary, and --json has them all.


def is_wanted(options: Namespace) -> bool:
    return bool(options.across or _given(options, _OF_A_TABLE) or options.digits is not None)


def run(options: Namespace) -> int:
    return _run_epochs(options) if options.across == "epochs" else _run_table(options)


def tabulated(options: Namespace, opened: Mapping[str, Predictions] | None = None) -> ModelTable:
    """Build the table and write its files. `opened` holds runs in memory, beside those that the options name."""
    _check(options)
    in_memory = [Entry.of(name, judged(run, options)) for name, run in (opened or {}).items()]
    if in_memory and not (options.runs or options.all or options.tag):
        return _table_of(in_memory, options)
    with table_entries(options) as entries:
        return _table_of([*in_memory, *entries], options)


def _given(options: Namespace, names: Sequence[str]) -> list[str]:
    return [f"--{name.replace('_', '-')}" for name in names if vars(options).get(name)]


def _check(options: Namespace) -> None:
    if flags := _given(options, _OF_PAIRS) + ([] if options.rows else ["--no-rows"]):
        message = f"{flags[0]} is for runs side by side, and not for a summary of many."
        raise InputError(
            message, f"Leave it out, or leave out {(_given(options, ('across', *_OF_A_TABLE)) or ['--digits'])[0]}."
        )
    check_outputs(options)
    check_digits(options.digits or 0)
    for name in options.table:
        if Path(name).suffix.lower() not in SUFFIXES:
            message = f"{name} does not say which format the table should have."
            raise InputError(message, "End it in .tex, .md or .csv.", options=["--table"])
        check_destination("--table", name)


def _table_of(entries: Sequence[Entry], options: Namespace) -> ModelTable:
    baselines = None
    if options.baselines:
        from bridge.evaluation.table_baselines import TableBaselines

        baselines = TableBaselines()
    table = ModelTable.of(
        entries,
        options.across or "both",
        on=options.on,
        metric=options.metric,
        all_splits=options.all_splits,
        baselines=baselines,
        digits=DIGITS if options.digits is None else options.digits,
    )
    for name in options.table:
        write("--table", name, table.file(Path(name).suffix.lower()))
    return table


def _run_table(options: Namespace) -> int:
    atexit.register(gc.freeze)  # or the interpreter would search every run's summary for garbage as it ends
    table = tabulated(options)
    warnings = [{"run": entry.name, **warning_record(found)} for entry in table.entries for found in entry.warnings]
    if options.json:
        _print_record(table.as_record(), table.unsettled(), warnings)
        return 0
    ranking = table.ranking
    if any(column.cells for column in ranking.columns):
        say(table.texts(), table.caption(TERMINAL), "")
    if len(ranking.columns) == 1 and len(ranking.models) <= _MAX_LISTED:
        say(table.details(ranking.columns[0]))
    if len(pairs := table_wording.pair_sentences(ranking)) <= _MAX_LISTED:
        say(*pairs)
    say(*map(str, table.notes))
    say_unsettled(table.unsettled(), saved={entry.name for entry in table.entries if entry.saved_at})
    if len(warnings) <= _MAX_LISTED:
        say_warnings(warnings)
    else:
        for kind, alike in grouped(warnings, lambda warning: warning["kind"]).items():
            names = some((warning["run"] for warning in alike), 3)
            say(f"Warning ({kind}) on {counted(len(alike), 'run')} ({names}). The first: {alike[0]['message']}")
    tell(
        f"Wrote {some(options.table)}." if options.table else "To paste this table, add --table FILE.tex, .md or .csv."
    )
    return 0


def _print_record(record: dict[str, Any], unsettled: Sequence[Unsettled], warnings: list[dict[str, str]]) -> None:
    listed = [{"run": run.name, "on": run.split, **range_record(run.ranges, run.questions)} for run in unsettled]
    print(strict_json(record | {"unsettled": listed, "warnings": warnings}))


def epoch_runs(options: Namespace, opened: Mapping[str, Predictions] | None = None) -> dict[str, Predictions]:
    """`opened` holds runs in memory, beside those that the options name."""
    if flags := _given(options, _OF_A_TABLE) + (["--digits"] if options.digits is not None else []):
        raise InputError(f"{flags[0]} is for a table over splits or seeds, and not for epochs.", "Leave it out.")
    if options.on:
        raise InputError("Over epochs, every split is shown and the best epoch is chosen on val.", "Leave out --on.")
    if len(set(options.runs)) < len(options.runs):
        raise InputError("A comparison needs two or more different runs.", "Name each once.")
    _check(options)
    paths = files_among(options.runs)
    check_flags_of_files(options, bool(paths))
    with sources_in_setting(options, paths) as (sources, setting):
        if setting.script:
            found = [setting.open(source) for source in sources.values()]
        else:
            found = open_epoch_runs([*sources.values()], setting.dataset, setting.split, choices=setting.choices)
    of_files = dict(zip(paths, found, strict=True))
    runs = {**(opened or {}), **{name: of_files.get(name) or saved_run(name) for name in options.runs}}
    return with_shared_metric(
        {name: at_threshold(run, options.threshold) for name, run in runs.items()}, options.metric
    )


def _run_epochs(options: Namespace) -> int:
    runs = epoch_runs(options)
    curve = over_epochs(list(runs.values()))
    unsettled = unsettled_among(runs, main_split(curve.values))
    warnings = [{"run": name, **warning_record(found)} for name, run in runs.items() for found in Results(run).warnings]
    if options.json:
        record = {"metric": curve.metric, "unit": curve.unit, "epochs": curve.epochs, "splits": curve.values}
        _print_record(record | {"best_epoch": curve.best_epoch}, unsettled, warnings)
    else:
        say(series_tables.epoch_text_table(curve, 4), series_tables.best_epoch_sentence(curve))
        say_unsettled(unsettled, saved=runs.keys() - files_among(runs), is_one_model=True)
        say_warnings(warnings)
    return 0
