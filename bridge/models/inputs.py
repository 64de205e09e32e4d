"""What a script does to a graph before its model sees it, and how a model wants to be called."""

import inspect
import re
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from bridge.core import Dataset, EdgeTable, InputError, MissingError
from bridge.datasets.libraries import import_dgl
from bridge.datasets.scaling import scaled
from bridge.models.adjacency import Adjacency, on_gpu
from bridge.models.heads import Batch
from bridge.models.kept import Kept
from bridge.models.known_graphs import shared_tensor
from bridge.models.mirroring import message_edges
from bridge.models.spec import Preprocessing, RelationSpec, TypesSpec
from bridge.models.typed_inputs import (
    features_by_type,
    joined_edges,
    joined_features,
    node_counts,
    relation_edges,
    script_numbers,
)

MOST_SCALED_BYTES = 2**28  # of features in several scalings. A GPU keeps one.
ONLY_LOGITS = "Wrap it so that it returns only the logits."
_GRAPH_ARGUMENTS = {"g", "graph", "graphs", "blocks", "mfgs"}
_WEIGHT_ARGUMENTS = {"edge_weight", "edge_weights", "eweight", "edge_attr"}
_SHORT_FOR_WEIGHTS = re.compile(r"(e|edge)?_?(w|wt|weights?)")  # after the features and the graph
_EDGE_INDEX = re.compile(r"edge(?!_?(adj|mat))|index|\bei\b")
_STRUCTURE = re.compile(r"edge|adj|^a(_\w+)?$", re.I)  # the name of an argument that takes the graph

Style = Literal["adjacency", "dgl graph", "data", "edge index", "matrix", "dense matrix", "nothing"]


class Inputs:
    """A graph's tensors on one device. Each variant is built once, since a recipe search asks again and again.

    If `streamed`, they stay in main memory, and go to the device a block at a time.
    """

    def __init__(
        self, dataset: Dataset, device: torch.device, *, streamed: bool = False, train_rows: np.ndarray | None = None
    ) -> None:
        self.dataset, self.device, self.train_rows = dataset, device, train_rows
        self._home = torch.device("cpu") if streamed else device
        self._budget = on_gpu(device, streamed=True) if streamed else None
        self._adjacencies: dict[tuple[bool | str, ...], Adjacency] = {}
        self._scaled = Kept(MOST_SCALED_BYTES if self._home.type == "cpu" else 0)
        self._typed: tuple[object, Adjacency] | None = None

    def features(self, norm: str) -> Tensor:
        if (features := self.dataset.features) is None:
            raise MissingError(
                f"{self.dataset.name} has no node features, so no model can run on it.", "Add them as x."
            )
        return self._scaled.get(norm, lambda: torch.tensor(scaled(features, norm, self.train_rows), device=self._home))

    def adjacency(
        self, *, mirror: bool | str, weighted: bool, drop_loops: bool = False, reverse: bool = False
    ) -> Adjacency:
        variant = mirror, weighted, drop_loops, reverse
        if variant not in self._adjacencies:
            edges, weights = message_edges(self.dataset.graph, mirror)
            keep = edges[0] != edges[1] if drop_loops else slice(None)
            sources, targets = (self._tensor(side[keep]) for side in (edges[::-1] if reverse else edges))
            kept = self._tensor(weights[keep]) if weighted and weights is not None else None
            self._adjacencies[variant] = Adjacency(sources, targets, self.dataset.n_nodes, kept, self._budget)
        return self._adjacencies[variant]

    def batch(self, steps: Preprocessing | None) -> Batch:
        """The whole graph, as a script that took these steps gave it to its model."""
        steps = steps or Preprocessing()
        if steps.types:
            x = self._typed_features(steps.types, steps.feature_norm)
            return Batch(x, None, [self._typed_adjacency(steps.types, weighted=steps.edge_weights)])
        adjacency = self.adjacency(
            mirror=steps.mirror_edges,
            weighted=steps.edge_weights,
            drop_loops=steps.drop_loops,
            reverse=steps.reverse_edges,
        )
        return Batch(self.features(steps.feature_norm), None, [adjacency])

    def edges_of(self, relation: RelationSpec) -> EdgeTable:
        return relation_edges(self.dataset, relation)

    def _typed_features(self, spec: TypesSpec, norm: str) -> Tensor:
        def joined() -> Tensor:
            features = features_by_type(self.dataset, spec, norm, self.train_rows)
            return self._tensor(joined_features(self.dataset, spec, features))

        return self._scaled.get((spec.node_types, *spec.widths.items(), spec.constant, norm), joined)

    def _typed_adjacency(self, spec: TypesSpec, *, weighted: bool) -> Adjacency:
        variant = spec.node_types, spec.relations, spec.node_order, weighted
        if self._typed is None or self._typed[0] != variant:
            counts = node_counts(self.dataset, spec)
            edges = joined_edges(self.dataset, spec, [self.edges_of(relation) for relation in spec.relations])
            weights = self._tensor(edges.weights) if weighted and edges.weights is not None else None
            sources, targets = self._tensor(edges.index)
            adjacency = Adjacency(sources, targets, sum(counts), weights, relations=self._tensor(edges.relations))
            adjacency.node_types = self._tensor(np.repeat(np.arange(len(counts)), counts))
            adjacency.node_numbers = self._tensor(script_numbers(self.dataset, spec))
            self._typed = variant, adjacency
        return self._typed[1]

    def _tensor(self, array: np.ndarray | None) -> Tensor:
        return shared_tensor(np.asarray(array)).to(self._home)


