"""Run the user's own model class on a typed graph."""

from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor, nn

from bridge.checkpoints.last_step import logits_of
from bridge.checkpoints.layer_types import Odds
from bridge.checkpoints.opening import Checkpoint
from bridge.checkpoints.recipe import SETTINGS, Choices, Recipe
from bridge.checkpoints.relation_maps import NamedRelations, NumberedRelations, RelationMaps, find_relation, on_graph
from bridge.checkpoints.runners import Output
from bridge.checkpoints.typed_rules import TypedPrior
from bridge.checkpoints.user_code import CodeRunner, checked_logits, loaded_model, users_code
from bridge.core import Dataset, InputError
from bridge.models.inputs import Inputs
from bridge.models.spec import Preprocessing, RelationSpec
from bridge.models.typed_calls import (
    arguments_for,
    bind_typed,
    library_for,
    numbers_relations,
    relation_counts,
    roles_in,
)
from bridge.models.typed_inputs import feature_widths, type_sizes

MAX_ONE_HOT = 30_000  # nodes, whose identity matrix takes 3.6 GB
_MISSING_FEATURES: Odds = {"ones": 1.0, "one-hot": 0.5, "zeros": 0.1}


class UsersTypedModel(CodeRunner):
    """The class fixes the layers. Its keys name the reverses that the script added, or its sizes count them."""

    adds_loops = False

    def __init__(
        self, factory: Callable[..., nn.Module], checkpoint: Checkpoint, dataset: Dataset, fixed: Choices
    ) -> None:
        self.dataset, given = dataset, fixed.get("relation_map")
        named = named_relations(checkpoint.stored, dataset, checkpoint.name, given)
        maps = named or NumberedRelations(dataset, None, "pyg", checkpoint.name, given)
        self.model, entries = _first_that_loads(factory, checkpoint, dataset, maps)
        library, self._is_joined = library_for(self.model), numbers_relations(self.model)
        if self._is_joined:
            counts = relation_counts(self.model) or {len(order) for order in maps.usual}
            maps = NumberedRelations(dataset, counts, library, checkpoint.name, given)
            entries = next(iter(maps.usual))
        sizes = {size for weight in checkpoint.weights.values() for size in weight.shape}
        self._has_tables = bool(sizes & {dataset.graph.n_nodes, *type_sizes(dataset).values()})
        self._widths = feature_widths(dataset)
        self._featureless = {name: size for name, size in type_sizes(dataset).items() if name not in self._widths}
        self.prior = TypedPrior(dataset, maps, library, numbers_through=self._is_joined)
        self.starts, self.rivals = [Recipe(**self.prior.conventions(entries))], list[Recipe]()
        self.needs_cpu = library == "dgl"  # DGL from PyPI has no CUDA kernels

    def relevant(self, recipe: Recipe) -> list[str]:
        applies = {
            "feature_norm": bool(self._widths),
            "missing_features": bool(self._featureless),
            "edge_norm": self._is_joined and self.prior.library == "dgl",
            "node_order": self._has_tables or (self._is_joined and len(self.prior.node_types) > 1),
        }
        takes_weights = "weights" in roles_in(self.model)
        of_graph = self.prior.relevant(recipe, takes_loops=not self._is_joined, takes_weights=takes_weights)
        return [name for name in SETTINGS if applies.get(name, name in of_graph)]

    def odds(self, name: str, recipe: Recipe) -> Odds:
        if name == "missing_features":
            is_small = all(size <= MAX_ONE_HOT for size in self._featureless.values())
            return {value: odds for value, odds in _MISSING_FEATURES.items() if is_small or value != "one-hot"}
        return odds if (odds := self.prior.odds(name, recipe)) is not None else dict(SETTINGS[name].odds)

    def _steps(self, recipe: Recipe) -> Preprocessing:
        widths = {}
        for name, table in self.dataset.graph.node_tables.items():
            if table.features is not None:
                widths[name] = table.features.shape[1]
            elif recipe.missing_features != "none":
                widths[name] = len(table.ids) if recipe.missing_features == "one-hot" else 1
        relations = self.prior.relations(recipe, takes_loops=not self._is_joined, shares_numbers=self._is_joined)
        return self.prior.preprocessing(recipe, relations, widths, numbers_nodes="node_order" in self.relevant(recipe))

    def _logits(self, recipe: Recipe, inputs: Inputs) -> Tensor:
        model = self.model.to(inputs.device).eval()
        edge_norm = recipe.edge_norm if "edge_norm" in self.relevant(recipe) else "none"
        steps = self._steps(recipe)
        assert steps.types
        batch = inputs.batch(steps)
        arguments, types = arguments_for(model, batch, steps.types, edge_norm), batch.adjacencies[0].node_types
        assert types is not None
        with users_code("The model's forward pass", is_on_gpu=inputs.device.type != "cpu"):
            logits = logits_of(bind_typed(model, arguments, self.dataset.node_type))
        return checked_logits(logits, int((types == 0).sum()), self.dataset)

    def run(self, recipe: Recipe, inputs: Inputs) -> Output:
        logits = self._logits(recipe, inputs)
        if not logits.requires_grad:
            return Output(logits)
        weights = tuple(weight for weight in self.model.parameters() if not nn.parameter.is_lazy(weight))
        widths = set(self._widths.values())
        first = tuple(weight for weight in weights if weight.ndim > 1 and widths & {*weight.shape[-2:]})
        return Output(logits, first_weights=first, weights=weights, is_typed=True)

    def notes(self, recipe: Recipe) -> list[str]:
        return self.prior.notes(self._steps(recipe))


def named_relations(
    keys: Iterable[str], dataset: Dataset, name: str, given: tuple[str, ...] | None = None
) -> NamedRelations | None:
    """Match the relations that a model's keys name with the graph's, if they name any."""
    found = [on_graph(named[1], dataset, name) for named in map(find_relation, keys) if named]
    return NamedRelations(dataset, dict.fromkeys(found), name, given) if found else None


def _first_that_loads(
    factory: Callable[..., nn.Module], checkpoint: Checkpoint, dataset: Dataset, maps: RelationMaps
) -> tuple[nn.Module, tuple[str, ...]]:
    """The factory may ask for the relations or their number, with or without reverses."""
    errors = []
    for entries in maps.usual:
        try:
            sizes = _sizes(dataset, maps.relations(entries), entries)
            return loaded_model(factory, checkpoint, dataset.n_features, dataset.n_classes, **sizes), entries
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _sizes(dataset: Dataset, relations: list[RelationSpec], entries: tuple[str, ...]) -> dict[str, Any]:
    node_types = list(dataset.graph.node_tables)
    edge_types = [(relation.ends[0], relation.name, relation.ends[1]) for relation in relations]
    by_names = {
        "metadata": (list(node_types), edge_types),
        "node_types ntypes": node_types,
        "edge_types canonical_etypes": edge_types,
        "rel_names etypes relations": list(dict.fromkeys(name for _, name, _ in edge_types)),
        "num_relations num_rels n_relations num_etypes": max(len(entries), 1 + relations[-1].number),
        "num_nodes n_nodes": dataset.graph.n_nodes,
        "num_nodes_dict": type_sizes(dataset),
        "in_dims in_sizes in_channels_dict in_feats_dict": feature_widths(dataset),
        "target category target_type": dataset.node_type,
    }
    return {name: value for names, value in by_names.items() for name in names.split()}
