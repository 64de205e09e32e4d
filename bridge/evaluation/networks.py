"""Open each kind of Predictor as a Network, which explanations can run on any part of its graph."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bridge.checkpoints.predictors import CodePredictor, PairPredictor, SpecPredictor
from bridge.core import Dataset, EdgeTable, Graph, NodeTable, Predictions, Predictor
from bridge.core.predictor import ModelOutput
from bridge.datasets.augmentation import DERIVED
from bridge.evaluation.reloading import TrainedPredictor
from bridge.explain.message_graph import MessageGraph
from bridge.explain.names import numbered_features
from bridge.explain.network import Network
from bridge.models.architecture import message_graph
from bridge.models.build import Model, build
from bridge.models.heads import Batch
from bridge.models.inputs import Inputs
from bridge.models.item_inputs import PairInputs
from bridge.models.spec import Preprocessing
from bridge.training.prepared import Prepared
from bridge.training.problems import build_problem

_CPU = torch.device("cpu")


def networks_of(predictor: Predictor, dataset: Dataset, run: Predictions) -> Callable[[int], Network]:
    """Return what gives the network of each of the run's rows."""
    if isinstance(predictor, PairPredictor):
        return _of_links(predictor, dataset, run)
    if isinstance(predictor, SpecPredictor):
        network = _rebuilt(predictor, predictor.inputs(dataset, _CPU, False), run)
    elif isinstance(predictor, CodePredictor):
        network = _users_class(predictor, dataset, run)
    else:
        assert isinstance(predictor, TrainedPredictor)
        network = _trained(predictor, dataset, run)
    return lambda _: network


def _of_links(predictor: PairPredictor, dataset: Dataset, run: Predictions) -> Callable[[int], Network]:
    links = predictor.links

    @cache
    def of_part(part: str) -> Network:
        return _rebuilt(predictor, PairInputs(links.shown(dataset, part), _CPU, links.pairs), run)

    return lambda row: of_part("test" if links.val_is_shown and row in links.parts.get("test", ()) else "train")


def _rebuilt(predictor: SpecPredictor, inputs: Inputs, run: Predictions) -> Network:
    model, steps = build(predictor.spec, predictor.weights).requires_grad_(False), predictor.spec.preprocessing

    def forward(batch: Batch) -> Tensor:
        return _in_runs_order(_item_outputs(model, batch), predictor.class_names, run)

    return _on_inputs(inputs, steps or Preprocessing(), forward=forward, module=model)


def _users_class(predictor: CodePredictor, dataset: Dataset, run: Predictions) -> Network:
    def forward(batch: Batch) -> Tensor:
        assert batch.ends is not None
        values = predictor.run(_GivenInputs(dataset, batch)).values
        return _in_runs_order(values[batch.ends[0]], predictor.class_names, run)

    with torch.no_grad():
        predictor.run(inputs := _WatchedInputs(dataset, _CPU, train_rows=predictor.train_rows))
    return _on_inputs(inputs, inputs.steps, forward=forward, module=None)


class _WatchedInputs(Inputs):
    """Notes how a user's class wants its graph prepared."""

    steps = Preprocessing()

    def batch(self, steps: Preprocessing | None) -> Batch:
        self.steps = steps or self.steps
        return super().batch(steps)


class _GivenInputs(Inputs):
    """Some of a dataset's nodes, with features and edges that have already been prepared."""

    def __init__(self, dataset: Dataset, given: Batch) -> None:
        super().__init__(dataset.with_nodes(ids=dataset.ids[: len(given.x)]), _CPU)
        self._given = given

    def batch(self, steps: Preprocessing | None) -> Batch:
        return self._given


def _on_inputs(inputs: Inputs, steps: Preprocessing, **model: Any) -> Network:
    """Take the edges as the model is given them, after any mirroring, so that one direction can be removed alone."""
    batch, dataset = inputs.batch(steps), inputs.dataset
    (adjacency,) = batch.adjacencies
    weights, relations = (None if of is None else of.numpy() for of in (adjacency.weights, adjacency.relations))
    index = torch.stack([adjacency.sources, adjacency.targets]).numpy()
    train_rows, ends, graph_ids = inputs.train_rows, batch.ends, dataset.nodes.graph_ids

    def nodes_of(row: int) -> np.ndarray:
        if graph_ids is not None:
            return np.flatnonzero(graph_ids == row)
        return np.array([row]) if ends is None else ends[:, row].numpy()

    return Network(
        dataset=dataset,
        graph=MessageGraph.of(index, adjacency.n_nodes, weights, relations),
        x=batch.x,
        feature_names=_stored_names(dataset, batch.x.shape[1]),
        inputs_of=lambda changed: Inputs(changed, _CPU, train_rows=train_rows).batch(steps).x,
        nodes_of=nodes_of,
        ids=dataset.flat.ids,
        types=dataset.flat.types,
        graph_ids=graph_ids,
        relation_names=steps.types.relation_names if steps.types else {},
        node_numbers=adjacency.node_numbers,
        is_reversed=steps.reverse_edges and not steps.types,
        **model,
    )


