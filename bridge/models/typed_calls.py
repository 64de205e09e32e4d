"""Call a user's model on a typed graph, with what its signature asks for."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bridge.core import AmbiguousError, EdgeType, InputError
from bridge.core.gpu_errors import is_gpu_failure
from bridge.datasets.libraries import import_dgl, is_dgl, is_typed
from bridge.io import aliases
from bridge.io.argument_names import role_of
from bridge.models.adjacency import Adjacency
from bridge.models.heads import Batch
from bridge.models.inputs import ONLY_LOGITS, as_logits, forward_parameters, library_of
from bridge.models.spec import TypesSpec

_COUNTS = ("num_relations", "num_rels", "num_etypes")
_DGL_LAYERS = ("HeteroGraphConv", "RelGraphConv", "HGTConv")


@dataclass(frozen=True, eq=False)
class TypedArguments:
    """A graph in the forms that models take: by type, or with its nodes numbered through."""

    graph: Any  # a DGLGraph, a Data or a HeteroData, if the model wants one
    features: list[Any]  # the forms to try, the usual first
    others: Mapping[str, Any] = field(default_factory=dict)  # by their roles
    rows: np.ndarray | None = None  # of the predicted nodes, where all are numbered through


def roles_in(model: nn.Module) -> set[str]:
    return set(map(role_of, forward_parameters(model)))


def relation_counts(model: nn.Module) -> set[int]:
    """Of the libraries' layers that number their relations."""
    parts = [getattr(part, "linear_r", part) for part in model.modules()]
    names = [(*_COUNTS, "num_types") if type(part).__name__ == "TypedLinear" else _COUNTS for part in parts]
    found = (getattr(part, name, None) for part, own in zip(parts, names, strict=True) for name in own)
    return {count for count in found if isinstance(count, int)}


def numbers_relations(model: nn.Module) -> bool:
    """Whether a model takes all nodes as one, and each edge's type as a number."""
    names = {type(part).__name__ for part in model.modules()}
    return "edge_type" in roles_in(model) or bool(names & {"RGCNConv", "FastRGCNConv", "RGATConv", "RelGraphConv"})


def library_for(model: nn.Module) -> str:
    names = {name.lower() for name in forward_parameters(model)}
    takes_dgl = library_of(model) == "torch" and names & {"g", "hg", "graph", "blocks", "mfgs"}
    return "dgl" if takes_dgl or library_of(model) == "dgl" else "pyg"


def arguments_in(graph: Any, target: str, rows: np.ndarray | None, device: torch.device) -> TypedArguments:
    """Take them from the user's own DGLGraph, Data or HeteroData."""
    graph = (graph.local_var() if is_dgl(graph) else copy.copy(graph)).to(device)
    if is_typed(graph):
        stores = {name: graph.nodes[name].data for name in graph.ntypes} if is_dgl(graph) else dict(graph.node_items())
        features = {name: store[key] for name, store in stores.items() if (key := _features_key(store))}
        counts = {name: graph.num_nodes(name) if is_dgl(graph) else graph[name].num_nodes for name in stores}
        edges = {} if is_dgl(graph) else {"edges": graph.edge_index_dict}
        return TypedArguments(graph, _forms_by_type(features, counts, target, device), edges)
    nodes, edge_data = (graph.ndata, graph.edata) if is_dgl(graph) else (graph.to_dict(),) * 2
    others = {role_of(key): edge_data[key] for key in edge_data if role_of(key) in ("edge_type", "norm", "weights")}
    if type_key := next((key for key in nodes if role_of(key) == "node_type" or key == "_TYPE"), None):
        others["node_type"] = nodes[type_key]
    others |= {} if is_dgl(graph) else {"edges": graph.edge_index}
    n_nodes, key = graph.num_nodes() if is_dgl(graph) else graph.num_nodes, _features_key(nodes)
    return TypedArguments(graph, [nodes[key]] if key else [None, torch.arange(n_nodes, device=device)], others, rows)


def arguments_for(model: nn.Module, batch: Batch, spec: TypesSpec, edge_norm: str = "none") -> TypedArguments:
    """Make them of our own graph. The `edge_norm` "weights" takes the edges' own."""
    library = library_for(model) if roles_in(model) & {"graph", "blocks"} else ""
    x = batch.x.to(next(model.parameters(), batch.x).dtype)
    if numbers_relations(model):
        return _numbered_through(library, x, batch.adjacencies[0], spec, edge_norm)
    features, counts, edges, weights = by_type(x, batch.adjacencies[0], spec)
    forms = _forms_by_type(features, counts, spec.node_types[0], x.device)
    others = {"edges": edges, **({"weights": weights} if weights else {})}
    return TypedArguments(_graph_by_type(library, features, edges, counts), forms, others)


def by_type(
    x: Tensor, adjacency: Adjacency, spec: TypesSpec
) -> tuple[dict[str, Tensor], dict[str, int], dict[EdgeType, Tensor], dict[EdgeType, Tensor]]:
    """Return each type's features and count, and each relation's edges and any weights."""
    types, numbers, index = adjacency.node_types, adjacency.relations, adjacency.edge_index
    assert types is not None and numbers is not None
    rows = {name: (types == place).nonzero()[:, 0] for place, name in enumerate(spec.node_types)}
    within_type, edges, weights = torch.empty_like(types), {}, {}
    for own in rows.values():
        within_type[own] = torch.arange(len(own), device=own.device)
    for relation in spec.relations:
        ends = types.new_tensor([[spec.node_types.index(end)] for end in relation.ends])
        own = (numbers == relation.number).nonzero()[:, 0]
        own, key = own[(types[index[:, own]] == ends).all(dim=0)], (relation.ends[0], relation.name, relation.ends[1])
        edges[key] = within_type[index[:, own]]
        if adjacency.weights is not None:
            weights[key] = adjacency.weights[own].to(x.dtype)
    features = {name: x[:, :width][rows[name]] for name, width in spec.widths.items()}
    return features, {name: len(own) for name, own in rows.items()}, edges, weights


