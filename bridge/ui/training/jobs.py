"""The trainings of one visitor. They run in the background, so they outlast reruns and visits to other pages."""

from dataclasses import dataclass
from functools import cached_property

import streamlit as st

from bridge.datasets.graph_set import Dataset
from bridge.evaluation.results import Results
from bridge.files.home import file_stem
from bridge.files.source import Source
from bridge.ui.data_inputs import dataset_arguments
from bridge.workspace.jobs import Job

KEPT_TRAININGS = 5


@dataclass(frozen=True, eq=False)
class Training:
    job: Job
    dataset_arguments: tuple[str, str | None]  # as --dataset and --edges

    @cached_property
    def outcome(self) -> tuple[Results, Source]:
        """Read this only once the job has a result."""
        assert self.job.result
        return Results(self.job.result.run), Source(f"{file_stem(self.job.name)}.pt", self.job.result.checkpoint)


def latest_training() -> Training | None:
    return _trainings()[-1] if _trainings() else None


def start_training(job: Job) -> None:
    job.start()
    _trainings()[:] = [*_trainings(), Training(job, dataset_arguments())][-KEPT_TRAININGS:]


def trained_checkpoints(dataset: Dataset | None) -> dict[str, Source]:
    finished = [
        one
        for one in _trainings()
        if not one.job.running and one.job.result and dataset and one.job.dataset.digest == dataset.digest
    ]
    return {f"Trained here, {i + 1}: {one.job.name}": one.outcome[1] for i, one in enumerate(finished)}


def _trainings() -> list[Training]:
    trainings: list[Training] = st.session_state.setdefault("trainings", [])
    return trainings
