"""The choice of a checkpoint and of its recipe, and its results."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from bridge.checkpoints.recipe import SETTINGS, Choices, read_recipe_file, spelled
from bridge.core import Dataset, Predictions
from bridge.datasets.splits import SplitChoice
from bridge.evaluation.expectations import with_expectations
from bridge.evaluation.opening import split_for, with_named_split_checked
from bridge.evaluation.results import Results
from bridge.evaluation.stated_figures import stated
from bridge.evaluation.unsettled import agreed_model
from bridge.io.run_names import CHECKPOINT_SUFFIXES
from bridge.io.source import Source
from bridge.ui.baseline import baseline_checkpoint, is_baseline
from bridge.ui.data_inputs import split_on
from bridge.ui.questions import Answers
from bridge.ui.settings import settings
from bridge.ui.state import cached, identity, uploaded, uploads
from bridge.ui.training.jobs import trained_checkpoints
from bridge.ui.widgets import Problems, plain
from bridge.workspace.cache import baseline_run

BASELINE, UPLOADED = "GCN baseline, trained here", "Your upload"
MAX_LISTED = 2000
AUTOMATIC = "automatic"


def checkpoint_input(dataset: Dataset | None, split: SplitChoice, problems: Problems) -> Source | None:
    def choose_upload() -> None:
        st.session_state["checkpoint"] = UPLOADED if uploaded("checkpoint_file") else BASELINE

    picker = st.container()
    files = uploads("Upload a checkpoint", "checkpoint_file", CHECKPOINT_SUFFIXES, problems, on_upload=choose_upload)
    folder, trained = folder_checkpoints(), trained_checkpoints(dataset)
    options = [BASELINE, *([UPLOADED] if uploaded("checkpoint_file") else []), *trained, *folder]
    newest = [*trained][-1:]
    if newest and st.session_state.get("newest_trained") is not trained[newest[0]]:  # it was trained to be looked at
        st.session_state["newest_trained"], st.session_state["checkpoint"] = trained[newest[0]], newest[0]
    chosen = picker.selectbox("Checkpoint", options, key="checkpoint", persist_state="session")
    if chosen == UPLOADED:
        return files[0] if files else None
    if chosen in trained:
        return trained[chosen]
    if chosen in folder:
        return problems.attempt(listed_source, folder[chosen].name, folder[chosen])
    return None if dataset is None or problems.found else problems.attempt(baseline_checkpoint, dataset, split)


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
        named = split_for(source, dataset, split)
        chosen = None if named.is_automatic else split_on(dataset, named)
        run = evaluate_checkpoint(source, dataset, chosen, choices=choices, factory=factory)
        return with_named_split_checked(run, source, dataset, split)

    def results() -> Results:
        is_cached = is_baseline(source) and not choices
        return Results(baseline_run(dataset, split_on(dataset, split), source, evaluate) if is_cached else evaluate())

    key = (identity(source, dataset), split.key, tuple(sorted(choices.items())))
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
            label, key=f"expect:{metric}:{source.digest}", placeholder="optional", help=help, persist_state="session"
        )
        for metric, label in labels.items()
    }
    return {metric: text for metric, text in typed.items() if text.strip()}


def with_printed_scores(results: Results, typed: dict[str, str]) -> Results:
    if not typed:
        return results
    scores = tuple(stated(results.run.main_split, metric, text) for metric, text in typed.items())
    return cached("checked", (results, scores), lambda: Results(with_expectations(results.run, scores)), "", 1)


def answers_about(source: Source) -> Answers:
    answers: Answers = st.session_state.setdefault(f"answers:{source.digest}", Answers())
    return answers


def recipe_input(source: Source, problems: Problems) -> Choices:
    """What is chosen on the page overrules a recipe file."""
    files = uploads("Recipe file", f"recipe_file:{source.digest}", [".json"], problems)
    from_file = read_recipe_file(files[0].read(), files[0].name) if files else {}
    return from_file | answers_about(source).choices


def recipe_editor(answers: Answers, results: Results | None) -> None:
    """With no results to say which settings apply, offer them all: one of them may be the cure."""

    def changed(name: str) -> None:
        if (text := st.session_state[f"setting:{name}"].strip()) in ("", AUTOMATIC):
            answers.take_back(name)
        else:
            answers.give(name, text)

    model = (agreed_model(results.run) or {}) if results else {}
    recipe, choices = model.get("recipe", {}), answers.values
    show_all = not recipe or st.toggle("Show settings that do not apply")
    for name, setting in SETTINGS.items():
        if not (show_all or name in recipe or name in choices):
            continue
        key, is_automatic = f"setting:{name}", recipe.get(name) is not None and name not in choices
        now = spelled(recipe[name]) if is_automatic else ""
        options: dict[str, Any] = {"key": key, "help": setting.help, "on_change": changed, "args": (name,)}
        if setting.choices:
            st.session_state[key] = choices.get(name, AUTOMATIC)
            label = f"{setting.title} (now {plain(now)})" if now else setting.title
            st.selectbox(label, [AUTOMATIC, *map(spelled, setting.choices)], **options)
        else:
            st.session_state[key] = choices.get(name, "")
            st.text_input(setting.title, placeholder=now or AUTOMATIC, **options)
    st.button("Reset to automatic", on_click=choices.clear, disabled=not choices)