def _numbered_through(library: str, x: Tensor, adjacency: Adjacency, spec: TypesSpec, edge_norm: str) -> TypedArguments:
    types, relations = adjacency.node_types, adjacency.relations
    assert types is not None and relations is not None and adjacency.node_numbers is not None
    places = adjacency.node_numbers.argsort()
    numbers = places.argsort()
    order = spec.node_order if {*spec.node_order} == {*spec.node_types} else sorted(spec.node_types)
    given = {
        "edges": numbers[adjacency.edge_index],
        "edge_type": relations,
        "node_type": types.new_tensor([order.index(name) for name in spec.node_types])[types[places]],
    }
    if adjacency.weights is not None:
        given["weights"] = adjacency.weights.to(x.dtype)
    if edge_norm == "weights":
        given["norm"] = given["weights"][:, None]
    elif edge_norm != "none":
        groups = adjacency.targets + (relations * len(x) if edge_norm == "relation" else 0)
        _, group_of_edge, sizes = groups.unique(return_inverse=True, return_counts=True)
        given["norm"] = 1 / sizes[group_of_edge, None].to(x.dtype)
    features = x[places] if spec.widths else None
    forms = [None, torch.arange(len(x), device=x.device)] if features is None else [features]
    return TypedArguments(_joined_graph(library, features, given), forms, given, numbers[types == 0].cpu().numpy())


def bind_typed(model: nn.Module, given: TypedArguments, target: str) -> Callable[[], Tensor]:
    """Return a call that gives the logits of the nodes of the type `target`."""
    parameters, forms = forward_parameters(model), list(given.features)
    n_layers = sum(type(part).__name__ in _DGL_LAYERS for part in model.modules())
    known = {
        "graph": given.graph,
        "blocks": [given.graph] * n_layers,
        "target": target,
        "node_type": target,
        **given.others,
    }
    required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
    arguments = {name: known[role_of(name)] for name in parameters if role_of(name) in known}
    optional = ("edge_type", "norm", "weights")
    arguments = {name: value for name, value in arguments.items() if name in required or role_of(name) in optional}
    features = [name for name in required if role_of(name) == "features"][:1]
    if lacking := [name for name in required if name not in (*arguments, *features)]:
        raise AmbiguousError(
            f"The model's forward takes {lacking[0]}, and the graph does not show what that is.",
            "Wrap it in a module that takes only the graph and the features, or take it from its script.",
            options=["--script FILE.py"],
        )

    def call() -> Tensor:
        errors = []
        for form in forms if features else forms[:1]:
            try:
                out = model(**arguments, **dict.fromkeys(features, form))
            except Exception as error:  # the model may want its features in another form
                if is_gpu_failure(error):
                    raise
                errors.append(error)
            else:
                forms[:] = [form]
                return of_type(out, target, given.rows)
        raise errors[0]

    return call


def of_type(out: Any, target: str, rows: np.ndarray | None = None) -> Tensor:
    """Take the predicted nodes from a dict by type, or from the rows of all nodes."""
    if isinstance(out, Mapping) and (target in out or (len(out) == 1 and target == "node")):
        out = out.get(target, next(iter(out.values())))
    if isinstance(out, Mapping):
        raise InputError(f"The model returns no outputs for {target}.", ONLY_LOGITS)
    out = as_logits(out)
    return out if rows is None or len(out) == len(rows) else out[torch.tensor(rows, device=out.device)]


def _features_key(store: Mapping[str, Any]) -> str | None:
    keys = list(store.keys())
    return aliases.FEATURES.find(keys) or ("h" if "h" in keys else None)


def _forms_by_type(
    features: dict[str, Tensor], counts: Mapping[str, int], target: str, device: torch.device
) -> list[Any]:
    """A model may look its featureless types up by their numbers, or take just the features of the predicted type."""
    numbers = {name: torch.arange(count, device=device) for name, count in counts.items() if name not in features}
    return [features, *([features | numbers] if numbers else []), *([features[target]] if target in features else [])]


def _graph_by_type(
    library: str, features: Mapping[str, Tensor], edges: Mapping[Any, Tensor], counts: dict[str, int]
) -> Any:
    if library == "dgl":
        graph = import_dgl().heterograph({key: tuple(index) for key, index in edges.items()}, counts)
        for name, x in features.items():
            graph.nodes[name].data["feat"] = x
        return graph
    if library == "pyg":
        from torch_geometric.data import HeteroData

        nodes = {
            name: {"num_nodes": n, **({"x": features[name]} if name in features else {})} for name, n in counts.items()
        }
        return HeteroData({**nodes, **{key: {"edge_index": index} for key, index in edges.items()}})
    return None


def _joined_graph(library: str, x: Tensor | None, given: Mapping[str, Tensor]) -> Any:
    if library == "dgl":
        graph = import_dgl().graph(tuple(given["edges"]), num_nodes=len(given["node_type"]))
        graph.ndata.update({"_TYPE": given["node_type"], **({} if x is None else {"feat": x})})
        graph.edata.update({"_TYPE": given["edge_type"], **({"norm": given["norm"]} if "norm" in given else {})})
        return graph
    if library == "pyg":
        from torch_geometric.data import Data

        types = {name: given[name] for name in ("edge_type", "node_type")}
        return Data(x, given["edges"], edge_weight=given.get("weights"), num_nodes=len(given["node_type"]), **types)
    return None
