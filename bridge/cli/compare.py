"""bridge-eval compare"""

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from bridge.analysis.comparison import Difference, compare
from bridge.analysis.series import leaderboard, over_epochs
from bridge.cli.inputs import optional_dataset, split_choice
from bridge.cli.terminal import say, say_table
from bridge.errors import InputError
from bridge.evaluation.opening import absolute, open_epoch_runs, open_run, open_split_run, short_names
from bridge.evaluation.results import Results, strict_json
from bridge.files.source import Source
from bridge.metrics.table import METRICS
from bridge.predictions.record import Predictions, on_split
from bridge.tables import comparison_tables
from bridge.tables.run_tables import headline_order
from bridge.workspace.runs import find_run, load_run

Runs = Mapping[str, Results]
Answer = tuple[dict[str, Any], pd.DataFrame, list[str]]  # as JSON, and as a table with lines below it


def run(options: Namespace) -> int:
    if len(set(options.runs)) < max(2, len(options.runs)):
        raise InputError("A comparison needs two or more different runs. Name each once.")
    if options.on and options.across == "epochs":
        raise InputError("Over epochs, every split is shown and the best epoch is chosen on val. Leave out --on.")
    opened = _files(options)
    runs = {reference: Results(opened.get(reference) or _saved(reference)) for reference in options.runs}
    record, table, lines = {"splits": _splits, "epochs": _epochs, None: _ranking}[options.across](runs, options.on)
    warnings = [{"run": name, **asdict(doubt)} for name, results in runs.items() for doubt in results.warnings]
    if options.json:
        print(strict_json(record | {"warnings": warnings}))
    else:
        say_table(list(table), table.to_numpy().tolist())
        say(*lines, *("Warning ({kind}) on {run}: {message}".format(**warning) for warning in warnings))
    return 0


def _files(options: Namespace) -> dict[str, Predictions]:
    split = split_choice(options)
    paths = {reference: path for reference in options.runs if (path := absolute(reference)).is_file()}
    if not paths and (options.dataset or not split.is_automatic):
        raise InputError(
            f"There is no file {options.runs[0]!r}, and saved runs keep their own dataset and split. Check the paths, "
            "or leave those flags out."
        )
    dataset = optional_dataset(options)
    names = short_names(paths.values())
    files = {reference: Source(names[path], path) for reference, path in paths.items()}
    if options.across == "epochs":
        return dict(zip(files, open_epoch_runs(list(files.values()), dataset, split), strict=True))
    if options.across == "splits" and not split.is_automatic:
        raise InputError("Across splits, each file is counted on its own split. Leave out the choice of one.")
    if options.across == "splits" and dataset:
        return {reference: open_split_run(source, dataset) for reference, source in files.items()}
    return {reference: open_run(source, dataset, split) for reference, source in files.items()}


def _saved(reference: str) -> Predictions:
    try:
        return load_run(find_run(reference))
    except InputError as error:
        raise InputError(f"There is no file {reference!r}. {error}") from error


def _ranking(runs: Runs, split: str | None) -> Answer:
    """Rank all the runs, and test each later one against the first."""
    by_name = {name: results.run for name, results in runs.items()}
    split = split or comparison_tables.shared_splits(list(by_name.values()))[0]
    board, (first, *others) = leaderboard(by_name, split), by_name
    described_split = by_name[first].origin.split
    pairs, lines = [], [f"Split: {described_split}."] * bool(described_split)
    for name in others:
        found = compare(by_name[first], by_name[name], split)
        counts = {key: len(rows) for key, (_, rows) in comparison_tables.outcomes(by_name[first], found).items()}
        tests = {metric: found.differences[metric] for metric in headline_order(by_name[first])}
        described = {metric: _test(one) for metric, one in tests.items()}
        pairs.append({"a": first, "b": name, **described, **counts})
        outcome = comparison_tables.outcome_sentence(by_name[first], found)
        lines.append(f"{name} (B) against {first} (A){on_split(split)}: {outcome}")
        lines += [f"  {METRICS[metric].title}: {one.sentence}" for metric, one in tests.items()]
        lines += [f"  {line}" for line in comparison_tables.threshold_lines(by_name[first], by_name[name], split)]
    record = {"on": split, "leaderboard": board.reset_index().to_dict("records"), "pairs": pairs}
    return (
        record,
        comparison_tables.leaderboard_table(board, runs),
        [*lines, comparison_tables.SEED_CAVEAT],
    )


def _splits(runs: Runs, split: str | None) -> Answer:
    found = comparison_tables.OverSplits.of({name: results.run for name, results in runs.items()}, split)
    models: list[dict[str, Any]] = [
        {"name": name, "runs": found.runs[name], "split_indices": one.split_indices, "splits": asdict(one)["spreads"]}
        | {"markdown": one.markdown(name), "latex": one.latex(name)}
        for name, one in found.summaries.items()
    ]
    pairs = [{"a": name, "b": found.best, one.metric: _test(one)} for name, one in found.differences.items()]
    placed = ", ".join(f"{name} on {results.run.origin.split_index}" for name, results in runs.items())
    split, rows = found.summaries[found.best].split, found.summaries[found.best].markdown_header.splitlines()
    rows += [model[form] for form in ("markdown", "latex") for model in models]
    lines = [f"Splits: {placed}.", *found.sentences, f"Rows to paste{on_split(split)}:", *rows]
    return (
        {"on": split, "models": models, "pairs": pairs, "left_out": found.left_out},
        comparison_tables.spread_table(found.summaries),
        lines,
    )


def _test(difference: Difference) -> dict[str, Any]:
    return {key: getattr(difference, key) for key in ("a", "b", "p", "method", "sentence")}


def _epochs(runs: Runs, _: str | None) -> Answer:
    curve = over_epochs([results.run for results in runs.values()])
    record = {"metric": curve.metric, "epochs": curve.epochs, "splits": curve.values, "best_epoch": curve.best_epoch}
    return record, comparison_tables.epoch_text_table(curve, 4), [comparison_tables.best_epoch_sentence(curve)]
