"""What a script may have done to a typed graph before its model saw it: the settings, their odds and their effect."""

from dataclasses import replace
from typing import Any

import numpy as np

from bridge.checkpoints.layer_types import Odds
from bridge.checkpoints.recipe import Recipe
from bridge.checkpoints.relation_maps import LESS_USUAL, RelationMap, RelationMaps
from bridge.checkpoints.rules import DataPrior
from bridge.core import Dataset, EdgeTable, Graph, InputError, some
from bridge.models.spec import BY_ID, Preprocessing, RelationSpec, TypesSpec
from bridge.models.typed_inputs import feature_widths


class TypedPrior:
    """`numbers_through` says that the model has one table for the nodes of all types."""

    def __init__(self, dataset: Dataset, maps: RelationMaps, library: str, *, numbers_through: bool) -> None:
        assert dataset.flat.types
        self.dataset, self.maps, self.library, self.node_types = dataset, maps, library, dataset.flat.types.node_types
        self._counts = dataset.flat.types.node_counts
        tables = dataset.graph.node_tables
        described = next((tables[name] for name in self.node_types if tables[name].features is not None), dataset.nodes)
        # The rules for plain graphs say the rest, of a graph that has these features and no edges.
        self.plain = DataPrior(Dataset(dataset.name, Graph.of(described, EdgeTable(np.zeros((2, 0), np.int64)))))
        self._symmetric = {
            edge_type
            for edge_type, table in dataset.graph.edge_tables.items()
            if edge_type[0] == edge_type[2] and Graph.of(tables[edge_type[0]], table).is_symmetric
        }
        self._node_orders = self._usual_node_orders() if numbers_through else [tuple(tables)]

    def conventions(self, entries: RelationMap) -> dict[str, Any]:
        """A script that adds reverses between types makes the relations within a type undirected too."""
        relations = self.maps.relations(entries)
        within = [relation for relation in self._one_way(relations) if relation.is_within_type]
        has_reverses = any(relation.direction == "reverse" for relation in relations)
        is_mirrored = any(has_reverses or self._table(relation).undirected for relation in within)
        node_order = self._node_orders[0]
        return {"relation_map": entries, "node_order": node_order, "mirror_edges": is_mirrored, "edge_weights": False}

    def relevant(self, recipe: Recipe, *, takes_loops: bool, takes_weights: bool) -> list[str]:
        relations = self.maps.relations(recipe.relation_map)
        applies = {
            "self_loops": takes_loops and any(relation.is_within_type for relation in relations),
            "mirror_edges": bool(self._one_way(relations)),
            "reverse_edges": not recipe.mirror_edges and any(one.is_within_type for one in self._one_way(relations)),
            "edge_weights": takes_weights and any(self._table(relation).weights is not None for relation in relations),
            "relation_map": bool(recipe.relation_map),
        }
        return [name for name in applies if applies[name]]

    def odds(self, name: str, recipe: Recipe) -> Odds | None:
        """None for a setting that is not about the graph."""
        if name == "relation_map":
            return self.maps.odds(recipe.relation_map)
        known: dict[str, Odds] = {
            "feature_norm": self.plain.scalings,
            "self_loops": {True: 0.03},
            "mirror_edges": {False: 0.15, True: 0.3},
            "reverse_edges": {True: 0.01},
            "edge_weights": {True: 0.3},
            "missing_features": {"ones": 1.0, "zeros": 0.1},
            "node_order": dict.fromkeys(self._node_orders, LESS_USUAL),
        }
        return known.get(name)

    def relations(self, recipe: Recipe, *, takes_loops: bool, shares_numbers: bool) -> tuple[RelationSpec, ...]:
        """Unless it `shares_numbers`, a model gives each pair of end types a number of its own."""
        mapped = self.maps.relations(recipe.relation_map)
        one_way, found, added = self._one_way(mapped), [], list[RelationSpec]()
        for relation in mapped:
            is_within = relation.is_within_type
            turned = replace(relation, direction="forward" if relation.direction == "reverse" else "reverse")
            if relation in one_way and recipe.mirror_edges:
                # DGL's AddReverse keeps an edge twice if its reverse was there already, and PyG's ToUndirected once.
                usual = "merged" if self.library != "dgl" or self._table(relation).undirected else "all"
                if is_within and (usual if recipe.mirror_edges is True else recipe.mirror_edges) == "merged":
                    relation = replace(relation, direction="both")
                else:
                    number = relation.number if is_within or shares_numbers else len(mapped) + len(added)
                    added.append(replace(turned, number=number))
            elif relation in one_way and recipe.reverse_edges and is_within:
                relation = turned
            found.append(replace(relation, self_loops=takes_loops and is_within and recipe.self_loops))
        return (*found, *added)

    def preprocessing(
        self, recipe: Recipe, relations: tuple[RelationSpec, ...], widths: dict[str, int], *, numbers_nodes: bool
    ) -> Preprocessing:
        """`numbers_nodes` says that the model has weights for each node."""
        order = recipe.node_order if numbers_nodes else ()
        if numbers_nodes and order not in self._node_orders and sorted(order) != sorted(self.node_types):
            raise InputError("The node order does not fit the graph.", f"Name each once: {some(self.node_types, 20)}.")
        constant, counts = float(recipe.missing_features != "zeros"), self._counts if numbers_nodes else ()
        types = TypesSpec(self.node_types, relations, widths, constant, order, counts)
        return Preprocessing(recipe.feature_norm, edge_weights=recipe.edge_weights, types=types)

    def notes(self, steps: Preprocessing | None) -> list[str]:
        """Name what the model leaves out of the graph."""
        assert steps and steps.types
        used, graph = {relation.edge_type for relation in steps.types.relations}, self.dataset.graph
        weighted = [name for name in used if graph.edge_tables[name].weights is not None and not steps.edge_weights]
        taken = steps.types.widths
        left_out = {
            "the model has no weights for": [" ".join(name) for name in graph.edge_tables if name not in used],
            "the model is not given the edge weights of": sorted(relation for _, relation, _ in weighted),
            "the model takes no features of": [name for name in feature_widths(self.dataset) if name not in taken],
        }
        return [f"{words} {some(names)}" for words, names in left_out.items() if names]

    def _table(self, relation: RelationSpec) -> EdgeTable:
        return self.dataset.graph.edge_tables[relation.edge_type]

    def _one_way(self, relations: list[RelationSpec]) -> list[RelationSpec]:
        """Those along which a script may have sent messages back too, with the same weights."""
        edge_types, ends = [relation.edge_type for relation in relations], {relation.ends for relation in relations}
        alone = [one for one in relations if edge_types.count(one.edge_type) == 1]
        within = [one for one in alone if one.is_within_type and one.edge_type not in self._symmetric]
        between = [one for one in alone if one.ends[::-1] not in ends and self.maps.may_run_backwards(one)]
        # Where a model has other weights for the reverse of one relation, it does not share them for another.
        return within if len(alone) < len(relations) else within + between

    def _usual_node_orders(self) -> list[tuple[str, ...]]:
        """PyG numbers the types through as they come, and DGL in sorted order. A file's ids may do that already."""
        listed, ids = tuple(self.dataset.graph.node_tables), self.dataset.flat.ids
        orders = [listed, tuple(sorted(listed))][:: -1 if self.library == "dgl" else 1]
        are_numbers = ids.dtype.kind in "iu" and np.array_equal(np.sort(ids), np.arange(len(ids)))
        return list(dict.fromkeys([*([BY_ID] if are_numbers else []), *orders, self.node_types]))
