"""Start a training, watch it, stop it, and see its results."""

import streamlit as st

from bridge.datasets.graph_set import Dataset
from bridge.errors import counted
from bridge.metrics.table import METRICS
from bridge.training.options import Plan
from bridge.training.plan import command_line, default_name, has_own_splits
from bridge.ui.compare.inputs import ACROSS_SPLITS
from bridge.ui.live_chart import live_lines
from bridge.ui.results.view import results_view
from bridge.ui.settings import is_loopback, password
from bridge.ui.training.jobs import Training, start_training
from bridge.ui.widgets import Problems, download_button, plain, show_error
from bridge.workspace.jobs import Job


def start_controls(dataset: Dataset, plan: Plan, problems: Problems, *, busy: bool) -> None:
    suggested = default_name(plan, dataset)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name of the run", placeholder=suggested, max_chars=200, key="run_name").strip()
        # On a shared server, a run on an uploaded graph would show that graph to everyone.
        is_alone = is_loopback(st.get_option("server.address")) and not password()
        help = "Everyone who can open this dashboard sees saved runs, with their graph and labels."
        save = dataset.published or st.toggle("Save the run", is_alone, help=help)
        n_splits = _splits_input(dataset, plan) if save else 1
        if st.button("Train", type="primary", icon=":material/play_arrow:", disabled=busy or problems.found):
            problems.attempt(start_training, Job(dataset, plan, name or suggested, save=save, n_splits=n_splits))
            if not problems.found:
                st.rerun()


def _splits_input(dataset: Dataset, plan: Plan) -> int:
    most = len(dataset.splits) - plan.split_index if has_own_splits(plan, dataset) else 1
    if most < 2:
        return 1
    help = "Train on the chosen split and the following ones in turn, for a mean over them on the Compare page."
    counts = range(1, most + 1)
    return st.selectbox("Splits", counts, width=110, help=help, key="n_splits", persist_state="session")


def training_view(training: Training) -> None:
    job = training.job
    if job.running:
        _live(job)
    elif job.result is None:
        show_error(job.error)
    else:
        _finished(training)


@st.fragment(run_every=1)
def _live(job: Job) -> None:
    if not job.running:
        st.rerun()
    done = len(job.curves.val_loss)
    with st.container(horizontal=True, vertical_alignment="center"):
        state = (
            "Stopping" if job.stopping else f"Epoch {done:,} of at most {job.plan.epochs:,}" if done else "Preparing"
        )
        st.progress(done / job.plan.epochs, f"{plain(job.name)}: {state}")
        st.button("Stop", on_click=job.stop, disabled=job.stopping, icon=":material/stop:")
    st.caption("Stop keeps the best epoch so far, which a dot marks. Training goes on while you visit other pages.")
    _curves(job)


def _finished(training: Training) -> None:
    job, (results, checkpoint) = training.job, training.outcome
    n_epochs = len(job.curves.val_loss)
    if job.why_unsaved:
        st.warning(plain(job.why_unsaved), icon=":material/warning:")
    kept = f"kept epoch {job.curves.best_epoch}, the best on val.{job.curves.advice}"
    with st.expander(f"Trained for {counted(n_epochs, 'epoch')}, and {kept}"):
        _curves(job)
    with st.container(horizontal=True, vertical_alignment="center"):
        download_button("Download checkpoint", checkpoint.read, checkpoint.name, "application/octet-stream")
        with st.popover("Command", icon=":material/terminal:"):
            unlike = (
                "Training was stopped within its first epoch. This finishes that epoch, so its results will differ."
            )
            st.caption(unlike if job.curves.cut_short else "This repeats the training.")
            stopped_early = job.was_stopped and n_epochs < job.plan.epochs
            command = command_line(job.plan, *training.dataset_arguments)
            st.code(command + f" --epochs {n_epochs}" * stopped_early, language="bash", wrap_lines=True)
        if job.run_id:
            st.page_link(
                "pages/runs.py", label="Saved as a run", icon=":material/check:", query_params={"run": job.run_id}
            )
        if job.run_id and job.n_done > 1:
            label, query = f"Compare the {job.n_done} splits", {"mode": ACROSS_SPLITS}
            st.page_link("pages/compare.py", label=label, icon=":material/compare_arrows:", query_params=query)
    results_view("train", results, saved=bool(job.run_id))


def _curves(job: Job) -> None:
    curves = job.curves
    if not curves.val_loss:
        return
    metric, cards = METRICS[curves.metric_type], st.grid(2, min_column_width=350)
    with cards.card("Loss", key="loss_curves"):
        live_lines({"train": curves.train_loss, "val": curves.val_loss}, "Loss", curves.best_epoch)
    with cards.card(f"Validation {metric.in_sentence}", key="validation_curve"):
        live_lines({"val": curves.val_metric}, metric.title, curves.best_epoch)
