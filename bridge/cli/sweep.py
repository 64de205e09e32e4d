"""bridge-eval sweep"""

import sys
from argparse import Namespace
from functools import partial
from itertools import count

from bridge.cli.inputs import optional_dataset, split_choice
from bridge.cli.terminal import printable, say, say_table
from bridge.errors import counted, some
from bridge.evaluation.results import strict_json
from bridge.evaluation.sweep import Setting, Summary, files_in, ranked_groups
from bridge.files.home import bridge_home
from bridge.tables.comparison_tables import figure_cells, trust_cell
from bridge.workspace.cluster import on_ray
from bridge.workspace.sweep import in_this_process, sweep

Groups = list[tuple[str, list[str]]]


def run(options: Namespace) -> int:
    files = files_in(options.files, [options.dataset, options.edges, options.splits, str(bridge_home())])
    numbers = count(1)

    def report(name: str, fate: str) -> None:
        print(printable(f"[{next(numbers)}/{len(files)}] {name}: {fate}"), file=sys.stderr, flush=True)

    found = sweep(files, _setting(options), partial(on_ray, options.ray) if options.ray else in_this_process, report)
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


def _setting(options: Namespace) -> Setting:
    setting = Setting(optional_dataset(options), split_choice(options))
    if setting.dataset:
        setting.split.on(setting.dataset)  # a split that cannot be used is refused once, not for each file
    return setting


def _record(groups: Groups, summaries: dict[str, Summary], failures: dict[str, str]) -> dict[str, object]:
    return {
        "leaderboard": [
            {"run": name, "group": group, "on": split}
            | {key: summaries[name][key] for key in ("id", "trust")}
            | summaries[name]["figures"][split]
            for group, (split, names) in enumerate(groups)
            for name in names
        ],
        "warnings": [{"run": name, **doubt} for name, summary in summaries.items() for doubt in summary["warnings"]],
        "failures": [{"run": name, "message": message} for name, message in failures.items()],
    }


def _say_groups(groups: Groups, summaries: dict[str, Summary]) -> None:
    if len(groups) > 1:
        say(f"The files were counted on {len(groups)} different sets of rows, and each set is ranked by itself.", "")
    for split, names in groups:
        rows = [
            {"Run": name, **figure_cells(one["figures"][split])}
            | {"Trust": trust_cell(one["trust"], (doubt["kind"] for doubt in one["warnings"])), "Id": one["id"]}
            for name in names
            for one in [summaries[name]]
        ]
        say(f"{counted(len(names), 'run')}, ranked on {split}. Split: {summaries[names[0]]['split']}.")
        say_table(list(rows[0]), [list(row.values()) for row in rows])
    for name, summary in summaries.items():
        say(*("Warning ({kind}) on {run}: {message}".format(run=name, **doubt) for doubt in summary["warnings"]))
