"""What the hyperparameters that a script saved say of its recipe and its split."""

import contextlib
from collections.abc import Mapping
from numbers import Integral
from typing import Any

from bridge.checkpoints.recipe import SETTINGS, Recipe, parsed
from bridge.core import InputError
from bridge.io.aliases import key

_RESIDUAL_MEANINGS = {"residual": (True, "before-activation"), "attention_residual": (True,)}
# Hyperparameters that have several meanings, or several ways to be built: what each value of theirs may stand for.
_HINTS: dict[tuple[str, object], dict[str, tuple[Any, ...]]] = {
    ("normalize", True): {"l2_norm": ("layers",), "feature_norm": ("row",)},
    ("normalize", False): {"adjacency_norm": ("none",)},
    ("norm", "right"): {"adjacency_norm": ("row",)},
    ("norm", "left"): {"adjacency_norm": ("column",)},
    ("transform", "NormalizeFeatures"): {"feature_norm": ("row",)},
    ("standardize", True): {"feature_norm": ("standard", "standard-train")},
    ("no_self_loop", True): {"self_loops": (False,)},
    ("no_self_loops", True): {"self_loops": (False,)},
    ("directed", True): {"mirror_edges": (False,)},
    ("directed", False): {"mirror_edges": (True,)},
    ("improved", True): {"self_loops": ("double",)},
    ("act_first", True): {"norm_position": ("after-activation",)},
    ("flow", "target_to_source"): {"reverse_edges": (True,)},
    ("residual", True): _RESIDUAL_MEANINGS,
    ("use_residual", True): _RESIDUAL_MEANINGS,
    ("residual", False): dict.fromkeys(_RESIDUAL_MEANINGS, (False,)),
    ("use_residual", False): dict.fromkeys(_RESIDUAL_MEANINGS, (False,)),
}
_SPLIT_NAMES = ("split_index", "split_idx", "split_id", "fold", "fold_idx", "fold_index")
_NUMBER_HINTS = {"alpha": ("alpha", "negative_slope"), "k": ("hops",), "lambda": ("theta",)}


def saved_settings(hyperparameters: Mapping[str, Any], *, layers_add_loops: bool = False) -> dict[str, Any]:
    """Return the settings that saved hyperparameters give. Only their own argument stops layers from adding loops."""
    by_key = {key(name): value for name, value in hyperparameters.items()}
    settings = {}
    for name, setting in SETTINGS.items():
        heeded = ["add_self_loops"] if name == "self_loops" and layers_add_loops else setting.saved_as.split()
        for value in (by_key[spelling] for spelling in heeded if spelling in by_key):
            if type(getattr(Recipe, name)) not in (int, float) and value in (0, 1):
                value = ("row" if value else "none") if name == "feature_norm" else bool(value)
            with contextlib.suppress(InputError):  # a value that we do not know leaves the setting open
                settings[name] = parsed(name, "none" if (name, value) == ("jk", "last") else value)
    return settings


def hinted_settings(hyperparameters: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
    """Return the values that the other hyperparameters may stand for.

    >>> hinted_settings({"K": 5, "normalize": False})
    {'hops': (5,), 'adjacency_norm': ('none',)}
    """
    hints: dict[str, tuple[Any, ...]] = {}
    for name, value in hyperparameters.items():
        hints |= _HINTS.get((key(name), value), {})
        for setting in _NUMBER_HINTS.get(key(name), ()):
            with contextlib.suppress(InputError):
                hints[setting] = (parsed(setting, value),)
    return hints


def saved_split_index(hyperparameters: Mapping[str, Any]) -> int | None:
    """Return the number of the split that the script says it trained on."""
    found = [value for name, value in hyperparameters.items() if key(name) in _SPLIT_NAMES]
    numbers = {int(value) for value in found if isinstance(value, Integral) and not isinstance(value, bool)}
    return numbers.pop() if len(numbers) == 1 else None
