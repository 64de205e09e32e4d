"""The runs that compare takes for a table: files, folders, and saved runs by name, model, pattern or tag."""

import glob
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from bridge.analysis.table.entries import Entry
from bridge.cli.inputs import graph_paths, split_choice
from bridge.cli.rankings import files_among, sources_in_setting
from bridge.cli.saving import saved_run
from bridge.cli.terminal import ProgressBar, tell
from bridge.core import InputError, MismatchError, MissingError, Predictions, counted, some
from bridge.evaluation.headline import with_metric
from bridge.evaluation.opening import absolute, open_split_run
from bridge.evaluation.sweep import Setting, files_in
from bridge.evaluation.unsettled import at_threshold
from bridge.io.home import bridge_home
from bridge.io.source import Source
from bridge.views.tables.table_formats import is_table
from bridge.workspace.runs import SavedRun, list_runs
from bridge.workspace.table import runs_named, runs_tagged, saved_entries


@contextmanager
def table_entries(options: Namespace) -> Iterator[list[Entry]]:
    """A file's arrays are read again when they are needed, so a script stays captured until the block ends."""
    paths, saved = _resolved(options)
    check_flags_of_files(options, bool(paths))
    if options.across == "splits" and (options.split_index is not None or split_choice(options).is_generated):
        hint = "Leave out the choice of one, or take the mean over seeds."
        raise InputError("Across splits, each file is counted on its own split.", hint, options=["--across seeds"])
    if options.threshold is not None:
        saved = [_at_threshold(entry, options) for entry in saved]
    if not paths:
        yield saved
        return
    entries = []
    with sources_in_setting(options, paths) as (sources, setting):
        with ProgressBar() as bar:
            for i, (reference, source) in enumerate(sources.items()):
                bar.show(reference, i / len(paths))
                load = partial(_opened, source, replace(setting, metric=None), options)
                entries.append(Entry.of(reference, run := load(), None if run.is_unsettled else load))
        yield [*entries, *saved]


def check_flags_of_files(options: Namespace, has_files: bool) -> None:
    if not has_files and (options.dataset or options.script or not split_choice(options).is_automatic):
        cause = f"There is no file {options.runs[0]!r}, and saved" if options.runs else "Saved"
        hint = "Check the paths, or leave those flags out."
        raise MissingError(f"{cause} runs keep their own dataset and split.", hint)


def _opened(source: Source, setting: Setting, options: Namespace) -> Predictions:
    if options.across == "seeds" or setting.script or setting.split.is_generated:
        return judged(setting.open(source), options)
    run = open_split_run(
        source, setting.dataset, split=setting.split, choices=setting.choices, first_split=setting.first_split
    )
    return judged(run, options)


def judged(run: Predictions, options: Namespace) -> Predictions:
    """In a table of several tasks, --metric is for the runs that have it."""
    run = at_threshold(run, options.threshold)
    with suppress(MismatchError):
        return with_metric(run, options.metric)
    return run


def _at_threshold(entry: Entry, options: Namespace) -> Entry:
    def load() -> Predictions:
        return judged(entry.load(), options)

    return replace(Entry.of(entry.name, load(), load), saved_at=entry.saved_at)


def _resolved(options: Namespace) -> tuple[dict[str, Path], list[Entry]]:
    """Return each file and each saved run once, under the name that it was given by."""
    files = files_among(options.runs)
    others = [reference for reference in dict.fromkeys(options.runs) if reference not in files]
    takes_all = options.all or (options.tag and not options.runs)
    if not (options.runs or takes_all):
        hint = "Name files, a folder or saved runs, or take saved runs in bulk."
        raise MissingError("No run is named.", hint, options=["--all", "--tag"])
    listing = list_runs() if others or takes_all else None
    runs, chosen = listing.runs if listing else [], dict[str, SavedRun]()
    by_id = {run.id: run for run in runs}
    for reference in others:
        found = [by_id[reference]] if reference in by_id else [run for run in runs if run.name == reference]
        if not found and (below := _files_of(reference, options)):
            files |= below
        else:
            chosen |= {run.id: run for run in found or runs_named(runs, reference) or _refuse(reference)}
    saved = _tagged(runs if takes_all else list(chosen.values()), options, bool(files))
    if listing and listing.damaged and (takes_all or chosen.keys() - set(others)):
        tell(f"Left out, since they cannot be read: {counted(len(listing.damaged), 'run')} ({some(listing.damaged)}).")
    typed, distinct = set(others), {path.resolve(): reference for reference, path in reversed(files.items())}
    entries = zip(saved, saved_entries(saved), strict=True)
    return (
        {reference: files[reference] for reference in reversed(distinct.values())},
        [replace(entry, name=run.id) if run.id in typed else entry for run, entry in entries],
    )


def _tagged(runs: Sequence[SavedRun], options: Namespace, has_files: bool) -> list[SavedRun]:
    tags = [tag.strip() for text in options.tag for tag in text.split(",")]
    if (found := runs_tagged(runs, tags)) or (has_files and not tags):
        return found
    if not runs:
        cause = "Tags belong to saved runs, and none is named." if has_files else "No run is saved."
        raise MissingError(cause, "Save runs with --save NAME, or give their files.")
    known = sorted({tag for run in runs for tag in run.origin.tags})
    hint = f"Their tags are {some(known, 12)}." if known else "None has a tag. Add them on the Runs page."
    raise MissingError(f"None of {counted(len(runs), 'saved run')} is tagged {' and '.join(tags)}.", hint)


def _files_of(reference: str, options: Namespace) -> dict[str, Path]:
    """Take a folder, or a pattern of paths that the shell has not expanded. Our own tables are no runs."""
    start = absolute(reference)
    if start.is_dir():
        inputs = [options.dataset, options.splits, options.recipe, *graph_paths(options), str(bridge_home())]
        paths = files_in([reference], inputs).values()
        found = {str(Path(reference) / path.relative_to(start)): path for path in paths}
    elif Path(reference).suffix or "/" in reference:
        matches = sorted(glob.glob(str(Path(reference).expanduser()), recursive=True))  # noqa: PTH207  may be absolute
        found = files_among(matches)
    else:
        return {}
    return {name: path for name, path in found.items() if path.suffix != ".csv" or not is_table(Source.at(path))}


def _refuse(reference: str) -> list[SavedRun]:
    saved_run(reference)  # which says why there is none
    raise MissingError(f"The run {reference} cannot be read.", "See why on the Runs page.")
