"""bridge-eval sweep"""

from argparse import Namespace
from collections import Counter
from functools import partial

import pandas as pd

from bridge.cli.flags.fields import given_fields
from bridge.cli.rankings import range_record, say_unsettled, say_warnings, shared_setting
from bridge.cli.terminal import say, tell
from bridge.core import counted, some
from bridge.evaluation.results import strict_json
from bridge.evaluation.sweep import Summary, files_in, ranked_groups
from bridge.io.home import bridge_home
from bridge.views.tables.comparison_tables import leaderboard_row
from bridge.views.tables.question_tables import Unsettled
from bridge.workspace.cluster import on_ray
from bridge.workspace.sweep import EVALUATED, FAILED, in_this_process, sweep


def run(options: Namespace) -> int:
    inputs = [options.dataset, options.edges, options.splits, options.recipe, str(bridge_home())]
    files, fields = files_in(options.files, inputs), given_fields(options)
    with shared_setting(options, files) as setting:
        if setting.dataset:
            setting.split.on(setting.dataset)  # a split that it lacks is refused now, and not for each file
        workers = partial(on_ray, options.ray) if options.ray else in_this_process
        results, fates = {}, Counter[str]()
        for name, fate, result in sweep(files, setting, workers, fields):
            results[name] = result
            fates[fate] += 1
            tell(f"[{len(results)}/{len(files)}] {name}: {fate}")
    failures = {name: result for name in files if isinstance(result := results[name], str)}
    summaries = {name: result for name in files if not isinstance(result := results[name], str)}
    for name, summary in summaries.copy().items():
        if options.on and options.on not in summary["figures"]:
            failures[name] = f"It has no {options.on} rows to be ranked on. Choose from {some(summary['figures'])}."
            del summaries[name]
    groups = ranked_groups(summaries, options.on)
    warnings = [{"run": name, **warning} for name, summary in summaries.items() for warning in summary["warnings"]]
    if options.json:
        board = [
            {"run": name, "group": group, **_record(summaries[name], split)}
            for group, (split, names) in enumerate(groups)
            for name in names
        ]
        failed = [{"run": name, "message": message} for name, message in failures.items()]
        print(strict_json({"leaderboard": board, "warnings": warnings, "failures": failed}))
    else:
        _say_groups(groups, summaries)
        say_warnings(warnings)
    for name, message in failures.items():
        tell(f"bridge-eval: {name} failed. {message}")
    n_skipped = len(files) - fates[EVALUATED] - fates[FAILED]
    tell(f"{fates[EVALUATED]:,} evaluated, {n_skipped:,} already done, {len(failures):,} failed.")
    return int(bool(failures))


def _record(summary: Summary, split: str) -> dict[str, object]:
    known = {"on": split, "id": summary["id"], "trust": summary["trust"], **summary["figures"][split]}
    return known | range_record(summary["ranges"][split], summary["questions"])


def _say_groups(groups: list[tuple[str, list[str]]], summaries: dict[str, Summary]) -> None:
    boards, unsettled = [], []
    for split, names in groups:
        rows = []
        for name in names:
            summary = summaries[name]
            values, codes = summary["figures"][split], [warning["kind"] for warning in summary["warnings"]]
            if summary["trust"] == "unsettled":
                unsettled.append(Unsettled(name, split, values, summary["ranges"][split], summary["questions"]))
            else:
                rows.append(leaderboard_row(name, values, summary["trust"], codes) | {"Id": summary["id"]})
        if rows:
            heading = f"{counted(len(rows), 'run')}, ranked on {split}. Split: {summaries[names[0]]['split']}."
            boards.append((heading, pd.DataFrame(rows).fillna("")))
    if len(boards) > 1:
        say(f"The files were counted on {len(boards)} different sets of rows, and each set is ranked by itself.", "")
    for heading, table in boards:
        say(heading, table)
    say_unsettled(unsettled)
