"""What passes between this process and the script's. Only NumPy is needed to read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from bridge.core import EdgeTable, EdgeType, Graph, Level, NodeTable, Parts, TargetKind
from bridge.core.history import Curves
from bridge.core.predictor import LayerRow
from bridge.core.splits import main_split

Weights = dict[str, np.ndarray]
# Whether a replay gives the outputs of another run. A random model does not even repeat its own.
Agreement = Literal["same", "random", "random in training mode", "different"]
TIMEOUT_SECONDS = 60
ALIVE = "alive"  # sent while the script is calling models


@dataclass(frozen=True)
class Script:
    path: Path
    arguments: tuple[str, ...] = ()
    timeout: float = TIMEOUT_SECONDS  # for which it may print nothing and call no model
    is_on_cpu: bool = False  # hide every GPU from it

    @property
    def name(self) -> str:
        return self.path.name


@dataclass(frozen=True)
class Job:
    script: Script
    scratch: Path  # takes all that the script writes
    is_rehearsal: bool = False  # a run whose only use is to show what the script does differently each time
    changes_seed: bool = False  # add 1 to each of its options that is a seed


@dataclass(frozen=True, eq=False)
class Items:
    """What one of a script's trainings is evaluated on: a row for each node, pair or graph."""

    level: Level | None  # None where the rows belong to no graph that was seen
    kind: TargetKind
    labels: np.ndarray  # as in `Predictions`
    n_outputs: int
    ids: np.ndarray
    parts: Parts
    are_numbered: bool  # the ids are the script's own positions, so a split file can name them
    are_logits: bool  # beyond doubt; otherwise the scores may be probabilities
    is_sampled: bool  # each batch is a sample of its nodes' neighbours
    model_key: str  # is the same for models that are built alike and given the same inputs
    layers: list[LayerRow]
    fingerprints: dict[str, str] = field(default_factory=dict)  # for each split, of its items, in any order
    dataset_name: str | None = None
    n_nodes: int = 0
    edges: np.ndarray | None = None
    weights: np.ndarray | None = None  # of the edges
    features: np.ndarray | None = None
    has_added_loops: bool = False  # the model was also given a loop at each node, which `edges` lack
    graph: Graph | None = None  # a typed one, in place of `edges`, `weights` and `features`
    node_type: str = ""  # as in `Dataset`
    relation: EdgeType | None = None
    relation_numbers: dict[EdgeType, int] = field(default_factory=dict)  # if the script numbers all nodes through
    groups: np.ndarray | None = None
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    device: str = "cpu"
    files: frozenset[str] = frozenset()  # that the script wrote with the weights that it evaluated
    notes: tuple[str, ...] = ()

    @property
    def whole_graph(self) -> Graph:
        edges = np.zeros((2, 0), np.int64) if self.edges is None else self.edges
        return self.graph or Graph.of(NodeTable(self.ids, self.features), EdgeTable(edges, self.weights))

    @property
    def main_fingerprint(self) -> str:
        return self.fingerprints[main_split(self.parts)]


class Witness(NamedTuple):
    """The outputs that a rehearsal really got on its main split, and the weights that it had then."""

    weights: Weights
    outputs: np.ndarray


class Ending(NamedTuple):
    """How a script ended, and what it had evaluated by then."""

    has_failed: bool
    was_shortened: bool
    options: dict[str, Any]  # its parsed command line
    final_options: dict[str, Any]  # what it had made of that by its end
    source_digest: str  # of the script and the user's modules that it imported
    problem: str  # why there are no trainings, if it did not fail
    trainings: Sequence[Items] = ()
    witnesses: Sequence[Witness] = ()  # one for each, from a rehearsal
    reached_test: bool = False
    is_in_eval_mode: bool = False


class Moment(NamedTuple):
    """What a script had evaluated at one point of its training."""

    items: Items
    outputs: np.ndarray
    epoch: int | None


@dataclass(frozen=True, eq=False)
class Recording:
    """One training of a script that ran to its end."""

    curves: Curves
    shown: Moment  # the best on val, unless only the last was tested
    other: Moment | None
    checkpoint: bytes  # the weights of the one that is shown


def is_seed(option: str, value: object) -> bool:
    return "seed" in option.lower() and type(value) is int and not option.lower().endswith("seeds")
