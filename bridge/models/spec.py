"""A model as data: its layers, how they join, how its inputs are prepared, and its head.

A spec holds no tensor. It names them by their keys in a state_dict, so that a checkpoint keeps its own keys.
"""

from dataclasses import dataclass, field
from typing import Literal

from bridge.core.graph import EdgeType
from bridge.core.predictor import LayerRow

Join = Literal["sum", "max", "cat"]
STACK_INPUT = -1  # among the numbers of blocks, what the first block is given
BY_ID = ("id",)  # in place of an order of the node types, where the ids of all nodes are their numbers
Options = dict[str, bool | int | float | str]


@dataclass(frozen=True)
class LayerSpec:
    """One call of a constructor in `build.MODULES`, whose arguments are the weights, the options and the parts."""

    type: str
    module: str = ""  # the keys of its weights and of its parts' go on from this, as in conv1.bias
    weights: dict[str, str | tuple[str, ...]] = field(default_factory=dict)  # several keys are stacked
    options: Options = field(default_factory=dict)
    parts: dict[str, "LayerSpec | StackSpec | None"] = field(default_factory=dict)


@dataclass(frozen=True)
class BlockSpec:
    """Dropout and one layer, then its norm, activation and residual connection."""

    layer: LayerSpec
    norm: LayerSpec | None = None
    activation: str = "none"
    self_loops: bool | str = False
    norm_first: bool = True
    residual: bool | str = False
    l2_norm: str = "none"
    dropout: float = 0.0
    frozen: bool = False  # training leaves its weights alone
    inputs: tuple[int, ...] = ()  # the earlier blocks whose outputs it is given, if not just the one before
    join: Join = "sum"  # of those
    initial: int | None = None  # an earlier block whose output its layer is given too, as GCNII's x0


@dataclass(frozen=True)
class StackSpec:
    blocks: tuple[BlockSpec, ...]
    input: BlockSpec | None = None  # runs first, on each node by itself
    node_embeddings: str = ""  # the key of a table with a row for each node, which is added to the input's output
    embeddings_before: int = 0  # what this block is given counts as the embeddings, unless it is the first


@dataclass(frozen=True)
class RelationSpec:
    """Edges of a typed graph that a model knows under this number and name. Several may share one."""

    number: int
    name: str
    edge_type: EdgeType  # the graph's
    direction: Literal["forward", "reverse", "both"] = "forward"  # both: each pair once in each direction
    self_loops: bool | str = False

    @property
    def ends(self) -> tuple[str, str]:
        """The types from which and to which messages pass."""
        source, _, target = self.edge_type
        return (target, source) if self.direction == "reverse" else (source, target)

    @property
    def is_within_type(self) -> bool:
        return self.edge_type[0] == self.edge_type[2]


@dataclass(frozen=True)
class TypesSpec:
    """What a model takes from a typed graph."""

    node_types: tuple[str, ...]  # as `Dataset.flat` has them, so the first is predicted
    relations: tuple[RelationSpec, ...]
    widths: dict[str, int]  # of the features of each type that is given any
    constant: float = 1.0  # of which features are made for a type that has none
    node_order: tuple[str, ...] = ()  # in which the script numbered the types through
    node_counts: tuple[int, ...] = ()  # of `node_types`, for a model that has weights for each node

    @property
    def relation_names(self) -> dict[int, str]:
        return {relation.number: relation.name for relation in self.relations}


@dataclass(frozen=True)
class Preprocessing:
    """What a script did to its graph, as the recipe settings of these names say."""

    feature_norm: str = "none"
    mirror_edges: bool | str = False
    reverse_edges: bool = False
    edge_weights: bool = True
    drop_loops: bool = False
    types: TypesSpec | None = None  # says which edges there are, in place of mirroring and reversing


@dataclass(frozen=True)
class ModelSpec:
    encoder: StackSpec
    summary: tuple[LayerRow, ...]
    head: LayerSpec | None = None  # turns embeddings into outputs for nodes, pairs or graphs; else the encoder does
    preprocessing: Preprocessing | None = None  # None where a training's config prepares the inputs


SubSpecs = dict[str, LayerSpec | StackSpec | None]


def linear_spec(module: str) -> LayerSpec:
    return LayerSpec("linear", module, same_keys("weight", "bias"))


def compound_spec(*blocks: BlockSpec, adds_input: bool = False, weighted: bool = True) -> LayerSpec:
    options: Options = {"adds_input": adds_input, "weighted": weighted}
    return LayerSpec("compound", options=options, parts={"body": StackSpec(blocks)})


def hop_spec(norm: str, hops: int = 1, alpha: float = 0.0) -> LayerSpec:
    """Propagation with no weights. With no hops, it passes its input on."""
    return LayerSpec("appnp", options={"hops": hops, "alpha": alpha, "norm": norm})


def same_keys(*names: str) -> dict[str, str | tuple[str, ...]]:
    """For weights whose keys are the names of their arguments. One that the state_dict lacks is None."""
    return {name: name for name in names}


def layer_row(name: str, title: str, n_in: int, n_out: int, activation: str = "none") -> LayerRow:
    return {"name": name, "type": title, "in": n_in, "out": n_out, "activation": activation}
