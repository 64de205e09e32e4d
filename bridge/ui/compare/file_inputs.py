"""Files to compare, with their dataset and their split."""

from collections.abc import Hashable
from functools import partial
from pathlib import Path

import streamlit as st

from bridge.checkpoints.recipe import Choices
from bridge.core import Dataset, some
from bridge.datasets.splits import AUTOMATIC_SPLIT, SplitChoice
from bridge.evaluation.epochs import open_epoch_runs
from bridge.evaluation.opening import first_split_number, in_natural_order, open_run, open_split_run
from bridge.evaluation.results import Results
from bridge.io.formats import SUFFIXES
from bridge.io.run_names import CHECKPOINT_SUFFIXES, model_in_name
from bridge.io.source import Source
from bridge.ui.checkpoint_inputs import folder_checkpoints, users_factory
from bridge.ui.compare.answers import answers_for
from bridge.ui.compare.chosen import ACROSS_SPLITS, OVER_EPOCHS, Chosen
from bridge.ui.data_inputs import any_dataset_input, split_input, wants_dataset
from bridge.ui.settings import settings
from bridge.ui.state import cached, identity, uploads
from bridge.ui.widgets import Problems


def files_input(mode: str, problems: Problems) -> Chosen:
    graph = any_dataset_input(problems, optional=True)
    files = in_natural_order(_files(problems))
    split = AUTOMATIC_SPLIT if mode == ACROSS_SPLITS else split_input(graph, problems, box="compare_split_file")
    if files and graph is None and wants_dataset() and not problems.found:
        problems.ask("Upload the graph in the sidebar, or choose another dataset.")
    scripts = _by_script(files, mode)
    owners: list[Hashable] = [(identity(*sources), graph and graph.digest) for _, sources in scripts]
    answers = answers_for({owner: name for owner, (name, _) in zip(owners, scripts, strict=True)}, split)
    chosen = Chosen(all_answers=tuple(answers.values()))
    if problems.found:  # the files would be scored on another split, or with no dataset
        return chosen
    first_split = first_split_number([source.name for source in files], graph)
    for owner, (_, sources) in zip(owners, scripts, strict=True):
        choices, its_split = answers[owner].choices, answers[owner].split(split)
        # The files of one training are opened together. Others are opened, and can fail, one by one.
        for batch in [sources] if mode == OVER_EPOCHS else [[source] for source in sources]:
            key = (identity(*batch), graph and graph.digest, its_split.key, mode, first_split, *sorted(choices.items()))
            open_them = partial(_open, batch, graph, its_split, mode, choices, first_split)
            doing, keep = f"Opening {some(source.name for source in batch)}", len(files) // len(batch) + 2
            for results in problems.attempt(cached, "compared", key, open_them, doing, keep) or ():
                name = results.run.origin.name
                name = f"{name} ({len(chosen.runs) + 1})" if name in chosen.runs else name
                chosen.runs[name], chosen.answers[name] = results, answers[owner]
    return chosen


def _files(problems: Problems) -> list[Source]:
    suffixes = dict.fromkeys([*CHECKPOINT_SUFFIXES, *SUFFIXES])
    uploaded = uploads("Checkpoints or predictions", "compared_files", suffixes, problems, several=True)
    folder = folder_checkpoints()
    names = st.multiselect("From the folder", folder) if folder else []
    listed = [problems.attempt(_listed, name, folder[name], len(names)) for name in names]
    return [*uploaded, *filter(None, listed)]


def _listed(name: str, path: Path, n_files: int) -> Source:
    """The name keeps its folders, which may say the model or the split. A Source is kept for its digest."""
    status = path.stat()
    key = name, status.st_mtime_ns, status.st_size
    return cached("compared_listed", key, partial(Source, name, path), "Opening", n_files)


def _by_script(files: list[Source], mode: str) -> list[tuple[str, list[Source]]]:
    """Group the files that one answer settles, and name each group."""
    if mode == OVER_EPOCHS:
        return [("Every epoch", files)] if files else []
    if mode != ACROSS_SPLITS:
        return [(source.name, [source]) for source in files]
    models: dict[str, list[Source]] = {}
    for source in files:
        models.setdefault(model_in_name(source.name) or "Model", []).append(source)
    return list(models.items())


def _open(
    sources: list[Source], dataset: Dataset | None, split: SplitChoice, mode: str, choices: Choices, first_split: int
) -> list[Results]:
    factory = users_factory() if settings().model else None
    if mode == OVER_EPOCHS:
        return [Results(run) for run in open_epoch_runs(sources, dataset, split, factory, choices=choices)]
    (source,) = sources
    if mode == ACROSS_SPLITS and dataset and split.is_automatic:
        return [Results(open_split_run(source, dataset, factory, choices=choices, first_split=first_split))]
    return [Results(open_run(source, dataset, split, factory, choices=choices, first_split=first_split))]
