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


@pytest.mark.parametrize(
    ("path", "options", "written", "said"),
    [
        ("appnp_K5alpha0.1.pt", {"K": 10, "alpha": 0.1}, [], "K=5"),
        ("appnpAlpha0.2.pt", {"alpha": 0.1}, [], "alpha=0.2"),
        ("sgc_hops3.pt", {"num_hops": 2}, [], "num_hops=3"),
        ("sgc_3-hop.pt", {"hops": 2}, [], "hops=3"),
        ("alpha0_2.pt", {"alpha": 0.1}, ["alpha0_1.pt"], "alpha=0.2"),
        ("gcn_cornell.pt", {"dataset": "Texas"}, ["gcn_Texas.pt"], "dataset=cornell"),
        ("gcn_norm_True.pt", {"normalise": False}, ["gcn_norm_False.pt"], "normalise=true"),
        ("sgc_k3.pt", {"num_hops": 2}, ["sgc_k2.pt"], "num_hops=3"),
        ("a_0.2_lr0.05.pt", {"alpha": 0.1, "lr": 0.01}, ["a_0.1_lr0.01.pt"], "alpha=0.2"),
        ("a0.2/model.pt", {"alpha": 0.1}, ["a0.1/model.pt"], "alpha=0.2"),
    ],
)
def test_a_name_that_gives_another_value_is_refused(path, options, written, said):
    with pytest.raises(MismatchError, match=f"with {said}, and not"):
        check(path, options, written=written)


@pytest.mark.parametrize(
    ("path", "options", "written"),
    [
        ("gcn_2_layers_64_hidden.pt", {"layers": 2, "hidden": 64}, []),
        ("hidden-64-layers-3.pt", {"layers": 3, "hidden": 64}, []),
        ("epoch=3-alpha=0.1.ckpt", {"alpha": 0.1}, []),
        ("gcn_3hops_200.pt", {"hops": 3}, []),
        ("gcn_hidden_20240501.pt", {"hidden": 64}, []),
        ("layers3_mlp_layers1.pt", {"layers": 3, "mlp_layers": 1}, []),
        ("train_ratio60.pt", {"train_ratio": 0.6}, []),
        ("gcn.t7", {"t": 1.0}, []),
        ("fold3.pt", {"fold": 10}, ["fold0.pt", "fold9.pt"]),
        ("alpha0.33.pt", {"alpha": 1 / 3}, ["alpha0.33.pt"]),
        ("gcn_best.pt", {"dataset": "cora"}, ["gcn_cora.pt"]),
        ("gcn_epoch50.pt", {"layers": 2}, ["gcn_epoch2.pt"]),
        ("gcn_57.pt", {"heads": 1}, ["gcn_1.pt"]),
        ("gcn_57.pt", {"hidden": 200, "epochs": 200}, ["gcn_200.pt"]),
        ("gcn_0.05.pt", {"lr": 0.01}, ["gcn_0.01.pt"]),
        ("sage_3.pt", {"layers": 2}, ["gcn_2.pt"]),
    ],
)
def test_a_name_that_may_give_the_same_is_not(path, options, written):
    check(path, options, written=written)