def library_of(model: nn.Module) -> str:
    """Name the library whose layers a model holds: "bridge", "dgl", "pyg" or "torch"."""
    roots = {kind.__module__.split(".")[0] for part in model.modules() for kind in type(part).__mro__}
    known = {"dgl": "dgl", "torch_geometric": "pyg", "bridge": "bridge"}
    return next((library for root, library in known.items() if root in roots), "torch")


def takes_weights(model: nn.Module) -> str | None:
    """Name the argument through which a model takes edge weights."""
    names = list(forward_parameters(model))
    found = [name for name in names if name in _WEIGHT_ARGUMENTS] or filter(_SHORT_FOR_WEIGHTS.fullmatch, names[2:])
    return next(iter(found), None)


def calling_style(model: nn.Module) -> Style:
    """Tell from its layers and its signature what a model wants beside the features."""
    library, required = library_of(model), _required(model)
    if library == "bridge":
        return "adjacency"
    if library == "dgl" or (library == "torch" and set(required) & _GRAPH_ARGUMENTS):
        return "dgl graph"
    if len(required) == 1:
        return "data" if library == "pyg" or required[0] in ("data", "batch") else "nothing"
    if library == "pyg" and any(type(part).__name__.startswith("Dense") for part in model.modules()):
        return "dense matrix"
    return "edge index" if library == "pyg" or _EDGE_INDEX.search(" ".join(required)) else "matrix"


def is_given_weights(model: nn.Module, style: Style) -> bool:
    return takes_weights(model) is not None or style in ("adjacency", "data", "matrix", "dense matrix")


def bind(
    model: nn.Module,
    adjacency: Adjacency,
    x: Tensor,
    original: Any = None,
    *,
    style: Style | None = None,
    norm: str = "sym-in",
) -> Callable[[], Tensor]:
    """Return a call of model(g, x), model(x, edge_index), model(data) or model(x), as its signature asks.

    `original` is the user's own DGLGraph or Data, if they gave one: it may hold more than we know of.
    `norm` is how the adjacency is normalised for a model that takes it as a matrix.
    """
    style, weight_name = style or calling_style(model), takes_weights(model)
    needs_weights = weight_name and (
        adjacency.weights is not None or forward_parameters(model)[weight_name].default is not None
    )
    extra = {weight_name: adjacency.weights} if weight_name and needs_weights else {}
    given = type(original).__module__.split(".")[0]
    arguments: list[Any]
    if style == "adjacency":
        arguments = [adjacency, x]
    elif style == "dgl graph":
        # Our weights are in the order of our sorted edges, and not of the user's own graph.
        graph = original.to(x.device) if given == "dgl" and not extra else None
        if graph is None:
            graph = import_dgl().graph((adjacency.sources, adjacency.targets), num_nodes=adjacency.n_nodes)
            graph.ndata["feat"] = x
        arguments = in_order_of(model, style, graph, x)
    elif style == "data":
        from torch_geometric.data import Data

        data = Data(x=x, edge_index=adjacency.edge_index, edge_weight=adjacency.weights, edge_attr=adjacency.weights)
        arguments = [original.clone().to(x.device) if given == "torch_geometric" else data]
    elif style == "nothing":
        arguments = [x]
    else:
        edges = adjacency.edge_index if style == "edge index" else _sparse(adjacency, norm)
        arguments = in_order_of(model, style, edges.to_dense() if style == "dense matrix" else edges, x)
    return lambda: as_logits(model(*arguments, **extra))


def in_order_of(model: nn.Module, style: Style, graph: Any, x: Any) -> list[Any]:
    """Return the leading arguments of a model that takes a DGLGraph, an edge index or a matrix."""
    required = _required(model)
    if style != "dgl graph":
        return [graph, x] if required and _STRUCTURE.search(required[0]) else [x, graph]
    graph_last = len(required) == 2 and required[1] in _GRAPH_ARGUMENTS
    return [x, graph] if graph_last else [graph, x][: max(1, len(required))]


def as_logits(out: Any) -> Tensor:
    """Check what a user's model returns."""
    if not isinstance(out, Tensor):
        raise InputError(f"The model returns a {type(out).__name__}.", ONLY_LOGITS)
    return out.squeeze(1) if out.ndim == 3 else out  # DGL's GATConv keeps an axis for its one head


def _required(model: nn.Module) -> list[str]:
    parameters = forward_parameters(model).items()
    return [
        name for name, parameter in parameters if parameter.default is parameter.empty and name not in _WEIGHT_ARGUMENTS
    ]


def forward_parameters(model: nn.Module) -> dict[str, inspect.Parameter]:
    while (inner := model._modules.get("_orig_mod") or model._modules.get("module")) is not None:
        model = inner
    parameters = inspect.signature(model.forward).parameters
    return {
        name: parameter
        for name, parameter in parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def _sparse(adjacency: Adjacency, norm: str) -> Tensor:
    """The normalised adjacency that a hand-written GCN multiplies by."""
    values, size = adjacency.normalised(norm, torch.float32), (adjacency.n_nodes, adjacency.n_nodes)
    values = torch.ones_like(adjacency.sources, dtype=torch.float32) if values is None else values
    indices = torch.stack([adjacency.targets, adjacency.sources])
    return torch.sparse_coo_tensor(indices, values, size, check_invariants=False).coalesce()
