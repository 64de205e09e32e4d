import pickle
import shutil

import numpy as np
import pytest

from bridge.core import DamagedError, InputError, MissingError
from bridge.datasets import load_dataset
from bridge.datasets.catalogue import CATALOGUE
from bridge.datasets.checksums import CHECKSUMS
from bridge.datasets.libraries import import_dgl
from bridge.datasets.planetoid import unpickle

# As published: nodes, undirected edges, features, classes, splits, and the sizes of train, val and test.
FACTS = {
    "cora": (2708, 5278, 1433, 7, 1, [140, 500, 1000]),
    "CiteSeer": (3327, 4552, 3703, 6, 1, [120, 500, 1000]),
    "minesweeper": (10000, 39402, 7, 2, 10, [5000, 2500, 2500]),
    "tolokers": (11758, 519000, 10, 2, 10, [5879, 2939, 2940]),
    "chameleon": (2277, 31371, 2325, 5, 10, [1092, 729, 456]),
    "chameleon_filtered": (890, 8854, 2325, 5, 10, [409, 287, 194]),
    "actor": (7600, 26659, 932, 5, 10, [3648, 2432, 1520]),
    "texas": (183, 279, 1703, 5, 10, [87, 59, 37]),
}
MASKS = ["train_mask", "val_mask", "test_mask"]


def pairs(edges, loops=True):
    return sorted((u, v) for u, v in zip(*(side.tolist() for side in edges), strict=True) if loops or u != v)


def copy_files(folder, pattern, target):
    target.mkdir(parents=True)
    for path in folder.glob(pattern):
        shutil.copyfile(path, target / path.name)


@pytest.mark.parametrize("name", FACTS)
@pytest.mark.slow
def test_a_public_dataset_has_its_published_counts(shared, name):
    dataset = load_dataset(name)
    sources, targets = dataset.graph.directed_edges(dataset.edges.undirected)[0]
    sizes = [len(rows) for rows in dataset.splits[0].values()]
    counts = (
        dataset.n_nodes,
        (sources != targets).sum() / 2,
        dataset.n_features,
        dataset.n_classes,
        len(dataset.splits),
        sizes,
    )
    assert counts == FACTS[name]
    assert CATALOGUE[dataset.name].size == f"{dataset.n_nodes:,} nodes, {dataset.n_classes} classes"


@pytest.mark.parametrize("name", ["cora", "citeseer"])
@pytest.mark.slow
def test_planetoid_agrees_with_pyg(shared, tmp_path, name):
    datasets = pytest.importorskip("torch_geometric.datasets")
    copy_files(shared / "datasets/planetoid", f"ind.{name}.*", tmp_path / name / "raw")
    theirs, ours = datasets.Planetoid(tmp_path, name)[0], load_dataset(name)
    for their_key, our_key in [("x", "feat"), ("y", "label"), *zip(MASKS, MASKS, strict=True)]:
        assert theirs[their_key].equal(ours.ndata[our_key]), our_key
    assert pairs(theirs.edge_index) == pairs(ours.edges.index, loops=False)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_citeseer_agrees_with_dgl(shared, tmp_path):
    try:
        dgl = import_dgl()
    except InputError:
        pytest.skip("DGL is absent")
    copy_files(shared / "datasets/planetoid", "ind.citeseer.*", tmp_path / "citeseer_d6836239")
    theirs, ours = dgl.data.CiteseerGraphDataset(raw_dir=str(tmp_path), verbose=False)[0], load_dataset("citeseer")
    for key in ["label", *MASKS]:
        assert theirs.ndata[key].equal(ours.ndata[key]), key
    scaled = ours.features / ours.features.sum(axis=1, keepdims=True).clip(min=1)
    assert abs(theirs.ndata["feat"].numpy() - scaled).max() < 1e-7
    assert pairs(theirs.edges()) == pairs(ours.edges.index)


@pytest.mark.slow
def test_minesweeper_agrees_with_pyg(shared, tmp_path):
    datasets = pytest.importorskip("torch_geometric.datasets")
    copy_files(shared / "datasets/heterophilous", "minesweeper.npz", tmp_path / "minesweeper/raw")
    theirs, ours = datasets.HeterophilousGraphDataset(tmp_path, "minesweeper")[0], load_dataset("minesweeper", 7)
    assert theirs.x.equal(ours.ndata["feat"])
    assert theirs.y.equal(ours.ndata["label"])
    assert all(theirs[key][:, 7].equal(ours.ndata[key]) for key in MASKS)
    assert pairs(theirs.edge_index) == pairs(ours.graph.directed_edges(ours.edges.undirected)[0])


@pytest.mark.parametrize("name", ["demo-digits", "demo-breast-cancer", "demo-mines"])
@pytest.mark.slow
def test_a_demo_needs_no_files_and_is_the_same_every_time(monkeypatch, name):
    monkeypatch.delenv("BRIDGE_DATA_DIR")
    dataset = load_dataset(name)
    assert dataset.content_digest == load_dataset(name).content_digest
    assert CATALOGUE[name].size == f"{dataset.n_nodes:,} nodes, {dataset.n_classes} classes"
    assert sorted(np.concatenate(list(dataset.splits[0].values()))) == list(range(dataset.n_nodes))
    assert all(len(set(dataset.labels[rows])) == dataset.n_classes for rows in dataset.splits[0].values())
    assert set(dataset.edges.index.ravel()) == set(range(dataset.n_nodes))


@pytest.mark.slow
def test_checksums_are_the_published_ones(shared):
    published = dict(line.split()[::-1] for line in (shared / "datasets/SHA256SUMS").read_text().splitlines())
    ours = {path: checksum for path, checksum in CHECKSUMS.items() if not checksum.startswith("git:")}
    assert ours == {path: checksum for path, checksum in published.items() if not path.startswith("tu/")}


def test_a_changed_file_on_disk_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("BRIDGE_DATA_DIR", str(tmp_path))
    (tmp_path / "heterophilous").mkdir()
    (tmp_path / "heterophilous/texas.npz").write_bytes(b"other")
    with pytest.raises(DamagedError, match="checksum differs"):
        load_dataset("texas")


def test_the_unpickler_calls_nothing_that_it_does_not_know(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    (tmp_path / "ind.cora.x").write_bytes(pickle.dumps(Touch(), protocol=2))
    with pytest.raises(InputError, match="not a Planetoid file"):
        unpickle(tmp_path / "ind.cora.x")
    assert not (tmp_path / "touched").exists()


@pytest.mark.slow
def test_an_unknown_name_or_split_is_refused_with_the_choices():
    with pytest.raises(MissingError, match="Did you mean citeseer"):
        load_dataset("citeser")
    with pytest.raises(InputError, match="only split 0"):
        load_dataset("demo-digits", split_index=1)
