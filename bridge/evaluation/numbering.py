"""Doubt a typed model's result where the graph's nodes or relations may not be those that its weights were meant for.

No reading covers a script that numbered them in a way of its own, so these questions leave no range.
"""

from dataclasses import replace
from math import log

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from bridge.checkpoints.fitting import Fitted
from bridge.checkpoints.recipe import Choices, question, spelled
from bridge.checkpoints.relation_maps import MAX_SWAPPED, UNUSUAL
from bridge.checkpoints.signs import Sample
from bridge.checkpoints.typed_runner import RebuiltTyped
from bridge.checkpoints.typed_user_code import UsersTypedModel
from bridge.core import Dataset, EdgeTable, Graph, Run
from bridge.models.inputs import Inputs
from bridge.models.spec import RelationSpec

TypedRunner = RebuiltTyped | UsersTypedModel
LEAST_MOVED = 0.02  # the share of predictions that a shuffle must change, for the order to matter
MIN_Z = 2.0  # standard errors by which it must then lower the margins on train
LEAST_LEAD = 5.0  # in log-odds, by which a usual order of many relations must fit better than every shuffle
_CPU = torch.device("cpu")


def with_numbering_checked(run: Run, runner: TypedRunner, fitted: Fitted, given: Choices) -> Run:
    checks = {"node_order": _doubts_nodes, "relation_map": _doubts_relations}
    doubted = [name for name in checks if name in fitted.sources.keys() - given and checks[name](run, runner, fitted)]
    if not doubted:
        return run
    asked = {earlier.setting: earlier for earlier in run.origin.questions}
    first = [asked.pop(name, question(name, [spelled(getattr(fitted.fit.recipe, name))])) for name in doubted]
    questions = (*(replace(leading, is_open_ended=True) for leading in first), *asked.values())
    return run.with_origin(trust="unsettled", questions=questions)


@torch.no_grad()
def _doubts_nodes(run: Run, runner: TypedRunner, fitted: Fitted) -> bool:
    dataset = runner.dataset
    for node_type, table in dataset.graph.node_tables.items():
        places = np.random.default_rng(0).permutation(len(table.ids))
        rows = places if table is dataset.nodes else np.arange(dataset.n_nodes)
        inputs = Inputs(_renumbered(dataset, node_type, places), _CPU, train_rows=rows[run.train_nodes])
        if _fits_as_well(runner.run(fitted.fit.recipe, inputs).logits[rows], run):
            return True
    return False


@torch.no_grad()
def _doubts_relations(run: Run, runner: TypedRunner, fitted: Fitted) -> bool:
    recipe, maps = fitted.fit.recipe, runner.prior.maps
    if recipe.relation_map not in maps.usual:
        return True
    unusual = [rival.log_odds for rival in fitted.alternatives if rival.fit.recipe.relation_map not in maps.usual]
    if unusual and not fitted.has_learned:
        return True
    if len(recipe.relation_map) > MAX_SWAPPED and max(unusual, default=-np.inf) > log(UNUSUAL) - LEAST_LEAD:
        return True
    rewired = (_Rewired(runner.dataset, run.train_nodes, relation) for relation in maps.guessed(recipe.relation_map))
    return any(_fits_as_well(runner.run(recipe, inputs).logits, run) for inputs in rewired)


def _fits_as_well(shuffled: Tensor, run: Run) -> bool:
    """Weights are fitted to the train nodes, so a shuffle that changes the predictions must do those harm."""
    own, other = (
        F.pad(logits, (max(0, 2 - logits.shape[1]), 0)) for logits in (torch.tensor(run.scores.values), shuffled)
    )
    moved = float((own.argmax(dim=1) != other.argmax(dim=1)).float().mean())
    if run.n_classes == 2:  # where one is rare, the ranking changes and the predicted class does not
        moved = max(moved, 1 - float(torch.corrcoef(torch.stack([own.diff()[:, 0], other.diff()[:, 0]]))[0, 1]))
    if moved < LEAST_MOVED:
        return False
    rows = run.splits.get("train", run.splits.get("val", np.zeros(0, np.int64)))
    if len(rows) < 2:
        return True
    before, after = (Sample(logits[rows], torch.tensor(run.labels[rows])).margins for logits in (own, other))
    return bool((before - after).mean() * len(rows) ** 0.5 < MIN_Z * (before - after).std())


def _renumbered(dataset: Dataset, node_type: str, places: np.ndarray) -> Dataset:
    """The same graph, in which each node of one type has moved to its row of `places`."""
    table = dataset.graph.node_tables[node_type]
    moved = replace(table, features=None if table.features is None else table.features[np.argsort(places)])

    def index(edge_type: tuple[str, ...], edges: EdgeTable) -> np.ndarray:
        return np.stack(
            [places[side] if end == node_type else side for end, side in zip(edge_type[::2], edges.index, strict=True)]
        )

    edge_tables = {name: replace(edges, index=index(name, edges)) for name, edges in dataset.graph.edge_tables.items()}
    return replace(dataset, graph=Graph({**dataset.graph.node_tables, node_type: moved}, edge_tables))


class _Rewired(Inputs):
    """One of the model's relations joins nodes at random."""

    def __init__(self, dataset: Dataset, train_rows: np.ndarray, relation: RelationSpec) -> None:
        super().__init__(dataset, _CPU, train_rows=train_rows)
        self._number = relation.number

    def edges_of(self, relation: RelationSpec) -> EdgeTable:
        edges = super().edges_of(relation)
        if relation.number != self._number:
            return edges
        return replace(edges, index=np.stack([np.random.default_rng(0).permutation(edges.index[0]), edges.index[1]]))
