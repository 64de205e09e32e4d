"""Train or evaluate a node classifier that the user has in memory, on the whole graph."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bridge.core import AmbiguousError, Dataset, InputError, MissingError, UnavailableError, some
from bridge.core.arrays import beside, left_on_gpu
from bridge.core.scores import logit_scores
from bridge.core.task import TASKS
from bridge.datasets.class_count import by_position
from bridge.datasets.graph_options import GraphOptions
from bridge.datasets.libraries import from_library, is_dgl
from bridge.datasets.type_choices import with_type_choices
from bridge.metrics.classification import Metrics
from bridge.metrics.evaluate import evaluate_metrics
from bridge.models.devices import choose_device, dgl_reaches, on_device
from bridge.models.gpu_settings import exact_arithmetic
from bridge.models.inputs import Inputs, bind, calling_style, library_of
from bridge.models.known_graphs import adjacency_of
from bridge.models.typed_calls import (
    bind_typed,
    library_for,
    of_type,
    roles_in,
)
from bridge.training.curves import TrainingResult, Watcher
from bridge.training.loop import Schedule, followed_metric, run_epochs
from bridge.training.own_call import Call, as_trained, possible_calls, that_run

_TRAINED_HERE: "WeakSet[nn.Module]" = WeakSet()  # which are known to take the usual call


def evaluate_model(
    model: nn.Module,
    graph: Any,
    splits: Sequence[str] = ("train", "val", "test"),
    *,
    node_type: str | None = None,
    inputs: Sequence[Any] | None = None,
) -> dict[str, dict[str, float]]:
    """Return {split: {"accuracy": ..., "roc_auc": ...}}, from one pass in evaluation mode on the model's device.

    `graph` is a DGLGraph, a PyG Data or HeteroData, or a graph from `load_dataset`. It is used as it is: add self-loops
    and scale the features first, if the model was trained that way. `node_type` chooses among several with labels.

    The model's arguments are filled in by their names, as in `(g, feats)`, `(x_dict, edge_index_dict)`,
    `(x, edge_index, edge_type)` or `(g, x, etypes, norm)`. A matrix, as in `(x, adj)`, is the symmetrically normalised
    adjacency, with no loops added. A typed graph from `load_dataset` gets the reverse relations that the model has
    weights for, numbered after its own, and is then undirected within each type too. Its `norm` is the mean within
    each relation.

    An optional argument that the graph could fill, such as `edge_weight`, is given if the fit on train shows that
    training gave it. Where that is unclear, or for any other call, pass the arguments as `inputs`.
    """
    record = _as_graph(graph, node_type)
    rows = {split: _labelled_rows(record, split) for split in ([splits] if isinstance(splits, str) else splits)}
    logits = _evaluated(model, record, graph) if inputs is None else outputs_of(model, graph, record, inputs)
    masks = {split: beside(np.isin(np.arange(record.n_nodes), members), logits) for split, members in rows.items()}
    labels, metrics = beside(record.labels, logits), TASKS["classification"].metrics
    return {
        split: {metric: evaluate_metrics(logits, labels, mask, metric) for metric in metrics}
        for split, mask in masks.items()
    }


def outputs_of(model: nn.Module, graph: Any, dataset: Dataset | None, inputs: Sequence[Any] | None = None) -> Tensor:
    """Make one pass in evaluation mode. Whatever the script does to its data first must be in `graph` or `inputs`.

    `dataset` is what was made of that graph.
    """
    if inputs is None and (dataset is None or isinstance(graph, str | Path)):
        hint = "Pass the DGLGraph or the PyG Data that it is trained on, or its arguments as inputs=(x, edge_index)."
        raise MissingError("A model needs its graph, as your code prepared it.", hint)
    has_types = dataset is not None and dataset.graph.is_typed
    if inputs is None and not has_types and "matrix" in calling_style(model):
        message = "The model takes a matrix, and only your code knows how that is normalised."
        raise AmbiguousError(message, "Pass its arguments, as inputs=(x, adj).")
    if dataset is not None and inputs is None:
        return _evaluated(model, dataset, graph)
    with _evaluating(model):
        outputs = model(*(inputs if isinstance(inputs, tuple | list) else [inputs]))
    if dataset is not None and has_types:
        from bridge.training.own_typed_model import rows_in

        return of_type(outputs, dataset.node_type, rows_in(graph, dataset))
    if not isinstance(outputs, Tensor):
        raise InputError(f"The model returns a {type(outputs).__name__}.", "Call it yourself, and pass its logits.")
    return outputs


def train(
    model: nn.Module,
    graph: Any,
    *,
    epochs: int = 200,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
    seed: int = 0,
    device: str = "auto",
    node_type: str | None = None,
) -> TrainingResult:
    """Train with Adam on the train mask, and leave the model at its best validation epoch, on the device it was on.

    `graph` and `node_type` are as for `evaluate_model`. `seed` fixes dropout; call torch.manual_seed before building
    the model to fix its first weights too.
    """
    return run_schedule(model, graph, Schedule(epochs, lr, weight_decay, seed, device), node_type=node_type)


def run_schedule(
    model: nn.Module, graph: Any, schedule: Schedule, watcher: Watcher | None = None, *, node_type: str | None = None
) -> TrainingResult:
    if schedule.epochs < 1:
        raise InputError(f"epochs is {schedule.epochs}.", "Give 1 or more.")
    record, home = _as_graph(graph, node_type), next(model.parameters()).device
    if any(map(nn.parameter.is_lazy, model.parameters())):  # as to_hetero's usually are, until they see their inputs
        with _modes_kept(model), torch.no_grad():
            _usual_call(model.eval(), record, graph)()
    first = copy.deepcopy(model.state_dict())
    wanted = choose_device(schedule.device)
    if wanted.type != "cpu" and _needs_dgl(model, record, graph) and not dgl_reaches(wanted):
        if schedule.device != "auto":
            message = "The model takes a DGLGraph, and this build of DGL has no CUDA."
            raise UnavailableError(message, 'Pass device="cpu", or install a CUDA build of DGL.')
        wanted = torch.device("cpu")

    def attempt(device: torch.device) -> TrainingResult:
        model.zero_grad()
        model.to(device).load_state_dict(first)  # an attempt that filled the GPU may have taken some steps
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            objective = _WholeGraph(_usual_call(model, record, graph), record)
            torch.manual_seed(schedule.seed)
            return run_epochs(model, objective, schedule, watcher)

    try:
        with _modes_kept(model):
            result, device_words = on_device(attempt, wanted)
    finally:
        model.to(home)
    result.device = device_words
    _TRAINED_HERE.add(model)
    return result


def _needs_dgl(model: nn.Module, dataset: Dataset, graph: Any) -> bool:
    """A hand-written model has none of DGL's layers, and shows it only by the graph that it takes."""
    if library_of(model) == "bridge":
        return False
    if dataset.graph.is_typed or "edge_type" in roles_in(model):
        return is_dgl(graph) or library_for(model) == "dgl"
    return calling_style(model) == "dgl graph"


