"""How often is a graph classifier or a link predictor settled, given its split, and is it then right?

    python -m benchmarks.graphs_and_links [--seed N] [--models N]

Trains real DGL and PyG models, and evaluates each state_dict with its split and no settings.
"""

import argparse
import io
import random
import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric import seed_everything
from torch_geometric.data import Data
from torch_geometric.transforms import RandomLinkSplit
from torch_geometric.utils import negative_sampling, remove_self_loops, subgraph, to_undirected

from benchmarks import recipes, zoo
from bridge.core import Dataset, InputError, Run
from bridge.datasets.loading import open_dataset
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.io.source import Source

dgl = zoo.dgl
FIRST_SEED = 100  # lower seeds were used to build the search
_opened = cache(open_dataset)


@dataclass(frozen=True)
class Script:
    library: str
    layer: str
    head: str  # a pooling, or a link decoder
    seed: int = 0
    depth: int = 2
    width: int = 16
    head_depth: int = 2
    activation: str = "relu"
    batchnorm: bool = False
    row_norm: bool = False
    dropout: float = 0.0
    epochs: int = 30

    @property
    def predicts_links(self) -> bool:
        return self.head in ("dot", "product", "concat")


class Encoder(nn.Module):
    def __init__(self, script: Script, sizes: list[int], ends_in_activation: bool) -> None:
        super().__init__()
        self.script, self.n_active = script, len(sizes) - 2 + ends_in_activation
        self.convs = nn.ModuleList(self._layer(*pair) for pair in pairwise(sizes))
        self.bns = nn.ModuleList(nn.BatchNorm1d(size) for size in sizes[1 : 1 + self.n_active] if script.batchnorm)

    def _layer(self, n_in: int, n_out: int) -> nn.Module:
        def network() -> nn.Module:
            return nn.Sequential(nn.Linear(n_in, self.script.width), nn.ReLU(), nn.Linear(self.script.width, n_out))

        makers = {
            ("pyg", "gcn"): lambda: pyg.GCNConv(n_in, n_out),
            ("pyg", "sage"): lambda: pyg.SAGEConv(n_in, n_out),
            ("pyg", "gat"): lambda: pyg.GATConv(n_in, n_out),
            ("pyg", "gin"): lambda: pyg.GINConv(network()),
            ("dgl", "gcn"): lambda: dgl.nn.GraphConv(n_in, n_out),
            ("dgl", "sage"): lambda: dgl.nn.SAGEConv(n_in, n_out, "mean"),
            ("dgl", "gat"): lambda: dgl.nn.GATConv(n_in, n_out, 1),
            ("dgl", "gin"): lambda: dgl.nn.GINConv(network(), "sum"),
        }
        return makers[self.script.library, self.script.layer]()

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        script = self.script
        if script.library == "dgl":
            g = dgl.graph(tuple(edges), num_nodes=len(x))
            g = dgl.add_self_loop(dgl.remove_self_loop(g)) if script.layer in ("gcn", "gat") else g
        for i, conv in enumerate(self.convs):
            x = conv(g, x).flatten(1) if script.library == "dgl" else conv(x, edges)
            if i < self.n_active:
                x = getattr(F, script.activation)(self.bns[i](x) if script.batchnorm else x)
                x = F.dropout(x, script.dropout, self.training)
        return x


def mlp(sizes: list[int], activation: str = "relu") -> nn.Sequential:
    between = {"relu": nn.ReLU, "elu": nn.ELU, "tanh": nn.Tanh}[activation]
    return nn.Sequential(*[part for pair in pairwise(sizes) for part in (nn.Linear(*pair), between())][:-1])


class GraphClassifier(nn.Module):
    def __init__(self, script: Script, dataset: Dataset) -> None:
        super().__init__()
        sizes = [dataset.n_features, *[script.width] * (script.depth + script.head_depth - 1), dataset.n_classes]
        self.script, self.gnn = script, Encoder(script, sizes[: script.depth + 1], script.head_depth > 0)
        self.classifier = mlp(sizes[script.depth :], script.activation)

    def forward(self, x: Tensor, edges: Tensor, batch: Tensor) -> Tensor:
        x = self.gnn(x, edges)
        if self.script.library == "dgl":
            return self.classifier(dgl.ops.segment_reduce(batch.bincount(), x, self.script.head))
        pools = {"sum": pyg.global_add_pool, "mean": pyg.global_mean_pool, "max": pyg.global_max_pool}
        return self.classifier(pools[self.script.head](x, batch))


class LinkPredictor(nn.Module):
    def __init__(self, script: Script, dataset: Dataset) -> None:
        super().__init__()
        self.script, width = script, script.width
        self.encoder = Encoder(script, [dataset.n_features, *[2 * width] * (script.depth - 1), width], False)
        if script.head != "dot":
            self.predictor = mlp([width * (1 + (script.head == "concat")), *[width] * (script.head_depth - 1), 1])

    def forward(self, x: Tensor, edges: Tensor, pairs: Tensor) -> Tensor:
        first, second = self.encoder(x, edges)[pairs]
        if self.script.head == "dot":
            return (first * second).sum(dim=1, keepdim=True)
        return self.predictor(first * second if self.script.head == "product" else torch.cat([first, second], dim=1))


@dataclass(frozen=True)
class Trained:
    model: nn.Module
    split: dict[str, Any]  # as the script would save it
    test_logits: np.ndarray
    test_labels: np.ndarray


