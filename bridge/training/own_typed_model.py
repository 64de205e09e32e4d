"""What a typed model that the user has in memory is given, of their graph or of ours."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from bridge.checkpoints.recipe import Recipe
from bridge.checkpoints.relation_maps import NumberedRelations, RelationMaps
from bridge.checkpoints.typed_rules import TypedPrior
from bridge.checkpoints.typed_user_code import named_relations
from bridge.core import AmbiguousError, Dataset, Graph, MismatchError
from bridge.core.validation import as_array
from bridge.datasets.libraries import is_dgl, is_typed
from bridge.io.argument_names import role_of
from bridge.models.inputs import Inputs, forward_parameters
from bridge.models.typed_calls import (
    TypedArguments,
    arguments_for,
    arguments_in,
    numbers_relations,
    relation_counts,
    roles_in,
)
from bridge.models.typed_inputs import feature_widths


def typed_arguments(model: nn.Module, inputs: Inputs, original: Any) -> TypedArguments:
    """Our own graph gets the reverses that the model has weights for, since a user cannot add them to it."""
    dataset, roles = inputs.dataset, roles_in(model)
    is_own = isinstance(original, Dataset)
    if not is_own and not (is_typed(original) and "edge_type" in roles):
        return arguments_in(original, dataset.node_type, rows_in(original, dataset), inputs.device)
    if not dataset.graph.is_typed:
        raise MismatchError(f"The model takes each edge's type, but {dataset.name} has no types.", "Give it edge_type.")
    name, is_joined = type(model).__name__, numbers_relations(model)
    maps: RelationMaps | None = named_relations(model.state_dict(), dataset, name)
    if maps and len(maps.usual) > 1:
        message = f"The names of the relations in {name} leave open which of the graph's they stand for."
        raise AmbiguousError(message, "Pass the DGLGraph or the HeteroData that it is trained on.")
    if not (maps or is_joined or "graph" in roles or any("dict" in name for name in forward_parameters(model))):
        message = f"{name} does not tell relations apart, but {dataset.name} has types."
        raise MismatchError(message, "Load the graph as a plain one.", options=["--ignore-types"])
    counts = relation_counts(model) if is_own else None
    maps = maps or NumberedRelations(dataset, counts or None, "pyg", name, None)
    prior = TypedPrior(dataset, maps, "pyg", numbers_through=is_joined)
    recipe = replace(Recipe(**prior.conventions(next(iter(maps.usual)))), edge_weights=True)
    widths = feature_widths(dataset)
    relations = prior.relations(recipe, takes_loops=False, shares_numbers=is_joined)
    steps = prior.preprocessing(recipe, relations, widths, numbers_nodes=True)
    needs_norm = any(role_of(name) == "norm" and p.default is p.empty for name, p in forward_parameters(model).items())
    edge_norm = "relation" if needs_norm else "none"
    if normed := _with_norms_as_weights(dataset, original):
        inputs, edge_norm = Inputs(normed, inputs.device), "weights"
    elif needs_norm and not is_own:
        raise AmbiguousError(
            f"{name} takes a norm for each edge, and only your code knows how that is computed.",
            "Store it as `norm` on every relation of a DGLGraph, or pass the homogeneous graph that has it.",
        )
    assert steps.types
    return arguments_for(model, inputs.batch(steps), steps.types, edge_norm)


def _with_norms_as_weights(dataset: Dataset, original: Any) -> Dataset | None:
    """If every relation of a heterograph has a norm."""
    if not is_dgl(original) or not all("norm" in original.edges[key].data for key in original.canonical_etypes):
        return None
    tables = {
        key: replace(table, weights=as_array(original.edges[key].data["norm"]).ravel())
        for key, table in dataset.graph.edge_tables.items()
    }
    return replace(dataset, graph=Graph(dataset.graph.node_tables, tables))


def rows_in(original: Any, dataset: Dataset) -> np.ndarray | None:
    """In a Data or a DGLGraph that numbers all its types through, the rows of the predicted nodes are their ids."""
    is_numbered_through = not (isinstance(original, Dataset | str | Path) or is_typed(original))
    return dataset.ids if is_numbered_through and len(dataset.graph.node_tables) > 1 else None
