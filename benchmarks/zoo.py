"""Seeded training scripts as people write them, with real DGL and PyG layers. Their own outputs are the truth."""

import copy
import io
import random
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch_geometric.nn as pyg
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import MinMaxScaler, StandardScaler, normalize
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.transforms import NormalizeFeatures
from torch_geometric.utils import to_undirected

from bridge.core import Dataset, EdgeTable, Graph, NodeTable, Parts
from bridge.core.targets import class_targets
from bridge.datasets.libraries import import_dgl
from bridge.datasets.loading import open_dataset
from bridge.datasets.splits import stratified_parts

dgl = import_dgl()

PUBLISHED = ("cora", "cora", "cora", "citeseer", "chameleon-filtered", "minesweeper")
GENERATED = ("measurements", "directed measurements", "directed words")
LINEAR_ONLY = ("mlp", "appnp", "sgc")
HABITS = ("class weights", "label smoothing", "AdamW", "low rate", "high rate")
ORDINARY_TWISTS = ("", "", "", "batchnorm", "linear ends", "heavy dropout")
# Each unusual twist, with the libraries and the layers that can have it.
UNUSUAL_TWISTS = {
    "activation": ("dgl pyg", "gcn sage gat mlp"),
    "residual": ("dgl pyg", "gcn sage gat gin"),
    "aggregator": ("pyg", "sage gin"),
    "norm": ("dgl", "gcn"),
    "normalize=False": ("pyg", "gcn"),
    "normalize=True": ("pyg", "sage"),
    "add_self_loops=False": ("pyg", "gcn gat gatv2"),
    "negative_slope": ("dgl pyg", "gat gatv2"),
    "residual=True": ("dgl", "gat gatv2"),
    "jk": ("pyg", "gcn sage gat"),
    "alpha": ("pyg", "appnp"),
    "hops": ("pyg", "appnp sgc"),
    "old keys": ("pyg", "gcn"),
    "scaling": ("dgl pyg", "gcn sage gat"),
    "direction": ("dgl pyg", "gcn sage gat"),
    "own split": ("dgl pyg", "gcn sage gat appnp"),
}
# The evidence is fitted on these too, so that it is calibrated for all that the search tries.
RARE_TWISTS = {
    "output activation": ("dgl pyg", "gcn sage gat mlp"),
    "no input activation": ("dgl pyg", "gcn sage gat"),
    "no head activation": ("dgl pyg", "gcn sage gat"),
    "norm after activation": ("dgl pyg", "gcn sage"),
    "residual before activation": ("dgl pyg", "gcn sage gat"),
    "hidden l2": ("dgl pyg", "gcn sage"),
    "reversed edges": ("dgl pyg", "gcn sage gat"),
}


@dataclass(frozen=True)
class Script:
    """What a training script might do."""

    seed: int
    dataset: str
    library: str
    layer: str
    twist: str
    depth: int
    width: int
    loops: bool
    feature_norm: str
    activation: str
    weight_decay: float
    learning_rate: float
    epochs: int
    keeps_best: bool
    dropout: float
    input_dropout: float = 0.0  # of the features, and of attention
    train_share: float = 0.0  # of a random split that is given with the checkpoint
    value: str | float = ""  # that the twist gives its setting
    habit: str = ""  # one of HABITS, in place of plain cross-entropy and Adam

    @property
    def is_ordinary(self) -> bool:
        return self.twist in ORDINARY_TWISTS