def trained(script: Script, dataset: Dataset) -> Trained:
    seed_everything(script.seed)
    torch.set_flush_denormal(True)
    x = F.normalize(torch.tensor(dataset.features), p=1) if script.row_norm else torch.tensor(dataset.features)
    edges = to_undirected(remove_self_loops(torch.tensor(dataset.edges.index))[0])
    return (_link_predictor if script.predicts_links else _graph_classifier)(script, dataset, x, edges)


def _graph_classifier(script: Script, dataset: Dataset, x: Tensor, edges: Tensor) -> Trained:
    model, graph_of_node = GraphClassifier(script, dataset), torch.tensor(dataset.graph.graph_of_node)
    labels, n = torch.tensor(dataset.labels), dataset.n_graphs
    train, val, test = (part.sort().values for part in torch.randperm(n).tensor_split([n * 7 // 10, n * 8 // 10]))

    def logits(graphs: Tensor) -> Tensor:
        kept = torch.isin(graph_of_node, graphs)
        return model(x[kept], subgraph(kept, edges, relabel_nodes=True)[0], graph_of_node[kept].unique(True, True)[1])

    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(script.epochs):
        for batch in train[torch.randperm(len(train))].tensor_split(3):
            optimiser.zero_grad()
            F.cross_entropy(logits(batch := batch.sort().values), labels[batch]).backward()
            optimiser.step()
    model.eval()
    split = {"train_idx": train, "val_idx": val, "test_idx": test}
    return Trained(model, split, logits(test).detach().numpy(), dataset.labels[test])


def _link_predictor(script: Script, dataset: Dataset, x: Tensor, edges: Tensor) -> Trained:
    model = LinkPredictor(script, dataset)
    splitting = RandomLinkSplit(0.05, 0.1, is_undirected=True, add_negative_train_samples=False)
    train, val, test = splitting(Data(edge_index=edges, num_nodes=len(x)))
    optimiser, links = torch.optim.Adam(model.parameters(), lr=0.01), train.edge_label_index
    labels = (torch.arange(2 * links.shape[1]) < links.shape[1]).float()
    for _ in range(script.epochs):
        pairs = torch.cat([links, negative_sampling(train.edge_index, len(x), links.shape[1])], dim=1)
        optimiser.zero_grad()
        logits = model(x, train.edge_index, pairs)[:, 0]
        F.binary_cross_entropy_with_logits(logits, labels[: len(logits)]).backward()
        optimiser.step()
    logits = model.eval()(x, test.edge_index, test.edge_label_index).detach().numpy()
    split = {"train_data": train, "val_data": val, "test_data": test}
    return Trained(model, split, logits, test.edge_label.long().numpy())


def random_script(seed: int) -> tuple[Script, Dataset]:
    pick, is_links = random.Random(seed).choice, seed % 2
    name = pick(["cora", "cora", "directed words"] if is_links else ["mutag", "mutag", "enzymes"])
    layer = pick(["gcn", "gcn", "sage", "gat"] if is_links else ["gcn", "gin", "gin", "sage", "gat"])
    script = Script(
        library="dgl" if (name, layer) == ("cora", "sage") else pick(["dgl", "pyg"]),
        layer=layer,
        head=pick(["dot", "dot", "product", "concat"] if is_links else ["sum", "sum", "mean", "mean", "max"]),
        seed=seed,
        depth=2 if is_links else pick([2, 3]),
        width=pick([16, 32]),
        head_depth=pick([2, 3] if is_links else [0, 1, 1, 2, 2]),
        activation=pick(["elu", "relu"] if layer == "gat" else ["relu"] * 6 + ["tanh"]),
        batchnorm=pick([False, False, not is_links]),
        row_norm=bool(is_links) and pick([False, True]),
        dropout=pick([0.0, 0.0, 0.3]),
        epochs=pick([60, 100] if is_links else [30, 60]),
    )
    if name != "directed words":
        return script, _opened(name)
    generated = zoo.graph_of(replace(zoo.random_script(seed), dataset=name))
    return script, generated.with_edges(index=np.unique(np.sort(generated.edges.index, 0), axis=1), undirected=True)


def evaluate(model: Trained, dataset: Dataset) -> Run:
    torch.save({"model": model.model.state_dict(), **model.split}, content := io.BytesIO())
    return evaluate_checkpoint(Source("model.pt", content.getvalue()), dataset, device="cpu")


def truth_of(model: Trained) -> tuple[float, float]:
    logits = np.pad(model.test_logits, ((0, 0), (int(model.test_logits.shape[1] == 1), 0)))
    return zoo.scores(logits, model.test_labels, np.arange(len(logits)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=FIRST_SEED, help="of the first model")
    parser.add_argument("--models", type=int, default=40)
    options, started = parser.parse_args(), time.process_time()
    tallies = {"graph classifiers": Counter[str](), "link predictors": Counter[str]()}
    for script, dataset in map(random_script, range(options.seed, options.seed + options.models)):
        model = trained(script, dataset)
        try:
            verdict = recipes.verdict_on(evaluate(model, dataset), truth_of(model))
        except InputError:
            verdict = "refused"
        tallies[list(tallies)[script.predicts_links]][verdict] += 1
        print(script.seed, verdict, dataset.name, script.library, script.layer, script.head, sep=" | ", flush=True)
    print(f"| | {' | '.join(recipes.VERDICTS)} |\n|---|{'--:|' * len(recipes.VERDICTS)}")
    for kind, tally in tallies.items():
        print(f"| {kind} | {' | '.join(str(tally[verdict]) for verdict in recipes.VERDICTS)} |")
    print(f"{time.process_time() - started:.0f} s of CPU time")


if __name__ == "__main__":
    main()
