"""The runs to compare: saved ones, files that are opened here, or two that are trained on a demo."""

import hashlib
import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from weakref import WeakValueDictionary

import streamlit as st

from bridge.analysis.series import differ_only_in_recipe
from bridge.analysis.sketches import joined_keys
from bridge.analysis.table.grouping import grouped
from bridge.capture.captured import CapturedScript
from bridge.checkpoints.recipe import Choices
from bridge.core import Dataset, Diagnostic, Predictions, some
from bridge.core.questions import SPLIT
from bridge.core.splits import main_split
from bridge.datasets.splits import AUTOMATIC_SPLIT, SplitChoice, first_split_number
from bridge.evaluation.opening import in_natural_order, open_epoch_runs, open_run, open_split_run
from bridge.evaluation.provenance import with_files
from bridge.evaluation.results import Results
from bridge.io.formats import UPLOAD_SUFFIXES
from bridge.io.run_names import CHECKPOINT_SUFFIXES, model_in_name, progress_of, without_numbers
from bridge.io.source import Source
from bridge.ui import links
from bridge.ui.checkpoint_inputs import folder_checkpoints, listed_source, users_factory
from bridge.ui.compare.demo import awaits_demo
from bridge.ui.compare.pair import fate_of
from bridge.ui.data_inputs import dataset_input, split_input, wants_dataset, with_page_files
from bridge.ui.questions import Answers, answers_in_address
from bridge.ui.script_inputs import script_input
from bridge.ui.settings import settings
from bridge.ui.state import cached, identity, uploads
from bridge.ui.widgets import Problems, controlled, plain, show_warning
from bridge.workspace.runs import SavedRun, load_run

SIDE_BY_SIDE, ACROSS_SPLITS, OVER_EPOCHS = "Side by side", "Across splits", "Over epochs"
_ID_START = 8  # characters of each id in the address, which must hold hundreds
_NONE = "none"
_in_use: "WeakValueDictionary[Hashable, Results]" = WeakValueDictionary()  # saved runs, which visitors share


@dataclass(frozen=True)
class Chosen:
    runs: dict[str, Results] = field(default_factory=dict)  # each under a name of its own
    ids: dict[str, str] = field(default_factory=dict)  # of the saved ones, by that name. Links hold these.
    answers: dict[str, Answers] = field(default_factory=dict)  # of the files, by that name; a model's files share one
    all_answers: tuple[Answers, ...] = ()  # also of files that failed, since an answer may be the cause
    missing_epochs: tuple[str, ...] = ()  # saved runs of the same training that cannot go on its curve

    @property
    def predictions(self) -> dict[str, Predictions]:
        return {name: results.run for name, results in self.runs.items()}


def runs_input(mode: str, saved: list[SavedRun], problems: Problems) -> Chosen:
    """A leaderboard is right without a run that failed to open. A mean or a best epoch is not, so those get no runs."""
    sources = ["Saved runs", "Files"] if not settings().read_only or settings().checkpoints else ["Saved runs"]
    source = st.radio("Runs from", sources, horizontal=True, key="from", bind="query-params")
    if mode == ACROSS_SPLITS and source == "Saved runs":  # the table chooses among them itself
        return Chosen()
    chosen = _saved_input(mode, saved, problems) if source == "Saved runs" else _files_input(mode, problems)
    return replace(chosen, runs={}) if problems.found and mode != SIDE_BY_SIDE else chosen


def has_runs_to_compare(saved: list[SavedRun]) -> bool:
    """Say whether the visitor brings files, or two saved runs share their items."""
    if awaits_demo():  # whose runs arrive one by one
        return False
    return st.session_state["from"] == "Files" or len(_groups(saved, SIDE_BY_SIDE)) < len(saved)


