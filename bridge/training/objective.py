"""What a config's network minimises on train, and how it is judged on val. Test is never read here."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from bridge.core import InputError, MissingError, TooLargeError, counted, some
from bridge.core.scores import logit_scores
from bridge.datasets.links import link_keys, pairs_of, random_non_links
from bridge.datasets.recommendation import random_targets
from bridge.metrics.classification import Metrics
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.models.build import Model
from bridge.models.heads import Batch
from bridge.training.loop import followed_metric
from bridge.training.prepared import Prepared
from bridge.training.problem import Problem

MAX_STEP_CELLS = 2**29  # each is kept a few times over, so this is near 10 GB


def check_trainable(problem: Problem) -> None:
    if missing := [name for name in ("train", "val") if name not in problem.parts]:
        raise MissingError(
            f"Training needs labelled {problem.level}s in train and val, but {problem.split.description} has none in "
            f"{' or '.join(missing)}.",
            "Label more of them, or correct the split.",
        )
    for first, second in combinations(problem.parts, 2):
        if n := len(np.intersect1d(problem.parts[first], problem.parts[second])):
            message = f"{first} and {second} share {counted(n, problem.level)}."
            raise InputError(message, "Put each in only one of them.")
    targets, seen = problem.targets, problem.targets.values[problem.parts["train"]]
    if not problem.task.has_classes and (absent := np.isnan(seen).all(axis=0)).any():
        names = np.array(targets.names)[absent]
        raise MissingError(f"Nothing in train has a value for {some(names)}.", "Leave that out.")
    if (np.nanmin(seen, axis=0) == np.nanmax(seen, axis=0)).all():
        message = f"Every {problem.level} in train has the same target, so there is nothing to learn."
        raise InputError(message, "Choose another task.", options=["--task"])


def check_step_size(prepared: Prepared) -> None:
    """Refuse a config that would keep too much for one step's gradients, before it fills a shared server's memory."""
    config, problem, n_train = prepared.config, prepared.problem, len(prepared.problem.parts["train"])
    is_whole = problem.level != "graph" and config.sampling == "none"
    n_items = n_train if is_whole else min(n_train, config.batch_size)
    n_nodes: float = prepared.graph.n_nodes
    if problem.level == "graph":
        n_nodes *= n_items / len(problem.ids)
    elif config.sampling == "subgraphs":
        n_nodes = min(n_nodes, 2 * n_items * (1 + config.walk_length))
    elif config.sampling == "neighbours":
        n_nodes = min(n_nodes, 2 * n_items * math.prod(1 + n for n in config.layer_fanouts))
    mean_degree = prepared.graph.edges.index.shape[1] / prepared.graph.n_nodes
    attention = config.attention_heads * mean_degree if config.model == "gat" else 0
    copies = prepared.n_relations if config.model == "rgcn" else 1
    cells = n_nodes * config.depth * (copies * config.width + attention)
    cells += n_items * config.width * (prepared.n_out if problem.level == "edge" and config.head == "bilinear" else 1)
    if cells > MAX_STEP_CELLS:
        hint = "train on sampled neighbours or subgraphs" if is_whole else "lower the batch size"
        raise TooLargeError(
            f"One step would keep about {math.ceil(cells):,} activations, and the limit is {MAX_STEP_CELLS:,}.",
            f"Lower the width or the number of layers, or {hint}.",
            options=["--width", "--depth", "--sampling" if is_whole else "--batch-size"],
        )


class ConfigObjective:
    """Regression is on targets standardised by train, so that each counts alike. The RMSE is in their own units."""

    def __init__(self, prepared: Prepared, model: Model, device: torch.device) -> None:
        self.prepared, self.model, self.device = prepared, model, device
        self.config, self.problem, self.task = prepared.config, prepared.problem, prepared.problem.task
        self.sampler, self.random = prepared.for_training.sampler(device), np.random.default_rng([self.config.seed, 1])
        self.train, val = (self.problem.parts[name] for name in ("train", "val"))
        values, self.scale = self.problem.targets.values, prepared.statistics.get("targets")
        values = values if self.scale is None else (values - self.scale[0]) / self.scale[1]
        self.train_targets, self.val_targets = values[self.train], values[val]
        whole = self.sampler if prepared.for_training is prepared else prepared.sampler(device)
        self.val_batches = list(prepared.whole_batches(whole, val))
        self.class_weights = self._tensor(self._balancing_weights()) if self.config.class_weights else None
        graph = self.problem.graph
        self.links = link_keys(graph.edges.index, graph.n_nodes) if self.task.is_links else None
        self.metric_type = self.task.metrics[0]
        if self.task.has_classes:
            self.metric_type = followed_metric(len(self.problem.targets.names), self.val_targets)

    def losses(self) -> Iterator[tuple[Tensor, int]]:
        for batch, rows in self._batches():
            outputs = self.model(batch)
            yield self._loss(outputs.values, self.train_targets[rows]) + outputs.penalty, len(rows)

    def validate(self) -> tuple[float, float]:
        outputs = torch.cat([self.model(batch).values for batch in self.val_batches])
        return self._loss(outputs, self.val_targets).item(), self._metric(outputs.cpu().numpy(), self.val_targets)

    def _batches(self) -> Iterator[tuple[Batch, np.ndarray]]:
        config, ends, n_train = self.config, self.prepared.ends_of(self.train), len(self.train)
        if self.links is not None:
            ends[:, self.train_targets == 0] = self._fresh_non_links(ends[0, self.train_targets == 0], self.links)
        if self.problem.level != "graph" and config.sampling == "none":
            yield self.sampler.whole(ends), np.arange(n_train)
            return
        for rows in np.array_split(self.random.permutation(n_train), -(-n_train // config.batch_size)):
            if self.problem.level == "graph":
                yield self.prepared.graph_batch(self.sampler, self.train[rows]), rows
            elif config.sampling == "neighbours":
                yield self.sampler.neighbours(ends[:, rows], config.layer_fanouts, self.random), rows
            else:
                yield self.sampler.subgraph(ends[:, rows], config.walk_length, self.random), rows

    def _fresh_non_links(self, sources: np.ndarray, links: np.ndarray) -> np.ndarray:
        """Only visible links are avoided, since avoiding hidden ones would be a leak. A ranking keeps its sources."""
        n_nodes, types = self.problem.graph.n_nodes, self.problem.types
        nodes = np.delete(np.arange(n_nodes), self.prepared.for_training.absent_nodes)
        if types is None:
            return pairs_of(random_non_links(links, n_nodes, len(sources), self.random, nodes), n_nodes)
        targets = nodes[types.of_nodes[nodes] == types.node_types.index(types.end_types[1])]
        return np.stack([sources, random_targets(sources, targets, links, n_nodes, self.random)])

    def _loss(self, outputs: Tensor, values: np.ndarray) -> Tensor:
        loss, targets = getattr(F, self.task.loss), self._tensor(values)
        if self.task.has_classes:
            logits = F.pad(outputs, (1, 0)) if outputs.shape[1] == 1 else outputs  # one output is the second class's
            return loss(logits, targets, self.class_weights)
        weights = {} if self.class_weights is None else {"pos_weight": self.class_weights}
        return loss(outputs, targets.nan_to_num(), reduction="none", **weights)[~targets.isnan()].mean()

    def _metric(self, outputs: np.ndarray, targets: np.ndarray) -> float:
        if self.scale is not None:
            return float(np.sqrt(np.nanmean(((outputs - targets) * self.scale[1]) ** 2)))
        metrics = Metrics if self.task.has_classes else MultilabelMetrics
        return metrics(logit_scores(outputs), targets).value(self.metric_type)

    def _balancing_weights(self) -> np.ndarray:
        """Return a weight for each class, or for the positives of each of several labels."""
        targets = self.train_targets
        if not self.task.has_classes:
            return (targets == 0).sum(axis=0).clip(min=1) / (targets == 1).sum(axis=0).clip(min=1)
        counts = np.bincount(targets, minlength=len(self.problem.targets.names))
        return np.where(counts > 0, len(targets) / (np.count_nonzero(counts) * counts.clip(min=1)), 1)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32 if values.dtype.kind == "f" else None, device=self.device)
