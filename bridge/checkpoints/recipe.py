"""What weights do not tell about a model. This one table drives the flags, the page and the recipe file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from bridge.core import InputError
from bridge.core.errors import newer_version

FORMAT, VERSION = "bridge-eval recipe", 2
MAX_HOPS = 100
ACTIVATION_NAMES = (
    "relu", "elu", "gelu", "leaky_relu", "leaky_relu_0.2", "silu", "selu", "mish", "softplus", "tanh", "sigmoid", "none"
)  # fmt: skip
SettingSource = Literal["user", "checkpoint", "inferred", "convention"]
Choices = Mapping[str, Any]  # some settings, by name


@dataclass(frozen=True)
class Setting:
    title: str
    help: str
    choices: tuple[Any, ...] = ()  # empty for a number or a list


def _setting(default: Any, title: str, help: str, *others: Any) -> Any:
    return field(default=default, metadata={"setting": Setting(title, help, (default, *others) if others else ())})


# fmt: off
@dataclass(frozen=True)
class Recipe:
    feature_norm: str = _setting(
        "none", "Feature scaling",
        "row: each row sums to 1, after a shift if features are negative; row-sum: never shifted; row-shifted: PyG's "
        "NormalizeFeatures; l1, l2: divide each row by its norm; standard: z-score each column; standard-train: the "
        "same, fitted on train; minmax: each column from 0 to 1",
        "row", "row-sum", "row-shifted", "l1", "l2", "standard", "standard-train", "minmax",
    )
    self_loops: bool | str = _setting(
        False, "Self-loops",
        "yes: one at each node; extra: one more; double: two, as improved=True; per-layer: where a PyG layer adds them",
        True, "extra", "double", "per-layer",
    )
    activation: str = _setting("relu", "Activation", "between the layers", *ACTIVATION_NAMES[1:])
    aggregator: str = _setting(
        "per-layer", "Aggregator", "of SAGE and GIN layers; per-layer: each layer's default",
        "mean", "sum", "max", "min", "gcn", "pool",
    )
    adjacency_norm: str = _setting(
        "sym", "Adjacency normalisation", "row: the mean over incoming edges; sym-in: in-degrees at both ends, as PyG",
        "row", "none", "column", "sym-in",
    )
    residual: bool | str = _setting(
        False, "Residual connections", "yes: x + activation(layer(x)) at hidden graph layers of equal widths",
        True, "before-activation",
    )
    attention_residual: bool = _setting(
        False, "Residual inside GAT", "DGL's residual=True, which has no weights where the widths are equal", True
    )
    negative_slope: float = _setting(0.2, "Attention slope", "the negative_slope of GAT and GATv2")
    jk: str = _setting(
        "none", "Jumping knowledge", "how the outputs of all graph layers are joined before the head", "max", "sum"
    )
    propagation: str = _setting(
        "none", "Propagation", "sgc: smooth the features first; appnp: smooth the output", "sgc", "appnp"
    )
    hops: int = _setting(2, "Hops", "steps of propagation")
    alpha: float = _setting(0.1, "Teleport probability", "APPNP's alpha")
    l2_norm: str = _setting(
        "none", "L2 normalisation", "layers: each graph layer's output, as normalize=True; hidden: after activations",
        "layers", "hidden",
    )
    mirror_edges: bool = _setting(False, "Mirror edges", "add the reverse of each edge that lacks one", True)
    reverse_edges: bool = _setting(False, "Reverse edges", "messages pass from target to source", True)
    edge_weights: bool = _setting(True, "Edge weights", "pass them to the layers that take them", False)
    norm_position: str = _setting("before-activation", "Norm position", "of BatchNorm or LayerNorm", "after-activation")
    layer_norm: str = _setting(
        "node", "LayerNorm over", "node: torch's; graph: PyG's; batch: a BatchNorm with no statistics", "graph", "batch"
    )
    input_activation: bool = _setting(True, "Activation after the encoder", "before the first graph layer", False)
    head_activation: bool = _setting(True, "Activation before the head", "after the last graph layer", False)
    output_activation: bool = _setting(False, "Activation of the output", "after the last layer too", True)
    gin_activation: str = _setting("relu", "Activation inside GIN", "within each layer", *ACTIVATION_NAMES[1:])
    layer_order: tuple[str, ...] = _setting((), "Layer order", "names in running order, such as enc:linear,conv1,conv2")
    weights_key: str = _setting("", "Weights entry", "which state_dict to use, where the file holds several")
# fmt: on


SETTINGS: dict[str, Setting] = {one.name: one.metadata["setting"] for one in fields(Recipe)}


def spelled(value: Any) -> str:
    """Write a setting's value as the user would type it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ",".join(value) if isinstance(value, tuple | list) else str(value)


def parsed(name: str, value: Any) -> Any:
    """Check one setting, given as text or as JSON.

    >>> parsed("self_loops", "yes"), parsed("activation", "LeakyReLU"), parsed("layer_order", "a, b")
    (True, 'leaky_relu', ('a', 'b'))
    """
    if name not in SETTINGS:
        raise InputError(f"There is no setting {name!r}.", f"Choose from {', '.join(SETTINGS)}.")
    if name == "layer_order":
        names = map(str, value) if isinstance(value, list | tuple) else str(value).split(",")
        return tuple(one.strip() for one in names if one.strip())
    text = spelled(value).strip()
    if choices := SETTINGS[name].choices:
        options = {_loose(spelled(choice)): choice for choice in choices}
        if (word := _loose(text)) not in options:
            raise InputError(f"{name} cannot be {text[:40]!r}.", f"Choose from {', '.join(map(spelled, choices))}.")
        return options[word]
    if name == "weights_key":
        return text
    kind, most = (int, MAX_HOPS) if name == "hops" else (float, 1)
    try:
        if 0 <= kind(text) <= most:
            return kind(text)
    except ValueError:
        pass
    raise InputError(f"{name} cannot be {text[:40]!r}.", f"Give a {'whole ' * (kind is int)}number from 0 to {most}.")


def _loose(word: str) -> str:
    word = word.lower().replace("_", "").replace("-", "")
    return {"true": "yes", "false": "no", "swish": "silu", "identity": "none", "add": "sum"}.get(word, word)


def from_version_1(settings: Choices) -> dict[str, Any]:
    """Read the settings of a recipe or a baseline of version 1 as they were meant then."""
    added = ("attention_residual", "negative_slope", "jk", "reverse_edges", "output_activation")
    renamed = {"feature_norm": "row-sum"} if settings.get("feature_norm") == "row" else {}
    return {name: getattr(Recipe, name) for name in added} | dict(settings) | renamed


def recipe_file(choices: Choices) -> str:
    return json.dumps({"format": FORMAT, "version": VERSION, "settings": dict(choices)}, indent=2)


def read_recipe_file(content: bytes, file_name: str) -> dict[str, Any]:
    try:
        record = json.loads(content)
        kind, version, settings = record["format"], record["version"], dict(record["settings"])
    except (ValueError, TypeError, KeyError, RecursionError):
        kind = None
    if kind != FORMAT:
        raise InputError(f"{file_name} is not a recipe.", "Give the JSON that Download recipe or --save-recipe wrote.")
    if version not in (1, VERSION):
        raise newer_version(file_name)
    settings = {name: parsed(name, value) for name, value in settings.items()}
    return from_version_1(settings) if version == 1 else settings