def _saved_input(mode: str, saved: list[SavedRun], problems: Problems) -> Chosen:
    """First the data is chosen, and then its runs, which are all chosen at first."""
    last_mode, last_runs = st.session_state.get("compared_in", (mode, None))
    if mode != last_mode and st.query_params.get("runs") == last_runs:  # and no link chose them for this mode
        links.update(runs=None)
    runs = None if awaits_demo() else _data_input(_groups(saved, mode), mode, problems)
    by_label: dict[str, SavedRun] = {}
    for run in runs or ():
        by_label[f"{run.name} ({run.id[:6]})" if run.name in by_label else run.name] = run
    ids = {label: run.id for label, run in by_label.items()}
    picked = _picked(ids, problems) if runs else []
    st.session_state["compared_in"] = mode, st.query_params.get("runs")
    opened = {label: problems.attempt(_opened, by_label[label], len(ids)) for label in picked}
    missing = _other_epochs(runs, saved) if runs and mode == OVER_EPOCHS else ()
    return Chosen({label: results for label, results in opened.items() if results}, ids, missing_epochs=missing)


def _data_input(groups: dict[str, list[SavedRun]], mode: str, problems: Problems) -> list[SavedRun] | None:
    if not groups:
        if named := _named_ids():
            _say_gone(named, problems)
        return None
    # First comes what can be compared, and of that the dataset that was last worked on.
    latest = {runs[-1].origin.dataset: runs[-1].saved_at for runs in sorted(groups.values(), key=_last_saved)}
    ordered = sorted(
        groups,
        key=lambda name: (_can_compare(groups[name], mode), latest[groups[name][0].origin.dataset]),
        reverse=True,
    )
    before = st.session_state.get("compared_dataset", "")  # another mode goes on with the same one
    default = next((name for name in ordered if groups[name][0].origin.dataset == before), ordered[0])
    _follow_the_runs(groups, mode)
    data = links.pinned_choice(
        "Data",
        _titles(ordered),
        "data",
        default,
        context=mode,
        fate=lambda _: fate_of(*_named_ids()),
        place=problems.place,
        on_change=lambda: links.update(runs=None),
    )
    if data is None:
        return None
    st.session_state["compared_dataset"] = groups[data][0].origin.dataset
    return groups[data]


def _last_saved(runs: list[SavedRun]) -> datetime:
    return runs[-1].saved_at


def _follow_the_runs(groups: dict[str, list[SavedRun]], mode: str) -> None:
    """A group's name changes as its runs are relabelled, come or go. The address then gets the new one."""
    wanted, named = st.query_params.get("data"), set(_named_ids())
    if wanted in groups or not (wanted or named):
        return
    matches = Counter(
        name
        for name, runs in groups.items()
        for run in runs
        if run.id[:_ID_START] in named or _group(run, mode, _own_code(run)) == wanted
    )
    if matches:
        links.update(data=matches.most_common(1)[0][0])


def _picked(ids: dict[str, str], problems: Problems) -> list[str]:
    """The address holds the ids, so that what others save, rename or delete changes no choice unseen."""

    def choose(labels: list[str]) -> None:
        st.query_params["runs"] = ".".join(ids[label][:_ID_START] for label in labels) or _NONE

    if "runs" not in st.query_params:
        choose(list(ids))
    named = set(_named_ids())
    picked = [label for label, run_id in ids.items() if run_id[:_ID_START] in named]
    st.multiselect("Runs", list(ids), **controlled("runs", picked, choose))
    if gone := named - {run_id[:_ID_START] for run_id in ids.values()}:
        _say_gone(list(gone), problems)
    if others := [label for label, run_id in ids.items() if run_id[:_ID_START] not in named]:
        st.caption(plain(f"Not chosen: {some(others, 3)}."))
        st.button("Choose all", type="tertiary", on_click=choose, args=(list(ids),))
    return picked


def _named_ids() -> list[str]:
    return [start for start in st.query_params.get("runs", "").split(".") if start not in ("", _NONE)]


