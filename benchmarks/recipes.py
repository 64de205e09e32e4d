"""How often is a checkpoint's recipe recovered from its weights, and how often is a wrong result shown silently?

    python -m benchmarks.recipes [--seed N] [--models N] [--scaling-models N] [--verbose]

Trains a random zoo of real DGL and PyG models, and evaluates each bare state_dict with no settings given.
The truth is the trained model's own output, scored by scikit-learn on the split that it was trained on.
"""

import argparse
import copy
import io
import random
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
import torch
import torch_geometric.nn as pyg
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler, normalize
from torch import Tensor, nn
from torch.nn import functional as F

from bridge.datasets.graph import Graph
from bridge.datasets.libraries import import_dgl
from bridge.datasets.loading import open_dataset
from bridge.datasets.splits import Split, choose_split, stratified_parts
from bridge.errors import InputError
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.files.source import Source
from bridge.predictions.splits import Parts

dgl = import_dgl()
dataset = cache(open_dataset)
HARMLESS = 0.01  # of test accuracy and of test ROC AUC
VERDICTS = ("recovered", "harmless", "wrong, warned", "refused", "wrong, silent")


@dataclass(frozen=True)
class Script:
    """What a training script might do."""

    seed: int
    dataset: str
    library: str
    layer: str
    depth: int
    width: int
    loops: bool
    feature_norm: str
    activation: str
    twist: str
    weight_decay: float
    keeps_best: bool
    epochs: int = 100
    dropout: float = 0.5
    input_dropout: float = 0.0  # of the features, and of attention
    train_share: float = 0.0  # of a random split that is given with the checkpoint

    @property
    def group(self) -> str:
        if self.feature_norm in ("l2", "standard"):
            return "l2 or standard scaling"
        if self.twist == "regularised":
            return "row-normalised, high dropout"
        if self.twist == "own split":
            return "own random split"
        if self.layer in ("mlp", "appnp", "sgc"):
            return "Linear-only keys"
        return "unusual recipe" if self.twist in ("activation", "residual", "aggregation") else "conventional recipe"


def random_script(seed: int) -> Script:
    pick = random.Random(seed).choice
    name = pick(["cora", "cora", "citeseer", "chameleon-filtered", "minesweeper"])
    layer = pick(["gcn", "gcn", "gcn", "sage", "sage", "gat", "gat", "gin", "mlp", "appnp", "sgc"])
    library = pick(["dgl", "pyg"])
    twists = ["", "", "", "batchnorm", "linear ends", "activation", "residual", "aggregation", "own split"]
    twist = pick(["", "", "", "own split"] if layer in ("mlp", "appnp", "sgc") else twists)
    twist = "" if twist == "aggregation" and layer == "gat" else twist
    needs_loops = layer in ("gat", "appnp", "sgc") or (library, layer) == ("pyg", "gcn")
    usual = "elu" if layer == "gat" else "relu"
    return Script(
        seed=seed,
        dataset=name,
        library=library,
        layer=layer,
        depth=1 if layer == "sgc" else pick([3, 4] if twist == "residual" else [2, 2, 3]),
        width=pick([16, 32]),
        loops=needs_loops or pick([True, True, False] if layer == "gcn" else [True, False, False]),
        feature_norm=pick(["row", "none"]) if name in ("cora", "citeseer") else "none",
        activation=pick([one for one in ("relu", "elu", "gelu", "tanh") if one != usual])
        if twist == "activation"
        else usual,
        twist=twist,
        weight_decay=pick([0, 5e-4, 5e-4]),
        keeps_best=pick([True, False]),
    )


def scaling_script(seed: int) -> Script:
    """Half are GATs as in their paper, which end up under-confident. The rest really use a rare scaling."""
    pick = random.Random(seed).choice
    feature_norm = ("row", "l2", "row", "standard")[seed % 4]
    layer = "gat" if feature_norm == "row" else pick(["gat", "gcn", "sage"])
    script = Script(
        seed=seed,
        dataset=pick(["cora", "citeseer"]),
        library="dgl" if layer == "sage" else pick(["dgl", "pyg"]),
        layer=layer,
        depth=2,
        width=pick([32, 64] if layer == "gat" else [16, 32]),
        loops=layer != "sage",
        feature_norm=feature_norm,
        activation="elu" if layer == "gat" else "relu",
        twist="regularised",
        weight_decay=pick([5e-4, 5e-4, 1e-3]),
        keeps_best=pick([True, False]),
        epochs=pick([40, 100, 200]),
        train_share=pick([0, 0, 0.1, 0.6]),
    )
    return replace(script, dropout=0.6, input_dropout=pick([0.3, 0.6, 0.6])) if layer == "gat" else script