class _WholeGraph:
    def __init__(self, forward: Callable[[], Tensor], dataset: Dataset) -> None:
        self.forward, self.dataset = forward, dataset
        self.train, self.val = (_labelled_rows(dataset, split) for split in ("train", "val"))
        if not len(self.train) or not len(self.val):
            raise InputError("Training needs labelled nodes in both train and val.", "Check the masks.")
        self.metric_type = followed_metric(dataset.n_classes, dataset.labels[self.val])

    def losses(self) -> Iterator[tuple[Tensor, int]]:
        logits, n_classes = self.forward()[self.train].reshape(len(self.train), -1), self.dataset.n_classes
        if logits.shape[1] == 1 and n_classes == 2:
            logits = F.pad(logits, (1, 0))
        if logits.shape[1] < n_classes:
            message = f"The model has {logits.shape[1]} outputs, but there are {n_classes} classes."
            raise InputError(message, "Give it one each.")
        labels = torch.tensor(self.dataset.labels[self.train], device=logits.device)
        yield F.cross_entropy(logits, labels), len(labels)

    def validate(self) -> tuple[float, float]:
        scores = logit_scores(left_on_gpu(self.forward()[self.val]))
        val = Metrics(scores, beside(self.dataset.labels[self.val], scores.values))
        return val.log_loss, val.value(self.metric_type)


def _as_graph(graph: Any, node_type: str | None) -> Dataset:
    if isinstance(graph, Dataset):
        return with_type_choices(graph, GraphOptions(node_type=node_type)) if node_type else graph
    converted = from_library(graph, "the graph", options=GraphOptions(node_type=node_type))
    if len(converted.splits) > 1:
        hint = "Keep one, such as train_mask[:, 0], in each."
        raise InputError(f"The graph's masks hold {len(converted.splits)} splits.", hint)
    # The user's own loss takes each label for the place of an output, whatever gaps that leaves.
    return by_position(converted)


def _labelled_rows(dataset: Dataset, split: str) -> np.ndarray:
    dataset.check_has_classes()
    parts = dataset.splits[dataset.split_index] if dataset.splits else {}
    if split not in parts:
        raise InputError(f"The graph has no {split}_mask. Its splits are: {some(parts) or 'none'}.", "Add the mask.")
    return parts[split][dataset.labels[parts[split]] >= 0]


def _evaluated(model: nn.Module, dataset: Dataset, original: Any) -> Tensor:
    with _evaluating(model):
        if model in _TRAINED_HERE:
            return _usual_call(model, dataset, original)()
        return as_trained(that_run(_calls(model, dataset, original)), dataset)


def _usual_call(model: nn.Module, dataset: Dataset, original: Any) -> Call:
    """The first that the model accepts."""
    if len(calls := _calls(model, dataset, original)) == 1:
        return calls.popitem()[1]
    with _evaluating(model):
        return calls[next(iter(that_run(calls)))]


def _calls(model: nn.Module, dataset: Dataset, original: Any) -> dict[str, Call]:
    """Bind the graph as it is, with no added loops or scaling, on the model's device."""
    weight = next(model.parameters(), torch.zeros(0))
    inputs = Inputs(dataset, weight.device)
    if (dataset.graph.is_typed or "edge_type" in roles_in(model)) and library_of(model) != "bridge":
        from bridge.training.own_typed_model import typed_arguments  # with it comes all that reads checkpoints

        return {"": bind_typed(model, typed_arguments(model, inputs, original), dataset.node_type)}
    if calls := possible_calls(model, original, dataset, weight):
        return calls
    features = inputs.features("none").to(weight.dtype)
    if library_of(model) == "bridge":
        return {"": bind(model, adjacency_of(original, features), features)}
    return {"": bind(model, inputs.adjacency(mirror=dataset.edges.undirected, weighted=True), features, original)}


@contextmanager
def _evaluating(model: nn.Module) -> Iterator[None]:
    is_on_gpu = any(weight.is_cuda for weight in model.parameters())
    with _modes_kept(model), torch.no_grad(), exact_arithmetic() if is_on_gpu else nullcontext():
        model.eval()
        yield


@contextmanager
def _modes_kept(model: nn.Module) -> Iterator[None]:
    """Leave each part of the model in the mode, training or evaluation, in which it came."""
    modes = {part: part.training for part in model.modules()}
    try:
        yield
    finally:
        for part, training in modes.items():
            part.training = training
