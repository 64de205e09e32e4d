"""Call a live model with the tensors of the user's own DGLGraph or Data, as their training did.

Edges keep their order, since a model may hold a value for each. Where the graph could fill an argument in several ways,
or an optional one at all, the way that the model was trained in fits the train nodes far better.
"""

from collections.abc import Callable
from functools import partial
from itertools import islice, product
from typing import Any

import numpy as np
from torch import Tensor, nn

from bridge.core import NO_ROWS, AmbiguousError, Dataset, MissingError
from bridge.core.arrays import as_array
from bridge.core.gpu_errors import is_gpu_failure
from bridge.core.scores import logit_scores
from bridge.datasets.libraries import is_dgl
from bridge.io import aliases
from bridge.metrics.classification import Metrics
from bridge.models.inputs import as_logits, calling_style, forward_parameters, in_order_of

Call = Callable[[], Tensor]
MAX_CALLS = 16
LOSS_RATIO = 2  # by which the train loss of one call must beat that of another
_OF_WEIGHTS = {"edge_weight", "edge_weights", "eweight", "edge_attr", "w", "ew", "weight", "weights"}
_GIVE_INPUTS = "Pass its arguments, as inputs=(x, edge_index, edge_weight) or the like."


def possible_calls(model: nn.Module, graph: Any, dataset: Dataset, like: Tensor) -> dict[str, Call]:
    """Name each call by what it is given, the usual one first. There is none where `bind` must build the arguments."""
    style, is_pyg = calling_style(model), type(graph).__module__.startswith("torch_geometric")
    if dataset.features is None or not ((style == "dgl graph" and is_dgl(graph)) or (style == "edge index" and is_pyg)):
        return {}
    of_nodes, of_edges = _inputs_in(graph, like)
    structure = graph.to(like.device) if is_dgl(graph) else graph.edge_index.to(like.device)
    parameters, leading = forward_parameters(model), in_order_of(model, style, "graph", "features")
    features_name = dict(zip(leading, parameters, strict=False)).get("features", "")
    weights_name = next((name for name in parameters if name in _OF_WEIGHTS), None)
    choices = {"features": _features(model, features_name, of_nodes, dataset, like)}
    for name, parameter in list(parameters.items())[len(leading) :]:
        choices[name] = {key: tensor for key, tensor in (of_nodes | of_edges).items() if key == name}
        if not choices[name] and name == weights_name:
            choices[name] = _weights(of_edges, like)
        if parameter.default is not parameter.empty:
            choices[name][""] = parameter.default
        if not choices[name]:
            raise MissingError(f"The model takes {name!r}, and the graph has no such input.", _GIVE_INPUTS)

    def call(features: Tensor, further: dict[str, Any]) -> Tensor:
        copy = features.clone()  # since a model may change its input in place
        return as_logits(model(*in_order_of(model, style, structure, copy), **further))

    calls: dict[str, Call] = {}
    for keys in islice(product(*choices.values()), MAX_CALLS):
        given = {name: choices[name][key] for name, key in zip(choices, keys, strict=True)}
        further = (f"{name}={key}" for name, key in zip(choices, keys, strict=True) if key and name != "features")
        calls[f"({', '.join([keys[0], *further])})"] = partial(call, given.pop("features"), given)
    return calls


def that_run(calls: dict[str, Call]) -> dict[str, Tensor]:
    """Return the outputs of the calls that the model accepts. If it accepts none, the usual one shows why."""
    outputs, errors = {}, []
    for name, call in calls.items():
        try:
            outputs[name] = call()
        except (AssertionError, RuntimeError, TypeError, ValueError) as error:
            if is_gpu_failure(error):
                raise
            errors.append(error)
    if not outputs:
        raise errors[0]
    return outputs


def as_trained(outputs: dict[str, Tensor], dataset: Dataset) -> Tensor:
    """Choose among the outputs of several calls, or ask. No label outside train is looked at."""
    if len(names := list(outputs)) == 1:
        return outputs[names[0]]
    arrays = {name: as_array(output) for name, output in outputs.items()}
    train = dataset.splits[dataset.split_index].get("train", NO_ROWS) if dataset.splits else NO_ROWS
    if len(train := train[dataset.labels[train] >= 0]):
        losses = {name: _loss(arrays[name][train], dataset.labels[train]) for name in names}
        names = [name for name in names if not losses[name] > LOSS_RATIO * np.nanmin([*losses.values()])]
    if rivals := [name for name in names[1:] if not np.allclose(arrays[name], arrays[names[0]], 1e-3, 1e-3)]:
        ways = " or ".join([names[0], *rivals[:3]])
        raise AmbiguousError(f"The model could be given {ways} from the graph, with different outputs.", _GIVE_INPUTS)
    return outputs[names[0]]


def _loss(logits: np.ndarray, labels: np.ndarray) -> float:
    scores = logit_scores(logits)
    return Metrics(scores, labels).log_loss if labels.max() < scores.n_classes else np.nan


def _inputs_in(graph: Any, like: Tensor) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Return the tensors of the nodes and of the edges. Labels and masks are left out, since they would leak."""
    if is_dgl(graph):
        stores = [dict(graph.ndata), dict(graph.edata)]
    else:
        of_edges = {key: graph[key] for key in graph.edge_attrs()}
        stores = [{key: value for key, value in graph.to_dict().items() if key not in of_edges}, of_edges]
    nodes, edges = (
        {
            key: value.to(like.device, like.dtype if value.is_floating_point() else value.dtype)
            for key, value in store.items()
            if isinstance(value, Tensor) and not aliases.LABELS.matches(key) and "mask" not in key
        }
        for store in stores
    )
    return nodes, edges


def _features(
    model: nn.Module, name: str, of_nodes: dict[str, Tensor], dataset: Dataset, like: Tensor
) -> dict[str, Any]:
    """Whole numbers are the rows of an embedding, where the model has one."""
    keys = [key for key in (aliases.FEATURES.find(of_nodes), name) if key in of_nodes]
    has_embedding = any(isinstance(part, nn.Embedding) for part in model.modules())
    found = {key: of_nodes[key] if has_embedding else of_nodes[key].to(like.dtype) for key in keys}
    return found or {"features": like.new_tensor(dataset.features)}


def _weights(of_edges: dict[str, Tensor], like: Tensor) -> dict[str, Any]:
    """Any one number for each edge could be its weight. Unless it is named so, having no weights is more usual."""
    numbers = {key: values.flatten() for key, values in of_edges.items() if values.numel() == len(values)}
    named = {key: values.to(like.dtype) for key, values in numbers.items() if key in _OF_WEIGHTS}
    return named | {"": None} | {key: values for key, values in numbers.items() if values.is_floating_point()}
