"""Configure a training, start it, watch it, stop it, see its results, and save or discard it."""

from functools import partial
from typing import Any

import streamlit as st

from bridge.core import Dataset, InputError, counted
from bridge.metrics.table import METRICS
from bridge.training.config import (
    applicable,
    choices_for,
    command_line,
    default_config,
    default_name,
    has_own_splits,
    tasks_for,
    with_changes,
)
from bridge.training.curves import TrainingResult
from bridge.training.options import OPTIONS, TrainConfig, parsed, spelled
from bridge.ui import jobs, links
from bridge.ui.charts import live_lines
from bridge.ui.compare.inputs import ACROSS_SPLITS
from bridge.ui.data_inputs import dataset_files
from bridge.ui.device_inputs import chosen_device
from bridge.ui.downloads import download_button
from bridge.ui.owned import WHO_SEES_IT, Training, discard, save, start_training, trainings
from bridge.ui.results.view import results_view
from bridge.ui.state import DAYS_KEPT
from bridge.ui.widgets import Problems, plain, show_error, show_warning
from bridge.ui.wording import TRAINING_CONTROLS
from bridge.workspace.training_job import TrainedModel, TrainingJob

_AT_THE_FRONT = ("model", "head", "pooling")
_SECTION_TITLES = {"Task": "", "Augmentation": "Augmentation", "Model": "Layers", "Training": "Training"}
WHILE_UNSAVED = f"Only this browser sees it. It is lost if the server stops, or after {DAYS_KEPT} days without a visit."


def config_input(dataset: Dataset, problems: Problems) -> TrainConfig:
    tasks, linked = tasks_for(dataset), _linked_config()
    if linked.get("task") in tasks:
        st.session_state[f"task:{dataset.name}"] = linked.pop("task")
    task = st.selectbox(
        "Task", tasks, format_func=tasks.__getitem__, key=f"task:{dataset.name}", persist_state="session"
    )
    changes: dict[str, Any] = st.session_state.setdefault(f"changes:{dataset.digest}:{task}", {})
    changes |= {name: value for name, value in linked.items() if name != "task"}
    links.put_record("config", changes if task == next(iter(tasks)) else {"task": task, **changes})
    usable = {name: value for name, value in changes.items() if problems.attempt(parsed, name, value) is not None}
    config = with_changes(default_config(dataset, task), dataset, usable)
    if "id" in config.features:
        st.caption("The model learns each node by its id, so its checkpoint will run on this graph alone.")
    names = [name for name in applicable(config, dataset) if name != "task"]
    sections = {name: "Task" if name in _AT_THE_FRONT else OPTIONS[name].section for name in names}
    for section, title in _SECTION_TITLES.items():
        with st.expander(title) if title else st.container():
            for name in (name for name in names if sections[name] == section):
                _control(name, config, dataset, changes)
    st.button("Reset to the defaults", on_click=changes.clear, disabled=not changes, type="tertiary")
    return config


def _linked_config() -> dict[str, Any]:
    linked = {}
    for name, value in (links.arrived_record("config", dict[str, Any]) or {}).items():
        try:
            checked = parsed(name, value)
            linked[name] = spelled(checked) if OPTIONS[name].kind in ("float", "ints") else checked
        except (InputError, KeyError):
            links.note_missing("setting", [f"{name} {value}"])
    return linked


