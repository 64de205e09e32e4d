"""What score and evaluate do with a finished run."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from bridge.analysis.thresholds import with_threshold
from bridge.cli.terminal import printable, say, say_table
from bridge.errors import InputError
from bridge.evaluation.results import Results
from bridge.evaluation.stated_figures import Stated, check_directions, parse_stated, shortfalls
from bridge.files.home import write_atomically
from bridge.predictions.record import TRUST_MEANINGS, Predictions
from bridge.tables import model_tables, run_tables, task_tables
from bridge.workspace.runs import save_run

MAX_DETAIL_ROWS = 30


def check_destinations(destinations: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Refuse, before the work starts, to write over a folder or over what is being read."""
    taken = {Path(path).expanduser().resolve() for path in inputs if path}
    for path in (Path(one).expanduser().resolve() for one in destinations if one):
        if path in taken or path.is_dir():
            raise InputError(f"{path} is a folder, an input or another output. Choose a new file to write.")
        taken.add(path)


def write(path: str, content: bytes) -> None:
    write_atomically(Path(path).expanduser(), content)


def checked_floors(options: Namespace) -> list[Stated]:
    """Read --min, and refuse a faulty --min or --max before the work starts."""
    floors = [parse_stated(text) for text in options.min]
    check_directions(floors, _ceilings(options))
    return floors


def _ceilings(options: Namespace) -> list[Stated]:
    return [parse_stated(text) for text in options.max]


def deliver(run: Predictions, options: Namespace, floors: Sequence[Stated]) -> int:
    run, ceilings = with_threshold(run, options.threshold), _ceilings(options)
    results, failures = Results(run), shortfalls(run, [*floors, *ceilings])
    if options.report:
        from bridge.report.page import report_html

        write(options.report, report_html(results).encode())
    if options.save is not None:
        print(f"Saved as run {save_run(run, options.save)}.", file=sys.stderr)
    if options.json:
        print(results.as_json())
    else:
        _say_results(results)
    mismatches = [doubt.message for doubt in results.warnings if doubt.kind == "expect" and options.json]
    for line in (*mismatches, *failures):
        print(f"bridge-eval: {printable(line)}", file=sys.stderr)
    return int(bool(failures))


def _say_results(results: Results) -> None:
    run = results.run
    say(run.origin.name, *run_tables.provenance(run), f"Trust: {run.origin.trust}. {TRUST_MEANINGS[run.origin.trust]}")
    if run.origin.model:
        for table in (model_tables.layer_table(run), model_tables.recipe_table(run)):
            if not table.empty:
                say_table(list(table), table.to_numpy().tolist())
    table = run_tables.split_table(results, digits=4, n_intervals=2)
    say_table(list(table), table.to_numpy().tolist())
    if run.origin.threshold is not None:
        say(f"Thresholds on {run.main_split}:")
        table = task_tables.threshold_table(results, run.main_split)
        say_table(list(table), table.to_numpy().tolist())
    if details := task_tables.details(run, run.main_split):
        say(f"{details.title}:")
        say_table(list(details.texts), details.texts.head(MAX_DETAIL_ROWS).to_numpy().tolist())
        say(*[f"The first {MAX_DETAIL_ROWS} are listed; --json has all."] * (len(details.texts) > MAX_DETAIL_ROWS))
        say(details.remark)
    say(*task_tables.remarks(run), *(f"Warning ({doubt.kind}): {doubt.message}" for doubt in results.warnings))
