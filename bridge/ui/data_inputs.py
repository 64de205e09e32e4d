"""The sidebar's choice of a dataset and a split."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import streamlit as st

from bridge.core import AmbiguousError, Dataset, Predictions, Split
from bridge.core.progress import report_progress
from bridge.core.questions import OWN_SPLIT
from bridge.datasets.catalogue import CATALOGUE, Entry
from bridge.datasets.graph_options import GraphOptions
from bridge.datasets.layouts import GRAPH_SUFFIXES
from bridge.datasets.loading import files_at, open_dataset, read_dataset, with_choices
from bridge.datasets.splits import SplitChoice
from bridge.evaluation.flag_values import comma_list
from bridge.evaluation.provenance import with_files
from bridge.io.folders import expanded
from bridge.io.formats import UPLOAD_SUFFIXES
from bridge.io.source import Source
from bridge.ui import jobs, links
from bridge.ui.graph_choices import GivenGraph, graph_with_choices
from bridge.ui.settings import settings
from bridge.ui.state import cached, identity, uploaded, uploads
from bridge.ui.widgets import Problems, controlled, plain
from bridge.workspace.cache import catalogue_dataset
from bridge.workspace.jobs import Job

R = TypeVar("R", bound=Predictions)
OWN, NO_DATASET = "Your own graph", "None: the files hold labels"
AUTOMATIC, OWN_FILE, GENERATED = "Automatic", "Your own split", "Generate one"
BY_TIME, BY_GROUP = "By time", "By group"
_TO_DOWNLOAD = " (to download)"


def split_on(dataset: Dataset, choice: SplitChoice) -> Split:
    return cached("split", (dataset.digest, choice.key), lambda: choice.on(dataset), "Reading the split")


def dataset_input(problems: Problems, *, optional: bool = False) -> Dataset | None:
    """Return None where no dataset is chosen, or where the chosen one is not ready."""
    local, names = _local_paths(), offered_datasets()
    own = [] if settings().read_only else [OWN]
    # The address holds the label, and so does the browser, so labels stay as they were when the visit began.
    absent = st.session_state.setdefault("absent", {name for name in names if not CATALOGUE[name].on_disk})
    key = "against" if optional else "dataset"
    options = [NO_DATASET, *own, *local, *names] if optional else [*own, *local, *names]
    labels = {name: name + _TO_DOWNLOAD if name in absent else name for name in options}
    if (wanted := st.query_params.get(key)) and wanted not in labels.values():
        if (name := wanted.removesuffix(_TO_DOWNLOAD)) in labels:  # it has come or gone since the link was made
            st.query_params[key] = labels[name]
            st.rerun()
        links.note_missing("dataset", [name])
    if key in st.session_state and key not in st.query_params:
        # Streamlit would drop a dataset that a link chose, on going straight to another page with this control.
        st.session_state[key] = st.session_state[key]
    st.session_state["dataset_drawn"] = key
    name = st.selectbox(
        "Dataset",
        options,
        index=0 if optional else len(own) + len(local),
        format_func=labels.__getitem__,
        key=key,
        bind="query-params",
        persist_state="session",
    )
    uploaded_files = _graph_box(problems) if name == OWN else []
    st.session_state["dataset_files"], dataset = uploaded_files, None
    if name in CATALOGUE and not _is_downloaded(CATALOGUE[name], problems):
        _describe(None, CATALOGUE[name])
    elif uploaded_files or name in local or name in CATALOGUE:
        given = _given_graph(name, uploaded_files, local.get(name))
        description = st.container()
        dataset, st.session_state["dataset_arguments"] = graph_with_choices(given, problems)
        if dataset and name in local:
            st.session_state["dataset_files"] = _local_files(local[name], _last_changes(local[name]))
        with description:
            _describe(dataset, CATALOGUE.get(name))
    return dataset


def _given_graph(name: str, files: list[Source], path: str | None) -> GivenGraph:
    if files:
        return GivenGraph(
            [file.name for file in files],
            identity(*files),
            lambda: expanded(files),
            lambda options: cached(
                "graph", (identity(*files), options), lambda: _read_uploads(files, options), "Reading the graph", 1
            ),
            is_uploaded=True,
        )
    if path:
        changes = _last_changes(path)
        files_there = partial(files_at, Path(path).expanduser())
        return GivenGraph([Path(path).name], (path, changes), files_there, partial(_local_dataset, path, changes))
    return GivenGraph([name], name, list, partial(_catalogue_dataset, CATALOGUE[name]))


def offered_datasets() -> list[str]:
    return [name for name, entry in CATALOGUE.items() if entry.on_disk or not settings().read_only]


def choose_dataset(name: str) -> None:
    """Set the page's Dataset control, from a callback, to one of the `offered_datasets`."""
    st.session_state[st.session_state["dataset_drawn"]] = name


def dataset_arguments() -> tuple[str, ...]:
    """Name the chosen dataset as --dataset and its flags would, without showing a path on the server."""
    return tuple(st.session_state["dataset_arguments"])


