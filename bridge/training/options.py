"""Everything that a training can be told. This one table drives the flags, the page and the checkpoint."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from bridge.core import InputError

Section = Literal["Task", "Augmentation", "Model", "Training"]
Kind = Literal["choice", "choices", "flag", "int", "float", "ints"]  # "choices" and "ints" are tuples
MAX_DEPTH = 100


@dataclass(frozen=True)
class Option:
    title: str
    help: str
    section: Section
    kind: Kind
    choices: Mapping[str, str] = field(default_factory=dict)  # each value, and its title
    low: float = 0
    high: float = 0


TASKS = {
    "edge": "Edge labels",
    "node": "Node labels",
    "graph": "Graph labels",
    "link": "Link prediction",
    "clustering": "A node's clustering coefficient",
    "pagerank": "A node's PageRank",
    "statistic": "A graph statistic",
    "isomorphism": "Whether two graphs are isomorphic",
}
_STATISTICS = {
    "diameter": "Diameter",
    "mean-degree": "Mean degree",
    "triangles": "Number of triangles",
    "mean-clustering": "Mean clustering coefficient",
}
_FEATURES = {
    "row-normalise": "Make each row of own features sum to 1",
    "l1-normalise": "Divide own features by their row's absolute sum",
    "constant": "Constant",
    "id": "One-hot id",
    "degree": "Degree",
    "clustering": "Clustering coefficient",
    "pagerank": "PageRank",
    "centrality": "Eigenvector centrality",
    "cycles": "Cycle counts (3, 4 and 5)",
    "standardise": "Standardise, fitted on train",
}
_STRUCTURE = {"two-hop": "Two-hop edges", "virtual-node": "Virtual node"}
_SAMPLING = {"none": "All at once", "neighbours": "Sampled neighbours", "subgraphs": "Sampled subgraphs"}
MODELS = {"gcn": "GCN", "sage": "GraphSAGE", "gat": "GAT", "gin": "GIN", "mlp": "MLP"}
_NORMS = {"none": "None", "batch": "BatchNorm", "layer": "LayerNorm"}
_HEADS = {"dot": "Dot product", "concat": "Concatenation and linear", "bilinear": "Bilinear"}
_POOLINGS = {"mean": "Mean", "max": "Max", "sum": "Sum", "diffpool": "DiffPool"}
_CRITERIA = {"metric": "Val metric", "loss": "Val loss"}


def _option(default: Any, section: Section, title: str, help: str, values: Any = None) -> Any:
    """`values` is the choices, or the lowest and highest number, or nothing for a flag."""
    several = isinstance(default, tuple)
    if isinstance(values, dict):
        option = Option(title, help, section, "choices" if several else "choice", values)
    elif values is None:
        option = Option(title, help, section, "flag")
    else:
        option = Option(
            title, help, section, "ints" if several else "int" if type(default) is int else "float", {}, *values
        )
    return field(default=default, metadata={"option": option})


# fmt: off
@dataclass(frozen=True)
class TrainConfig:
    """Each value is checked as the plan is made, and may be given as text. `plan.checked` fits it to a dataset.

    A checkpoint that lacks a field is read with its default. So a new field's default is what happened without it.
    """

    task: str = _option("node", "Task", "Task", "what the model learns to predict", TASKS)
    statistic: str = _option("diameter", "Task", "Statistic", "computed for each graph, as its target", _STATISTICS)
    as_numbers: bool = _option(False, "Task", "Labels are numbers", "regress on counts or ratings, not classify them")
    split_index: int = _option(
        0, "Task", "Split", "which of the dataset's splits or folds; where it has none, the seed of a generated one",
        (0, 999),
    )
    own_features: bool = _option(True, "Augmentation", "Own features", "use the features that the dataset has")
    features: tuple[str, ...] = _option(
        (), "Augmentation", "Feature steps", "derived from the edges that the model sees, in this order", _FEATURES
    )
    edge_weights: bool = _option(True, "Augmentation", "Edge weights", "multiply each message by its edge's weight")
    structure: tuple[str, ...] = _option(
        (), "Augmentation", "Structure steps", "they carry messages, and no metric counts them", _STRUCTURE
    )
    sampling: str = _option(
        "none", "Augmentation", "Batches", "evaluation always uses the whole graph", _SAMPLING
    )
    fanouts: tuple[int, ...] = _option(
        (10,), "Augmentation", "Fan-out", "neighbours sampled at each layer, the first first; or one number for all",
        (1, 1000),
    )
    walk_length: int = _option(
        4, "Augmentation", "Walk length", "a subgraph is a batch and a random walk from each of its nodes", (1, 100)
    )
    model: str = _option("gcn", "Model", "Model", "the type of layer; an MLP ignores the edges", MODELS)
    depth: int = _option(2, "Model", "Layers", "not counting the head", (1, MAX_DEPTH))
    width: int = _option(64, "Model", "Width", "of every layer's output", (1, 2048))
    attention_heads: int = _option(4, "Model", "Attention heads", "they share the width equally", (1, 64))
    skips: bool = _option(False, "Model", "Skip connections", "add each layer's input to its output")
    norm: str = _option("none", "Model", "Norm", "after each layer", _NORMS)
    dropout: float = _option(0.2, "Model", "Dropout", "between the layers", (0, 0.95))
    input_dropout: float = _option(0.0, "Model", "Input dropout", "of the features; suits bags of words", (0, 0.95))
    head: str = _option("bilinear", "Model", "Edge head", "turns two nodes' embeddings into an output", _HEADS)
    pooling: str = _option("mean", "Model", "Pooling", "turns a graph's nodes into one embedding", _POOLINGS)
    clusters: int = _option(8, "Model", "Clusters", "into which DiffPool gathers each graph's nodes", (1, 64))
    class_weights: bool = _option(False, "Training", "Class weights", "weigh classes inversely to their size in train")
    epochs: int = _option(200, "Training", "Epochs", "the most passes over train", (1, 100_000))
    patience: int = _option(
        50, "Training", "Patience", "stop after this many epochs with no better val; 0 never does", (0, 100_000)
    )
    best_by: str = _option("metric", "Training", "Best epoch by", "what early stopping watches", _CRITERIA)
    lr: float = _option(0.01, "Training", "Learning rate", "of Adam", (1e-6, 1))
    weight_decay: float = _option(0.0, "Training", "Weight decay", "an L2 penalty on every weight", (0, 1))
    batch_size: int = _option(32, "Training", "Batch size", "nodes, pairs or graphs in each step", (1, 1_000_000))
    seed: int = _option(0, "Training", "Seed", "of the first weights, dropout and sampling", (0, 2**31 - 1))
    # fmt: on

    def __post_init__(self) -> None:
        for name in OPTIONS:
            object.__setattr__(self, name, parsed(name, getattr(self, name)))

    @property
    def layer_fanouts(self) -> tuple[int, ...]:
        return self.fanouts * self.depth if len(self.fanouts) == 1 else self.fanouts


OPTIONS: dict[str, Option] = {one.name: one.metadata["option"] for one in fields(TrainConfig)}
# Every checkpoint holds these, so one that lacks any is damaged. Never add to them.
_FIRST_FIELDS = (
    "task statistic as_numbers split_index own_features features edge_weights structure sampling fanouts "
    "walk_length model depth width attention_heads skips norm dropout input_dropout head pooling clusters "
    "class_weights epochs patience best_by lr weight_decay batch_size seed"
)
FIRST_FIELDS = frozenset(_FIRST_FIELDS.split())


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def spelled(value: Any) -> str:
    """Write a value as the user would type it."""
    return (",".join(map(str, value)) or "none") if isinstance(value, tuple | list) else str(value)


def parsed(name: str, value: Any) -> Any:
    """Check one value, given as itself, as text or as JSON.

    >>> parsed("features", "degree, Constant"), parsed("fanouts", [10, 5]), parsed("lr", "1e-3")
    (('constant', 'degree'), (10, 5), 0.001)
    """
    option = OPTIONS[name]
    if option.kind == "flag":
        if not isinstance(value, bool):
            raise InputError(f"{name} cannot be {str(value)[:40]!r}.", "Give True or False.")
        return value
    if option.kind == "choice":
        return _choice(name, value)
    if option.kind in ("int", "float"):
        return _number(name, value)
    words = [word for word in spelled(value).replace(",", " ").split() if word.lower() != "none"]
    if option.kind == "choices":
        chosen = {_choice(name, word) for word in words}
        return tuple(choice for choice in option.choices if choice in chosen)
    if not 1 <= len(words) <= MAX_DEPTH:
        raise InputError(f"{name} has {len(words):,} numbers.", "Give one, or one for each layer, such as 10,5.")
    return tuple(_number(name, word) for word in words)


def _choice(name: str, value: Any) -> str:
    word = str(value).strip().lower().replace("_", "-").replace("ize", "ise")
    if word not in OPTIONS[name].choices:
        raise InputError(f"{name} cannot be {str(value)[:40]!r}.", f"Choose from {', '.join(OPTIONS[name].choices)}.")
    return word


def _number(name: str, value: Any) -> float:
    option = OPTIONS[name]
    kind = float if option.kind == "float" else int
    try:
        if option.low <= (number := kind(str(value))) <= option.high:
            return number
    except ValueError:
        pass
    wanted = f"{'whole ' * (kind is int)}number from {option.low:,} to {option.high:,}"
    raise InputError(f"{name} cannot be {str(value)[:40]!r}.", f"Give a {wanted}.")
