"""bridge-eval compare"""

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from bridge.analysis.comparison import Difference, compare
from bridge.analysis.series import leaderboard, over_epochs
from bridge.cli.choices import recipe_choices
from bridge.cli.inputs import optional_dataset, split_choice
from bridge.cli.terminal import say, say_table
from bridge.cli.unsettled_runs import question_records, say_unsettled
from bridge.core import InputError, Predictions
from bridge.core.splits import main_split, on_split
from bridge.evaluation.epochs import open_epoch_runs
from bridge.evaluation.opening import (
    absolute,
    check_recipe_is_taken,
    first_split_number,
    open_run,
    open_split_run,
    short_names,
)
from bridge.evaluation.results import Results, strict_json, warning_record
from bridge.evaluation.unsettled import ranges
from bridge.io.source import Source
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.table import METRICS
from bridge.views.tables import comparison_tables
from bridge.views.tables.run_tables import headline_order
from bridge.views.tables.unsettled_runs import unsettled_among
from bridge.workspace.runs import find_run, load_run

Runs = Mapping[str, Results]


@dataclass(frozen=True)
class Answer:
    split: str  # that an unsettled run's ranges are given on
    record: dict[str, Any]  # for the JSON
    table: pd.DataFrame
    lines: list[str]  # below the table


def run(options: Namespace) -> int:
    if len(set(options.runs)) < max(2, len(options.runs)):
        raise InputError("A comparison needs two or more different runs.", "Name each once.")
    if options.on and options.across == "epochs":
        raise InputError("Over epochs, every split is shown and the best epoch is chosen on val.", "Leave out --on.")
    opened = _files(options)
    runs = {reference: Results(opened.get(reference) or _saved(reference)) for reference in options.runs}
    answer = {"splits": _splits, "epochs": _epochs, None: _ranking}[options.across](runs, options.on)
    unsettled = unsettled_among({name: results.run for name, results in runs.items()}, answer.split)
    warnings = [
        {"run": name, **warning_record(warning)} for name, results in runs.items() for warning in results.warnings
    ]
    if options.json:
        listed = [
            {
                "run": entry.name,
                "on": entry.split,
                "ranges": entry.ranges,
                "questions": question_records(entry.questions),
            }
            for entry in unsettled
        ]
        print(strict_json(answer.record | {"unsettled": listed, "warnings": warnings}))
        return 0
    if not answer.table.empty:
        say_table(list(answer.table), answer.table.to_numpy().tolist())
    say(*answer.lines)
    say_unsettled(unsettled, saved=runs.keys() - opened.keys(), is_one_model=options.across == "epochs")
    say(*("Warning ({kind}) on {run}: {message}".format(**warning) for warning in warnings))
    return 0


def _files(options: Namespace) -> dict[str, Predictions]:
    split = split_choice(options)
    paths = {reference: path for reference in options.runs if (path := absolute(reference)).is_file()}
    if not paths and (options.dataset or not split.is_automatic):
        raise InputError(
            f"There is no file {options.runs[0]!r}, and saved runs keep their own dataset and split.",
            "Check the paths, or leave those flags out.",
        )
    names, choices = short_names(paths.values()), recipe_choices(options)
    files = {reference: Source(names[path], path) for reference, path in paths.items()}
    check_recipe_is_taken(files.values(), choices)
    dataset = optional_dataset(options)
    if options.across == "epochs":
        return dict(zip(files, open_epoch_runs(list(files.values()), dataset, split, choices=choices), strict=True))
    if options.across == "splits" and not split.is_automatic:
        raise InputError("Across splits, each file is counted on its own split.", "Leave out the choice of one.")
    how: dict[str, Any] = {"choices": choices, "first_split": first_split_number(names.values(), dataset)}
    if options.across == "splits" and dataset:
        return {reference: open_split_run(source, dataset, **how) for reference, source in files.items()}
    return {reference: open_run(source, dataset, split, **how) for reference, source in files.items()}


def _saved(reference: str) -> Predictions:
    try:
        return load_run(find_run(reference))
    except InputError as error:
        raise InputError(f"There is no file {reference!r}. {error}") from error


def _ranking(runs: Runs, split: str | None) -> Answer:
    """Rank the settled runs, and test each later one against the first."""
    by_name = {name: results.run for name, results in runs.items()}
    split = split or comparison_tables.shared_splits(list(by_name.values()))[0]
    board = leaderboard(by_name, split)
    settled = [name for name, run in by_name.items() if not run.is_unsettled]
    pairs, lines = [], []
    if settled and (described_split := by_name[settled[0]].origin.split):
        lines.append(f"Split: {described_split}.")
    for name in settled[1:]:
        a, b = by_name[settled[0]], by_name[name]
        found = compare(a, b, split)
        is_known, outcomes = comparison_tables.has_outcomes(a, b), comparison_tables.outcomes(a, found)
        counts = {key: len(rows) if is_known else None for key, (_, rows) in outcomes.items()}
        tests = {metric: found.differences[metric] for metric in headline_order(a)}
        pairs.append({"a": settled[0], "b": name, **{metric: _test(test) for metric, test in tests.items()}, **counts})
        outcome = comparison_tables.outcome_sentence(a, found) if is_known else ""
        lines.append(f"{name} (B) against {settled[0]} (A){on_split(split)}: {outcome}".rstrip())
        lines += [f"  {METRICS[metric].title}: {test.sentence}" for metric, test in tests.items()]
        lines += [f"  {line}" for line in comparison_tables.threshold_lines(a, b, split)]
    if pairs:
        lines.append(comparison_tables.SEED_CAVEAT)
    rows = board.reset_index().to_dict("records")
    for row in rows:
        run = by_name[row["run"]]
        row |= {
            "ranges": ranges(run, split, metrics_by_split(run)[split].main),
            "questions": question_records(run.origin.questions),
        }
    record = {"on": split, "leaderboard": rows, "pairs": pairs}
    return Answer(split, record, comparison_tables.leaderboard_table(board, runs), lines)


def _splits(runs: Runs, split: str | None) -> Answer:
    found = comparison_tables.OverSplits.of({name: results.run for name, results in runs.items()}, split)
    models = [
        {"name": model, "runs": found.selection.counted[model], "split_indices": summary.split_indices}
        | {"splits": asdict(summary)["spreads"], "markdown": summary.markdown(model), "latex": summary.latex(model)}
        for model, summary in found.summaries.items()
    ]
    pairs = [{"a": model, "b": found.best, test.metric: _test(test)} for model, test in found.differences.items()]
    lines = found.sentences
    if models:
        placed = ", ".join(f"{name} on {runs[name].run.origin.split_index}" for name in found.counted)
        lines = [f"Splits: {placed}.", *lines, f"Rows to paste{found.scope}:", *found.markdown_rows, *found.latex_rows]
    record = {"on": found.split, "models": models, "pairs": pairs, "left_out": found.left_out}
    return Answer(found.split, record, comparison_tables.spread_table(found.summaries), lines)


def _test(difference: Difference) -> dict[str, Any]:
    return {key: getattr(difference, key) for key in ("a", "b", "p", "method", "sentence")}


def _epochs(runs: Runs, _: str | None) -> Answer:
    curve = over_epochs([results.run for results in runs.values()])
    record = {"metric": curve.metric, "unit": curve.unit, "epochs": curve.epochs, "splits": curve.values}
    table, sentence = comparison_tables.epoch_text_table(curve, 4), comparison_tables.best_epoch_sentence(curve)
    return Answer(main_split(curve.values), record | {"best_epoch": curve.best_epoch}, table, [sentence])