def dataset_files() -> list[Source]:
    """A built-in dataset has none."""
    return list(st.session_state.get("dataset_files", []))


def with_page_files(run: R, *sources: Source | None) -> R:
    """Record the files that a run was opened from, and those of the chosen dataset."""
    return with_files(run, [*sources, *dataset_files()])


def wants_dataset() -> bool:
    """Say whether the optional picker names a dataset, ready or not."""
    return bool(st.session_state.get("against", NO_DATASET) != NO_DATASET)


def split_input(
    dataset: Dataset | None, problems: Problems, *, box: str = "split_file", predictions: Source | None = None
) -> SplitChoice:
    """A choice belongs to its dataset. A split file stays in its `box`, and counts only under "Your own split".

    The file of `predictions` may hold several splits to choose from. On a graph with no splits, Split 0 says that
    the graph is new to a checkpoint, and so holds for that one alone.
    """
    owner, n_splits = (dataset.name, len(dataset.splits)) if dataset else ("", 0)
    answer = ["Split 0"] if dataset and not (n_splits or predictions) else []
    numbered = [f"Split {i}" for i in range(n_splits)] or answer
    own = [] if settings().read_only else [OWN_FILE]
    options = [AUTOMATIC, *numbered, *own, GENERATED]
    if predictions or (dataset and dataset.nodes.times is not None):
        options.append(BY_TIME)
    if predictions or (dataset and dataset.nodes.groups is not None):
        options.append(BY_GROUP)
    has_file, is_ready = bool(uploaded(box)), dataset or predictions
    if is_ready and (wanted := links.arrived_among("split_choice", options, "split")):
        _set_split(box, owner, wanted, answer_about=links.arrived("split_of"))
    chosen = _split_choices(box).get(owner) or _split_choices(box).get("")  # one made before the graph came holds
    if chosen not in options:
        chosen = OWN_FILE if has_file else AUTOMATIC
    if is_ready:  # until then the address keeps what a link chose
        links.put("split_choice", None if chosen == AUTOMATIC else chosen)
        links.put("split_of", st.session_state.get(f"split_answer:{box}:{owner}"))
    st.session_state["split_drawn"] = box, owner, chosen
    st.selectbox(
        "Split",
        options,
        **controlled(f"split:{box}:{owner}", chosen, partial(_choose_by_hand, box, owner, answer)),
        help="Automatic takes the split that your file holds or names (gcn_split3.pt), or else the dataset's first. "
        "A generated one is stratified, 60/20/20.",
    )
    seed_place, files, index = st.container(), [], None
    if own:
        with st.expander("Your own split", expanded=chosen == OWN_FILE):
            files = _split_file(box, owner, problems, counts=chosen == OWN_FILE)
            if files:
                index = _split_number(files[0])
            elif predictions and chosen == AUTOMATIC:
                index = _split_number(predictions)
    if chosen in (GENERATED, BY_GROUP):
        seed = int(seed_place.number_input("Seed", 0, key="split_seed", bind="query-params", persist_state="session"))
        return SplitChoice(seed=seed, by="group" if chosen == BY_GROUP else None)
    if chosen == BY_TIME:
        label, help = "Val and test begin at", "Such as 2024-09-01, 2024-11-01. A single one begins test."
        cuts = seed_place.text_input(
            label, placeholder="automatic", help=help, key="split_at", bind="query-params", persist_state="session"
        )
        return SplitChoice(by="time", cuts=comma_list(cuts))
    if chosen in numbered:
        return SplitChoice(numbered.index(chosen))
    if chosen == OWN_FILE and not has_file:
        problems.ask("Upload the split file in the sidebar, under Your own split.")
    return SplitChoice(index, files[0] if files else None)


def choose_split(value: str | None) -> None:
    """Set the page's Split control, from a callback: to an index of the dataset, to "own", or back to Automatic."""
    box, owner, _ = st.session_state["split_drawn"]
    if value is None or value == OWN_SPLIT:
        _set_split(box, owner, OWN_FILE if value else AUTOMATIC)
    else:
        _set_split(box, owner, f"Split {value}", answer_about=st.session_state.get("split_asked_about"))


def ask_split_anew_for(file: Source, dataset: Dataset | None) -> None:
    """Take back an answer about the split that was given for another file or graph. Call this after `split_input`."""
    box, owner, _ = st.session_state["split_drawn"]
    st.session_state["split_asked_about"] = subject = file.digest[:12] + (dataset.digest[:12] if dataset else "")
    if st.session_state.get(f"split_answer:{box}:{owner}") not in (None, subject):
        _set_split(box, owner, AUTOMATIC)
        st.rerun()


def chosen_split() -> str | None:
    """Say what the page's Split control shows, unless that is Automatic."""
    _, _, chosen = st.session_state["split_drawn"]
    words = {AUTOMATIC: None, GENERATED: "A generated split", BY_TIME: "A split by time", BY_GROUP: "A split by group"}
    return words.get(chosen, chosen)


