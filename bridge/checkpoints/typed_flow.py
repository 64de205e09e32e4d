"""Follow each node type's width through the stages of a typed model, and make one layer of each stage."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from bridge.checkpoints.layer_types import Layer, Order
from bridge.checkpoints.recipe import Recipe
from bridge.checkpoints.relation_maps import SCRIPT_OPTION
from bridge.checkpoints.typed_layers import Conv, Stage, Table, not_rebuilt
from bridge.core import Dataset, InputError, MismatchError, counted
from bridge.models.spec import LayerSpec, Options, RelationSpec, SubSpecs
from bridge.models.typed_inputs import feature_widths, type_sizes

INSIDE = "inside"  # stands for the activation of a layer's block, where the layer must apply that itself
_TITLES = {"dgl": "HeteroGraphConv", "pyg": "HeteroConv"}


class Flow:
    """`layers` take the nodes of all types together. `inputs` are the widths of the features that they want.

    `stages` come in running order, and one that is shared has a single reading. A misfit raises an InputError.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        tables: Mapping[str, Table],
        relations: Sequence[RelationSpec],
        recipe: Recipe,
        dataset: Dataset,
        file_name: str,
    ) -> None:
        assert dataset.flat.types
        self._stages, self._recipe, self._dataset, self._file_name = stages, recipe, dataset, file_name
        self._types, self._relations = dataset.flat.types, {relation.number: relation for relation in relations}
        self._raw, self._sizes = feature_widths(dataset), type_sizes(dataset)
        self._is_named = any(stage.convs for stage in stages)
        # A type with features and a table gets the sum of that and its first Linear, as in PyG's tutorial.
        self._added = {name: table for name, table in tables.items() if self._is_added(name, table)}
        tables = {name: table for name, table in tables.items() if name not in self._added}
        self.is_featureless = not tables and takes_every_node(stages[0], dataset)
        self.has_idle_sources = False  # a layer takes a type that the one before it does not give
        self.inputs = {} if self.is_featureless else self._wanted(tables)
        self._widths, self._left_behind = dict(self.inputs), dict[str, int]()  # of the types that are there now
        layers = [self._embeddings(tables)] if tables else []
        for place, stage in enumerate(stages):
            layers.append(self._layer(stage))
            if not any(later.is_on_graph for later in stages[place + 1 :]):
                self._widths = {name: width for name, width in self._widths.items() if name == dataset.node_type}
        if not self._widths:
            message = f"{file_name} gives no outputs for the nodes of the type {dataset.node_type}."
            raise MismatchError(message, "Choose the type that it predicts.", options=["--node-type"])
        self.layers: Order = tuple(layers)

    @property
    def _width(self) -> int:
        return max(self._widths.values(), default=0)

    def _is_added(self, node_type: str, table: Table) -> bool:
        if (first := self._stages[0].by_type.get(node_type)) is None:
            return False
        return (first.role, first.n_in, first.n_out) == ("linear", self._raw.get(node_type), table.width)

    def _convs(self, stage: Stage) -> list[tuple[RelationSpec, Conv]]:
        return [(one, conv) for key, conv in stage.convs.items() for one in self._relations.values() if key.is_for(one)]

    def _wanted(self, tables: Mapping[str, Table]) -> dict[str, int]:
        """For a type with no features, the first stage that takes it says how many it was given."""
        wanted: dict[str, int] = {}
        for stage in self._stages:
            taken = [(name, layer.n_in) for name, layer in stage.by_type.items()]
            taken += [pair for relation, conv in self._convs(stage) for pair in _taken(relation, conv)]
            for layer in stage.shared:
                taken += [(name, layer.n_in) for name in (self._raw if self._is_named else self._types.node_types)]
            wanted = {name: self._raw.get(name, width) for name, width in taken if name not in tables} | wanted
            if stage.is_on_graph:
                break
        for name in sorted(wanted.keys() - self._raw.keys()):
            is_usual = wanted[name] in (1, self._sizes[name])
            if not is_usual and self._recipe.missing_features not in ("ones", "zeros"):
                raise MismatchError(
                    f"{self._file_name} takes {counted(wanted[name], 'feature')} for {name}, which has none.",
                    "Take them from its script, or say that they were constant.",
                    options=[SCRIPT_OPTION, "--missing-features zeros"],
                )
        return wanted

    def _embeddings(self, tables: Mapping[str, Table]) -> Layer:
        n_in = self._width
        self._widths |= {name: table.width for name, table in tables.items()}
        width = self._width

        def spec(recipe: Recipe) -> LayerSpec:
            parts = [self._of_type(name, None, table, recipe) for name, table in tables.items()]
            return _by_type(parts, width=width, activation=recipe.activation if recipe.embedding_activation else "none")

        name = min(table.key for table in tables.values()).partition(".")[0]
        layer = Layer(name, "Embedding", "torch", n_in, width, spec, "linear", detail=", ".join(tables))
        return replace(layer, stands_alone=True, settings=frozenset({"embedding_activation"}))

    def _layer(self, stage: Stage) -> Layer:
        if stage.convs:
            return self._of_relations(stage)
        if stage.by_type:
            return self._of_types(stage.name, stage.by_type, self._added if stage is self._stages[0] else {})
        layer, is_first = stage.shared[0], stage is self._stages[0]
        if is_first and self.is_featureless:
            self._widths = dict.fromkeys(self._types.node_types, layer.n_out)
            return replace(layer, make_spec=_with_options(layer.make_spec, featureless=True))
        # As in PyG's to_homogeneous, the features of a narrower type end in zeros.
        is_padded = is_first and not self._is_named and self._widths == self.inputs and self._width == layer.n_in
        fitting = [name for name, width in self._widths.items() if width == layer.n_in or is_padded]
        if len(fitting) == len(self._widths):
            self._widths = dict.fromkeys(fitting, layer.n_out)
            return layer
        if stage.is_on_graph or not fitting:
            raise self._other_width(stage.name, min(self._widths.keys() - fitting), layer.n_in)
        return self._of_types(stage.name, dict.fromkeys(fitting, layer), {})

    def _of_types(self, name: str, layers: Mapping[str, Layer], tables: Mapping[str, Table]) -> Layer:
        run, n_in = {node_type: layer for node_type, layer in layers.items() if node_type in self._widths}, self._width
        if not run or len({layer.type for layer in run.values()}) > 1:
            raise not_rebuilt(f"It is not clear what {name} of {self._file_name} is given.")
        for node_type, layer in run.items():
            if self._widths[node_type] != layer.n_in:
                raise self._other_width(name, node_type, layer.n_in)
            self._widths[node_type] = layer.n_out
        first, width = next(iter(run.values())), self._width
        leaves_some = first.role == "linear" and len(run) < len(self._widths)

        def spec(recipe: Recipe) -> LayerSpec:
            parts = [self._of_type(kind, layer, tables.get(kind), recipe) for kind, layer in run.items()]
            return _by_type(parts, width=width, activation=INSIDE if leaves_some else "none")

        detail = ", ".join(f"{kind} and its embeddings" if kind in tables else kind for kind in run)
        return replace(first, name=name, module="", n_in=n_in, n_out=width, make_spec=spec, detail=detail)

    def _of_type(self, node_type: str, layer: Layer | None, table: Table | None, recipe: Recipe) -> LayerSpec:
        options: Options = {"target_type": self._types.node_types.index(node_type), "n_in": layer.n_in if layer else 0}
        if table and not table.is_for_all:
            before = takewhile(lambda name: name != node_type, recipe.node_order)
            options["first_node"] = sum(self._sizes[name] for name in before)
        parts: SubSpecs = {"layer": layer.spec(recipe) if layer else None}
        return LayerSpec("of_type", "", {"table": table.key} if table else {}, options, parts)

    def _of_relations(self, stage: Stage) -> Layer:
        """DGL leaves out a relation whose sources the last layer did not give. PyG cannot, so scripts keep them."""
        convs, n_in, layers = [], self._width, [conv.layer for conv in stage.convs.values()]
        library, n_out = layers[0].library, layers[0].n_out
        keeps = self._recipe.keep_sources or library == "pyg"
        for relation, conv in self._convs(stage):
            for node_type, width in _taken(relation, conv):
                if self._widths.get(node_type, None if library == "pyg" else n_in) != width:
                    raise self._other_width(stage.name, node_type, width)
                self.has_idle_sources |= self._left_behind.get(node_type) == width
            if all(node_type in self._widths for node_type, _ in _taken(relation, conv)):
                convs.append((relation, conv))
        if not convs or len({layer.n_out for layer in layers}) > 1:
            raise not_rebuilt(f"It is not clear how the relations in {stage.name} of {self._file_name} are joined.")
        given = {relation.ends[1]: n_out for relation, _ in convs}
        self._left_behind = {
            name: n_out for name, width in self._widths.items() if name not in given and width == n_out
        }
        self._widths, has_kept = given | (self._left_behind if keeps else {}), keeps and bool(self._left_behind)

        def spec(recipe: Recipe) -> LayerSpec:
            is_inside = recipe.relation_activation or (has_kept and recipe.keep_sources != "activated")
            return _by_type(
                [self._relation_conv(relation, conv.layer, recipe) for relation, conv in convs],
                width=n_out,
                aggregator=recipe.relation_aggregator,
                activation=INSIDE if is_inside else "none",
                activates_parts=recipe.relation_activation,
            )

        heeded = {setting for layer in layers for setting in layer.settings}
        if len(given) < len(convs):  # several relations lead to one type
            heeded |= {"relation_aggregator", "relation_activation"} if library == "dgl" else {"relation_aggregator"}
        kinds = sorted({f"{layer.type} {layer.detail}".strip() for layer in layers})
        aggregators = {layer.aggregator for layer in layers}
        return Layer(
            stage.name,
            _TITLES[library],
            library,
            n_in,
            n_out,
            spec,
            detail=f"{' and '.join(kinds)}, {counted(len(layers), 'relation')}",
            aggregator=aggregators.pop() if len(aggregators) == 1 else "per-layer",
            settings=frozenset(heeded),
        )

    def _relation_conv(self, relation: RelationSpec, layer: Layer, recipe: Recipe) -> LayerSpec:
        """Put the spec that the layer has on a plain graph in the terms of a RelationConv."""
        plain, (source, target) = layer.spec(recipe), map(self._types.node_types.index, relation.ends)
        options: Options = {"relation": relation.number, "source_type": source, "target_type": target}
        if plain.type == "graph_conv":
            return LayerSpec("relation_conv", plain.module, plain.weights, options | {"norm": plain.options["norm"]})
        neighbours = plain.parts["neighbours"]
        assert isinstance(neighbours, LayerSpec)
        options["normalises"] = layer.library == "pyg" and recipe.l2_norm == "layers" and layer.n_out > 1
        keys = {"weight": f"{neighbours.module}.weight", "bias": f"{neighbours.module}.bias", "second_bias": "bias"}
        parts = {name: part for name, part in plain.parts.items() if name != "neighbours"}
        return LayerSpec("relation_conv", plain.module, {**keys}, options | plain.options, parts)

    def _other_width(self, stage: str, node_type: str, width: int) -> InputError:
        found = self._widths.get(node_type)
        if found is not None and found == self._raw.get(node_type):
            return MismatchError(
                f"{stage} of {self._file_name} takes {counted(width, 'feature')} for {node_type}, but "
                f"{self._dataset.name} has {found:,}.",
                "Choose the dataset that it was trained on, or take the features from its script.",
                options=[SCRIPT_OPTION],
            )
        taken = f"{stage} of {self._file_name} takes {counted(width, 'value')} for {node_type}"
        return not_rebuilt(f"{taken}, which the layers before it do not give.")


def takes_every_node(stage: Stage, dataset: Dataset) -> bool:
    """A featureless R-GCN has a row of each matrix for every node."""
    n_inputs = {layer.n_in for layer in stage.shared if layer.role == "graph"}
    return dataset.graph.n_nodes in n_inputs - {*feature_widths(dataset).values()}


def _taken(relation: RelationSpec, conv: Conv) -> list[tuple[str, int]]:
    source, target = relation.ends
    return [(source, conv.layer.n_in), (target, conv.n_own)] if conv.n_own else [(source, conv.layer.n_in)]


def _by_type(parts: Sequence[LayerSpec], **options: bool | int | str) -> LayerSpec:
    return LayerSpec("by_type", options={**options}, parts={str(i): part for i, part in enumerate(parts)})


def _with_options(make_spec: Callable[[Recipe], LayerSpec], **options: bool) -> Callable[[Recipe], LayerSpec]:
    return lambda recipe: replace(spec := make_spec(recipe), options=spec.options | options)