def _control(name: str, config: TrainConfig, dataset: Dataset, changes: dict[str, Any]) -> None:
    option, value, key = OPTIONS[name], getattr(config, name), f"config:{name}"

    def keep() -> None:
        changes[name] = st.session_state[key]

    common: dict[str, Any] = {"key": key, "help": option.help[0].upper() + option.help[1:], "on_change": keep}
    if titles := choices_for(name, config, dataset):
        chosen = list(value) if option.kind == "choices" else [str(value)]
        # A choice that cannot work stays on offer while it is chosen, so that it can be undone.
        titles |= {choice: option.choices.get(choice, choice) for choice in chosen if choice not in titles}
        st.session_state[key] = chosen if option.kind == "choices" else chosen[0]
        select: Any = st.multiselect if option.kind == "choices" else st.selectbox
        select(option.title, list(titles), format_func=titles.__getitem__, **common)
    elif option.kind == "flag":
        st.session_state[key] = value
        st.toggle(option.title, **common)
    elif option.kind == "int":
        st.session_state[key] = value
        st.number_input(option.title, int(option.low), int(option.high), step=1, **common)
    else:  # typed, since 5e-4 and 10,5 are how people write these
        st.session_state[key] = changes.get(name, spelled(value))
        st.text_input(option.title, **common)


def start_controls(dataset: Dataset, config: TrainConfig, problems: Problems, *, busy: bool) -> None:
    suggested = default_name(config, dataset)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name of the run", placeholder=suggested, max_chars=200, key="run_name").strip()
        n_splits = _splits_input(dataset, config)
        help = f"Saves it with its checkpoint, even if you have left by then. {WHO_SEES_IT}"
        save = st.toggle("Save the run when it ends", help=help, key="save_when_done")
        if st.button("Train", type="primary", icon=":material/play_arrow:", disabled=busy or problems.found):
            job = partial(TrainingJob, dataset, config, name or suggested, save=save, n_splits=n_splits)
            problems.change(lambda: start_training(job(files=dataset_files(), where=chosen_device())))


def _splits_input(dataset: Dataset, config: TrainConfig) -> int:
    most = len(dataset.splits) - config.split_index if has_own_splits(config, dataset) else 1
    if most < 2:
        return 1
    help = "Train on the chosen split and the following ones in turn, for a mean over them on the Compare page."
    counts = range(1, most + 1)
    return st.selectbox("Splits", counts, width=110, help=help, key="n_splits", persist_state="session")


def training_input(dataset: Dataset | None) -> Training | None:
    """Offer every training. At first the one under way is chosen, or else the latest on the sidebar's data."""
    by_label = {f"{training.number}: {training.job.title}": training for training in reversed(trainings())}
    fitting = [label for label, training in by_label.items() if training.job.running or training.is_on(dataset)]
    if not by_label or (len(by_label) == 1 and fitting):
        return trainings()[0] if fitting else None
    label = st.selectbox(
        "Your trainings",
        list(by_label),
        index=list(by_label).index(fitting[0]) if fitting else None,
        placeholder=f"{counted(len(by_label), 'training')} on other data",
        key=f"shown_training:{list(by_label)}:{fitting}:{dataset and dataset.digest}",
        width=480,
    )
    if trainings()[-1].job.running and by_label.get(label or "") is not trainings()[-1]:
        _redraw_when_done(trainings()[-1].job)
    return by_label.get(label or "")


def training_view(training: Training, dataset: Dataset | None, config: TrainConfig | None) -> None:
    """`dataset` and `config` are the sidebar's, which may have changed since the training began."""
    if not training.is_on(dataset):
        name = training.job.dataset_name
        st.info(plain(f"This training is not on the sidebar's data. It used an earlier choice, {name}."))
    elif config not in [step_config for step_config, _ in training.job.steps]:
        st.info("This training has other settings than the sidebar. Press Train to use the sidebar's.")
    if training.job.running:
        jobs.live(training.entry, _under_way)
        return
    training.entry.is_seen = True
    if training.job.error:
        show_error(training.job.error, TRAINING_CONTROLS)
    if training.models:
        _finished(training)


@st.fragment(run_every=1)
def _redraw_when_done(job: TrainingJob) -> None:
    if not job.running:
        st.rerun()


def _under_way(job: TrainingJob) -> None:
    saving = "It is saved when it ends." if job.save else f"It is not saved. {WHILE_UNSAVED}"
    st.caption(
        f"Stop keeps the best epoch so far, which a dot marks. Training goes on if you leave this page. {saving}"
    )
    _curves(job.curves)


