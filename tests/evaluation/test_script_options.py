"""A checkpoint's saved arguments and its name, as people write them, against the options of a script."""

from types import SimpleNamespace

import numpy as np
import pytest

from bridge.core import MismatchError
from bridge.evaluation.script_options import check_options


def check(path, options, *, saved=None, final=None, written=()):
    folder, _, name = path.rpartition("/")
    script = SimpleNamespace(
        options=options,
        final_options=options | (final or {}),
        script=SimpleNamespace(name="train.py"),
        trainings=[SimpleNamespace(files={f"/work/{file}" for file in written})],
    )
    check_options(SimpleNamespace(name=name, hyperparameters=saved or {}), script, folder)


@pytest.mark.parametrize(
    ("name", "value", "saved"),
    [
        ("root_weight", True, False),
        ("log_features", False, True),
        ("drop_self_loops", False, True),
        ("path_length", 2, 3),
        ("dir_alpha", 0.5, 1.0),
        ("split_file", "splits/a.npz", "splits/b.npz"),
        ("norm", None, "sym"),
    ],
)
def test_a_saved_argument_that_changes_the_result_must_be_given(name, value, saved):
    with pytest.raises(MismatchError, match=f"{name}={saved}, and not {value}"):
        check("model.pt", {name: value}, saved={name: saved})


@pytest.mark.parametrize(
    ("name", "value", "saved"),
    [
        ("data", "./data", "/scratch/data"),
        ("datadir", "data", "/scratch/graphs"),
        ("split_file", "a.npz", "/scratch/a.npz"),
        ("output", "out", "results/3"),
        ("model_path", "model.pt", "best.pt"),
        ("log_steps", 1, 10),
        ("attn_drop", 0.5, 0.1),
        ("alpha", 0.1, np.float32(0.1)),
    ],
)
def test_one_that_changes_nothing_need_not(name, value, saved):
    check("model.pt", {name: value}, saved={name: saved})


def test_a_script_may_change_its_arguments_before_it_saves_them():
    options, final = {"hidden": 8, "n_classes": None}, {"hidden": 64, "n_classes": 7}
    check("model.pt", options, saved=final, final=final)
    with pytest.raises(MismatchError, match="hidden=128"):
        check("model.pt", options, saved={"hidden": 128}, final=final)
