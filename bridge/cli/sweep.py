"""bridge-eval sweep"""

import sys
from argparse import Namespace
from collections.abc import Mapping
from functools import partial
from itertools import count
from pathlib import Path

from bridge.cli.choices import recipe_choices
from bridge.cli.inputs import optional_dataset, split_choice
from bridge.cli.terminal import printable, say, say_table
from bridge.cli.unsettled_runs import question_records, say_unsettled
from bridge.core import counted, some
from bridge.evaluation.opening import check_recipe_is_taken, first_split_number
from bridge.evaluation.results import strict_json
from bridge.evaluation.sweep import Setting, Summary, files_in, ranked_groups
from bridge.io.home import bridge_home
from bridge.io.source import Source
from bridge.views.tables.comparison_tables import figure_cells, trust_cell
from bridge.views.tables.unsettled_runs import Unsettled
from bridge.workspace.cluster import on_ray
from bridge.workspace.sweep import in_this_process, sweep

Groups = list[tuple[str, list[str]]]


def run(options: Namespace) -> int:
    inputs = [options.dataset, options.edges, options.splits, options.recipe, str(bridge_home())]
    files, numbers = files_in(options.files, inputs), count(1)

    def report(name: str, fate: str) -> None:
        print(printable(f"[{next(numbers)}/{len(files)}] {name}: {fate}"), file=sys.stderr, flush=True)

    workers = partial(on_ray, options.ray) if options.ray else in_this_process
    found = sweep(files, _setting(options, files), workers, report)
    summaries, failures = dict(found.summaries), dict(found.failures)
    for name, summary in found.summaries.items():
        if options.on and options.on not in summary["figures"]:
            failures[name] = f"It has no {options.on} rows to be ranked on. Choose from {some(summary['figures'])}."
            del summaries[name]
    groups = ranked_groups(summaries, options.on)
    if options.json:
        print(strict_json(_record(groups, summaries, failures)))
    else:
        _say_groups(groups, summaries)
    for name, message in failures.items():
        print(printable(f"bridge-eval: {name} failed. {message}"), file=sys.stderr)
    n_skipped = len(found.summaries) - found.n_evaluated
    print(f"{found.n_evaluated:,} evaluated, {n_skipped:,} already done, {len(failures):,} failed.", file=sys.stderr)
    return int(bool(failures))


def _setting(options: Namespace, files: Mapping[str, Path]) -> Setting:
    """What cannot be used is refused once, and not for each file."""
    choices, dataset, split = recipe_choices(options), optional_dataset(options), split_choice(options)
    if dataset:
        split.on(dataset)
    check_recipe_is_taken((Source(name, path) for name, path in files.items() if path.stat().st_size), choices)
    return Setting(dataset, split, choices, first_split_number(files, dataset))


def _record(groups: Groups, summaries: dict[str, Summary], failures: dict[str, str]) -> dict[str, object]:
    return {
        "leaderboard": [
            {"run": name, "group": group, "on": split}
            | {key: summaries[name][key] for key in ("id", "trust")}
            | summaries[name]["figures"][split]
            | {"ranges": summaries[name]["ranges"][split], "questions": question_records(summaries[name]["questions"])}
            for group, (split, names) in enumerate(groups)
            for name in names
        ],
        "warnings": [
            {"run": name, **warning} for name, summary in summaries.items() for warning in summary["warnings"]
        ],
        "failures": [{"run": name, "message": message} for name, message in failures.items()],
    }


def _say_groups(groups: Groups, summaries: dict[str, Summary]) -> None:
    unsettled = [
        Unsettled(name, split, summary["figures"][split], summary["ranges"][split], summary["questions"])
        for split, names in groups
        for name in names
        if (summary := summaries[name])["trust"] == "unsettled"
    ]
    ranked = [(split, [name for name in names if summaries[name]["trust"] != "unsettled"]) for split, names in groups]
    ranked = [(split, names) for split, names in ranked if names]
    if len(ranked) > 1:
        say(f"The files were counted on {len(ranked)} different sets of rows, and each set is ranked by itself.", "")
    for split, names in ranked:
        rows = [_row(name, summaries[name], split) for name in names]
        say(f"{counted(len(names), 'run')}, ranked on {split}. Split: {summaries[names[0]]['split']}.")
        say_table(list(rows[0]), [list(row.values()) for row in rows])
    say_unsettled(unsettled)
    for name, summary in summaries.items():
        say(*("Warning ({kind}) on {run}: {message}".format(run=name, **warning) for warning in summary["warnings"]))


def _row(name: str, summary: Summary, split: str) -> dict[str, str]:
    trust = trust_cell(summary["trust"], (warning["kind"] for warning in summary["warnings"]))
    return {"Run": name, **figure_cells(summary["figures"][split]), "Trust": trust, "Id": summary["id"]}
