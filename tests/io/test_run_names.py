import numpy as np
import pytest

from bridge.io.run_names import epoch_in_name, model_in_name, progress_of, seed_in_name, split_in_name


@pytest.mark.parametrize(
    ("name", "epoch"),
    [
        ("sweep1_epoch50.pt", 50),
        ("deep3_ep7.pt", 7),
        ("step500_epoch3.pt", 3),
        ("epoch=3-step=40.ckpt", 3),
        ("gcnEpoch_012.pth.tar", 12),
        ("epoch200/gcn_epoch50.pt", 50),
        ("epoch7/model.safetensors", 7),
        ("gcn_epoch50_max_epoch200.pt", 50),
        *((name, None) for name in ("gcn_seed42.pt", "gcn_split3.pt", "gcn2.pt", "gcn_lr0.01.pt", "rep2.pt")),
        *((name, None) for name in ("gcn_20240131.pt", "step40.pt", "epochs200/best.pt", "sleep5.pt", "eps0.1.pt")),
    ],
)
def test_only_a_number_that_is_called_an_epoch_is_one(name, epoch):
    assert epoch_in_name(name) == epoch


@pytest.mark.parametrize(
    ("name", "split"),
    [
        *((name, 3) for name in ("gcn_split3.pt", "split=3/gcn.pt", "gcnSplit03.pt", "GCNFold3.pt", "GCN, split 3")),
        *((name, 3) for name in ("split_idx_3.pt", "split1/gcn_split3.pt", "fold3of10.pt", "split3_n_split10.pt")),
        *((name, 3) for name in ("5fold/fold3.pt", "seed1-fold3.pt", "split3_epoch97.pt", "gcn_2_fold3.pt")),
        *((name, None) for name in ("scaffold1.pt", "manifold_2.pt", "kfold5.pt", "k_fold_5.pt", "10fold_2layers.pt")),
        *((name, None) for name in ("split0.8.pt", "split_60_20_20.pt", "split80-20.pt", "split_seed3.pt")),
        *((name, None) for name in ("splits10.pt", "num_split_5.pt", "split/3layers.pt", "KFold5.pt")),
    ],
)
def test_only_a_number_that_says_which_split_is_one(name, split):
    assert split_in_name(name) == split


@pytest.mark.parametrize(
    ("names", "epochs", "expected"),
    [
        (["best.pt", "gcn_epoch5.pt"], [9, None], ("epoch", [9, 5])),
        (["gcn_seed1_10.pt", "gcn_seed1_200.pt"], [None, None], ("epoch", [10, 200])),
        (["m_10_0.71.pt", "m_20_0.82.pt"], [None, None], ("epoch", [10, 20])),
        (["m_10_acc71.pt", "m_20_acc82.pt"], [None, None], ("epoch", [10, 20])),
        (["step40.pt", "step80.pt"], [None, None], ("step", [40, 80])),
        (["epoch=0-step=40.ckpt", "epoch=0-step=80.ckpt"], [0, 0], ("step", [40, 80])),
        (["epoch=0-step=40.ckpt", "epoch=1-step=80.ckpt"], [0, 1], ("epoch", [0, 1])),
        (["gcn_1.pt", "gcn_2.pt"], [200, 200], ("epoch", [200, 200])),
        (["gcn_seed42.pt", "gcn_seed43.pt"], [None, None], None),
        (["gcn_run_1.pt", "gcn_run_2.pt"], [None, None], None),
        (["s1_10.pt", "s2_20.pt"], [None, None], None),
        (["gcn_1_10.pt", "gcn_2_20.pt"], [None, None], None),
        (["gcn_10.pt", "sage_20.pt"], [None, None], None),
        (["gcn_20240131.pt", "gcn_20240201.pt"], [None, None], None),
    ],
)
def test_a_series_is_ordered_by_what_counts_its_progress(names, epochs, expected):
    assert progress_of(names, epochs) == expected


def test_a_name_gives_back_what_it_was_made_of():
    random = np.random.default_rng(0)
    models = ["GCN", "GCN+", "GCN++", "GCN*", "GCN'", "GCN-", "GCN2", "sweep1", "deep4", "gcn.large", "gcn_lr0.01"]
    for _ in range(300):
        model, numbers = str(random.choice(models)), random.integers(100, size=3).tolist()
        between, inside = random.choice(["_", "-", "/", " ", ", "]), random.choice(["", "_", "-", "=", " "])
        parts = [f"{word}{inside}{n}" for word, n in zip(("split", "seed", "epoch"), numbers, strict=True)]
        name = between.join(random.permutation([model, *parts])) + random.choice(["", ".pt", ".pth.tar", ".npy"])
        found = [read(name) for read in (model_in_name, split_in_name, seed_in_name, epoch_in_name)]
        assert found == [model, *numbers], name
