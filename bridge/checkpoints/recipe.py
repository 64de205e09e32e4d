"""What weights do not tell about a model. settings.toml describes each setting."""

import json
import shlex
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from bridge.core import DamagedError, InputError, Option, Question
from bridge.core.errors import newer_version
from bridge.io.migrations import recipe_from_version_1
from bridge.io.source import Source
from bridge.io.wrong_files import check_is_no_other

FORMAT, VERSION = "bridge-eval recipe", 2
SettingSource = Literal["user", "checkpoint", "inferred", "convention"]
Choices = Mapping[str, Any]  # some settings, by name


@dataclass(frozen=True)
class Recipe:
    feature_norm: str = "none"
    self_loops: bool | str = False
    activation: str = "relu"
    aggregator: str = "per-layer"
    adjacency_norm: str = "sym"
    residual: bool | str = False
    attention_residual: bool = False
    negative_slope: float = 0.2
    heads: int = 1
    jk: str = "none"
    jk_propagation: bool = False
    parallel_layers: bool | str = False
    propagation: str = "none"
    hops: int = 2
    alpha: float = 0.1
    theta: float = 0.5
    lambda_max: float = 0.0
    l2_norm: str = "none"
    mirror_edges: bool | str = False
    reverse_edges: bool = False
    edge_weights: bool = True
    norm_position: str = "before-activation"
    layer_norm: str = "node"
    input_activation: bool | str = True
    head_activation: bool | str = True
    output_activation: bool | str = False
    gin_activation: str = "relu"
    arma_activation: str = "relu"
    layer_type: str = "usual"
    pooling: str = "sum"
    link_decoder: str = "none"
    decoder_activation: str = "relu"
    relation_aggregator: str = "sum"
    relation_activation: bool = False
    edge_norm: str = "relation"
    embedding_activation: bool = False
    keep_sources: bool | str = False
    missing_features: str = "none"
    relation_map: tuple[str, ...] = ()
    node_order: tuple[str, ...] = ()
    layer_order: tuple[str, ...] = ()
    weights_key: str = ""


@dataclass(frozen=True)
class Setting:
    title: str
    help: str
    question: str
    look_for: str
    answers: Mapping[str, str] = field(default_factory=dict)
    pattern: str = "{}"  # words an answer
    odds: Mapping[str, float] = field(default_factory=dict)
    saved_as: str = ""
    least: int = 0  # of a number
    most: int = 1

    @property
    def choices(self) -> tuple[Any, ...]:
        return tuple({"yes": True, "no": False}.get(value, value) for value in self.answers)

    def answer(self, value: str) -> str:
        return self.pattern.format(self.answers.get(value, value))


def _read_settings() -> dict[str, Setting]:
    tables = tomllib.loads(Path(__file__).with_name("settings.toml").read_text(encoding="utf-8"))
    for table in tables.values():
        if other := table.pop("answers_as", None):
            own, pattern = table.get("answers", {}), table.pop("pattern")
            borrowed = {value: pattern.format(words) for value, words in tables[other]["answers"].items()}
            table["answers"] = own | {value: words for value, words in borrowed.items() if not own or value != "none"}
    return {name: Setting(**table) for name, table in tables.items()}


SETTINGS = _read_settings()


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
    if isinstance(getattr(Recipe, name), tuple):
        names = map(str, value) if isinstance(value, list | tuple) else str(value).split(",")
        return tuple(name.strip() for name in names if name.strip())
    text = spelled(value).strip()
    if choices := SETTINGS[name].choices:
        options = {_loose(spelled(choice)): choice for choice in choices}
        if (word := _loose(text)) not in options:
            raise InputError(f"{name} cannot be {text[:40]!r}.", f"Choose from {', '.join(map(spelled, choices))}.")
        return options[word]
    if name == "weights_key":
        return text
    kind, least, most = type(getattr(Recipe, name)), SETTINGS[name].least, SETTINGS[name].most
    with suppress(ValueError):
        if least <= kind(text) <= most:
            return kind(text)
    number = "whole number" if kind is int else "number"
    raise InputError(f"{name} cannot be {text[:40]!r}.", f"Give a {number} from {least} to {most:,}.")


def _loose(word: str) -> str:
    word = word.lower().replace("_", "").replace("-", "")
    return {"true": "yes", "false": "no", "swish": "silu", "identity": "none", "add": "sum"}.get(word, word)


def with_choices(recipe: Recipe, choices: Choices) -> Recipe:
    """Apply settings. APPNP's usual number of hops differs from SGC's, and the order is the runner's to choose."""
    changes = {name: value for name, value in choices.items() if name != "layer_order"}
    if "hops" not in changes and changes.get("propagation", recipe.propagation) != recipe.propagation:
        changes["hops"] = 10 if changes["propagation"] == "appnp" else 2
    return replace(recipe, **changes)


def question(name: str, values: Iterable[str]) -> Question:
    """Ask which of these values, as they are typed, the script used."""
    setting = SETTINGS[name]
    options = tuple(Option(value, setting.answer(value), flag(name, value)) for value in values)
    return Question(name, setting.question, setting.look_for, options)


def flag(setting: str, value: str) -> str:
    """Spell out the flag that gives a setting this value.

    >>> flag("self_loops", "no"), flag("self_loops", "extra"), flag("weights_key", "best model")
    ('--no-self-loops', '--set self_loops=extra', "--weights-key 'best model'")
    """
    name = setting.replace("_", "-")
    if not isinstance(getattr(Recipe, setting), bool):
        return f"--{name} {shlex.quote(value)}"
    return {"yes": f"--{name}", "no": f"--no-{name}"}.get(value, f"--set {setting}={value}")


@dataclass(frozen=True)
class _RecipeFile:
    format: Literal["bridge-eval recipe"]
    version: int
    settings: dict[str, Any]


def recipe_file(choices: Choices) -> str:
    return json.dumps({"format": FORMAT, "version": VERSION, "settings": dict(choices)}, indent=2)


def read_recipe_file(content: bytes, file_name: str) -> dict[str, Any]:
    from pydantic import TypeAdapter

    try:
        stored = TypeAdapter(_RecipeFile).validate_python(json.loads(content))
    except (ValueError, RecursionError) as error:
        check_is_no_other("recipe", Source(file_name, content, is_listed=True))
        hint = "Give the JSON that Download recipe or --save-recipe wrote."
        raise DamagedError(f"{file_name} is not a recipe.", hint) from error
    if not 1 <= stored.version <= VERSION:
        raise newer_version(file_name)
    settings = {name: parsed(name, value) for name, value in stored.settings.items()}
    return recipe_from_version_1(settings) if stored.version == 1 else settings
