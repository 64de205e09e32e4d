"""Work out the running order of layers from their widths and names. The order of the keys says nothing."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

from bridge.checkpoints.layer_types import Layer
from bridge.core import AmbiguousError, InputError, some

OTHER_ROUTES = (
    "Run it with your own class (--model file.py:factory), or save its outputs and score those: "
    "bridge.export(path, logits, labels, train=..., val=..., test=...)."
)
ORDER_OPTION = "--set layer_order=first,second"
MAX_STEPS = 20_000
MAX_RIVALS = 6
_ORDINALS = {"first": "1", "second": "2", "third": "3", "fourth": "4"}
_ORDINALS |= {"one": "1", "two": "2", "three": "3", "four": "4"}
_EARLY = {"in", "input", "inp", "pre", "enc", "encoder", "embed", "embedding", "stem", "initial", "backbone"}
_LATE = {"out", "output", "post", "dec", "decoder", "head", "classifier", "clf", "cls", "final", "last", "readout"}
_DOUBTFUL = ("linear", "graphconv")
Order = tuple[Layer, ...]


@dataclass(frozen=True)
class SavedLayer:
    """The layers that one module's keys allow, and those of them that its name suggests."""

    candidates: tuple[Layer, ...]
    likely: tuple[Layer, ...] = ()

    @property
    def name(self) -> str:
        return self.candidates[0].name


def name_words(name: str) -> list[str]:
    """Split a name into words and numbers.

    >>> name_words("blocks.10.graphConv_first")
    ['blocks', '10', 'graph', 'conv', '1']
    """
    return [_ORDINALS.get(word.lower(), word.lower()) for word in re.findall(r"\d{1,9}|[A-Z]?[a-z]+|[A-Z]+", name)]


def best_orders(
    modules: Sequence[SavedLayer], n_in: int | None, n_out: Collection[int] | None
) -> tuple[list[Order], list[Order]]:
    """Return the orders that the names favour most, and a few rivals that the widths also allow."""
    likely = _all_orders([module.likely or module.candidates for module in modules], n_in, n_out)
    # Against the names: all the doubtful layers turned at once, or whatever the widths allow.
    turned = [
        tuple(layer for layer in module.candidates if layer not in module.likely) or module.candidates
        for module in modules
    ]
    others = _all_orders(turned, n_in, n_out) if any(module.likely for module in modules) else []
    ranked = sorted(likely or _all_orders([module.candidates for module in modules], n_in, n_out), key=_departures)
    best = [order for order in ranked if _departures(order) == _departures(ranked[0])]
    rivals = [order for order in (*sorted(others, key=_departures)[:2], *ranked) if order not in best]
    return best, rivals[:MAX_RIVALS]


def orders_named(modules: Sequence[SavedLayer], tags: Sequence[str], n_in: int, n_out: Collection[int]) -> list[Order]:
    """Return the candidates for the order that the user, or a recipe, gives."""
    by_name = {module.name: module for module in modules}
    wanted = [(tag, "") if tag in by_name else tag.rpartition(":")[::2] for tag in tags]
    if sorted(name for name, _ in wanted) != sorted(by_name):
        raise InputError("The layer order does not fit the weights.", f"Name each of these once: {some(by_name, 40)}.")
    candidates = []
    for name, variant in wanted:
        module = by_name[name]
        named = tuple(layer for layer in module.candidates if layer.variant == variant or len(module.candidates) == 1)
        if variant and not named:
            raise InputError(
                f"{name} cannot be read as {variant!r}.", f"Choose {some(layer.tag for layer in module.candidates)}."
            )
        candidates.append(named if variant else module.likely or module.candidates)
    in_turn = [set(range(i)) for i in range(len(candidates))]
    return list(_chains(candidates, in_turn, n_in, n_out))


def _all_orders(
    candidates: Sequence[tuple[Layer, ...]], n_in: int | None, n_out: Collection[int] | None
) -> list[Order]:
    words = [name_words(layers[0].name) for layers in candidates]
    earlier = [{j for j, other in enumerate(words) if _numbered_before(other, own)} for own in words]
    return list(_chains(candidates, earlier, n_in, n_out))


def _numbered_before(a: list[str], b: list[str]) -> bool:
    x, y = next(((x, y) for x, y in zip(a, b, strict=False) if x != y), ("", ""))
    return x.isdigit() and y.isdigit() and int(x) < int(y)


def _chains(
    candidates: Sequence[tuple[Layer, ...]], earlier: list[set[int]], n_in: int | None, n_out: Collection[int] | None
) -> Iterator[Order]:
    """Yield each order of all the layers in which every width meets the next, and no norm follows a norm."""
    pending: list[tuple[Order, frozenset[int]]] = [((), frozenset())]
    for _ in range(MAX_STEPS):
        if not pending:
            return
        order, used = pending.pop()
        width = order[-1].n_out if order else n_in
        if len(used) == len(candidates) and (n_out is None or width in n_out) and any(o.role != "norm" for o in order):
            yield order
        for i, options in enumerate(candidates):
            if i not in used and earlier[i] <= used:
                fitting = [layer for layer in options if width in (None, layer.n_in)]
                fitting = [layer for layer in fitting if not (order and layer.role == order[-1].role == "norm")]
                pending += [((*order, layer), used | {i}) for layer in fitting]
    raise AmbiguousError(
        "The names and shapes of these layers leave too many orders open.",
        f"{OTHER_ROUTES} Or give the order.",
        options=[ORDER_OPTION],
    )


def _departures(order: Order) -> tuple[int, ...]:
    """Count how an order departs from the usual, the worst departure first."""
    words = [name_words(layer.name) for layer in order]
    stages = [bool(_LATE & set(name)) - bool(_EARLY & set(name)) for name in words]
    stages = [stage for stage, layer in zip(stages, order, strict=True) if stage or layer.role != "norm"]
    roles = "".join(layer.role[0] for layer in order)
    numbers = [[word for word in name if word.isdigit()] for name in words]
    after_norm = [(i, j) for i, j in pairwise(range(len(order))) if roles[j] == "n"]
    families = {(re.sub(r"\d+", "", layer.name), layer.role) for layer in order if layer.variant in _DOUBTFUL}
    return (
        sum(a > b for a, b in combinations(stages, 2)),
        len(families) - len({family for family, _ in families}),  # one list that holds Linears and graph layers
        roles.replace("n", "").strip("l").count("l"),  # Linears between graph layers
        (roles[0] == "n") + (roles[-1] == "n"),
        sum(numbers[i] != numbers[j] for i, j in after_norm),
        sum(roles[i] != "g" for i, _ in after_norm),
    )