def _choose_by_hand(box: str, owner: str, answers: list[str], chosen: str) -> None:
    _set_split(box, owner, chosen, st.session_state.get("split_asked_about", "") if chosen in answers else None)
    links.put("split_choice", None)  # a link's choice may still be waiting for its graph


def _set_split(box: str, owner: str, chosen: str | None, answer_about: str | None = None) -> None:
    """With None, the control goes back to its default."""
    _split_choices(box)[owner] = chosen
    st.session_state[f"split_answer:{box}:{owner}"] = answer_about


def _split_choices(box: str) -> dict[str, str | None]:
    return st.session_state.setdefault(f"split_choices:{box}", {})


def _split_file(box: str, owner: str, problems: Problems, *, counts: bool) -> list[Source]:
    def follow_the_box() -> None:
        """A new file is given to be used, and a removed one is no longer waited for."""
        for name, chosen in _split_choices(box).items():
            if chosen == OWN_FILE or (uploaded(box) and name in (owner, "")):
                _set_split(box, name, None)

    help = "train, val and test as masks or indices, or a table with node_id and split."
    # A fault in a file that does not count is shown beside it, and stops nothing.
    files = uploads(
        "Split file", box, UPLOAD_SUFFIXES, problems if counts else Problems(), on_upload=follow_the_box, help=help
    )
    if files and not counts:
        st.caption(f'This file is not in use. To use it, choose "{OWN_FILE}" under Split.')
    return files if counts else []


def _split_number(file: Source) -> int | None:
    label, key = "Which one, if the file holds several", f"split_number:{file.digest}"
    return st.number_input(label, 0, value=None, placeholder="automatic", key=key, persist_state="session")


def _local_paths() -> dict[str, str]:
    return {f"{Path(path).resolve().name} (local {i + 1})": path for i, path in enumerate(settings().datasets)}


def _graph_box(problems: Problems) -> list[Source]:
    help = "One file with edge_index, y and x; or tables of edges, features, labels and the split; or a zip of them."
    return uploads("Graph", "graph_files", GRAPH_SUFFIXES, problems, several=True, help=help)


def _read_uploads(files: list[Source], options: GraphOptions) -> Dataset:
    """The box takes several files, so a new version of one joins the old instead of replacing it."""
    name, count = Counter(file.name for file in files).most_common(1)[0]
    if count > 1:
        raise AmbiguousError(
            f"The Graph box holds {count} files named {name}.",
            "Remove all but the one that you mean. The last is newest.",
        )
    return read_dataset(files, options)


def _is_downloaded(entry: Entry, problems: Problems) -> bool:
    """Until it is, the download's progress or failure takes the place of the results."""

    def download() -> Job:
        return Job(f"The dataset {entry.name}", lambda: bool(entry.load(report_progress)), takes_turns=False)

    own = jobs.entries().get(key := ("download", entry.name))
    if entry.on_disk and not (own and own.running):  # which is then still checking the files
        jobs.entries().pop(key, None)
        return True
    with problems.place:
        is_done = jobs.finished(key, download, shared=True) is not None
    problems.found |= not is_done
    return is_done


def _catalogue_dataset(entry: Entry, options: GraphOptions) -> Dataset:
    dataset = _shared_dataset(entry.name)
    if not options.given:
        return dataset
    return cached("chosen", (entry.name, options), lambda: with_choices(dataset, options), "Reading the graph", 1)


@st.cache_resource(max_entries=6, show_spinner="Loading the dataset")
def _shared_dataset(name: str) -> Dataset:
    return catalogue_dataset(CATALOGUE[name])


@st.cache_resource(max_entries=2, show_spinner="Loading the dataset")
def _local_dataset(path: str, last_changes: tuple[int, ...], options: GraphOptions) -> Dataset:
    """`last_changes` is part of the key, so that a graph that was written again is read again."""
    return open_dataset(path, options=options)


@st.cache_resource(max_entries=2, show_spinner=False)
def _local_files(path: str, last_changes: tuple[int, ...]) -> list[Source]:
    """A Source keeps its digest, so each file is hashed once."""
    return files_at(Path(path).expanduser())


def _last_changes(path: str) -> tuple[int, ...]:
    top = Path(path).expanduser()
    return tuple(file.stat().st_mtime_ns for file in (top, *sorted(top.rglob("*"))) if file.is_file())


def _describe(dataset: Dataset | None, entry: Entry | None) -> None:
    lines = [f"{entry.size}."] if entry and dataset is None else []
    if dataset is not None:
        where = "" if entry is None else "A built-in demo: " if entry.is_demo else "On disk: "
        lines.append(f"{where}{dataset.summary}.")
        if len(labels := dataset.labels[dataset.labels >= 0]):
            fractions = np.bincount(labels, minlength=dataset.n_classes) / len(labels)
            balance = " to ".join(dict.fromkeys(f"{end:.0%}" for end in (fractions.min(), fractions.max())))
            lines.append(f"Each class holds {balance}.")
        if dataset.notes:
            lines.append(f"Read as: {', '.join(dataset.notes)}.")
    if lines:
        st.caption(plain(" ".join([*lines, entry.credit if entry else ""])))