def _say_gone(id_starts: list[str], problems: Problems) -> None:
    with problems.place:
        what = "One of the chosen runs is" if len(id_starts) == 1 else f"{len(id_starts):,} of the chosen runs are"
        show_warning(Diagnostic("missing", f"{what} not here.", fate_of(*id_starts)))


def _other_epochs(runs: list[SavedRun], saved: list[SavedRun]) -> tuple[str, ...]:
    """Name the checkpoints that belong on this curve, but were evaluated with another recipe."""
    first, shown = runs[0], {(run.name, run.origin.epoch) for run in runs}
    return tuple(
        run.name
        for run in saved
        if run.data_key == first.data_key
        and differ_only_in_recipe(run.training_key, first.training_key)
        and without_numbers(run.name) == without_numbers(first.name)
        and (run.name, run.origin.epoch) not in shown
    )


def _opened(run: SavedRun, n_runs: int) -> Results:
    def load() -> Results:
        if (results := _in_use.get(key)) is None:
            results = Results(replace(load_run(run.id), embeddings=None))  # no view needs them, and they are large
        return _in_use.setdefault(key, results)

    key = run.id, repr(run.origin), run.saved_at  # so that a run that was edited or written anew is read again
    return cached("compared_saved", key, load, f"Opening {run.name}", n_runs)


def _can_compare(runs: list[SavedRun], mode: str) -> bool:
    if mode == OVER_EPOCHS:
        progress = progress_of([run.name for run in runs], [run.origin.epoch for run in runs])
        return progress is not None and len(set(progress.numbers)) > 1
    return len(runs) > 1


def _titles(groups: list[str]) -> dict[str, str]:
    """Show the code of a group's items only where its words alone do not tell it from another."""
    words = [re.sub(r" \(\w{4}\)$", "", group) for group in groups]
    return {group: title if words.count(title) == 1 else group for group, title in zip(groups, words, strict=True)}


def _groups(saved: list[SavedRun], mode: str) -> dict[str, list[SavedRun]]:
    """Return the runs that can be shown together, the oldest first, under a name for each such group."""
    oldest_first, groups = saved[::-1], dict[str, list[SavedRun]]()
    codes = [_own_code(run) for run in oldest_first]
    if mode == SIDE_BY_SIDE:
        codes = joined_keys(codes, [run.row_sketch for run in oldest_first])
    for run, code in zip(oldest_first, codes, strict=True):
        groups.setdefault(_group(run, mode, code), []).append(run)
    # One run is a leaderboard already.
    return {name: runs for name, runs in groups.items() if mode == SIDE_BY_SIDE or _can_compare(runs, mode)}


def _own_code(run: SavedRun) -> str:
    return run.split_keys[main_split(run.figures)]


def _group(run: SavedRun, mode: str, code: str) -> str:
    """Runs share a leaderboard only if they share most of their labelled items, and a curve only as one model."""
    dataset = run.origin.dataset or "own labels"
    if run.unusual_task:
        dataset += f", {run.unusual_task}"
    number = "" if run.origin.split_index is None else f", split {run.origin.split_index}"
    if mode == OVER_EPOCHS:
        has_epoch = progress_of([run.name], [run.origin.epoch]) is not None
        code = hashlib.sha256(f"{code}{run.training_key}{has_epoch}".encode()).hexdigest()
    return f"{dataset}{number} ({code[:4]})"