def make_layer(script: Script, n_in: int, n_out: int, is_last: bool) -> nn.Module:
    other, heads = script.twist == "aggregation", 1 if is_last else 4

    def network() -> nn.Module:
        return nn.Sequential(nn.Linear(n_in, script.width), nn.ReLU(), nn.Linear(script.width, n_out))

    makers = {
        ("dgl", "gcn"): lambda: dgl.nn.GraphConv(n_in, n_out, "right" if other else "both", allow_zero_in_degree=True),
        ("pyg", "gcn"): lambda: pyg.GCNConv(n_in, n_out, normalize=not other),
        ("dgl", "sage"): lambda: dgl.nn.SAGEConv(n_in, n_out, "gcn" if other else "mean"),
        ("pyg", "sage"): lambda: pyg.SAGEConv(n_in, n_out, "sum" if other else "mean"),
        ("dgl", "gat"): lambda: dgl.nn.GATConv(n_in, n_out // heads, heads, attn_drop=script.input_dropout),
        ("pyg", "gat"): lambda: pyg.GATConv(n_in, n_out // heads, heads, dropout=script.input_dropout),
        ("dgl", "gin"): lambda: dgl.nn.GINConv(network(), "mean" if other else "sum"),
        ("pyg", "gin"): lambda: pyg.GINConv(network(), aggr="mean" if other else "sum"),
        ("dgl", "sgc"): lambda: dgl.nn.SGConv(n_in, n_out, k=2, cached=True),
        ("pyg", "sgc"): lambda: pyg.SGConv(n_in, n_out, K=2, cached=True),
    }
    return makers.get((script.library, script.layer), lambda: nn.Linear(n_in, n_out))()


class Net(nn.Module):
    def __init__(self, script: Script, graph: Graph) -> None:
        super().__init__()
        self.script, width = script, script.width
        # PyG gathers a row of features for each edge, which is slow for wide ones.
        self.has_ends = script.twist == "linear ends" or (
            script.library == "pyg" and script.layer in ("sage", "gin") and graph.n_features > 2000
        )
        sizes = [graph.n_features, *[width] * (script.depth - 1), graph.n_classes]
        if self.has_ends:
            self.lin_in, self.lin_out = nn.Linear(sizes[0], width), nn.Linear(width, sizes[-1])
            sizes = [width] * len(sizes)
        self.layers = nn.ModuleList(
            make_layer(script, a, b, i == script.depth - 1) for i, (a, b) in enumerate(pairwise(sizes))
        )
        self.bns = nn.ModuleList(nn.BatchNorm1d(width) for _ in sizes[1:-1] if script.twist == "batchnorm")
        self.appnp = pyg.APPNP(10, 0.1, cached=True) if script.layer == "appnp" else None

    def forward(self, g: object, edge_index: Tensor, x: Tensor) -> Tensor:
        script, activation = self.script, getattr(F, self.script.activation)
        x = activation(self.lin_in(x)) if self.has_ends else x
        for i, layer in enumerate(self.layers):
            arguments = (x,) if isinstance(layer, nn.Linear) else (g, x) if script.library == "dgl" else (x, edge_index)
            h = layer(*arguments).flatten(1)
            if i < script.depth - 1 or self.has_ends:
                h = F.dropout(activation(self.bns[i](h) if i < len(self.bns) else h), script.dropout, self.training)
                h = h + x if script.twist == "residual" and h.shape == x.shape else h
            x = h
        x = self.lin_out(x) if self.has_ends else x
        return self.appnp(x, edge_index) if self.appnp else x


def parts_of(script: Script) -> Parts:
    graph = dataset(script.dataset)
    if script.train_share:
        return stratified_parts(graph.labels, script.seed, (script.train_share, 0.2))
    return stratified_parts(graph.labels, script.seed) if script.twist == "own split" else graph.splits[0]


def features_of(script: Script) -> Tensor:
    x = dataset(script.dataset).features
    if script.feature_norm == "row":
        return F.normalize(torch.tensor(x), p=1)
    scalers = {"none": np.copy, "l2": normalize, "standard": StandardScaler().fit_transform}
    return torch.tensor(scalers[script.feature_norm](x))


def train(script: Script) -> tuple[bytes, np.ndarray, np.ndarray]:
    """Return the checkpoint, the model's logits and the rows of its test split."""
    torch.manual_seed(script.seed)
    graph = dataset(script.dataset)
    parts, x, y = parts_of(script), features_of(script), torch.tensor(graph.labels)
    edges = torch.tensor(graph.directed_edges(graph.undirected)[0])
    if script.loops or (script.library == "pyg" and graph.pyg_drops_loops):
        edges = edges[:, edges[0] != edges[1]]
    edges = torch.cat([edges, torch.arange(len(x)).expand(2, -1)], dim=1) if script.loops else edges
    inputs = dgl.graph(tuple(edges), num_nodes=len(x)), edges, x
    model = Net(script, graph)
    rate, decay = (0.2, script.weight_decay / 100) if script.layer == "sgc" else (0.01, script.weight_decay)
    optimiser = torch.optim.Adam(model.parameters(), lr=rate, weight_decay=decay)
    train_rows, val_rows = (parts[name][graph.labels[parts[name]] >= 0] for name in ("train", "val"))
    best, kept = -np.inf, model.state_dict()
    dropped, cells = x.clone(), x.flatten().nonzero()[:, 0]
    values = x.flatten()[cells]
    for epoch in range(1, script.epochs + 1):
        if script.input_dropout:  # drawing for the zeros too would take most of the time
            dropped.view(-1)[cells] = F.dropout(values, script.input_dropout)
        optimiser.zero_grad()
        F.cross_entropy(model.train()(*inputs[:2], dropped)[train_rows], y[train_rows]).backward()
        optimiser.step()
        if script.keeps_best and epoch % 10 == 0:
            with torch.no_grad():
                accuracy, auc = scores(model.eval()(*inputs).numpy(), graph.labels, val_rows)
            if (score := auc if graph.n_classes == 2 else accuracy) > best:
                best, kept = score, copy.deepcopy(model.state_dict())
    model.load_state_dict(kept)
    torch.save(kept, content := io.BytesIO())
    with torch.no_grad():
        return content.getvalue(), model.eval()(*inputs).numpy(), parts["test"]


def scores(logits: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    rows = rows[labels[rows] >= 0]
    z, y = logits[rows].astype(np.float64), labels[rows]
    odds = {c: z[:, c] - np.logaddexp.reduce(np.delete(z, c, axis=1), axis=1) for c in np.unique(y)}
    return (z.argmax(axis=1) == y).mean(), np.mean([roc_auc_score(y == c, one) for c, one in odds.items()])


def judge(script: Script, content: bytes, logits: np.ndarray, test_rows: np.ndarray) -> tuple[str, set[str]]:
    """Return the verdict, and the kinds of the warnings."""
    graph = dataset(script.dataset)
    split = Split(parts_of(script), "the script's split", "own") if script.train_share else choose_split(graph)
    try:
        run = evaluate_checkpoint(Source("model.pt", content), graph, split, device="cpu")
    except InputError:
        return "refused", set()
    kinds = {doubt.kind for doubt in run.origin.doubts}
    if script.twist != "own split" and np.allclose(run.scores.values, logits, rtol=1e-3, atol=1e-3):
        return "recovered", kinds
    shown = run.metrics["test"].accuracy, run.metrics["test"].roc_auc
    if np.abs(np.subtract(shown, scores(logits, graph.labels, test_rows))).max() <= HARMLESS:
        return "harmless", kinds
    return "wrong, warned" if kinds else "wrong, silent", kinds


def report(results: list[tuple[Script, str, set[str]]]) -> None:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for script, verdict, kinds in results:
        for group in (script.group, "total"):
            tallies[group].update(
                ["models", verdict, *["recovered, but warned"] * (verdict == "recovered" and bool(kinds))]
            )
    columns = ("models", *VERDICTS, "recovered, but warned")
    print(f"| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for group in sorted(tallies, key=lambda group: (group == "total", group.lower())):
        print(f"| {group} | {' | '.join(str(tallies[group][column]) for column in columns)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--seed", type=int, default=2000, help="of the first model; those below 2000 set the thresholds"
    )
    parser.add_argument("--models", type=int, default=80)
    parser.add_argument("--scaling-models", type=int, default=24, help="further ones that test feature scaling")
    parser.add_argument("--verbose", action="store_true", help="print each model's verdict")
    options, started, results = parser.parse_args(), time.perf_counter(), []
    torch.set_flush_denormal(True)  # weight decay leaves tiny numbers, which slow the CPU down
    scripts = [random_script(options.seed + i) for i in range(options.models)]
    scripts += [scaling_script(options.seed + i) for i in range(options.scaling_models)]
    for script in scripts:
        verdict, kinds = judge(script, *train(script))
        results.append((script, verdict, kinds))
        if options.verbose:
            print(verdict, sorted(kinds), script, flush=True)
    report(results)
    print(f"{time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()