def _finished(training: Training) -> None:
    status, model = st.container(), training.models[-1]
    if len(training.models) > 1:
        by_name = {model.name: model for model in training.models}
        key = f"shown_model:{training.number}"
        model = by_name[st.selectbox("Shown run", list(by_name), len(by_name) - 1, key=key, width=480)]
    curves, checkpoint = model.curves, model.checkpoint
    kept = f"kept epoch {curves.best_epoch}, the best on val.{curves.advice}"
    with st.expander(f"Trained for {counted(len(curves.val_loss), 'epoch')}, and {kept}"):
        _curves(curves)
    with st.container(horizontal=True, vertical_alignment="center"):
        download_button("Download checkpoint", checkpoint.read, checkpoint.name)
        with st.popover("Command", icon=":material/terminal:"):
            _command(training, model)
    is_saved = model in training.saved_ids()
    results_view("train", model.results, saved=is_saved, owner=checkpoint.digest, checkpoint=checkpoint)
    with status:  # drawn last, since Save run is among the results
        _saving_status(training, model)


def _command(training: Training, model: TrainedModel) -> None:
    unlike = "Training was stopped within its first epoch. This finishes that epoch, so its results will differ."
    st.caption(unlike if model.curves.cut_short else "This repeats the training.")
    command, n_epochs = command_line(model.config, *training.dataset_arguments), len(model.curves.val_loss)
    if training.job.was_stopped and model is training.models[-1] and n_epochs < model.config.epochs:
        command += f" --epochs {n_epochs}"
    st.code(command, language="bash", wrap_lines=True)


def _curves(curves: TrainingResult) -> None:
    if not curves.val_loss:
        return
    metric, cards = METRICS[curves.metric_type], st.grid(2, min_column_width=350)
    with cards.card("Loss", key="loss_curves"):
        live_lines({"train": curves.train_loss, "val": curves.val_loss}, "Loss", curves.best_epoch)
    with cards.card(f"Validation {metric.in_sentence}", key="validation_curve"):
        live_lines({"val": curves.val_metric}, metric.title, curves.best_epoch)


def _saving_status(training: Training, shown: TrainedModel) -> None:
    problems, saved, unsaved = Problems(), training.saved_ids(), training.unsaved_models()
    n_models = len(training.models)
    if unsaved and training.job.why_unsaved:
        show_warning(training.job.why_unsaved)
    with st.container(border=bool(unsaved), horizontal=True, vertical_alignment="center"):
        if unsaved and n_models == 1:
            hint = "**Save run** keeps it with its checkpoint, and shares it."
            st.markdown(f":orange[**Not saved.**] {WHILE_UNSAVED} {hint}", width="stretch")
        elif unsaved:
            state = f":orange[**Not saved: {len(unsaved)} of the {n_models} splits of this training.**]"
            st.markdown(f"{state} {WHILE_UNSAVED} Save them to compare them.", width="stretch")
            if st.button(f"Save {counted(len(unsaved), 'run')}", type="primary", help=WHO_SEES_IT):
                problems.change(_save_all, unsaved)
        if shown in saved:
            query = {"run": saved[shown]}
            st.page_link("pages/runs.py", label="Saved as a run", icon=":material/check:", query_params=query)
        if len(saved) > 1:
            label, query = f"Compare the {len(saved)} splits", {"mode": ACROSS_SPLITS}
            st.page_link("pages/compare.py", label=label, icon=":material/compare_arrows:", query_params=query)
        if unsaved:
            with st.popover("Discard", type="tertiary", key=f"discard:{training.number}"):
                st.button("Discard for good", on_click=discard, args=(training,))


def _save_all(models: list[TrainedModel]) -> None:
    for model in models:
        save(model.results.run, model.name, model.checkpoint)