def random_script(seed: int, twist: str = "") -> Script:
    """With no `twist` given, even seeds give ordinary scripts, and odd ones take the unusual twists in turn."""
    pick = random.Random(seed).choice
    if twist or seed % 2:
        twist = twist or list(UNUSUAL_TWISTS)[seed // 2 % len(UNUSUAL_TWISTS)]
        library, layer = (pick(choices.split()) for choices in (UNUSUAL_TWISTS | RARE_TWISTS)[twist])
    else:
        library = pick(["dgl", "pyg"])
        layer = pick(["gcn", "gcn", "gcn", "sage", "sage", "gat", "gat", "gatv2", "gin", *LINEAR_ONLY])
        twist = "" if layer in LINEAR_ONLY else pick(ORDINARY_TWISTS)
    datasets = {
        "old keys": GENERATED[1:],
        "reversed edges": GENERATED[1:],
        "direction": (*GENERATED[1:], "chameleon"),
        "scaling": ("cora", "citeseer", "tolokers", *GENERATED[:2], *GENERATED[:2]),
        "own split": PUBLISHED,
    }
    dataset = pick(datasets.get(twist, PUBLISHED + GENERATED))
    layer = "gcn" if dataset == "tolokers" else layer  # the others are slow on its million edges
    has_attention, has_words = "gat" in layer, dataset in ("cora", "citeseer", "directed words")
    adds_loops = has_attention or layer in ("appnp", "sgc") or (library, layer) == ("pyg", "gcn")
    script = Script(
        seed=seed,
        dataset=dataset,
        library=library,
        layer=layer,
        twist=twist,
        depth=1 if layer == "sgc" else pick([3, 4] if twist.startswith("residual") else [2, 2, 2, 3]),
        width=pick([16, 32, 32, 64]),
        loops=adds_loops or pick([True, True, False] if layer == "gcn" else [True, False, False, False]),
        feature_norm=pick(["row", "none"]) if has_words else "none",
        activation=pick(["elu", "elu", "relu"]) if has_attention else "relu",
        weight_decay=pick([0, 5e-4, 5e-4]),
        learning_rate=pick([0.01, 0.01, 0.005]),
        epochs=pick([60, 100, 100, 200]),
        keeps_best=pick([True, False]),
        dropout=pick([0.5, 0.5, 0.5, 0.2, 0.0]),
        train_share=pick([0, 0, 0, 0, 0.1, 0.6]) if dataset in ("cora", "citeseer") and twist != "own split" else 0,
    )
    scalings = ["l2", "standard"] if has_words else ["standard", "standard-train", "row-shifted", "minmax", "l2"]
    others = [name for name in ("relu", "elu", "gelu", "tanh", "leaky_relu", "silu") if name != script.activation]
    changes = {
        "heavy dropout": {"dropout": 0.6, "input_dropout": 0.6 if has_words else 0.2},
        "activation": {"activation": pick(others)},
        "aggregator": {"value": pick(["sum" if layer == "sage" else "mean", "max"])},
        "norm": {"value": pick(["right", "left", "left", "none"])},
        "normalize=False": {"loops": False},
        "add_self_loops=False": {"loops": False},
        "negative_slope": {"value": pick([0.01, 0.05, 0.5, 0.8])},
        "jk": {"activation": "relu", "loops": layer != "sage"},
        "alpha": {"value": pick([0.05, 0.2, 0.3, 0.5])},
        "hops": {"value": pick([1, 3] if layer == "sgc" else [2, 5, 20])},
        "scaling": {"feature_norm": pick(scalings)},
    }
    return replace(script, **changes.get(twist, {}))


def graph_of(script: Script) -> Dataset:
    return _generated(script.dataset, script.seed) if script.dataset in GENERATED else _published(script.dataset)


_published = cache(open_dataset)


def _generated(kind: str, seed: int) -> Dataset:
    """A user's own graph. In a directed one, some nodes have no incoming edge."""
    generator = np.random.default_rng(seed)
    n_nodes, n_classes = int(generator.integers(800, 2000)), int(generator.integers(2, 7))
    labels = generator.choice(n_classes, n_nodes, p=generator.dirichlet(np.full(n_classes, 6)))
    if "words" in kind:
        rates = 0.03 + 0.025 * (np.arange(400) % n_classes == labels[:, None])
        features = generator.random(rates.shape) < rates
    else:
        width = int(generator.choice([8, 16, 32, 64]))
        centres = generator.normal(size=(n_classes, width)) * generator.uniform(0.8, 1.6) / np.sqrt(width)
        features = centres[labels] + generator.normal(size=(n_nodes, width))
        if generator.random() < 0.6:  # columns in units of their own
            features = (features + generator.normal(size=width)) * generator.lognormal(0, 0.7, width)
    popularity = generator.lognormal(0, 0.8, n_nodes)
    n_pairs = int(n_nodes * n_classes * generator.uniform(1.5, 4))
    pairs = generator.choice(n_nodes, (2, n_pairs), p=popularity / popularity.sum())
    is_kept = (labels[pairs[0]] == labels[pairs[1]]) | (generator.random(n_pairs) < generator.uniform(0.05, 0.3))
    pairs, is_directed = pairs[:, is_kept & (pairs[0] != pairs[1])], "directed" in kind
    return Dataset(
        kind,
        Graph.of(
            NodeTable(np.arange(n_nodes), features.astype(np.float32)),
            EdgeTable(np.unique(pairs if is_directed else np.sort(pairs, axis=0), axis=1), undirected=not is_directed),
        ),
        class_targets(labels, tuple("abcdef"[:n_classes])),
        splits=(stratified_parts(labels, seed, (generator.choice([0.1, 0.3, 0.6]), 0.2)),),
    )


def parts_of(script: Script, dataset: Dataset) -> Parts:
    if script.train_share or script.twist == "own split":
        return stratified_parts(dataset.labels, script.seed, (script.train_share or 0.6, 0.2))
    return dataset.splits[0]


def _features(script: Script, dataset: Dataset) -> Tensor:
    scalers = {
        "none": np.copy,
        "row": lambda x: normalize(x, "l1"),
        "row-shifted": lambda x: NormalizeFeatures()(Data(x=torch.tensor(x))).x.numpy(),
        "l2": normalize,
        "standard": StandardScaler().fit_transform,
        "standard-train": lambda x: StandardScaler().fit(x[parts_of(script, dataset)["train"]]).transform(x),
        "minmax": MinMaxScaler().fit_transform,
    }
    return torch.tensor(scalers[script.feature_norm](dataset.features))


def _edges(script: Script, dataset: Dataset) -> Tensor:
    edges = torch.tensor(dataset.edges.index)
    edges = edges.flip(0) if script.twist == "reversed edges" else edges
    if dataset.edges.undirected != (script.twist == "direction"):
        edges = to_undirected(edges)
    if script.loops or (script.library == "pyg" and dataset.pyg_drops_loops):
        edges = edges[:, edges[0] != edges[1]]
    return torch.cat([edges, torch.arange(dataset.n_nodes).expand(2, -1)], dim=1) if script.loops else edges


def _layer(script: Script, n_in: int, n_out: int, is_last: bool) -> nn.Module:
    def chosen(twist: str, default: str | float) -> str | float:
        return script.value if script.twist == twist else default

    def network() -> nn.Module:
        return nn.Sequential(nn.Linear(n_in, script.width), nn.ReLU(), nn.Linear(script.width, n_out))

    heads = 1 if is_last else 4
    sizes, slope = (n_in, n_out // heads, heads), chosen("negative_slope", 0.2)
    for_dgl = {"attn_drop": script.input_dropout, "negative_slope": slope, "residual": script.twist == "residual=True"}
    for_pyg = {"dropout": script.input_dropout, "negative_slope": slope, "add_self_loops": script.loops}
    normalises = script.twist != "normalize=False"
    makers = {
        ("dgl", "gcn"): lambda: dgl.nn.GraphConv(n_in, n_out, chosen("norm", "both"), allow_zero_in_degree=True),
        ("pyg", "gcn"): lambda: pyg.GCNConv(
            n_in, n_out, cached=True, add_self_loops=script.loops, normalize=normalises
        ),
        ("dgl", "sage"): lambda: dgl.nn.SAGEConv(n_in, n_out, "mean"),
        ("pyg", "sage"): lambda: pyg.SAGEConv(
            n_in, n_out, chosen("aggregator", "mean"), script.twist == "normalize=True"
        ),
        ("dgl", "gat"): lambda: dgl.nn.GATConv(*sizes, **for_dgl),
        ("pyg", "gat"): lambda: pyg.GATConv(*sizes, **for_pyg),
        ("dgl", "gatv2"): lambda: dgl.nn.GATv2Conv(*sizes, **for_dgl),
        ("pyg", "gatv2"): lambda: pyg.GATv2Conv(*sizes, **for_pyg),
        ("dgl", "gin"): lambda: dgl.nn.GINConv(network(), "sum"),
        ("pyg", "gin"): lambda: pyg.GINConv(network(), aggr=chosen("aggregator", "sum")),
        ("dgl", "sgc"): lambda: dgl.nn.SGConv(n_in, n_out, k=2, cached=True),
        ("pyg", "sgc"): lambda: pyg.SGConv(n_in, n_out, K=chosen("hops", 2), cached=True),
    }
    return makers.get((script.library, script.layer), lambda: nn.Linear(n_in, n_out))()


class Net(nn.Module):
    def __init__(self, script: Script, dataset: Dataset) -> None:
        super().__init__()
        self.script, width = script, script.width
        # PyG gathers a row of features for each edge, which is slow for wide ones.
        is_slow = script.library == "pyg" and script.layer in ("sage", "gin") and dataset.n_features > 2000
        self.has_ends = script.twist in ("linear ends", "no input activation", "no head activation") or is_slow
        sizes = [dataset.n_features, *[width] * (script.depth - 1), dataset.n_classes]
        if self.has_ends:
            self.lin_in, self.lin_out = nn.Linear(sizes[0], width), nn.Linear(width, sizes[-1])
            sizes = [width] * len(sizes)
        self.layers = nn.ModuleList(
            _layer(script, n_in, n_out, i == script.depth - 1) for i, (n_in, n_out) in enumerate(pairwise(sizes))
        )
        has_norms = script.twist in ("batchnorm", "norm after activation")
        self.bns = nn.ModuleList(nn.BatchNorm1d(width) for _ in sizes[1:-1] if has_norms)
        hops, alpha = script.value if script.twist == "hops" else 10, script.value if script.twist == "alpha" else 0.1
        self.appnp = pyg.APPNP(hops, alpha, cached=True) if script.layer == "appnp" else None

    def forward(self, x: Tensor, edge_index: Tensor, g: object) -> Tensor:
        script, activation = self.script, getattr(F, self.script.activation)
        if self.has_ends:
            x = self.lin_in(x) if script.twist == "no input activation" else activation(self.lin_in(x))
        for i, layer in enumerate(self.layers):
            arguments = (x,) if isinstance(layer, nn.Linear) else (g, x) if script.library == "dgl" else (x, edge_index)
            h = layer(*arguments).flatten(1)
            x = self._finished(i, h, x) if i < script.depth - 1 or self.has_ends else h
        x = self.lin_out(x) if self.has_ends else x
        x = activation(x) if script.twist == "output activation" else x
        return self.appnp(x, edge_index) if self.appnp else x

    def _finished(self, i: int, h: Tensor, x: Tensor) -> Tensor:
        """Take hidden layer `i`'s output and input to the next layer's input."""
        twist, is_last = self.script.twist, i == self.script.depth - 1
        activation = nn.Identity() if is_last and twist == "no head activation" else getattr(F, self.script.activation)
        norm = self.bns[i] if i < len(self.bns) else nn.Identity()
        h = h + x if twist == "residual before activation" and h.shape == x.shape else h
        h = norm(activation(h)) if twist == "norm after activation" else activation(norm(h))
        h = F.dropout(F.normalize(h) if twist == "hidden l2" else h, self.script.dropout, self.training)
        return h + x if twist == "residual" and h.shape == x.shape else h


@dataclass(frozen=True)
class Trained:
    checkpoint: bytes  # a bare state_dict
    logits: np.ndarray
    optimiser: dict | None = None  # its state after the last epoch, unless the model was read from a folder


def trained(script: Script, folder: Path | None = None) -> Trained:
    """Train the script's model, or read it from the folder where an earlier call kept it."""
    if folder is None:
        return _train(script)
    checkpoint, logits = folder / f"{script.seed}.pt", folder / f"{script.seed}.npy"
    if not logits.exists():
        model = _train(script)
        folder.mkdir(parents=True, exist_ok=True)
        checkpoint.write_bytes(model.checkpoint)
        np.save(logits, model.logits)
    return Trained(checkpoint.read_bytes(), np.load(logits))


def _train(script: Script) -> Trained:
    torch.manual_seed(script.seed)
    torch.set_flush_denormal(True)  # weight decay leaves tiny numbers, which slow the CPU down
    graph = graph_of(script)
    parts, x, y, edges = (
        parts_of(script, graph),
        _features(script, graph),
        torch.tensor(graph.labels),
        _edges(script, graph),
    )
    if script.twist == "jk":
        stock = {"gcn": pyg.GCN, "sage": pyg.GraphSAGE, "gat": pyg.GAT}[script.layer]
        model = stock(graph.n_features, script.width, script.depth, graph.n_classes, script.dropout, jk="max")
        structure = (edges,)
    else:
        model, structure = Net(script, graph), (edges, dgl.graph(tuple(edges), num_nodes=len(x)))
    rate, decay = (
        (0.2, script.weight_decay / 100) if script.layer == "sgc" else (script.learning_rate, script.weight_decay)
    )
    rate *= {"low rate": 0.3, "high rate": 3}.get(script.habit, 1)
    optimiser = torch.optim.Adam(model.parameters(), lr=rate, weight_decay=decay)
    optimiser = torch.optim.AdamW(model.parameters(), lr=rate) if script.habit == "AdamW" else optimiser
    train_rows, val_rows = (parts[name][graph.labels[parts[name]] >= 0] for name in ("train", "val"))
    counts = torch.bincount(y[train_rows], minlength=graph.n_classes).clamp(min=1)
    loss = nn.CrossEntropyLoss(
        weight=1 / counts if script.habit == "class weights" else None,
        label_smoothing=0.1 * (script.habit == "label smoothing"),
    )
    best, kept = -np.inf, model.state_dict()
    dropped, cells = x.clone(), x.flatten().nonzero()[:, 0]
    values = x.flatten()[cells]
    for epoch in range(1, script.epochs + 1):
        if script.input_dropout:  # drawing for the zeros too would take most of the time
            dropped.view(-1)[cells] = F.dropout(values, script.input_dropout)
        optimiser.zero_grad()
        loss(model.train()(dropped, *structure)[train_rows], y[train_rows]).backward()
        optimiser.step()
        if script.keeps_best and epoch % 10 == 0:
            with torch.no_grad():
                accuracy, auc = scores(model.eval()(x, *structure).numpy(), graph.labels, val_rows)
            if (score := auc if graph.n_classes == 2 else accuracy) > best:
                best, kept = score, copy.deepcopy(model.state_dict())
    model.load_state_dict(kept)
    if script.twist == "old keys":  # as GCNConv stored its matrix before PyG 2
        kept = {key.replace("lin.weight", "weight"): value.t() for key, value in kept.items()}
    torch.save(kept, content := io.BytesIO())
    with torch.no_grad():
        return Trained(content.getvalue(), model.eval()(x, *structure).numpy(), optimiser.state_dict())


def scores(logits: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """Accuracy and ROC AUC, by scikit-learn."""
    rows = rows[labels[rows] >= 0]
    z, y = logits[rows].astype(np.float64), labels[rows]
    odds = {c: z[:, c] - np.logaddexp.reduce(np.delete(z, c, axis=1), axis=1) for c in np.unique(y)}
    return (z.argmax(axis=1) == y).mean(), np.mean([roc_auc_score(y == c, values) for c, values in odds.items()])


def true_settings(script: Script) -> dict[str, object]:
    """What the script's author would answer, as recipe settings. Some may not apply to the model."""
    graph, value = graph_of(script), script.value
    propagation = script.layer if script.layer in ("appnp", "sgc") else "none"
    by_twist: dict[str, dict[str, object]] = {
        "residual": {"residual": True},
        "aggregator": {"aggregator": value},
        "norm": {"adjacency_norm": {"right": "row", "left": "column"}.get(str(value), "none")},
        "normalize=False": {"adjacency_norm": "none"},
        "normalize=True": {"l2_norm": "layers"},
        "negative_slope": {"negative_slope": value},
        "residual=True": {"attention_residual": True},
        "jk": {"jk": "max"},
        "alpha": {"alpha": value},
        "hops": {"hops": value},
        "old keys": {"adjacency_norm": "sym-in"},
        "output activation": {"output_activation": True},
        "no input activation": {"input_activation": False},
        "no head activation": {"head_activation": False},
        "norm after activation": {"norm_position": "after-activation"},
        "residual before activation": {"residual": "before-activation"},
        "hidden l2": {"l2_norm": "hidden"},
        "reversed edges": {"reverse_edges": True},
    }
    return {
        "feature_norm": script.feature_norm,
        "self_loops": script.loops,
        "activation": script.activation,
        "propagation": propagation,
        "mirror_edges": graph.edges.undirected != (script.twist == "direction"),
        **by_twist.get(script.twist, {}),
    }
