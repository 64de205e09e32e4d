"""A script's node classifier as a Predictor, for as long as the script is held."""

import numpy as np
import torch

from bridge.capture.captured import CapturedScript
from bridge.capture.messages import Weights
from bridge.checkpoints.predictors import CodePredictor
from bridge.core import EdgeTable, Graph, NodeTable, Run
from bridge.core.predictor import ModelDescription
from bridge.models.heads import Batch, Outputs
from bridge.models.inputs import Inputs
from bridge.models.spec import Preprocessing, RelationSpec, TypesSpec
from bridge.models.typed_calls import by_type
from bridge.models.typed_inputs import feature_widths


def predictor_for(run: Run, script: CapturedScript, training: int, weights: Weights) -> CodePredictor | None:
    """None unless the script's model follows a change of the run's graph in every respect."""
    dataset = run.dataset
    if dataset is None or not run.task.has_classes or run.scores.kind != "logits":
        return None
    widths = feature_widths(dataset)
    if not widths or not script.can_rerun(training, weights):
        return None
    relations = tuple(RelationSpec(number, key[1], key) for number, key in enumerate(dataset.graph.edge_tables))
    types = TypesSpec(dataset.flat.types.node_types, relations, widths) if dataset.flat.types else None

    def outputs(inputs: Inputs) -> Outputs:
        graph = _graph_of(inputs.batch(Preprocessing(edge_weights=False, types=types)), types)
        return Outputs(torch.tensor(script.outputs_on(training, weights, graph)).float())

    description = ModelDescription(layers=script.trainings[training].layers)
    return CodePredictor(dataset.class_names, None, outputs, needs_cpu=True, description=description)


def _graph_of(batch: Batch, types: TypesSpec | None) -> Graph:
    x, adjacency = batch.x.detach(), batch.adjacencies[0]
    if types is None:
        edges = torch.stack([adjacency.sources, adjacency.targets])
        return Graph.of(NodeTable(np.arange(len(x)), x.numpy()), EdgeTable(edges.numpy()))
    features, counts, by_relation, _ = by_type(x, adjacency, types)
    nodes = {
        name: NodeTable(np.arange(n), features[name].numpy() if name in features else None)
        for name, n in counts.items()
    }
    return Graph(nodes, {key: EdgeTable(edges.numpy()) for key, edges in by_relation.items()})
