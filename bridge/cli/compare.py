"""bridge-eval compare"""

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from bridge.analysis.comparison import Difference, compare
from bridge.analysis.series import leaderboard, over_epochs
from bridge.cli.inputs import optional_script, split_choice
from bridge.cli.rankings import range_record, say_unsettled, say_warnings, shared_setting
from bridge.cli.terminal import say
from bridge.core import InputError, MissingError, Predictions
from bridge.core.splits import main_split, on_split
from bridge.evaluation.opening import absolute, open_epoch_runs, open_split_run, short_names
from bridge.evaluation.results import Results, strict_json, warning_record
from bridge.evaluation.unsettled import ranges
from bridge.io.source import Source
from bridge.metrics.table import METRICS
from bridge.views.tables import comparison_tables
from bridge.views.tables.question_tables import unsettled_among
from bridge.views.tables.run_tables import headline_order
from bridge.workspace.runs import find_run, load_run

# The split that an unsettled run's ranges are given on, the record for the JSON, and the same as a table and sentences.
Answer = tuple[str, dict[str, Any], list[pd.DataFrame | str]]


def run(options: Namespace) -> int:
    if len(set(options.runs)) < max(2, len(options.runs)):
        raise InputError("A comparison needs two or more different runs.", "Name each once.")
    if options.on and options.across == "epochs":
        raise InputError("Over epochs, every split is shown and the best epoch is chosen on val.", "Leave out --on.")
    opened = _files(options)
    runs = {reference: opened.get(reference) or _saved(reference) for reference in options.runs}
    results = {name: Results(run) for name, run in runs.items()}
    split, record, parts = {"splits": _splits, "epochs": _epochs, None: _ranking}[options.across](results, options.on)
    unsettled = unsettled_among(runs, split)
    warnings = [{"run": name, **warning_record(warning)} for name in runs for warning in results[name].warnings]
    if options.json:
        listed = [{"run": run.name, "on": split, **range_record(run.ranges, run.questions)} for run in unsettled]
        print(strict_json(record | {"unsettled": listed, "warnings": warnings}))
    else:
        say(*parts)
        say_unsettled(unsettled, saved=runs.keys() - opened.keys(), is_one_model=options.across == "epochs")
        say_warnings(warnings)
    return 0


def _files(options: Namespace) -> dict[str, Predictions]:
    split = split_choice(options)
    paths = {reference: path for reference in options.runs if (path := absolute(reference)).is_file()}
    if not paths and (options.dataset or options.script or not split.is_automatic):
        message = f"There is no file {options.runs[0]!r}, and saved runs keep their own dataset and split."
        raise MissingError(message, "Check the paths, or leave those flags out.")
    if options.across == "splits" and not split.is_automatic:
        raise InputError("Across splits, each file is counted on its own split.", "Leave out the choice of one.")
    names = short_names(paths.values())
    files = {reference: Source(names[path], path) for reference, path in paths.items()}
    with optional_script(options) as script:
        setting = shared_setting(options, {name: path for path, name in names.items()}, script)
        dataset, choices = setting.dataset, setting.choices
        if options.across == "epochs" and not script:
            return dict(zip(files, open_epoch_runs(list(files.values()), dataset, split, choices=choices), strict=True))
        if options.across == "splits" and dataset:
            return {
                reference: open_split_run(source, dataset, choices=choices, first_split=setting.first_split)
                for reference, source in files.items()
            }
        return {reference: setting.open(source) for reference, source in files.items()}


def _saved(reference: str) -> Predictions:
    try:
        return load_run(find_run(reference))
    except InputError as error:
        raise error.reworded(f"There is no file {reference!r}. {error.diagnostic.message}") from error


def _ranking(results: Mapping[str, Results], split: str | None) -> Answer:
    """Rank the settled runs, and test each later one against the first."""
    runs = {name: found.run for name, found in results.items()}
    split = split or comparison_tables.shared_splits(list(runs.values()))[0]
    board = leaderboard(runs, split)
    ranked = [name for name, run in runs.items() if not run.is_unsettled]
    pairs, parts = [], [comparison_tables.leaderboard_table(board, results)]
    if ranked and (described_split := runs[ranked[0]].origin.split):
        parts.append(f"Split: {described_split}.")
    for name in ranked[1:]:
        a, b = runs[ranked[0]], runs[name]
        found = compare(a, b, split)
        is_known, outcomes = comparison_tables.has_outcomes(a, b), comparison_tables.outcomes(a, found)
        counts = {key: len(rows) if is_known else None for key, (_, rows) in outcomes.items()}
        tests = {metric: found.differences[metric] for metric in headline_order(a)}
        pairs.append({"a": ranked[0], "b": name, **{metric: _test(test) for metric, test in tests.items()}, **counts})
        outcome = comparison_tables.outcome_sentence(a, found) if is_known else ""
        parts.append(f"{name} (B) against {ranked[0]} (A){on_split(split)}: {outcome}".rstrip())
        parts += [f"  {METRICS[metric].title}: {test.sentence}" for metric, test in tests.items()]
        parts += [f"  {line}" for line in comparison_tables.threshold_lines(a, b, split)]
    if pairs:
        parts.append(comparison_tables.SEED_CAVEAT)
    rows = board.reset_index().to_dict("records")
    for row in rows:
        run = runs[row["run"]]
        row |= range_record(ranges(run, split, run.task.metrics), run.origin.questions)
    return split, {"on": split, "leaderboard": rows, "pairs": pairs}, parts


def _splits(results: Mapping[str, Results], split: str | None) -> Answer:
    found = comparison_tables.OverSplits.of({name: result.run for name, result in results.items()}, split)
    models = [
        {"name": model, "runs": found.selection.counted[model], "split_indices": summary.split_indices}
        | {"splits": asdict(summary)["spreads"], "markdown": summary.markdown(model), "latex": summary.latex(model)}
        for model, summary in found.summaries.items()
    ]
    pairs = [{"a": model, "b": found.best, test.metric: _test(test)} for model, test in found.differences.items()]
    lines = found.sentences
    if models:
        placed = ", ".join(f"{name} on {results[name].run.origin.split_index}" for name in found.counted)
        lines = [f"Splits: {placed}.", *lines, f"Rows to paste{found.scope}:", *found.markdown_rows, *found.latex_rows]
    record = {"on": found.split, "models": models, "pairs": pairs, "left_out": found.left_out}
    return found.split, record, [comparison_tables.spread_table(found.summaries), *lines]


def _test(difference: Difference) -> dict[str, Any]:
    return {key: getattr(difference, key) for key in ("a", "b", "p", "method", "sentence")}


def _epochs(results: Mapping[str, Results], _: str | None) -> Answer:
    curve = over_epochs([found.run for found in results.values()])
    record = {"metric": curve.metric, "unit": curve.unit, "epochs": curve.epochs, "splits": curve.values}
    parts = [comparison_tables.epoch_text_table(curve, 4), comparison_tables.best_epoch_sentence(curve)]
    return main_split(curve.values), record | {"best_epoch": curve.best_epoch}, parts
