"""Which settings matter for a model, what its library does by default, and what its checkpoint says."""

import contextlib
from collections.abc import Mapping
from numbers import Integral
from typing import Any

from bridge.checkpoints.assembly import can_jump
from bridge.checkpoints.layer_types import PROJECTED_RESIDUAL
from bridge.checkpoints.ordering import Order
from bridge.checkpoints.recipe import SETTINGS, Recipe, parsed
from bridge.core import Dataset, InputError
from bridge.io.aliases import key

# These see a node's own features only through a loop. PyG's add one, and DGL's examples add it to the graph.
USUALLY_WITH_LOOPS = {"GraphConv", "GCNConv", "GATConv", "GATv2Conv", "SGConv"}
# Saved hyperparameters whose meaning leaves no doubt.
_HYPERPARAMETERS = {
    "self_loops": "self_loop self_loops selfloop add_self_loop add_self_loops",
    "feature_norm": "feature_norm normalize_features normalise_features row_normalize row_norm norm_features",
    "activation": "activation act act_fn activation_fn nonlinearity",
    "aggregator": "aggregator aggregator_type aggr agg_type",
    "negative_slope": "negative_slope",
    "jk": "jk jk_mode jumping_knowledge",
    "hops": "hops num_hops n_hops k_hops",
    "mirror_edges": "undirected to_undirected bidirected",
}
_RESIDUAL_MEANINGS = {"residual": (True, "before-activation"), "attention_residual": (True,)}
# Those that have several meanings, or several ways to be built: what each value of theirs may stand for.
_HINTS: dict[tuple[str, object], dict[str, tuple[Any, ...]]] = {
    ("normalize", True): {"l2_norm": ("layers",)},
    ("normalize", False): {"adjacency_norm": ("none",)},
    ("norm", "right"): {"adjacency_norm": ("row",)},
    ("norm", "left"): {"adjacency_norm": ("column",)},
    ("improved", True): {"self_loops": ("double",)},
    ("act_first", True): {"norm_position": ("after-activation",)},
    ("flow", "target_to_source"): {"reverse_edges": (True,)},
    ("residual", True): _RESIDUAL_MEANINGS,
    ("use_residual", True): _RESIDUAL_MEANINGS,
    ("residual", False): dict.fromkeys(_RESIDUAL_MEANINGS, (False,)),
    ("use_residual", False): dict.fromkeys(_RESIDUAL_MEANINGS, (False,)),
}
_SPLIT_NAMES = ("split_index", "split_idx", "split_id", "fold", "fold_idx", "fold_index")
_NUMBER_HINTS = {"alpha": ("alpha", "negative_slope"), "k": ("hops",)}


def conventional(order: Order, dataset: Dataset) -> Recipe:
    graph_layers = [layer for layer in order if layer.role == "graph"]
    loops = {layer.type in USUALLY_WITH_LOOPS for layer in graph_layers} or {True}
    aggregators = {layer.aggregator for layer in graph_layers if layer.aggregator}
    return Recipe(
        self_loops=loops.pop() if len(loops) == 1 else "per-layer" if any(o.adds_loops for o in order) else True,
        activation="elu" if any("GAT" in layer.type for layer in order) else "relu",
        aggregator=aggregators.pop() if len(aggregators) == 1 else "per-layer",
        attention_residual=any(layer.library == "dgl" and PROJECTED_RESIDUAL in layer.detail for layer in order),
        propagation="sgc" if any(layer.type == "SGConv" for layer in order) else "none",
        mirror_edges=dataset.edges.undirected,
        layer_order=tuple(layer.tag for layer in order),
    )


def relevant(order: Order, recipe: Recipe, dataset: Dataset) -> list[str]:
    """List the settings that can change this model's output on this graph."""
    weighted = [layer for layer in order if layer.role != "norm"]
    roles = "".join(layer.role[0] for layer in weighted)
    heeded = {setting for layer in order for setting in layer.settings}
    propagates = recipe.propagation != "none"
    uses_graph = "g" in roles or propagates
    applies = {
        "feature_norm": True,
        "self_loops": uses_graph,
        "activation": len(weighted) > 1,
        "aggregator": any(layer.aggregator for layer in order),
        "adjacency_norm": propagates or "adjacency_norm" in heeded,
        "residual": any(layer.role == "graph" and layer.n_in == layer.n_out for layer in weighted[:-1]),
        "jk": can_jump(order),
        "propagation": propagates or "g" not in roles or "propagation" in heeded,
        "hops": propagates,
        "alpha": recipe.propagation == "appnp",
        "l2_norm": "g" in roles,
        "mirror_edges": uses_graph and not dataset.graph.is_symmetric,
        "reverse_edges": uses_graph and not dataset.graph.is_symmetric and not recipe.mirror_edges,
        "edge_weights": dataset.edges.weights is not None and (propagates or "edge_weights" in heeded),
        "norm_position": any(layer.role == "norm" for layer in order[1:-1]),
        "input_activation": roles.startswith("l") and "g" in roles,
        "head_activation": roles.endswith("l") and "g" in roles,
        "output_activation": len(weighted) > 1,
        "layer_order": True,
    }
    return [name for name in SETTINGS if applies.get(name, name in heeded)]


def saved_settings(hyperparameters: Mapping[str, Any], *, layers_add_loops: bool = False) -> dict[str, Any]:
    """Return the settings that saved hyperparameters give. Only their own argument stops layers from adding loops."""
    by_key = {key(name): value for name, value in hyperparameters.items()}
    settings = {}
    for name, spellings in _HYPERPARAMETERS.items():
        heeded = ["add_self_loops"] if name == "self_loops" and layers_add_loops else spellings.split()
        for value in (by_key[spelling] for spelling in heeded if spelling in by_key):
            if name not in ("hops", "negative_slope") and value in (0, 1):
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