def _files_input(mode: str, problems: Problems) -> Chosen:
    script = script_input()
    dataset = None if script else dataset_input(problems, optional=True)
    files = in_natural_order(_files(problems))
    split = AUTOMATIC_SPLIT if script else split_input(dataset, problems, box="compare_split_file")
    if files and not script and dataset is None and wants_dataset() and not problems.found:
        problems.ask("Upload the graph in the sidebar, or choose another dataset.")
    scripts = _with_answers(_by_script(files, mode), dataset, split)
    chosen = Chosen(all_answers=tuple(scripts))
    if problems.found:  # the files would be scored on another split, or with no dataset
        return chosen
    answers_in_address({sources[0].digest: answers for answers, sources in scripts.items()})
    first_split = first_split_number([source.name for source in files], dataset, split.file)
    for answers, sources in scripts.items():
        choices = answers.choices
        its_split = SplitChoice(int(answers.values[SPLIT])) if SPLIT in answers.values else split
        # The files of one training are opened together. Others are opened, and can fail, one by one.
        for batch in [sources] if mode == OVER_EPOCHS else [[source] for source in sources]:
            key = (identity(*batch, dataset), its_split.key, mode, first_split, script, *sorted(choices.items()))
            open_them = partial(_open, batch, script or dataset, its_split, mode, choices, first_split)
            doing, keep = f"Opening {some(source.name for source in batch)}", len(files) // len(batch) + 2
            for results in problems.attempt(cached, "compared", key, open_them, doing, keep) or ():
                name = results.run.origin.name
                name = f"{name} ({len(chosen.runs) + 1})" if name in chosen.runs else name
                chosen.runs[name], chosen.answers[name] = results, answers
    return chosen


def _files(problems: Problems) -> list[Source]:
    """A listed file's name keeps its folders, which may say the model or the split."""
    suffixes = dict.fromkeys([*CHECKPOINT_SUFFIXES, *UPLOAD_SUFFIXES])
    uploaded = uploads("Checkpoints or predictions", "compared_files", suffixes, problems, several=True)
    folder = folder_checkpoints()
    links.note_missing("file", [name for name in st.query_params.get_all("files") if name and name not in folder])
    names = st.multiselect("From the folder", folder, key="files", bind="query-params") if folder else []
    return [*uploaded, *filter(None, (problems.attempt(listed_source, name, folder[name]) for name in names))]


def _with_answers(
    scripts: list[tuple[str, list[Source]]], dataset: Dataset | None, split: SplitChoice
) -> dict[Answers, list[Source]]:
    """Return each group of files under what was said of it on this dataset, and forget what was said of any other."""
    before = st.session_state.get("compared_answers", {})
    by_owner = st.session_state["compared_answers"] = dict[Hashable, Answers]()
    files: dict[Answers, list[Source]] = {}
    for name, sources in scripts:
        owner = identity(*sources, dataset)
        answers = by_owner.setdefault(owner, before.get(owner) or Answers(name))
        if not split.is_automatic:  # the sidebar's split takes the place of an answer
            answers.take_back(SPLIT)
        files.setdefault(answers, []).extend(sources)
    return files


def _by_script(files: list[Source], mode: str) -> list[tuple[str, list[Source]]]:
    """Group the files that one answer settles, and name each group."""
    if mode == OVER_EPOCHS:
        return [("Every epoch", files)] if files else []
    if mode != ACROSS_SPLITS:
        return [(source.name, [source]) for source in files]
    return list(grouped(files, lambda source: model_in_name(source.name) or "Model").items())


def _open(
    sources: list[Source],
    dataset: Dataset | CapturedScript | None,
    split: SplitChoice,
    mode: str,
    choices: Choices,
    first_split: int,
) -> list[Results]:
    if isinstance(dataset, CapturedScript):
        opened = partial(open_run, dataset=None, split=split, choices=choices, script=dataset)
        return [Results(with_files(opened(source), [source, split.file])) for source in sources]
    factory, source = users_factory() if settings().model else None, sources[0]
    if mode == OVER_EPOCHS:
        runs = open_epoch_runs(sources, dataset, split, factory, choices=choices)
    elif mode == ACROSS_SPLITS:
        runs = [open_split_run(source, dataset, factory, split=split, choices=choices, first_split=first_split)]
    else:
        runs = [open_run(source, dataset, split, factory, choices=choices, first_split=first_split)]
    return [Results(with_page_files(run, source, split.file)) for run, source in zip(runs, sources, strict=True)]
