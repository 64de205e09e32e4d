"""Three layers of width 256, beside DGL and PyG with the same weights.

python -m benchmarks.inference [--device cuda] [--size arxiv|products] [--models gcn sage gat]

Everyone is given a graph that already has its loops, and may keep what they build from it on the first call. PyG's
sparse adjacency is normalised beforehand. DGL is left out on a GPU, since its PyPI build has no CUDA.
"""

import argparse
import io
import threading
import warnings
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import psutil
import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn

from benchmarks.graphs import SIZES, Size, skewed_graph
from benchmarks.timing import HEADER, race
from bridge.checkpoints.opening import open_checkpoint
from bridge.checkpoints.recipe import with_choices
from bridge.checkpoints.runners import Rebuilt
from bridge.core import Dataset, EdgeTable, Graph, NodeTable
from bridge.core.targets import class_targets
from bridge.datasets.libraries import import_dgl
from bridge.io.source import Source
from bridge.models import GCN
from bridge.models.inputs import Inputs

WIDTH, HEADS = 256, 4
Call = Callable[[], Tensor]
DGL_KEYS = {
    "gcn": {"lin.weight": "weight", "bias": "bias"},
    "sage": {"lin_l.weight": "fc_neigh.weight", "lin_l.bias": "fc_self.bias", "lin_r.weight": "fc_self.weight"},
    "gat": {"lin.weight": "fc.weight", "att_src": "attn_l", "att_dst": "attn_r", "bias": "bias"},
}


def generated(size: Size) -> Dataset:
    """A graph with one loop at each node and no repeated edge, which a sparse matrix would merge."""
    n, (sources, targets) = size.n_nodes, skewed_graph(size.n_nodes, size.n_edges)
    pairs = np.random.default_rng(0).permutation(np.unique(np.r_[sources * n + targets, np.arange(n) * (n + 1)]))
    features = np.random.default_rng(0).standard_normal((n, size.n_features), dtype=np.float32)
    classes = tuple(map(str, range(size.n_classes)))
    return Dataset(
        "generated",
        Graph.of(NodeTable(np.arange(n), features), EdgeTable(np.stack(divmod(pairs, n)))),
        class_targets(np.zeros(n, dtype=np.int64), classes),
    )


def layers_of(library: object, model: str, dataset: Dataset) -> nn.ModuleList:
    layers = nn.ModuleList()
    for a, b in pairwise([dataset.n_features, WIDTH, WIDTH, dataset.n_classes]):
        heads = HEADS if b == WIDTH else 1
        name, arguments, options = {
            "gcn": ("GCNConv", (a, b), {"normalize": False}) if library is pyg else ("GraphConv", (a, b), {}),
            "sage": ("SAGEConv", (a, b, "mean"), {}),
            "gat": ("GATConv", (a, b // heads, heads), {"add_self_loops": False} if library is pyg else {}),
        }[model]
        layers.append(getattr(library, name)(*arguments, **options))
    return layers.eval()


def stacked(layers: nn.ModuleList, x: Tensor, apply: Callable[[nn.Module, Tensor], Tensor]) -> Call:
    def call() -> Tensor:
        h = x
        for layer in layers[:-1]:
            h = apply(layer, h).relu_()
        return apply(layers[-1], h)

    return call


def dgl_weights(model: str, layers: nn.ModuleList) -> dict[str, Tensor]:
    return {
        f"{i}.{DGL_KEYS[model][key]}": value.t() if model == "gcn" else value
        for i, layer in enumerate(layers)
        for key, value in layer.state_dict().items()
    }


def our_call(model: str, layers: nn.ModuleList, dataset: Dataset, x: Tensor, edges: Tensor) -> Call:
    """The public GCN, which checks at each call that the edges are unchanged, or a checkpoint as the pages run it."""
    if model == "gcn":
        gcn = GCN(dataset.n_features, WIDTH, dataset.n_classes, 2, 0.5).to(x.device).eval()
        gcn.layers.load_state_dict(dgl_weights(model, layers))
        return lambda: gcn(edges, x)
    torch.save(layers.state_dict(), content := io.BytesIO())
    runner = Rebuilt(open_checkpoint(Source("model.pt", content.getvalue())), dataset, {})
    recipe = with_choices(runner.starts[0], {"self_loops": False, "activation": "relu"})
    inputs = Inputs(dataset, x.device)
    return lambda: runner.run(recipe, inputs).logits


def contest(model: str, dataset: Dataset, device: str) -> tuple[Call, dict[str, tuple[Call, float]]]:
    torch.manual_seed(0)
    layers = layers_of(pyg, model, dataset).to(device)
    x, edges = torch.tensor(dataset.features, device=device), torch.tensor(dataset.edges.index, device=device)
    values = torch.bincount(edges[1])[edges].prod(dim=0).rsqrt() if model == "gcn" else x.new_ones(edges.shape[1])
    matrix = torch.sparse_coo_tensor(edges.flip(0), values, (len(x), len(x))).coalesce().to_sparse_csr()
    sparse = stacked(layers, x, lambda layer, h: layer(h, matrix))
    if device == "cuda":
        by_edge = stacked(layers, x, lambda layer, h: layer(h, edges, *[values] * (model == "gcn")))
        peers = {"PyG, sparse": (sparse, 1.2 if model == "gcn" else 1), "PyG, edge_index": (by_edge, 3)}
    else:
        dgl = import_dgl()
        twins, g = layers_of(dgl.nn, model, dataset), dgl.graph(tuple(edges), num_nodes=len(x))
        twins.load_state_dict(dgl_weights(model, layers))
        by_dgl = stacked(twins, x, lambda layer, h: layer(g, h).flatten(1))
        peers = {"DGL": (by_dgl, 1.8 if model == "gcn" else 1), "PyG, sparse": (sparse, 2 if model == "gcn" else 1)}
    return our_call(model, layers, dataset, x, edges), peers


def extra_megabytes(call: Call) -> float:
    """Return how far main memory rises during one call, sampled every millisecond."""
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def sample() -> None:
        while not done.wait(0.001):
            samples.append(process.memory_info().rss)

    (sampler := threading.Thread(target=sample)).start()
    call()
    done.set()
    sampler.join()
    return (max(samples) - samples[0]) / 1e6


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--size", choices=SIZES, default="arxiv")
    parser.add_argument("--models", nargs="+", choices=DGL_KEYS, default=list(DGL_KEYS))
    options, memory = parser.parse_args(), []
    warnings.filterwarnings("ignore", "Sparse")
    graph = generated(SIZES[options.size])
    print(HEADER)
    for model in options.models:
        ours, peers = contest(model, graph, options.device)
        race(f"{model.upper()}, {options.size}, {options.device}", ours, peers, tolerance=1e-4)
        if options.device == "cpu":
            calls = {"ours": ours} | {name: call for name, (call, _) in peers.items()}
            memory.append(f"{model.upper()}: " + "; ".join(f"{n} {extra_megabytes(c):,.0f}" for n, c in calls.items()))
    print("", *(f"Extra MB during one pass of {line}" for line in memory), sep="\n")


if __name__ == "__main__":
    main()
