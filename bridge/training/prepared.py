"""A config's model for a problem, and its augmented inputs. Training and reloading both go through here."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from bridge.core import NO_ROWS, Graph, TooLargeError, UnsupportedError
from bridge.core.predictor import ModelOutput
from bridge.datasets.augmentation import STRUCTURE, fitted_scale, with_derived
from bridge.datasets.homogeneous import type_indicators
from bridge.models.architecture import Architecture, Initializer, graph_model, node_model, pair_model
from bridge.models.build import Model, build
from bridge.models.heads import Batch
from bridge.models.spec import ModelSpec
from bridge.training.options import TrainConfig
from bridge.training.problem import Problem
from bridge.training.sampling import Sampler
from bridge.training.splits import as_of, end_of_train, is_later

MAX_PARAMETERS = 100_000_000
MAX_EMBEDDING_CELLS = 2**29  # of one layer's output for the whole graph: 2 GB
NODES_AT_ONCE = 50_000  # of a set of graphs, when predicting
Statistics = dict[str, np.ndarray]  # the (2, k) means and standard deviations in train, of "features" and "targets"


@dataclass(frozen=True, eq=False)
class Prepared:
    problem: Problem
    config: TrainConfig
    saved_statistics: Statistics | None = None  # a checkpoint's; otherwise they are fitted
    is_past: bool = False  # the problem's graph has been cut at the end of train

    @cached_property
    def graph(self) -> Graph:
        """The problem's graph, with the nodes and edges that the structure steps add."""
        graph, weights = self.problem.graph, self.problem.graph.edges.weights
        if self.config.model == "gcn" and weights is not None and weights.min(initial=0) < 0:
            hint, options = "Turn edge weights off, or change the model.", ["--no-edge-weights", "--model"]
            raise UnsupportedError("A GCN cannot normalise negative edge weights.", hint, options=options)
        for step in self.config.structure:
            graph = STRUCTURE[step](graph)
        if len(self.absent_nodes):  # a virtual node has been joined to them too
            is_absent = np.isin(graph.edges.index, self.absent_nodes)
            return Graph.of(graph.nodes, graph.edges.take(~(is_absent[0] | is_absent[1])))
        return graph

    @cached_property
    def absent_nodes(self) -> np.ndarray:
        """Those that came after train, and that no item of it names."""
        problem = self.problem
        if not self.is_past or self.end_of_train is None:
            return NO_ROWS
        later = np.flatnonzero(is_later(problem.graph, self.end_of_train))
        return np.setdiff1d(later, problem.nodes_of(problem.parts["train"]))

    @cached_property
    def _unscaled(self) -> np.ndarray:
        """In a typed graph, a node has NaN for the features of other types, and a column tells its own type."""
        features = with_derived(self.problem.graph.nodes.features, self.problem.topology, self.config.features)
        return np.hstack([features, type_indicators(self.problem.types)]) if self.problem.types else features

    @cached_property
    def end_of_train(self) -> np.generic | None:
        return end_of_train(self.problem.times, self.problem.parts)

    @cached_property
    def for_training(self) -> "Prepared":
        """With a split by time, the model learns on the graph as it was when train ended."""
        if self.end_of_train is None or self.is_past:
            return self
        graph = as_of(self.problem.graph, self.end_of_train, is_mirrored=self.problem.is_mirrored)
        return Prepared(replace(self.problem, graph=graph), self.config, is_past=True)

    @property
    def n_in(self) -> int:
        return self._unscaled.shape[1]

    @property
    def n_relations(self) -> int:
        """With their inverses."""
        return 2 * len(self.problem.types.edge_types) if self.problem.types else 0

    @property
    def n_out(self) -> int:
        """Two classes on pairs have one output, the logit of the second, since a dot product gives only one."""
        problem, n_names = self.problem, len(self.problem.targets.names)
        is_pair = problem.level == "edge" or problem.source is not None
        return 1 if is_pair and problem.task.has_classes and n_names == 2 else n_names

    @property
    def statistic_widths(self) -> dict[str, int]:
        widths = {"features": self.n_in} if "standardise" in self.config.features else {}
        return widths | ({"targets": self.n_out} if self.problem.targets.kind == "regression" else {})

    @cached_property
    def statistics(self) -> Statistics:
        if self.saved_statistics is not None:
            return self.saved_statistics
        if self.for_training is not self:
            return self.for_training.statistics
        fits = {
            "features": self._feature_scale,
            "targets": lambda: fitted_scale(self.problem.targets.values[self.problem.parts["train"]]),
        }
        return {name: fits[name]() for name in self.statistic_widths}

    def _feature_scale(self) -> np.ndarray:
        """Fit on the nodes of train. A type that has none is fitted on those of its nodes that were there by then."""
        problem, types = self.problem, self.problem.types
        nodes = problem.nodes_of(problem.parts["train"])
        if types is None:
            return fitted_scale(self._unscaled[nodes])
        is_other = ~np.isin(types.of_nodes, types.of_nodes[nodes])
        if self.end_of_train is not None:
            is_other &= ~is_later(problem.graph, self.end_of_train)
        scale = fitted_scale(self._unscaled[np.r_[nodes, np.flatnonzero(is_other)]])
        scale[:, -len(types.node_types) :] = [[0], [1]]  # the columns that tell the types
        return scale

    @cached_property
    def features(self) -> np.ndarray:
        """One row for each node. A virtual node's is zero."""
        features = self._unscaled
        if (scale := self.statistics.get("features")) is not None:
            features = ((features - scale[0]) / scale[1]).astype(np.float32)
        features = np.nan_to_num(features) if self.problem.types else features
        return np.pad(features, ((0, self.graph.n_nodes - len(features)), (0, 0)))

    def weight_shapes(self) -> dict[str, torch.Size]:
        """Lay the model out without memory, and refuse one that is too large."""
        with torch.device("meta"):
            shapes = {key: value.shape for key, value in self.initialized()[1].weights.items()}
        if (count := sum(shape.numel() for shape in shapes.values())) > MAX_PARAMETERS:
            raise TooLargeError(
                f"The model would have {count:,} parameters, and the limit is {MAX_PARAMETERS:,}.",
                "Lower its width or its number of layers.",
                options=["--width", "--depth"],
            )
        n_nodes = self.graph.n_nodes
        if self.problem.level == "graph":
            n_nodes = NODES_AT_ONCE + 2 * int(self.problem.topology.sizes.max())
        if n_nodes * self.config.width > MAX_EMBEDDING_CELLS:
            raise TooLargeError(
                f"Embeddings of width {self.config.width:,} for {n_nodes:,} nodes would take over 2 GB in each layer.",
                f"Lower the width to {MAX_EMBEDDING_CELLS // n_nodes:,} or less.",
                options=["--width"],
            )
        return shapes

    def initialized(self) -> tuple[ModelSpec, Initializer]:
        """Return the model's spec, and its first weights."""
        config, problem, init = self.config, self.problem, Initializer(self.config.seed)
        settings: dict[str, Any] = vars(config) | {"n_relations": self.n_relations}
        design = Architecture(**{field.name: settings[field.name] for field in fields(Architecture)})
        n_ids, is_paired = self.graph.n_nodes if "id" in config.features else 0, problem.source is not None
        make = {
            "node": partial(node_model, n_ids=n_ids),
            "edge": partial(pair_model, n_ids=n_ids, head=config.head, unordered=problem.task.is_links),
            "graph": partial(graph_model, pooling=config.pooling, clusters=config.clusters, paired=is_paired),
        }
        return make[problem.level](init, design, self.n_in, self.n_out), init

    def model(self, weights: dict[str, torch.Tensor] | None = None) -> Model:
        spec, init = self.initialized()
        return build(spec, weights or init.weights, init.generators)

    def sampler(self, device: torch.device) -> Sampler:
        return Sampler(self.features, self.graph, self.config.model, self.config.depth, device, self.absent_nodes)

    def ends_of(self, items: np.ndarray) -> np.ndarray:
        return items[None] if self.problem.pairs is None else self.problem.pairs[:, items]

    def graph_batch(self, sampler: Sampler, items: np.ndarray) -> Batch:
        return sampler.graphs(self.problem.graphs_of(items), virtual="virtual-node" in self.config.structure)

    def whole_batches(self, sampler: Sampler, items: np.ndarray) -> Iterator[Batch]:
        """Cover the items in order, with no sampling."""
        if self.problem.level != "graph":
            yield sampler.whole(self.ends_of(items))
            return
        sizes = self.problem.topology.sizes[self.problem.graphs_of(items)].reshape(len(items), -1).sum(axis=1)
        start, largest = 0, 0
        for i, size in enumerate(np.maximum(sizes, self.config.clusters).tolist()):
            largest = max(largest, size)
            if i > start and (i - start + 1) * largest > NODES_AT_ONCE:  # DiffPool pads each graph to the largest
                yield self.graph_batch(sampler, items[start:i])
                start, largest = i, size
        yield self.graph_batch(sampler, items[start:])

    def predict(self, model: Model, device: torch.device) -> ModelOutput:
        """Return every item's outputs, in the targets' own units, and the embeddings of nodes or graphs."""
        batches = self.whole_batches(self.sampler(device), np.arange(len(self.problem.ids)))
        with torch.no_grad():
            outputs = [model.to(device).eval()(batch) for batch in batches]
        values = torch.cat([output.values for output in outputs]).cpu().numpy()
        embeddings = [output.embeddings.cpu().numpy() for output in outputs if output.embeddings is not None]
        if (scale := self.statistics.get("targets")) is not None:
            values = values * scale[1] + scale[0]
        return ModelOutput(values, np.concatenate(embeddings) if embeddings else None)
