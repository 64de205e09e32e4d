"""The choice of a checkpoint and of its recipe, the baseline that stands in for one, and its results."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from bridge.checkpoints.recipe import SETTINGS, Choices, read_recipe_file, spelled
from bridge.core import Dataset, Predictions, Split
from bridge.core.devices import DeviceChoice, gpu_memory
from bridge.datasets.catalogue import CATALOGUE
from bridge.datasets.splits import SplitChoice
from bridge.evaluation.expectations import with_expectations
from bridge.evaluation.expected_scores import expected_score
from bridge.evaluation.results import Results
from bridge.evaluation.unsettled import agreed_model
from bridge.io.run_names import CHECKPOINT_SUFFIXES
from bridge.io.source import Source
from bridge.ui import jobs, links
from bridge.ui.charts import live_lines
from bridge.ui.data_inputs import split_on, with_page_files
from bridge.ui.device_inputs import chosen_device
from bridge.ui.owned import trained_checkpoints, trainings
from bridge.ui.questions import Answers, answers_in_address
from bridge.ui.settings import settings
from bridge.ui.state import browser_state, cached, identity, uploaded, uploads
from bridge.ui.widgets import Problems, controlled, plain
from bridge.workspace.baseline_job import BaselineJob
from bridge.workspace.cache import baseline_run, stored_baseline

BASELINE, UPLOADED = "GCN baseline, trained here", "Your upload"
MAX_LISTED = 2000
MAX_BASELINES = 20  # for one browser; the same data and split train to the same one again
AUTOMATIC = "automatic"


def checkpoint_input(dataset: Dataset | None, split: SplitChoice, problems: Problems) -> Source | None:
    folder, trained = folder_checkpoints(), trained_checkpoints(dataset)
    newest = [*trained][-1:]
    if newest and st.session_state.get("newest_trained") is not trained[newest[0]]:  # it was trained to be looked at
        st.session_state["newest_trained"] = trained[newest[0]]
        if not st.session_state.get("came_by_link"):
            st.session_state["checkpoint"] = newest[0]
    chosen, upload = checkpoint_picker("checkpoint", [*trained, *folder], problems, default=BASELINE)
    if chosen == UPLOADED:
        return upload
    if chosen in trained:
        return trained[chosen]
    if chosen in folder:
        return problems.attempt(listed_source, folder[chosen].name, folder[chosen])
    return None if dataset is None or problems.found else problems.attempt(baseline_checkpoint, dataset, split)


def checkpoint_picker(
    key: str, listed: Iterable[str], problems: Problems, *, default: str | None = None
) -> tuple[str | None, Source | None]:
    """Return what is chosen among the default, an upload and those that are listed, and the upload if there is one."""

    def choose_upload() -> None:
        st.session_state[key] = UPLOADED if uploaded("checkpoint_file") else default

    picker = st.container()
    files = uploads("Upload a checkpoint", "checkpoint_file", CHECKPOINT_SUFFIXES, problems, on_upload=choose_upload)
    options = [*([default] if default else []), *([UPLOADED] if uploaded("checkpoint_file") else []), *listed]
    if wanted := links.arrived_among("checkpoint", options, "checkpoint"):
        st.session_state[key] = wanted
    if not options:
        return None, None
    if st.session_state.get(key) not in options:
        st.session_state[key] = options[0]
    chosen = picker.selectbox("Checkpoint", options, key=key, persist_state="session")
    links.put("checkpoint", None if chosen == default else chosen)
    return chosen, files[0] if files else None


def folder_checkpoints() -> dict[str, Path]:
    """List the folder given at start-up. A visitor picks from this list, and never names a path."""
    if not (given := settings().checkpoints):
        return {}
    folder = Path(given).expanduser()
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() in CHECKPOINT_SUFFIXES and path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in files[:MAX_LISTED]}


def listed_source(name: str, path: Path) -> Source:
    """A Source is kept for its digest, so that a file is hashed again only when it has changed."""
    status = path.stat()
    key = name, path, status.st_mtime_ns, status.st_size
    return cached("listed", key, partial(Source, name, path), "Opening", MAX_LISTED)


def checkpoint_results(source: Source, dataset: Dataset, split: SplitChoice, choices: Choices) -> Results:
    def evaluate() -> Predictions:
        from bridge.evaluation.inference import evaluate_checkpoint

        factory = None if is_baseline(source) else users_factory()
        chosen = None if split.is_automatic else split_on(dataset, split.for_file(source.name))
        with gpu_memory(where.memory):
            return evaluate_checkpoint(source, dataset, chosen, choices=choices, factory=factory, device=where.device)

    def results() -> Results:
        is_cached = is_baseline(source) and not choices and where == DeviceChoice()
        run = baseline_run(dataset, split_on(dataset, split), source, evaluate) if is_cached else evaluate()
        return Results(with_page_files(run, source, split.file))

    where = chosen_device()
    key = (identity(source, dataset), split.key, where, tuple(sorted(choices.items())))
    return cached("inference", key, results, f"Running {source.name}")


@st.cache_resource(show_spinner=False)
def users_factory() -> Callable[..., Any] | None:
    from bridge.checkpoints.user_code import load_factory

    reference = settings().model
    return load_factory(reference) if reference else None


def expectation_input(source: Source, results: Results | None) -> dict[str, str]:
    """A model that was trained here came from no script."""
    if results is None or "plan" in (results.run.origin.model or {}):
        return {}
    labels = {"accuracy": "My script printed this test accuracy", "roc_auc": "And this test ROC AUC"}
    help = "Such as 0.812 or 81.2%. It checks the result, and chooses among the plausible readings where it can."
    typed = {
        metric: st.text_input(
            label,
            key=f"expect_{metric}_{source.digest[:12]}",
            bind="query-params",
            placeholder="optional",
            help=help,
            persist_state="session",
        )
        for metric, label in labels.items()
    }
    return {metric: text for metric, text in typed.items() if text.strip()}


def with_printed_scores(results: Results, typed: dict[str, str]) -> Results:
    if not typed:
        return results
    scores = tuple(expected_score(results.run.main_split, metric, text) for metric, text in typed.items())
    return cached("checked", (results, scores), lambda: Results(with_expectations(results.run, scores)), "", 1)


def answers_about(source: Source) -> Answers:
    return st.session_state.setdefault(f"answers:{source.digest}", Answers())


def recipe_input(source: Source, problems: Problems) -> Choices:
    """A new recipe file takes the place of what was chosen for its settings. What is chosen later overrules it."""
    answers = answers_about(source)
    files = uploads("Recipe file", f"recipe_file:{source.digest}", [".json"], problems)
    before, answers.from_file = answers.from_file, {}
    if files:
        answers.from_file = read_recipe_file(files[0].read(), files[0].name)
    if answers.from_file != before:
        for setting in answers.from_file:
            answers.take_back(setting)
    answers_in_address({source.digest: answers})
    return {**answers.from_file, **answers.choices}


def recipe_editor(answers: Answers, results: Results | None) -> None:
    """With no results to say which settings apply, offer them all: one of them may be the cure."""

    def changed(name: str, typed: str) -> None:
        if (text := typed.strip()) in ("", AUTOMATIC, from_file.get(name)):
            answers.take_back(name)
        else:
            answers.give(name, text)

    model = (agreed_model(results.run) or {}) if results else {}
    recipe, from_file = model.get("recipe", {}), answers.spelled_from_file
    given = from_file | answers.values
    show_all = not recipe or st.toggle("Show settings that do not apply")
    for name, setting in SETTINGS.items():
        if not (show_all or name in recipe or name in given):
            continue
        is_automatic = recipe.get(name) is not None and name not in given
        now, label = spelled(recipe[name]) if is_automatic else "", setting.title
        if name in from_file:
            label += f" (the file says {plain(from_file[name])})" if name in answers.values else " (from the file)"
        shown = given.get(name, AUTOMATIC if setting.choices else "")
        state = controlled(f"setting:{name}", shown, partial(changed, name))
        if setting.choices:
            values = dict.fromkeys([from_file.get(name, AUTOMATIC), *map(spelled, setting.choices)])
            st.selectbox(f"{label} (now {plain(now)})" if now else label, list(values), help=setting.help, **state)
        else:
            st.text_input(label, placeholder=now or AUTOMATIC, help=setting.help, **state)
    reset = "Reset to the file" if from_file else "Reset to automatic"
    st.button(reset, on_click=answers.values.clear, disabled=not answers.values)


def baseline_checkpoint(dataset: Dataset, choice: SplitChoice) -> Source | None:
    if not _suits_baseline(dataset):
        return None
    split = split_on(dataset, choice)
    if (key := (dataset.digest, split.digest)) not in _baselines() and (content := stored_baseline(dataset, split)):
        _keep(dataset, split, content)
        jobs.entries().pop(("baseline", *key), None)
    return _baselines().get(key)


def is_baseline(source: Source) -> bool:
    return any(source is baseline for baseline in _baselines().values())


def is_trained_here(checkpoint: Source) -> bool:
    """Say whether a checkpoint was made by this dashboard, so that its owner may have no copy of it."""
    models = [model for training in trainings() for model in training.models]
    return is_baseline(checkpoint) or any(checkpoint is model.checkpoint for model in models)


def baseline_offer(dataset: Dataset, choice: SplitChoice) -> None:
    """The empty state of a dataset with no checkpoint. A demo trains at once."""
    if not _suits_baseline(dataset):
        st.subheader(f"No checkpoint for {plain(dataset.name)} yet", anchor=False)
        needs = "a graph without types" if dataset.graph.is_typed else "node features and classes"
        st.write(f"Choose or upload one in the sidebar. A GCN baseline needs {needs}, so train on:")
        st.page_link("pages/train.py", label="The Train page", icon=":material/model_training:")
        return
    split = split_on(dataset, choice)
    is_demo = split.source == "published" and CATALOGUE[dataset.name].is_demo
    if is_demo:
        st.subheader("Training the demo's model", anchor=False)
        st.caption("This happens once. From then on the demo opens at once.")
    else:
        st.subheader(f"No checkpoint for {plain(dataset.name)} yet", anchor=False)
        if settings().read_only:
            st.write("This server is read-only. Choose a demo or another checkpoint in the sidebar.")
            return
        st.write("Upload one in the sidebar, as your script saved it, or train a two-layer GCN to compare against.")
    key, place = ("baseline", dataset.digest, split.digest), st.empty()
    if (
        is_demo
        or key in jobs.entries()
        or place.button("Train a GCN baseline", type="primary", icon=":material/play_arrow:")
    ):
        with place.container():
            train, is_public = partial(BaselineJob, dataset, split), split.source == "published"
            job = jobs.finished(key, train, shared=is_public, holds_page=is_demo, draw=_losses)
        if job:
            _keep(dataset, split, job.outcome)
            st.rerun()


def _losses(job: BaselineJob) -> None:
    if job.losses:
        live_lines(job.losses, "Loss", job.best_epoch)


def _suits_baseline(dataset: Dataset) -> bool:
    is_one_plain_graph = not (dataset.is_graph_set or dataset.graph.is_typed)
    return is_one_plain_graph and bool(dataset.class_names) and dataset.features is not None


def _keep(dataset: Dataset, split: Split, content: bytes) -> None:
    kept = _baselines()
    kept[dataset.digest, split.digest] = Source(f"{dataset.name}-gcn-baseline.pt", content)
    for key in list(kept)[:-MAX_BASELINES]:
        del kept[key]


def _baselines() -> dict[tuple[str, ...], Source]:
    return browser_state().setdefault("baselines", {})
