"""Start a training, watch it, stop it, and see its results."""

import streamlit as st

from bridge.core import Dataset, counted
from bridge.metrics.table import METRICS
from bridge.training.config import command_line, default_name, has_own_splits
from bridge.training.curves import TrainingResult
from bridge.training.options import TrainConfig
from bridge.ui.live_chart import live_lines
from bridge.ui.results.view import results_view
from bridge.ui.saving import WHO_SEES_IT
from bridge.ui.training.jobs import TrainedModel, Training, start_training, trainings
from bridge.ui.training.keeping import WHILE_UNSAVED, saving_status
from bridge.ui.widgets import Problems, download_button, plain, show_error
from bridge.workspace.jobs import Job


def start_controls(dataset: Dataset, config: TrainConfig, problems: Problems, *, busy: bool) -> None:
    suggested = default_name(config, dataset)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name of the run", placeholder=suggested, max_chars=200, key="run_name").strip()
        n_splits = _splits_input(dataset, config)
        help = f"Saves it with its checkpoint, even if you have left by then. {WHO_SEES_IT}"
        save = st.toggle("Save the run when it ends", help=help, key="save_when_done")
        if st.button("Train", type="primary", icon=":material/play_arrow:", disabled=busy or problems.found):
            problems.attempt(start_training, Job(dataset, config, name or suggested, save=save, n_splits=n_splits))
            if not problems.found:
                st.rerun()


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
    """`dataset` and `plan` are the sidebar's, which may have changed since the training began."""
    if not training.is_on(dataset):
        name = training.job.dataset.name
        st.info(plain(f"This training is not on the sidebar's data. It used an earlier choice, {name}."))
    elif config not in [step_plan for step_plan, _ in training.job.steps]:
        st.info("This training has other settings than the sidebar. Press Train to use the sidebar's.")
    if training.job.running:
        _live(training.job)
        return
    if training.job.error:
        show_error(training.job.error)
    if training.models:
        _finished(training)


@st.fragment(run_every=1)
def _redraw_when_done(job: Job) -> None:
    if not job.running:
        st.rerun()


@st.fragment(run_every=1)
def _live(job: Job) -> None:
    if not job.running:
        st.rerun()
    done = len(job.curves.val_loss)
    with st.container(horizontal=True, vertical_alignment="center"):
        state = (
            "Stopping"
            if job.was_stopped
            else f"Epoch {done:,} of at most {job.config.epochs:,}"
            if done
            else "Preparing"
        )
        st.progress(done / job.config.epochs, f"{plain(job.name)}: {state}")
        st.button("Stop", on_click=job.stop, disabled=job.was_stopped, icon=":material/stop:")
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
        download_button("Download checkpoint", checkpoint.read, checkpoint.name, "application/octet-stream")
        with st.popover("Command", icon=":material/terminal:"):
            _command(training, model)
    is_saved = model in training.saved_ids()
    results_view("train", model.results, saved=is_saved, owner=checkpoint.digest, checkpoint=checkpoint)
    with status:  # drawn last, since Save run is among the results
        saving_status(training, model)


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
