"""Group the keys of a typed model into stages: a layer of several relations, or a module for each node type."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bridge.checkpoints.layer_types import (
    GRAPH_WORDS,
    Layer,
    Library,
    Weights,
    aggregator_of,
    batch_norm,
    child,
    dgl_sage,
    fits,
    layer_norm,
    matrix,
    name_words,
    pyg_graph_conv,
    pyg_sage,
    shape_of,
)
from bridge.checkpoints.recipe import Recipe
from bridge.checkpoints.recognition import MAX_KEYS
from bridge.checkpoints.relation_maps import SCRIPT_OPTION, RelationKey, find_relation, loose, on_graph
from bridge.checkpoints.runners import output_widths
from bridge.core import Dataset, InputError, TooLargeError, UnsupportedError, some
from bridge.models.spec import LayerSpec, Options, same_keys
from bridge.models.typed_inputs import type_sizes

TAKE_SCRIPT = "Take the model from the script that trained it, or save its outputs with bridge.export and score those."
_SIDE_BRANCHES = {"skip", "skips", "res", "residual", "residuals", "root", "self", "loop", "shortcut"}
_EDGE_NORMS = {"relation": "mean", "node": "overall-mean", "none": "sum"}
_OWN_MATRICES = {
    "fc_self.weight": "fc_neigh.weight",
    "lin_r.weight": "lin_l.weight",
    "lin_root.weight": "lin_rel.weight",
}


class Conv(NamedTuple):
    layer: Layer  # as it would be on a plain graph, with the width of its sources
    n_own: int  # the width of its targets, or 0 if it does not look at them


@dataclass(frozen=True, eq=False)
class Stage:
    """Just one of the fields after its name is filled."""

    name: str
    convs: dict[RelationKey, Conv] = field(default_factory=dict)
    by_type: dict[str, Layer] = field(default_factory=dict)
    shared: tuple[Layer, ...] = ()  # one layer for all nodes, in several candidates if its keys leave a width open

    @property
    def layers(self) -> list[Layer]:
        return [*(conv.layer for conv in self.convs.values()), *self.by_type.values(), *self.shared]

    @property
    def is_on_graph(self) -> bool:
        return self.layers[0].role == "graph"


class Table(NamedTuple):
    key: str
    width: int
    is_for_all: bool  # it has a row for each node of every type


class TypedKeys(NamedTuple):
    stages: list[Stage]
    tables: dict[str, Table]  # the embeddings of each type that has any
    n_relations: set[int]  # of the layers that number them


class _Layout(NamedTuple):
    """The keys of a layer that numbers its relations."""

    library: Library
    weight: str
    coefficients: str
    root: str
    bias: str


_LAYOUTS = (
    _Layout("pyg", "weight", "comp", "root", "bias"),
    _Layout("dgl", "linear_r.W", "linear_r.coeff", "loop_weight", "h_bias"),
    _Layout("dgl", "weight", "w_comp", "loop_weight", "h_bias"),  # before 0.8, and in its example for heterographs
    _Layout("dgl", "basis.weight", "basis.w_comp", "loop_weight", "h_bias"),
)


def has_typed_layers(weights: Weights) -> bool:
    return any(map(find_relation, weights)) or bool(_numbered_layers(weights))


def not_rebuilt(message: str) -> InputError:
    return UnsupportedError(message, TAKE_SCRIPT, options=[SCRIPT_OPTION])


def recognise_typed(weights: Weights, dataset: Dataset, file_name: str) -> TypedKeys:
    """Every key must belong to a stage or a table."""
    if len(weights) > MAX_KEYS:
        raise TooLargeError(f"{file_name} has too many keys to be rebuilt.", TAKE_SCRIPT, options=[SCRIPT_OPTION])
    numbered, modules = _numbered_layers(weights), defaultdict[str, dict](dict)
    for key, tensor in weights.items():
        if not any(key.startswith(f"{module}.") or not module for module in numbered):
            rest = found[2] if (found := find_relation(key)) else key.rpartition(".")[2]
            modules[key.removesuffix(rest).removesuffix(".")][rest] = tensor
    stages = [Stage(layers[0].name, shared=layers) for layers, _ in numbered.values()]
    convs, by_type = defaultdict[str, dict](dict), defaultdict[str, dict](dict)
    tables, unknown = dict[str, Table](), list[str]()
    for module, own in modules.items():
        keys, found = {f"{module}.{rest}".lstrip("."): tensor for rest, tensor in own.items()}, find_relation(module)
        node_type, name = _type_in(module, dataset)
        if found and (conv := _conv(module, own)):
            convs[re.sub(r"\.(mods|convs)$", "", found[0]) or "model"][on_graph(found[1], dataset, file_name)] = conv
        elif not found and (of_types := _tables(keys, dataset)) and not of_types.keys() & tables.keys():
            tables |= of_types
        elif found or not (layer := _linear_or_norm(module, own)):
            unknown += keys
        elif node_type and node_type not in by_type[name]:
            by_type[name][node_type] = layer
        else:
            stages.append(Stage(module, shared=(layer,)))
    if unknown:
        raise not_rebuilt(f"{file_name} has keys that belong to no known layer for typed graphs: {some(unknown)}.")
    if bool(convs) == bool(numbered):
        raise not_rebuilt(f"{file_name} has layers that name their relations, and others that number them.")
    stages += [Stage(name, convs=own) for name, own in convs.items()]
    return TypedKeys(stages + _with_one_input(by_type, dataset), tables, {count for _, count in numbered.values()})


def _conv(module: str, w: Weights) -> Conv | None:
    """The two ends of a relation may differ in width, which the layers of plain graphs do not allow."""
    alike, n_own = dict(w), 0
    for own, neighbours in _OWN_MATRICES.items():
        if shape_of(w, 2, own)[0] == shape_of(w, 2, neighbours)[0] > 0:
            alike[own], n_own = w[neighbours], w[own].shape[1]
    layers = [layer for read in (dgl_sage, pyg_sage, pyg_graph_conv) for layer in read(module, alike)]
    if ".mods." in f".{module}":
        layers += [layer for layer in matrix(module, w) if layer.role == "graph"]
    if not layers:
        return None
    return Conv(replace(layers[0], module=module), layers[0].n_in if layers[0].aggregator == "gcn" else n_own)


def _linear_or_norm(module: str, w: Weights) -> Layer | None:
    """One that is named as a graph layer or as a branch beside one would be misread as a step of the chain."""
    words = name_words(re.sub(r"^.*\.(?=[^.\d])", "", module))
    is_step = not (_SIDE_BRANCHES & {*name_words(module)} or any(map(GRAPH_WORDS.search, words)))
    linears = [layer for layer in matrix(module, w) if layer.role == "linear" and is_step]
    layers = linears or batch_norm(module, w) or layer_norm(module, w)
    return replace(layers[0], module=module, variant="") if layers and module else None


def _tables(weights: Weights, dataset: Dataset) -> dict[str, Table]:
    """Read a module whose every matrix has a row for each node, of one type or of all."""
    counts, found = type_sizes(dataset), dict[str, Table]()
    for key, tensor in weights.items():
        named = _type_in(key, dataset)[0]
        fitting = [name for name, count in counts.items() if tensor.shape[:-1] == (count,) and named in ("", name)]
        is_for_all = tensor.shape[:-1] == (dataset.graph.n_nodes,) and not fitting
        # A Linear with no bias may by chance have as many outputs as a type has nodes.
        could_be_linear = key.endswith(".weight") and bool(
            {"lin", "lins", "linear", "linears", "fc"} & {*name_words(key)}
        )
        if could_be_linear or not (is_for_all or len(fitting) == 1) or found.keys() & fitting:
            return {}
        found |= dict.fromkeys(counts if is_for_all else fitting, Table(key, tensor.shape[1], is_for_all))
    return found


def _type_in(path: str, dataset: Dataset) -> tuple[str, str]:
    """Return the node type that a module is named for, if any, and its name without that type."""
    for node_type in sorted(dataset.graph.node_tables, key=len, reverse=True):
        word = "[\\W_]+".join(map(re.escape, loose(node_type).split("_")))
        rest, n_found = re.subn(rf"(^|[\W_]){word}(?![^\W_])", "", path, count=1, flags=re.I)
        if n_found and word and not node_type.isdecimal():
            return node_type, rest.strip("._") or "model"
    return "", path


def _with_one_input(by_type: dict[str, dict[str, Layer]], dataset: Dataset) -> list[Stage]:
    """Linears that take the features of different types are one stage, whatever they are called."""

    def takes_features(node_type: str, layer: Layer) -> bool:
        table = dataset.graph.node_tables[node_type]
        widths = (1, len(table.ids)) if table.features is None else table.features.shape[1:]
        return layer.role == "linear" and layer.n_in in widths and layer.n_out not in output_widths(dataset)

    names, first, others = list[str](), dict[str, Layer](), []
    for name, layers in sorted(by_type.items(), key=lambda item: item[0]):
        if layers.keys().isdisjoint(first) and all(takes_features(*pair) for pair in layers.items()):
            names, first = [*names, name], first | layers
        else:
            others.append(Stage(name, by_type=layers))
    return [Stage("+".join(names), by_type=first), *others] if first else others


def _numbered_layers(weights: Weights) -> dict[str, tuple[tuple[Layer, ...], int]]:
    """Return each R-GCN layer's candidates and its number of relations, by its module."""
    stacks = (key for key, tensor in weights.items() if tensor.ndim > 2 or key.endswith("linear_r.W"))
    modules = {found[1] for key in stacks if (found := re.fullmatch(r"(.*?)\.?(linear_r\.W|(basis\.)?weight)", key))}
    layers = {}
    for module in sorted(modules):
        own = child(weights, module) if module else weights
        for layout in _LAYOUTS:
            if candidates := _rgcn(module, own, layout):
                layers[module] = candidates, len(own.get(layout.coefficients, own[layout.weight]))
                break
    return layers