def _stored_names(dataset: Dataset, width: int) -> list[Sequence[str]]:
    """Each type has the first columns of the input."""
    if (types := dataset.flat.types) is None:
        return [dataset.nodes.feature_names or numbered_features(width)]
    tables = dataset.graph.node_tables
    return [
        [f"{name} {column}" for column in tables[name].feature_names or numbered_features(width)]
        for name in types.node_types
    ]


def _trained(predictor: TrainedPredictor, dataset: Dataset, run: Predictions) -> Network:
    match, prepared = predictor.prepared_for(run, dataset)
    problem, config, model = prepared.problem, prepared.config, prepared.model(match.own.weights).requires_grad_(False)
    graph, scale = problem.graph, prepared.statistics.get("targets")

    def forward(batch: Batch) -> Tensor:
        batch = replace(batch, adjacencies=[message_graph(config.model, batch.adjacencies[0])])
        values = _item_outputs(model, batch, graphs_per_item=1 if problem.source is None else 2)
        values = values if scale is None else values * torch.tensor(scale[1]) + torch.tensor(scale[0])
        return _in_runs_order(values, problem.targets.names, run)

    def inputs_of(changed: Dataset) -> Tensor:
        again = replace(prepared, problem=build_problem(changed, config, problem.split, problem.pairs))
        return torch.from_numpy(again.features[: graph.n_nodes])

    def derive(nodes: np.ndarray, edges: EdgeTable) -> tuple[EdgeTable, np.ndarray]:
        features, types = graph.nodes.features, problem.types
        graph_ids = np.unique(graph.graph_of_node[nodes], return_inverse=True)[1]
        part = Graph.of(NodeTable(nodes, None if features is None else features[nodes], graph_ids=graph_ids), edges)
        if types is not None:
            types = replace(types, node_counts=tuple(np.bincount(types.of_nodes[nodes], None, len(types.node_types))))
        again = replace(prepared, problem=replace(problem, graph=part, types=types))
        return again.graph.edges, again.features

    def nodes_of(row: int) -> np.ndarray:
        items = np.array([row])
        return problem.nodes_of(items) if problem.level == "graph" else prepared.ends_of(items)[:, 0]

    is_derived = config.structure or (DERIVED.keys() - {"constant"}) & set(config.features)
    return Network(
        dataset=match.dataset,
        graph=MessageGraph.of(graph.edges.index, graph.n_nodes, graph.edges.weights, graph.edges.relations),
        x=torch.from_numpy(prepared.features[: graph.n_nodes]),
        feature_names=_input_names(prepared),
        inputs_of=inputs_of,
        nodes_of=nodes_of,
        forward=forward,
        module=model,
        ids=match.dataset.flat.ids if problem.types else graph.nodes.ids,
        types=problem.types,
        relation_names=_relation_names(prepared),
        graph_ids=graph.graph_of_node if problem.level == "graph" else None,
        takes_features=graph.nodes.features is not None and problem.source is None,
        derive=derive if is_derived else None,
    )


def _input_names(prepared: Prepared) -> list[Sequence[str]]:
    """Each type has columns of its own, which are named after it. Those that tell the types never vary within one."""
    nodes, types = prepared.problem.graph.nodes, prepared.problem.types
    stored = () if nodes.features is None else nodes.feature_names or numbered_features(nodes.features.shape[1])
    derived = []
    for step in (step for step in DERIVED if step in prepared.config.features):
        derived += [f"cycles of {length}" for length in (3, 4, 5)] if step == "cycles" else [step]
    if types is None:
        return [[*stored, *derived]]
    return [[*stored, *(f"{name} {step}" for step in derived)] for name in types.node_types]


def _relation_names(prepared: Prepared) -> dict[int, str]:
    """In the order of `to_homogeneous`, with PyG's names for the inverses."""
    if (types := prepared.problem.types) is None:
        return {}
    named = sorted(zip(types.edge_types, types.relation_names, strict=True))
    return dict(enumerate(spelled for _, name in named for spelled in (name, f"rev_{name}")))


def _item_outputs(model: Model, batch: Batch, graphs_per_item: int = 1) -> Tensor:
    """The heads for nodes and pairs pick the rows of `ends` themselves."""
    assert batch.ends is not None
    values: Tensor = model(batch).values
    if batch.sizes is not None:
        return values[torch.searchsorted(batch.sizes.cumsum(0), batch.ends[0], right=True) // graphs_per_item]
    return values[batch.ends[0]] if model.head is None else values


def _in_runs_order(values: Any, names: tuple[str, ...], run: Predictions) -> Any:
    return ModelOutput(values).in_order_of(run.class_names, names).values
