"""Work out the running order of layers from their widths and names. The order of the keys says nothing."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

from bridge.checkpoints.joins import concatenating_layer, concatenations
from bridge.checkpoints.layer_types import ANY_WIDTH, Layer, Order, name_words
from bridge.core import AmbiguousError, InputError, some

OTHER_ROUTES = (
    "Take the model from the script that trained it (--script train.py). Or run it with your own class "
    "(--model file.py:factory), or save its outputs and score those: "
    "bridge.export(path, logits, labels, train=..., val=..., test=...)."
)
ORDER_OPTION = "--set layer_order=first,second"
MAX_STEPS = 20_000
MAX_RIVALS = 6
_EARLY = {"in", "input", "inp", "pre", "enc", "encoder", "embed", "embedding", "stem", "initial", "backbone"}
_LATE = {"out", "output", "post", "dec", "decoder", "head", "classifier", "clf", "cls", "final", "last", "readout"}
_DOUBTFUL = ("linear", "graphconv")


@dataclass(frozen=True)
class SavedLayer:
    """The layers that one module's keys allow, and those of them that its name suggests."""

    candidates: tuple[Layer, ...]
    likely: tuple[Layer, ...] = ()
    stacked: tuple[Layer, ...] = ()  # what else it could be, if its matrix takes several hops side by side

    @property
    def name(self) -> str:
        return self.candidates[0].name


def best_orders(
    modules: Sequence[SavedLayer], n_in: int | None, n_out: Collection[int] | None
) -> tuple[list[Order], list[Order]]:
    """Return the orders that the names favour most, and a few rivals that the widths also allow.

    Only where no plain chain fits may a layer take several outputs, or several hops, side by side.
    """
    words = [name_words(module.name) for module in modules]
    earlier = [{j for j, other in enumerate(words) if _numbered_before(other, own)} for own in words]

    def orders(candidates: Sequence[tuple[Layer, ...]], *, joins: bool = False) -> list[Order]:
        return sorted(_chains(candidates, earlier, n_in, n_out, joins=joins), key=_departures)

    likely = [module.likely or module.candidates for module in modules]
    # Against the names: all the doubtful layers turned at once, or whatever the widths allow.
    turned = [
        tuple(layer for layer in module.candidates if layer not in module.likely) or module.candidates
        for module in modules
    ]
    others = orders(turned) if any(module.likely for module in modules) else []
    ranked = orders(likely) or orders(likely, joins=True)
    if not ranked and any(module.stacked for module in modules):
        widened = [(*layers, *module.stacked) for layers, module in zip(likely, modules, strict=True)]
        ranked = list(filter(_could_be_stacked, orders(widened, joins=True)))
    ranked = ranked or orders([module.candidates for module in modules])
    best = [order for order in ranked if _departures(order) == _departures(ranked[0])]
    rivals = [order for order in (*others[:2], *ranked) if tags_of(order) not in map(tags_of, best)]
    return best, [order for order in rivals if order[0].is_usually_last is None][:MAX_RIVALS]


def orders_named(
    modules: Sequence[SavedLayer], tags: Sequence[str], n_in: int | None, n_out: Collection[int]
) -> list[Order]:
    """Return the candidates for the order that the user, or a recipe, gives."""
    by_name = {module.name: module for module in modules}
    wanted = [(tag, "") if tag in by_name else tag.rpartition(":")[::2] for tag in tags]
    if sorted(name for name, _ in wanted) != sorted(by_name):
        raise InputError("The layer order does not fit the weights.", f"Name each of these once: {some(by_name, 40)}.")
    candidates, widened = [], []
    for name, variant in wanted:
        module = by_name[name]
        named = tuple(layer for layer in module.stacked if layer.variant == variant) or tuple(
            layer for layer in module.candidates if layer.variant == variant or len(module.candidates) == 1
        )
        if variant and not named:
            raise InputError(
                f"{name} cannot be read as {variant!r}.", f"Choose {some(layer.tag for layer in module.candidates)}."
            )
        candidates.append(named if variant else module.likely or module.candidates)
        widened.append(candidates[-1] if variant else (*candidates[-1], *module.stacked))
    in_turn = [set(range(i)) for i in range(len(candidates))]
    attempts = ((candidates, False), (candidates, True), (widened, True))
    return next(filter(None, (list(_chains(each, in_turn, n_in, n_out, joins=joins)) for each, joins in attempts)), [])


def tags_of(order: Order) -> tuple[str, ...]:
    return tuple(layer.tag for layer in order)


def listed_widths(modules: Sequence[SavedLayer]) -> str:
    firsts = (module.candidates[0] for module in modules)
    return some((f"{layer.name} ({layer.n_in} to {layer.n_out})" for layer in firsts), 12)


def _could_be_stacked(order: Order) -> bool:
    """One layer that is too wide is likelier a model of other features, or a head on something else."""
    graph_layers = [layer for layer in order if layer.role == "graph"]
    are_all_stacked = all(layer.variant in ("stacked", "gcnii") for layer in graph_layers)
    return are_all_stacked and (len(graph_layers) > 1 or order[0].role == order[-1].role == "linear")


def _numbered_before(a: list[str], b: list[str]) -> bool:
    x, y = next(((x, y) for x, y in zip(a, b, strict=False) if x != y), ("", ""))
    return x.isdigit() and y.isdigit() and int(x) < int(y)


def _chains(
    candidates: Sequence[tuple[Layer, ...]],
    earlier: list[set[int]],
    n_in: int | None,
    n_out: Collection[int] | None,
    *,
    joins: bool,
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
                fitting = filter(None, (_next_layer(order, layer, width, joins=joins) for layer in options))
                pending += [((*order, layer), used | {i}) for layer in fitting]
    raise AmbiguousError(
        "The names and shapes of these layers leave too many orders open.",
        f"{OTHER_ROUTES} Or give the order.",
        options=[ORDER_OPTION],
    )


def _next_layer(order: Order, layer: Layer, width: int | None, *, joins: bool) -> Layer | None:
    """Return the layer as it would run after these, if it can. With `joins`, one may take their concatenation."""
    is_joined = joins and concatenating_layer(order) is not None
    if (order and layer.role == order[-1].role == "norm") or (is_joined and layer.role == "graph"):
        return None
    if layer.n_in == ANY_WIDTH:
        return None if width is None else replace(layer, n_in=width, n_out=width)
    may_join = joins and not is_joined and layer.role != "norm"
    return layer if width in (None, layer.n_in) or (may_join and concatenations(order, layer.n_in)) else None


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
        sum(_is_out_of_place(layer, roles[:i], roles[i + 1 :]) for i, layer in enumerate(order)),
        len(families) - len({family for family, _ in families}),  # one list that holds Linears and graph layers
        roles.replace("n", "").strip("l").count("l"),  # Linears between graph layers
        (roles[0] == "n") + (roles[-1] == "n"),
        sum(numbers[i] != numbers[j] for i, j in after_norm),
        sum(roles[i] != "g" for i, _ in after_norm),
    )


def _is_out_of_place(layer: Layer, roles_before: str, roles_after: str) -> bool:
    """GPR-GNN propagates the logits, and AGNN stands between two Linears."""
    if layer.is_usually_last is None:
        return False
    return "l" not in roles_before or layer.is_usually_last == ("l" in roles_after)
