from dataclasses import replace

import numpy as np
import pytest

from bridge.core import InputError, UnavailableError
from bridge.datasets.loading import open_dataset
from bridge.evaluation.trained import train_with_config
from bridge.training.config import TrainConfig
from bridge.workspace.jobs import MAX_JOBS, Job
from bridge.workspace.runs import list_runs, load_run
from tests.graphs import communities

pytestmark = pytest.mark.slow
ENDLESS = TrainConfig(width=4, epochs=100_000, patience=0)


def test_jobs_are_bounded_and_a_stopped_one_keeps_its_model_and_frees_its_place():
    jobs, late = (
        [Job(communities(), ENDLESS, "mine") for _ in range(MAX_JOBS)],
        Job(communities(), TrainConfig(epochs=2), "b"),
    )
    try:
        for job in jobs:
            job.start()
        with pytest.raises(UnavailableError):
            late.start()
        while jobs[0].running and not (snapshot := jobs[0].curves).val_loss:
            jobs[0].wait(0.01)
        n_epochs = len(snapshot.val_loss)
        while jobs[0].running and jobs[0].curves is snapshot:
            jobs[0].wait(0.01)
        assert len(snapshot.val_loss) == len(snapshot.train_loss) == n_epochs
    finally:
        for job in jobs:
            job.stop()
            job.wait()
    assert (jobs[0].running, jobs[0].error, jobs[0].models[0].results.run.origin.name) == (False, None, "mine")
    assert jobs[0].curves == jobs[0].models[0].curves
    late.start()
    late.wait()
    assert len(late.curves.val_loss) == 2


def test_one_job_saves_a_run_for_each_split_as_separate_trainings_would():
    dataset, config = open_dataset("demo-mines"), TrainConfig(width=4, epochs=2, split_index=1)
    with pytest.raises(InputError, match="no split 3"):
        Job(dataset, config, "m", n_splits=3).start()
    job = Job(dataset, config, "m", save=True, n_splits=2)
    job.start()
    job.wait()
    saved = {run.name: load_run(run.id) for run in list_runs().runs}
    assert saved.keys() == {"m, split 1", "m, split 2"}
    for i in (1, 2):
        alone = train_with_config(dataset, replace(config, split_index=i)).run
        np.testing.assert_array_equal(saved[f"m, split {i}"].scores.values, alone.scores.values)
        np.testing.assert_array_equal(saved[f"m, split {i}"].splits["test"], dataset.splits[i]["test"])


def test_a_stop_begins_no_further_split():
    job = Job(open_dataset("demo-mines"), ENDLESS, "m", save=True, n_splits=3)
    job.start()
    job.stop()
    job.wait()
    assert [run.name for run in list_runs().runs] == ["m, split 0"]


def test_a_job_keeps_every_split_and_writes_nothing_unless_asked(bridge_home):
    job = Job(open_dataset("demo-mines"), TrainConfig(width=4, epochs=2), "m", n_splits=2)
    job.start()
    job.wait()
    assert [model.results.run.origin.split_index for model in job.models] == [0, 1]
    assert not (bridge_home / "runs").exists()


def test_a_failure_is_kept_as_a_diagnostic():
    job = Job(communities().with_classes(labels=np.zeros(90, int)), ENDLESS, "mine")
    job.start()
    job.wait()
    assert job.models == []
    assert "nothing to learn" in job.error.message