def _rgcn(module: str, w: Weights, layout: _Layout) -> tuple[Layer, ...]:
    shape = tuple(w[layout.weight].shape) if layout.weight in w else ()
    if not all(shape) or len(shape) not in (2, 3, 4):
        return ()
    if len(shape) == 2:  # DGL stores each relation's diagonal blocks in one row
        n_out = shape_of(w, 1, layout.bias)[0] if layout.bias in w else shape_of(w, 2, layout.root)[1]
        counts = [blocks for blocks in range(1, n_out + 1) if n_out % blocks == 0 and shape[1] % (n_out // blocks) == 0]
        sizes = [(shape[1] * blocks // n_out, n_out, blocks) for blocks in counts]
        sizes = [(n_in, n_out, blocks) for n_in, n_out, blocks in sizes if n_in % blocks == 0]
    else:
        sizes = [(*shape[1:], 0) if len(shape) == 3 else (shape[1] * shape[2], shape[1] * shape[3], shape[1])]
    has_bases = layout.coefficients in w and len(shape) == 3

    def candidate(n_in: int, n_out: int, blocks: int) -> Layer:
        def spec(recipe: Recipe) -> LayerSpec:
            aggregator = aggregator_of(recipe, "mean") if layout.library == "pyg" else _EDGE_NORMS[recipe.edge_norm]
            keys = {
                "weight": layout.weight,
                "root": layout.root,
                "bias": layout.bias,
                "coefficients": layout.coefficients,
            }
            norm = LayerSpec("norm", "layer_norm_weight", same_keys("weight", "bias"), {"over": "node"})
            options: Options = {"aggregator": aggregator, "blocks": blocks}
            return LayerSpec("rgcn", "", {**keys}, options, {"norm": norm if "layer_norm_weight.bias" in w else None})

        detail = f"{shape[0]} bases" if has_bases else f"{blocks} blocks" if blocks else ""
        title, usual, setting = (
            ("RGCNConv", "mean", "aggregator") if layout.library == "pyg" else ("RelGraphConv", "", "edge_norm")
        )
        layer = Layer(module or "model", title, layout.library, n_in, n_out, spec, detail=detail, aggregator=usual)
        return replace(layer, settings=frozenset({setting}), module=module)

    def is_whole(n_in: int, n_out: int) -> bool:
        optional = {layout.root: (n_in, n_out), layout.bias: (n_out,)}
        optional |= {layout.coefficients: (shape_of(w, 2, layout.coefficients)[0], shape[0])} if has_bases else {}
        optional |= dict.fromkeys(["layer_norm_weight.weight", "layer_norm_weight.bias"], (n_out,))
        return fits(w, {layout.weight: shape}, optional)

    return tuple(candidate(*size) for size in sizes if is_whole(*size[:2]))
